"""Stand a kerb on each road mark of that type. Some maps have these, and no lane heights."""

from collections.abc import Iterator

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.opendrive.grids import needed_rows, sheet
from radar_sim_ros.scene.importers.opendrive.network import Network, Road
from radar_sim_ros.scene.importers.opendrive.parts import Parts
from radar_sim_ros.scene.importers.opendrive.paving import Paving, even_stations
from radar_sim_ros.scene.importers.opendrive.surfaces import pieces

MARGIN = 0.3
"""Metres. A kerb that is further than this inside a traffic lane is left out, as where one road
crosses another's edge."""
SAME_LEVEL = 1.0


def add_kerb_stones(parts: Parts, network: Network) -> None:
    roads = network.roads.values()
    if not (stones := [stone for road in roads for stone in _stones(road)]):
        return
    lanes = Paving([strip for road in roads for strip in _traffic_lanes(road)])
    crossed = lanes.covers(np.concatenate(stones).mean(axis=1), SAME_LEVEL)
    ends = np.cumsum([len(stone) for stone in stones])
    for stone, gone in zip(stones, np.split(crossed, ends[:-1]), strict=True):
        for first, last in np.flatnonzero(np.diff(~gone, prepend=0, append=0)).reshape(-1, 2):
            if len(grid := stone[first:last]) > 1:
                parts.add("kerbs", "concrete", sheet(grid[needed_rows(grid, twist=False)]))


def _stones(road: Road) -> Iterator[Floats]:
    """Yield the (stations, 4, 3) corners of each kerb, unless a lane beside it has a height."""
    for section, stations in pieces(road, 0, road.length):
        marks = [lane.kerbs for lane in section.lanes]
        marks.insert(section.centre, section.centre_kerbs)
        for edge, kerbs in enumerate(marks):
            beside = section.lanes[max(edge - 1, 0) : edge + 1]
            for kerb in () if any(lane.heights[1:].any() for lane in beside) else kerbs:
                if (first := max(kerb.start, stations[0])) < (last := min(kerb.end, stations[-1])):
                    s, across = road.stations(first, last), np.array([-0.5, -0.5, 0.5, 0.5])
                    t = road.edges(section, s)[:, edge, None] + kerb.width * across
                    yield road.points(section, s, t, kerb.height * np.array([0, 1, 1, 0]))


def _traffic_lanes(road: Road) -> Iterator[Floats]:
    for section in road.sections:
        if driven := [n for n, lane in enumerate(section.lanes) if lane.use == "driving"]:
            edges = road.edges(section, s := even_stations(section))
            middle = (edges[:, 1:] + edges[:, :-1])[:, driven, None] / 2
            half = np.maximum(np.diff(edges)[:, driven, None] / 2 - MARGIN, 0)
            points = road.points(section, s, (middle + half * (-1, 1)).reshape(len(s), -1))
            yield from np.split(points, len(driven), axis=1)
