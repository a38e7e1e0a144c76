"""The object and origin of each cell of the maps."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.frame import Origin
from radar_sim_ros.labels.echoes import EchoModel, Places, direction_place
from radar_sim_ros.labels.points import IS_CLUTTER
from radar_sim_ros.processing.windows import Window

STEPS = 4
"""Places within a bin that a path is rounded to."""
RANGE_REACH = 12
"""Bins either way over which a path's power is spread in range."""


class Masks:
    """Gives each cell to the object and origin with the most expected power there, or to noise.

    A mask is (2, rows, columns): each cell's object by index, or -1, and its `Origin`.
    """

    def __init__(self, model: EchoModel) -> None:
        self._model = model

    def range_doppler(self, echoes: Places, class_ids: Ints) -> Ints:
        chirps = self._model.sensor.waveform.chirps
        place = np.rint((echoes.column + chirps // 2) * STEPS).astype(np.intp) % (STEPS * chirps)
        return self._mask(echoes, class_ids, place, self._doppler_spread)

    def range_azimuth(self, echoes: Places, class_ids: Ints) -> Ints:
        model, bins, ends = (
            self._model,
            self._model.direction_bins,
            (echoes.departure, echoes.arrival),
        )
        # A ghost may leave in one direction and return from another, which spreads it widely.
        out, back = (direction_place(own[1], bins).astype(np.intp) for own in ends)
        pairs, place = np.unique(out * bins + back, return_inverse=True)
        # This map sums the noise over Doppler, and has the array's gain.
        noise = float(np.sum(model.weights**2)) / model.doppler_window.noise_gain
        beams = model.beams(*np.divmod(pairs, bins))
        return self._mask(echoes, class_ids, place, beams / noise)

    @cached_property
    def _doppler_spread(self) -> Floats:
        window = self._model.doppler_window
        offsets = np.arange(STEPS * window.size)[:, None] - STEPS * np.arange(window.size)
        return _response(window).take(offsets, mode="wrap")

    def _mask(self, echoes: Places, class_ids: Ints, place: Ints, spread: Floats) -> Ints:
        """`spread[place]` is what each path, at unit SNR, adds to the columns of the map."""
        rows = self._model.sensor.waveform.range_bins
        mask = np.zeros((2, rows, spread.shape[1]), np.int32)
        mask[0] = -1
        origin = np.where(echoes.in_place, Origin.DIRECT, Origin.MULTIPATH)
        origin[np.append(IS_CLUTTER[class_ids], True).take(echoes.owner)] = Origin.CLUTTER
        heard = np.flatnonzero(echoes.snr)
        source = (echoes.owner + 1) * len(Origin) + origin
        heard = heard[np.argsort(source[heard], kind="stable")]
        sources, starts = np.unique(source[heard], return_index=True)
        strongest, total = np.zeros((2, *mask.shape[1:]), np.float32)
        for number, own in zip(sources.tolist(), np.split(heard, starts[1:]), strict=False):
            span, power = self._power(echoes, own, place, spread)
            total[span] += power
            wins = power > strongest[span]
            strongest[span][wins] = power[wins]
            owner, kind = divmod(number, len(Origin))
            mask[0, span][wins], mask[1, span][wins] = owner - 1, kind
        mask[0, total < 1], mask[1, total < 1] = -1, Origin.FALSE_ALARM
        return mask

    def _power(
        self, echoes: Places, own: Ints, place: Ints, spread: Floats
    ) -> tuple[slice, Floats]:
        """Return the rows of the map that the paths `own` reach, and their SNR in those rows."""
        rows = self._model.sensor.waveform.range_bins
        walk = np.outer([-0.7, 0, 0.7], echoes.column[own] * self._model.migration)
        fine = np.rint((echoes.row[own] + walk) * STEPS).clip(0, STEPS * (rows - 1)).astype(int)
        occupied, level = np.unique(fine.ravel(), return_inverse=True)
        weights = np.outer([0.2, 0.6, 0.2], echoes.snr[own]).astype(np.float32).ravel()
        placed = csr_array((weights, (level, np.tile(place[own], 3))), (len(occupied), len(spread)))
        reached = occupied[:, None] // STEPS + np.arange(-RANGE_REACH, RANGE_REACH + 1)
        inside = (reached >= 0) & (reached < rows)
        shares = self._range_response.take(STEPS * reached - occupied[:, None], mode="wrap")
        first, last = reached[inside].min(), reached[inside].max()
        over_range = csr_array((shares[inside], (reached[inside] - first, np.nonzero(inside)[0])))
        return slice(first, last + 1), over_range @ (placed @ spread)

    @cached_property
    def _range_response(self) -> Floats:
        return _response(self._model.range_window)


def _response(window: Window) -> Floats:
    """Return the share of a tone's power at each offset, in steps round the whole spectrum."""
    return (abs(np.fft.fft(window.weights, STEPS * window.size)) ** 2).astype(np.float32)
