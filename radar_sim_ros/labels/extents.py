"""The extent of each object's echo in range, range rate and azimuth."""

import numpy as np
from scipy.ndimage import convolve1d

from radar_sim_ros.base.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.frame import EXTENTS, LABEL
from radar_sim_ros.labels.echoes import Echoes, EchoModel
from radar_sim_ros.labels.grouping import sums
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
        # The other objects' paths go to a last, spare row.
        places = np.full(len(echoes.visible) + 1, len(visible))
        places[wanted[visible]] = np.arange(len(visible))
        place = model.device.put(places).take(echoes.owner)
        power = (echoes.snr * echoes.in_place).astype(float)

        def profile(size: int, *bins: Ints) -> Floats:
            starts, cells = place * size, (len(visible) + 1) * size
            first, *others = (sums(starts + own, power, cells) for own in bins)
            return model.device.get(sum(others, first)).reshape(-1, size)[:-1]

        row, walk, size = echoes.row + 0.5, echoes.column * model.migration, waveform.range_bins
        rows = (own.clip(0, size - 1).astype(np.intp) for own in (row - walk, row, row + walk))
        ranges = profile(size, *rows)
        first, last = _span(convolve1d(ranges, self._spreads[0], mode="constant"))
        labels["range_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]).clip(0)
        labels["range_extent"] *= waveform.range_resolution

        chirps = waveform.chirps
        speeds = profile(chirps, echoes.folded)
        first, last = _periodic_span(convolve1d(speeds, self._spreads[1], mode="wrap"))
        labels["range_rate_extent"][visible] = (
            np.column_stack([first - 0.5, last + 0.5]) - chirps // 2
        )
        labels["range_rate_extent"] *= sensor.velocity_resolution

        start, step = float(model.azimuth[0]), float(model.azimuth[1] - model.azimuth[0])
        arrivals = profile(model.direction_bins, model.direction_bin(echoes.paths.arrival))
        first, last = _span(serial_matmul(arrivals.astype(np.float32), self._beams))
        labels["azimuth_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]) * step
        labels["azimuth_extent"] += start
        return labels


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
