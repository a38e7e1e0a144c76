"""The decibels by range that make simulated points as many and as strong as measured ones."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.calibration.readout import hats
from radar_sim_ros.processing.reporting import at_range, reported
from radar_sim_ros.processing.settings import ProcessingSettings

SHARES = np.array([1, 1 / 2, 1 / 4, 1 / 8])
"""At each range, the counts are matched above the levels that these shares of the points exceed."""
GUESSES = 3
ITERATIONS = 5
PROBE_DB = 1.0
MAX_STEP_DB = 4.0
DAMPING = 0.01
"""Keeps a knot where it is if the counts do not respond to it."""
STIFFNESS = 0.1
"""The error for each dB of bend, so that the offset does not follow each object of a few scenes."""
LEAST_COUNT = 3.0
"""Added to the counts over all frames, so that a few points weigh little."""


class LevelMatcher:
    """Counts points a frame around each knot, above several levels over the threshold."""

    def __init__(
        self, measured: Records, frames: int, knots: Floats, settings: ProcessingSettings
    ) -> None:
        assert settings.min_level_db
        self._knots, self._settings, self._threshold = knots, settings, settings.min_level_db
        distance, excess = measured["range"], self._excess(measured["range"], measured["level"])
        self._totals = hats(distance, knots).sum(axis=0) / frames
        self._levels = self._exceeded(distance, excess, frames)
        self._levels[:, 0] = np.minimum(self._levels[:, 0], 0)
        self._counts = self._count(distance, excess) / frames

    def first_guess(self, distance: Floats, snr_db: Floats, frames: int) -> Floats:
        """(knots,) dB to add to SNRs, so that points of equal rank have equal levels."""
        offsets = np.zeros(len(self._knots))
        for _ in range(GUESSES):
            level = snr_db + np.interp(distance, self._knots, offsets)
            own = self._exceeded(distance, self._excess(distance, level), frames)
            offsets += np.mean(self._levels - own, axis=1)
        return offsets

    def correction(
        self, found: Sequence[Records], offsets: Floats, basis: Floats
    ) -> tuple[Floats, Floats]:
        """Return the dB (knots,) to add to the levels in `found`, and the errors that are left.

        Those levels already hold `offsets`. The correction is a sum of the columns of `basis`. The
        errors (knots, shares) are the logarithms of the simulated counts over the measured ones.
        """
        wanted = self._counts * len(found) + LEAST_COUNT

        def errors(weights: Floats) -> Floats:
            table = tuple(zip(self._knots, basis @ weights, strict=True))
            settings = self._settings.model_copy(update={"level_offset_db": table})
            points = np.concatenate([reported(own, settings) for own in found])
            excess = self._excess(points["range"], points["intensity"])
            ratios = (self._count(points["range"], excess) + LEAST_COUNT) / wanted
            return np.append(np.log(ratios), STIFFNESS * self._bends(offsets + basis @ weights))

        weights, probes = np.zeros(basis.shape[1]), PROBE_DB * np.eye(basis.shape[1])
        for _ in range(ITERATIONS):
            left = errors(weights)
            slopes = np.column_stack([(left - errors(weights - p)) / PROBE_DB for p in probes])
            normal = slopes.T @ slopes + DAMPING**2 * np.eye(len(weights))
            step = np.linalg.solve(normal, -slopes.T @ left).clip(-MAX_STEP_DB, MAX_STEP_DB)
            better = [s for s in (step, step / 2) if np.sum(errors(weights + s) ** 2) < left @ left]
            if not better:
                break
            weights += better[0]
        return basis @ weights, errors(weights)[: wanted.size].reshape(wanted.shape)

    def _bends(self, offsets: Floats) -> Floats:
        """The dB by which each inner knot is off the power law through its neighbours."""
        place = np.log(np.maximum(self._knots, 1e-3))
        share = (place[1:-1] - place[:-2]) / (place[2:] - place[:-2])
        return np.asarray(offsets[1:-1] - offsets[:-2] - share * (offsets[2:] - offsets[:-2]))

    def _excess(self, distance: Floats, level: Floats) -> Floats:
        return level - at_range(self._threshold, distance)

    def _count(self, distance: Floats, excess: Floats) -> Floats:
        """(knots, shares)."""
        weights = hats(distance, self._knots).T
        # The margin keeps a rounded level on one side in single and double precision.
        above = (excess > levels[:, None] - 1e-3 for levels in self._levels)
        return np.array([mask @ own for mask, own in zip(above, weights, strict=True)])

    def _exceeded(self, distance: Floats, excess: Floats, frames: int) -> Floats:
        """(knots, shares) the levels above which there are those shares of the measured counts."""
        order = np.argsort(-excess)
        ranks = np.cumsum(hats(distance[order], self._knots), axis=0).T / frames
        wanted = np.outer(self._totals, SHARES) * (1 - 1e-9)
        places = [np.searchsorted(*pair) for pair in zip(ranks, wanted, strict=True)]
        return np.asarray(excess[order][np.minimum(places, len(order) - 1)])
