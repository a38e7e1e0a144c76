"""The extent of each object's echo in range, range rate and azimuth."""

from itertools import chain

import numpy as np
from scipy.ndimage import convolve1d

from radar_sim_ros.base.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.frame import EXTENTS, LABEL
from radar_sim_ros.labels.echoes import Echoes, EchoModel
from radar_sim_ros.labels.grouping import histogram
from radar_sim_ros.processing.maps import decibels

ECHO_FIELDS = ["visible", "snr_db", *EXTENTS]
POWER_SHARE = 0.99
"""The share of the expected power that an extent contains. Speckle varies it from frame to frame.
"""
WINDOW_SPREAD_BINS = 8


class Extents:
    """Finds extents from the paths' power on each map axis, spread by the windows and the array."""

    def __init__(self, model: EchoModel) -> None:
        self._model = model
        windows = model.range_window, model.doppler_window
        self._spreads = [window.spread(WINDOW_SPREAD_BINS) for window in windows]
        self._beams = model.beams(*[np.arange(model.direction_bins)] * 2)

    def __call__(self, echoes: Echoes, wanted: Ints) -> Records:
        """Return a `LABEL` for each of the objects `wanted`, with only `ECHO_FIELDS` filled in."""
        model, sensor, waveform = self._model, self._model.sensor, self._model.sensor.waveform
        labels = np.zeros(len(wanted), LABEL)
        for name in EXTENTS:
            labels[name] = np.nan
        total = echoes.object_snr[wanted]
        labels["snr_db"] = np.where(total > 0, decibels(total), np.nan)
        labels["visible"] = echoes.visible[wanted]
        if not len(visible := np.flatnonzero(labels["visible"])):
            return labels
        ranges, speeds, arrivals = self._profiles(echoes, wanted[visible])
        first, last = _span(convolve1d(ranges, self._spreads[0], mode="constant"))
        labels["range_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]).clip(0)
        labels["range_extent"] *= waveform.range_resolution

        chirps = waveform.chirps
        first, last = _periodic_span(convolve1d(speeds, self._spreads[1], mode="wrap"))
        labels["range_rate_extent"][visible] = (
            np.column_stack([first - 0.5, last + 0.5]) - chirps // 2
        )
        labels["range_rate_extent"] *= sensor.velocity_resolution

        start, step = float(model.azimuth[0]), float(model.azimuth[1] - model.azimuth[0])
        first, last = _span(serial_matmul(arrivals.astype(np.float32), self._beams))
        labels["azimuth_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]) * step
        labels["azimuth_extent"] += start
        return labels

    def _profiles(self, echoes: Echoes, objects: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the power (objects, bins) over range, range rate and direction."""
        model, waveform = self._model, self._model.sensor.waveform
        # The other objects' paths go to a last, spare row.
        places, count = np.full(len(echoes.visible) + 1, len(objects)), len(objects) + 1
        places[objects] = np.arange(len(objects))
        edges = np.cumsum([0, waveform.range_bins, waveform.chirps, model.direction_bins]).tolist()
        start = model.device.put(places * edges[-1]).take(echoes.owner)
        row, walk = echoes.row + 0.5, echoes.column * model.migration
        rows = (own.clip(0, edges[1] - 1).astype(np.intp) for own in (row - walk, row, row + walk))
        others = echoes.folded + edges[1], model.direction_bin(echoes.paths.arrival) + edges[2]
        power = (echoes.snr * echoes.in_place).astype(float)
        totals = histogram((start + own for own in chain(rows, others)), power, count * edges[-1])
        ranges, speeds, arrivals = np.hsplit(
            model.device.get(totals).reshape(count, -1)[:-1], edges[1:3]
        )
        return ranges, speeds, arrivals


def _span(profiles: Floats) -> tuple[Ints, Ints]:
    """Return the first and last bin of each row's central `POWER_SHARE` of power."""
    cumulative = np.cumsum(profiles, axis=1) / profiles.sum(axis=1, keepdims=True)
    return np.argmax(cumulative > (1 - POWER_SHARE) / 2, axis=1), np.argmax(
        cumulative >= (1 + POWER_SHARE) / 2, axis=1
    )


def _periodic_span(profiles: Floats) -> tuple[Ints, Ints]:
    """Return `_span` on a periodic axis, which is cut opposite each row's circular mean.

    The last bin may lie beyond the end of the axis.
    """
    size = profiles.shape[1]
    mean = np.angle(np.sum(profiles * phasor(np.arange(size) / size), axis=1)) / (2 * np.pi)
    cut = np.rint((mean + 0.5) * size).astype(int)
    rolled = np.take_along_axis(profiles, (np.arange(size) + cut[:, None]) % size, axis=1)
    first, last = _span(rolled)
    return (first + cut) % size, (first + cut) % size + last - first
