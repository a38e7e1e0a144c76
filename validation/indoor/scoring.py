"""The task: tell from the radar image around a cell whether the lidar sees a surface there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

from radar_sim_ros.base.arrays import Bools, Floats
from validation.indoor.radarhd import LIDAR_AZIMUTHS, RADAR_AZIMUTHS, RANGES, View

SCORED = np.outer((RANGES >= 0.5) & (RANGES <= 10), np.abs(RADAR_AZIMUTHS) <= 65)
TOLERANCE = (5, 3)
"""A cell is positive if the lidar has a return in this many rows and columns around it."""
CELLS = 100_000
"""Drawn from each set of 10 frames or more, so that two sets weigh the same in training."""
POSITION, LEVEL, EVERYTHING = slice(0, 2), 2, slice(None)
"""Columns of the features. `LEVEL` is the image smoothed over `TOLERANCE`."""


class Cells(NamedTuple):
    features: Floats
    surface: Bools


def features(image: Floats) -> Floats:
    """Return (rows, columns, features). Nothing in them tells left from right."""
    # The processing leaves two columns empty.
    image = np.where(image.any(axis=0), image, ndimage.maximum_filter1d(image, 3, axis=1))
    level = ndimage.uniform_filter(image, TOLERANCE)
    peak = ndimage.maximum_filter1d(image, TOLERANCE[0], axis=0)
    strongest = peak.max(axis=1, keepdims=True)
    padded = np.pad(peak, ((32, 32), (8, 8)))

    def beside(rows: int, columns: int) -> Floats:
        return np.roll(padded, (-rows, -columns), axis=(0, 1))[32:-32, 8:-8]

    nearer, further = beside(-5, 0), beside(5, 0)
    layers = [RANGES[:, None], np.abs(RADAR_AZIMUTHS), level, image, peak]
    layers += [strongest, peak - strongest, image.mean()]
    layers += [beside(rows, 0) for rows in (-16, -8, -4, -2, 2, 4, 8, 16)]
    for columns in (2, 4, 8):
        sides = beside(0, -columns), beside(0, columns)
        layers += [peak - np.maximum(*sides), peak - np.minimum(*sides)]
    layers += [ndimage.uniform_filter(image, size) for size in ((15, 3), (41, 3), (41, 15))]
    layers += [np.maximum.accumulate(nearer), nearer.cumsum(axis=0)]
    layers += [np.maximum.accumulate(further[::-1])[::-1], further[::-1].cumsum(axis=0)[::-1]]
    return np.stack(np.broadcast_arrays(*layers), axis=-1, dtype=np.float32)


def surfaces(lidar: Bools) -> Bools:
    """Return which cells of the radar's image are positive."""
    rows, columns = np.nonzero(lidar)
    marked = np.zeros(SCORED.shape, bool)
    marked[rows, RADAR_AZIMUTHS.searchsorted(LIDAR_AZIMUTHS[columns])] = True
    return np.asarray(ndimage.maximum_filter(marked, TOLERANCE))


def draw_cells(views: Sequence[View], seed: int) -> Cells:
    random, scored = np.random.default_rng(seed), np.argwhere(SCORED)
    drawn = []
    for view in views:
        at = tuple(random.choice(scored, min(CELLS // len(views), len(scored)), replace=False).T)
        drawn.append((features(view.radar)[at], surfaces(view.lidar)[at]))
    return Cells(*map(np.concatenate, zip(*drawn, strict=True)))


def trained_score(
    training: Sequence[Cells], test: Cells, seed: int, used: slice = EVERYTHING
) -> float:
    """Train on the cells of some sets together, and return the test's average precision."""
    inputs, surface = map(np.concatenate, zip(*training, strict=True))
    model = HistGradientBoostingClassifier(
        max_iter=80, min_samples_leaf=200, max_features=0.3, early_stopping=False, random_state=seed
    )
    model.fit(inputs[:, used], surface)
    return precision(test, model.decision_function(test.features[:, used]))


def precision(test: Cells, scores: Floats) -> float:
    return float(average_precision_score(test.surface, scores))
