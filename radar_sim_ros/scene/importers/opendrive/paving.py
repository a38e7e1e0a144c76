"""Tell which points lie on a set of strips, such as a map's roads or lanes."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.scene.importers.opendrive.network import Section

EDGE_STEP = 2.0
"""Metres between samples along a strip's edges."""


def even_stations(section: Section) -> Floats:
    steps = math.ceil((section.end - section.start) / EDGE_STEP)
    return np.linspace(section.start, section.end, steps + 1)


class Paving:
    def __init__(self, strips: Sequence[Floats]) -> None:
        """Each strip is (samples, 2, 3): its right and its left edge."""
        quads = [np.hstack([own[:-1, ::-1], own[1:]]) for own in strips]
        self._quads = np.concatenate([np.zeros((0, 4, 3)), *quads])

    def covers(self, points: Floats, within: float = math.inf) -> Bools:
        """Return which points are over or under a strip, by no more than `within` metres."""
        centres = self._quads.mean(axis=1)
        radii = np.linalg.norm(self._quads - centres[:, None], axis=2).max(axis=1)
        near = KDTree(points[:, :2]).query_ball_point(centres[:, :2], radii)
        index = np.concatenate([[], *near]).astype(int)
        offsets = self._quads.repeat([len(own) for own in near], axis=0) - points[index, None]
        spokes = offsets[..., :2] @ (1, 1j)
        inside = ((np.roll(spokes, -1, axis=1) * spokes.conj()).imag > 0).all(axis=1)
        inside &= np.abs(offsets[..., 2].mean(axis=1)) <= within
        return np.bincount(index[inside], minlength=len(points)) > 0
