"""Tell which points lie on a set of strips, such as a map's roads or lanes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.scene.importers.opendrive.network import Network, Road, Section

EDGE_STEP = 2.0
"""Metres between samples along a strip's edges."""
MARGIN, SAME_LEVEL = 0.3, 1.0
"""A point is in a traffic lane if it is this many metres inside it, and this near its height."""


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
        areas = (np.roll(spokes, -1, axis=1) * spokes.conj()).imag
        inside = (areas >= 0).all(axis=1) & areas.any(axis=1)
        inside &= np.abs(offsets[..., 2].mean(axis=1)) <= within
        return np.bincount(index[inside], minlength=len(points)) > 0


def in_traffic(network: Network, points: Floats) -> Bools:
    """Return which points are in a traffic lane of any road."""
    strips = [strip for road in network.roads.values() for strip in _traffic_lanes(road)]
    return Paving(strips).covers(points, SAME_LEVEL)


def _traffic_lanes(road: Road) -> Iterator[Floats]:
    for section in road.sections:
        if driven := [n for n, lane in enumerate(section.lanes) if lane.use == "driving"]:
            edges = road.edges(section, s := even_stations(section))
            middle = (edges[:, 1:] + edges[:, :-1])[:, driven, None] / 2
            half = np.maximum(np.diff(edges)[:, driven, None] / 2 - MARGIN, 0)
            points = road.points(section, s, (middle + half * (-1, 1)).reshape(len(s), -1))
            yield from np.split(points, len(driven), axis=1)
