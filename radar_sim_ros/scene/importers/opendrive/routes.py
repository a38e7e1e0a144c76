"""Follow a map's lane through lane sections, linked roads and junctions."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import first_few, unknown
from radar_sim_ros.scene.importers.opendrive.network import Lane, Network, Road, Section
from radar_sim_ros.scene.road.lanes import LanePlace

SPACING = 1.0
"""Metres between the samples of a route."""
BLEND = 30.0
"""Metres over which a route makes up for a jump to the next lane, as where lanes merge."""
MAX_JUMP = 10.0
"""Metres. A link to a lane that starts further away is not followed."""
MAX_ROUTE, MAX_EMPTY_STRETCHES = 200_000.0, 100
"""A route ends after this many metres, or after this many stretches in a row of no length."""
MIN_WIDTH = 2.5
"""Metres. A place is drawn only where the lane is this wide."""
DRAWS = 1000


class Stretch(NamedTuple):
    """One lane of one lane section, and the direction in which it is followed."""

    road: Road
    section: int
    lane_id: int
    forward: bool

    @property
    def lanes(self) -> Section:
        return self.road.sections[self.section]

    @property
    def lane(self) -> Lane:
        return self.lanes.lanes[self.lanes.index[self.lane_id]]

    def edges(self, s: Floats) -> Floats:
        index = self.lanes.index[self.lane_id]
        return self.road.edges(self.lanes, s)[:, index : index + 2]


@lru_cache(4096)
def _samples(stretch: Stretch, offset: float, start: float | None = None) -> Floats:
    """Return rows of a point on the lane and a unit vector to its left, in the order of travel."""
    section, sign = stretch.lanes, 1 if stretch.forward else -1
    first, last = (section.start, section.end)[::sign]
    first = first if start is None else start
    s = np.linspace(first, last, math.ceil(2 * abs(last - first) / SPACING) + 1)
    t = stretch.edges(s).mean(axis=1, keepdims=True) + sign * offset
    right, left = stretch.road.points(section, s, t + sign * np.array([-0.5, 0.5])).swapaxes(0, 1)
    across = (left - right) / np.linalg.norm(left - right, axis=1, keepdims=True)
    return np.hstack([stretch.road.surface(section, s, t)[:, 0], across])


class Route:
    """The way from a place on a lane. It is worked out only as far as it is asked for.

    Errors are `ValueError`s that complete a sentence about the map.
    """

    def __init__(self, network: Network, place: LanePlace) -> None:
        self._network, self._offset = network, place.offset
        self._random, self._via = Random(place.seed), list(place.via)
        for road_id in (place.id, *place.via):
            if road_id is not None and road_id not in network.roads:
                raise ValueError(f"has an {unknown('road id', road_id, network.roads)}")
        stretch, s = self._start(place)
        self._last: Stretch | None = stretch
        self._rows = _samples(stretch, self._offset, s).copy()
        """The samples that may still change. The first is `_passed` metres along the route."""
        self._passed = 0.0
        self.samples: Floats = np.zeros((0, 6))
        """Rows as from `_samples`, `SPACING` apart."""
        self._heading = np.append(np.cross(self._rows[0, 3:], (0, 0, 1)), np.zeros(3))
        while self._via and self._last:
            self.extend(SPACING * len(self.samples))
        if self._via:
            raise ValueError(f"has no way on from that lane to the road {self._via[0]} of via")

    def _start(self, place: LanePlace) -> tuple[Stretch, float]:
        roads = self._network.roads
        if place.id is None and "seed" in place.model_fields_set:
            return self._drawn(place)
        if place.id is None and len(roads) > 1:
            raise ValueError(
                f"has several roads; give the id of one ({first_few(list(roads), 8)}), or a seed "
                "to draw a place"
            )
        road = next(iter(roads.values())) if place.id is None else roads[place.id]
        if place.s > road.length + 1e-3:
            raise ValueError(
                f"has no s of {place.s:g} m: road {road.id} ends at {road.length:.1f} m"
            )
        if not (stretch := _stretch_at(road, place.s, place.lane)):
            ids = ", ".join(map(str, road.section_at(place.s).index))
            raise ValueError(f"has no lane {place.lane} there; road {road.id} has the lanes {ids}")
        return stretch, min(place.s, road.length)

    def _drawn(self, place: LanePlace) -> tuple[Stretch, float]:
        """Draw what `place` leaves out, evenly over the roads outside junctions."""
        roads = [road for road in self._network.roads.values() if not road.in_junction]
        given = place.model_fields_set
        for road in (
            self._random.choices(roads, [r.length for r in roads], k=DRAWS) if roads else ()
        ):
            s = place.s if "s" in given else self._random.uniform(0, road.length)
            ids = [lane.id for lane in road.section_at(s).lanes if lane.kind == "driving"]
            lane_id = place.lane if "lane" in given else self._random.choice(ids or [0])
            stretch = _stretch_at(road, s, lane_id) if lane_id in ids and s <= road.length else None
            if stretch and np.ptp(stretch.edges(np.array([s]))) >= MIN_WIDTH:
                return stretch, s
        raise ValueError("has no such driving lane to draw a place on; give a road's id")

    def extend(self, metres: float) -> None:
        """Make `samples` reach past `metres`, or to the route's end."""
        empty, count, settled = 0, len(self.samples), [self.samples]
        while self._last and SPACING * (count - 1) <= metres:
            along = _along(self._rows)
            ends = self._passed > MAX_ROUTE or empty > MAX_EMPTY_STRETCHES
            self._last = None if ends else self._next(self._last)
            if self._last:
                added = _samples(self._last, self._offset)
                empty = 0 if _along(added)[-1] > 1e-3 else empty + 1
                # The route's start stays where it was put.
                share = np.clip(1 - (along[-1] - along) / min(BLEND, along[-1] + 1e-9), 0, 1)
                blend = share**2 * (3 - 2 * share) * (along[-1] >= SPACING)
                jump = np.append(added[0, :3] - self._rows[-1, :3], np.zeros(3))
                self._rows = np.vstack([self._rows + blend[:, None] * jump, added[1:]])
            settled.append(self._settled(count))
            count += len(settled[-1])
        if len(settled) > 1:
            self.samples = np.vstack(settled)
        if len(self.samples) == 1 and not self._last:
            self.samples = np.vstack([self.samples, self.samples + SPACING * self._heading])

    def _settled(self, first: int) -> Floats:
        """Return the samples from `first` on that can no longer change, and drop their rows."""
        along = self._passed + _along(self._rows)
        end = along[-1] - (BLEND + SPACING) * bool(self._last)
        wanted = SPACING * np.arange(first, math.floor(end / SPACING + 1e-6) + 1)
        samples = np.column_stack([np.interp(wanted, along, own) for own in self._rows.T])
        if len(wanted):
            kept = max(int(along.searchsorted(wanted[-1], "right")) - 1, 0)
            self._rows, self._passed = self._rows[kept:], float(along[kept])
        return samples

    def _next(self, stretch: Stretch) -> Stretch | None:
        end = self._rows[-1, :3]
        gaps = {
            own: float(np.linalg.norm(_samples(own, self._offset)[0, :3] - end))
            for own in self._linked(stretch)
        }
        ways = [own for own, gap in gaps.items() if gap < MAX_JUMP]
        if stated := [
            own for own in ways if self._via[:1] == [own.road.id] and own.road is not stretch.road
        ]:
            self._via.pop(0)
            ways = stated
        elif self._via and len({own.road for own in ways}) > 1:
            ways = self._leading_to(self._via[0], stretch, ways)
        roads = list(dict.fromkeys(own.road for own in ways))
        road = self._random.choice(roads) if len(roads) > 1 else next(iter(roads), None)
        return min((own for own in ways if own.road is road), key=gaps.__getitem__, default=None)

    def _leading_to(self, road_id: str, stretch: Stretch, ways: Sequence[Stretch]) -> list[Stretch]:
        """Return those ways through a junction that come out on the road `road_id`."""
        exits = [own.road.links[own.forward] for own in ways]
        names = [link.id if link and not link.is_junction else "" for link in exits]
        if road_id not in names:
            raise ValueError(
                f"has no way from lane {stretch.lane_id} of road {stretch.road.id} to the road "
                f"{road_id} of via; that lane leads to {', '.join(sorted({*names} - {''}))}"
            )
        return [own for own, name in zip(ways, names, strict=True) if name == road_id]

    def _linked(self, stretch: Stretch) -> Iterator[Stretch]:
        """Yield the stretches that may come next."""
        road, forward, roads = stretch.road, stretch.forward, self._network.roads
        ids, link = stretch.lane.links[forward], road.links[forward]
        if 0 <= (section := stretch.section + (1 if forward else -1)) < len(road.sections):
            yield from _continuing(stretch.lane, road, section, ids, forward)
        elif link and link.is_junction:
            for way in self._network.connections.get((link.id, road.id), ()):
                ids = tuple(to for source, to in way.lanes if source == stretch.lane_id)
                if ids and way.road in roads:
                    yield from _entering(stretch.lane, roads[way.road], way.at_end, ids)
        elif link and link.id in roads:
            yield from _entering(stretch.lane, roads[link.id], link.at_end, ids)


def _along(rows: Floats) -> Floats:
    return np.append(0, np.cumsum(np.linalg.norm(np.diff(rows[:, :3], axis=0), axis=1)))


def _stretch_at(road: Road, s: float, lane_id: int) -> Stretch | None:
    section = road.section_at(s)
    if lane_id not in section.index:
        return None
    forward = section.lanes[section.index[lane_id]].forward
    return Stretch(road, road.sections.index(section), lane_id, forward)


def _entering(lane: Lane, road: Road, at_end: bool, ids: Sequence[int]) -> list[Stretch]:
    return _continuing(lane, road, (len(road.sections) - 1) * at_end, ids, not at_end)


def _continuing(
    lane: Lane, road: Road, section: int, ids: Sequence[int], forward: bool
) -> list[Stretch]:
    """Return the lanes `ids` of a section, if they are for such traffic as `lane`'s. Otherwise
    `lane` ends here, so return all that are."""
    lanes = [own for own in road.sections[section].lanes if own.use == lane.use]
    linked = [own for own in lanes if own.id in ids]
    chosen = linked or [own for own in lanes if own.forward == forward]
    return [Stretch(road, section, own.id, forward) for own in chosen]
