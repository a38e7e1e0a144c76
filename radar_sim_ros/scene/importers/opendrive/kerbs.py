"""Stand a kerb on each road mark of that type. Some maps have these, and no lane heights."""

from collections.abc import Iterator

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.opendrive.grids import needed_rows, sheet
from radar_sim_ros.scene.importers.opendrive.network import Network, Road
from radar_sim_ros.scene.importers.opendrive.parts import Parts
from radar_sim_ros.scene.importers.opendrive.paving import in_traffic
from radar_sim_ros.scene.importers.opendrive.surfaces import pieces


def add_kerb_stones(parts: Parts, network: Network) -> None:
    """A kerb has a gap where another road crosses it."""
    roads = network.roads.values()
    if not (stones := [stone for road in roads for stone in _stones(road)]):
        return
    crossed = in_traffic(network, np.concatenate(stones).mean(axis=1))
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
