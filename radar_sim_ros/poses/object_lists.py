"""Tracks the objects on object lists, and how long a frame waits for their poses."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.inputs.settings import Input
from radar_sim_ros.inputs.tables import MovedObjects, SampleTable
from radar_sim_ros.inputs.updates import ObjectList, ObjectUpdate, Sample
from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.clock_reset import is_late
from radar_sim_ros.poses.timeouts import OBJECT_TIMEOUT, SECOND, TRANSFORM_TOLERANCE
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.dynamic_objects import (
    CENTRED,
    NO_ASSET,
    DynamicObject,
    fitted_size,
)
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road_map import RoadMap
from radar_sim_ros.scene.states import POSITION, composed, rows_of, state_of
from radar_sim_ros.scene.static_boxes import StaticBoxes, static_boxes_of

ID_RETENTION = 10 * SECOND
"""An object that returns within this time of its last update keeps its id."""
LONGEST_WAIT = 200 * SECOND
"""How long objects are retained for frames that are waiting for something else."""
MISSED_STEPS = 2.5
"""An empty MarkerArray removes the markers that have missed this many of their own periods.

They are not removed at once, because many publishers clear their markers before each update.
"""
GROUND_MARGIN = 0.5
"""Metres below an object's box within which a TF frame still counts as mounted on it."""
MAX_OFFSET, MAX_HEADING_ERROR = 0.25, np.radians(10)
"""Metres and radians by which a standing body may miss an object's centre line and still match."""
MOVING_SPEED = 1.0
"""m/s. Above this speed, a body that moves with an object counts as mounted on it."""
MAX_DRIFT, LATENCY = 0.75, 0.1
"""A TF frame is unmounted once it drifts by these metres plus these seconds of travel."""
_NO_RADARS: frozenset[str] = frozenset()


@dataclass(eq=False)
class TrackedObject:
    topic: str
    first: ObjectUpdate
    """Its last update before the first radar frame that shows it. This fixes its asset and size."""
    last: int
    """The stamp of its latest update."""
    batch: int = -1
    """The number of the message that held its latest update."""
    gone: bool = False
    """Whether its publisher has since sent a list without it."""
    dynamic_object: DynamicObject | None = None
    """Created for the first radar frame that shows it."""
    lift: float = 0.0
    """Metres from its listed pose up to the origin of that asset."""
    places: dict[str, Floats] | None = None
    """The positions in it of the TF frames found mounted on it. None before it is first shown."""
    step: int = OBJECT_TIMEOUT
    """The time between its last two updates."""
    received_at: int = 0
    """The clock's reading at its latest update."""
    expected_until: int = 0
    """After a restart, the reading up to which frames wait for it to be listed again."""

    def update(self, item: ObjectUpdate, batch: int, clock: int) -> Sample:
        """Record an update and return its sample, marked if the object was absent before it."""
        sample, step = item.sample, item.sample.time - self.last
        if step > 0 and (self.gone or step > OBJECT_TIMEOUT):
            if sample.fault:
                return sample  # The next valid sample will be marked instead.
            sample = sample._replace(returned=True)
        elif step > 0:
            self.step = step
        if step:
            self.gone = False
        if not (self.dynamic_object or item.asset in (None, NO_ASSET) or item.size_fault):
            self.first = item  # A restarted simulator gives old names to new objects.
        self.last, self.batch, self.received_at = sample.time, batch, clock
        return sample

    def fit(self) -> Vector:
        """Return the size of its asset, and set `lift` for that."""
        first, asset = self.first, str(self.first.asset)
        size, self.lift = fitted_size(asset, first.size), 0.0
        if first.centred is not None:
            asset_height = size[2] if asset in CENTRED else 0
            listed_height = (first.size[2] or size[2]) if first.centred else 0
            self.lift = (asset_height - listed_height) / 2
        return size


class ObjectListTracker:
    """Tracks listed objects. Their ids follow the scenario's, in order of first appearance."""

    def __init__(self, scenario: Scenario, buffer: PoseBuffer, report: Report) -> None:
        self._scenario, self._buffer, self._report = scenario, buffer, report
        self._ids = count(len(scenario.objects))
        self._batches = count()
        self._frames = sorted(scenario.required_frames - scenario.placements.keys())
        self._radars: dict[str, list[str]] = {}
        for radar in scenario.radars:
            self._radars.setdefault(scenario.carrier(radar.name), []).append(radar.name)
        self._lengths: dict[str, float] = {}
        """The length of the longest object on each TF frame; infinite for a mesh file's."""
        for item in scenario.objects:
            frame, asset = scenario.carrier(item.name), ASSETS.get(item.asset or "")
            length = item.scale * (item.size or asset.size)[0] if asset else np.inf
            self._lengths[frame] = max(self._lengths.get(frame, 0), length)
        self._entries: dict[str, TrackedObject] = {}
        self._latest_stamps: dict[str, int] = {}
        """The latest stamp on each topic."""
        self._delays: dict[str, int] = {}
        """How far each topic's latest stamp was behind the clock."""
        self._empty_topics: set[str] = set()
        """The topics whose latest message had no markers, and so no stamp."""
        self._scenery: dict[str, list[ObjectUpdate]] = {}
        self._unplaced: dict[tuple[str, str], list[ObjectUpdate]] = {}
        self._static_boxes: dict[tuple[str, str], list[StaticBoxes]] = {}
        self._maps: dict[str, RoadMap] = {}
        self.silent: set[str] = set()
        """The topics that had stopped by the latest frame, with objects still listed."""

    def __len__(self) -> int:
        return len(self._entries)

    def add_list(self, source: Input, update: ObjectList) -> None:
        """Process one message of moving objects."""
        buffer, topic, batch = self._buffer, source.topic, next(self._batches)
        self._advance_empty_topics()
        stamp, items = update.stamp, update.items
        earlier_batches: set[int] = set()
        if table := _table_of(items):
            stamp = table.time if stamp is None else stamp
            items = [items[n] for n in self._add_continued(topic, table, batch, earlier_batches)]
        for item in items:
            name, sample = item.name, item.sample
            stamp = sample.time if stamp is None else stamp
            if name not in buffer.listable:
                if (entry := self._entry(source, item)) is None:
                    continue
                # A repeated message does not show which objects have appeared or vanished.
                if not (is_late(sample.time, entry.last) and buffer.has(name, sample)):
                    earlier_batches.add(entry.batch)
                    sample = entry.update(item, batch, buffer.clock or 0)
            if fault := sample.fault:
                self._report(name, f"ignoring a pose of '{name}' on {topic} that {fault}")
            else:
                buffer.add_object(item.parent or buffer.world, name, sample)
        if stamp is None:
            self._empty_topics.add(topic)
            return
        self._empty_topics.discard(topic)
        if buffer.is_from_old_run(stamp):
            return
        self._latest_stamps[topic] = stamp
        self._delays[topic] = min(max((buffer.clock or 0) - stamp, 0), TRANSFORM_TOLERANCE)
        for name, entry in list(self._entries.items()):
            if entry.last < stamp and entry.topic == topic:
                entry.gone |= update.complete or entry.batch in earlier_batches
                if self._has_expired(entry, stamp):
                    self._forget(name)

    def _add_continued(
        self, topic: str, table: SampleTable, batch: int, earlier_batches: set[int]
    ) -> list[int]:
        """Store the samples of the objects that only move on. Return the places of all others."""
        buffer, entries, time, others = self._buffer, self._entries, table.time, []
        clock, taken = buffer.clock or 0, [True] * len(table)
        for place, name in enumerate(table.names):
            if (
                (entry := entries.get(name))
                and entry.dynamic_object
                and 0 <= time - entry.last <= OBJECT_TIMEOUT
                and entry.topic == topic
                and not entry.gone
            ):
                earlier_batches.add(entry.batch)
                entry.step = time - entry.last or entry.step
                entry.last, entry.batch, entry.received_at = time, batch, clock
            elif name not in buffer.listable:
                taken[place] = False
                others.append(place)
        parents = [parent or buffer.world for parent in table.parents]
        buffer.add_objects(replace(table, parents=parents).select(taken))
        return others

    def add_static_list(self, source: Input, updates: Iterable[ObjectUpdate]) -> None:
        """Replace a topic's static boxes, unless the message repeats the previous one."""
        updates = [item._replace(sample=item.sample._replace(time=0)) for item in updates]
        if updates == self._scenery.get(source.topic):
            return
        self._scenery[source.topic] = updates
        for held in (self._unplaced, self._static_boxes):
            for key in [key for key in held if key[0] == source.topic]:
                del held[key]
        for item in updates:
            if item.asset == NO_ASSET:
                continue
            if fault := item.sample.fault or item.size_fault:
                self._report(source.topic, f"ignoring '{item.name}', which {fault}")
            else:
                frame = item.parent or self._buffer.world
                self._unplaced.setdefault((source.topic, frame), []).append(item)
        for _, frame in self._unplaced:
            self._buffer.keep(frame, self._buffer.world)

    def add_map(self, roads: RoadMap) -> None:
        """Replace a topic's map, unless the message repeats the previous one."""
        known = self._maps.get(roads.topic)
        if not (known and known.compressed == roads.compressed):
            self._maps[roads.topic] = roads

    def restart(self) -> None:
        """Begin a new run, in which every object gets a new id even if its name is reused."""
        clock = self._buffer.clock or 0
        for name, entry in self._entries.items():
            entry.dynamic_object, entry.places, entry.received_at = None, None, clock
            if self._buffer.listed_since(name) is None:
                entry.last, entry.expected_until = clock - 1, clock + OBJECT_TIMEOUT

    def await_lists(self, clock: int) -> None:
        """Expect every list to continue from `clock`, after the clock has jumped."""
        self._latest_stamps = dict.fromkeys(self._latest_stamps, clock)

    def awaited(self, times: Sequence[int], clock: int) -> str | None:
        """Say which list or object a frame at `times` must still wait for, if any."""
        self._advance_empty_topics()
        for topic, stamp in self._latest_stamps.items():
            if stamp < times[-1] and clock < stamp + OBJECT_TIMEOUT:
                return f"{topic} has reached only {stamp / 1e9:.3f} s"
        # The list may have begun a new run, ahead of the clock.
        if pending := self.pending_at_end(times[0]):
            return self._buffer.explain(pending[0].name, pending[0].time)
        for name, entry in self._entries.items():
            since = self._buffer.listed_since(name)
            if since is None and not entry.gone and clock < entry.expected_until:
                return self._buffer.explain(name, times[-1])
            if (
                entry.gone
                or since is None
                or since > times[0]
                or clock >= entry.last + OBJECT_TIMEOUT
            ):
                continue
            span = self._buffer.span(name)
            if (span[1] < times[-1]) if span else clock < times[-1] + OBJECT_TIMEOUT:
                return self._buffer.explain(name, times[-1])
        return None

    def pending_at_end(self, time: int) -> list[PendingTransform]:
        """List the objects that are still being published, but whose poses end before `time`."""
        pending = (
            PendingTransform(n, time)
            for n, e in self._entries.items()
            if e.last < time and not e.gone
        )
        return [
            transform
            for transform in pending
            if self._buffer.is_pending(transform) and self._buffer.is_current(transform.name)
        ]

    def present(self, times: Sequence[int]) -> list[str]:
        """List the dynamic objects that exist at `times[0]`."""
        names, self.silent = [], set()
        for name, entry in self._entries.items():
            if self._buffer.is_away(name, times[0]):
                continue
            span, since = self._buffer.span(name), self._buffer.listed_since(name)
            if span and span[0] <= times[0] <= span[1]:
                names.append(name)
            elif not entry.gone and self._latest_stamps.get(entry.topic) == entry.last < times[0]:
                self.silent.add(entry.topic)
            elif not (span or entry.gone) and since is not None and since <= times[0]:
                self._report(name, f"'{name}' is left out: {self._buffer.explain(name, times[0])}")
        for topic in self.silent:
            self._report(
                topic,
                f"nothing has come on {topic} since {self._latest_stamps[topic] / 1e9:.3f} s, so "
                "its objects have vanished; keep publishing the list, with rising stamps",
            )
        return sorted(names)

    def identify(
        self, names: list[str], rows: Floats, poses: Mapping[str, Floats]
    ) -> tuple[dict[str, DynamicObject], Floats]:
        """Give dynamic objects their ids, assets and sizes, and move their rows to those assets.

        Rows are (times, 7, 3) for each name, as in `poses`. Any object that duplicates one of the
        scenario's is left out.
        """
        if not names:
            return {}, rows
        entries = [self._entries[name] for name in names]
        sizes = [e.dynamic_object.size if e.dynamic_object else e.fit() for e in entries]
        lifts = np.array([entry.lift for entry in entries])
        if len(lifted := np.flatnonzero(lifts)):
            offsets = rows_of([State()]).repeat(len(lifted) * rows.shape[1], axis=0)
            offsets[:, POSITION, 2] = lifts[lifted].repeat(rows.shape[1])
            moved = composed(rows[lifted].reshape(-1, 7, 3), offsets)
            rows[lifted] = moved.reshape(-1, *rows.shape[1:])
        near = self._frames_in_reach(rows[:, 0, POSITION], sizes, poses)
        found, kept = {}, []
        for number, (name, entry, size) in enumerate(zip(names, entries, sizes, strict=True)):
            radars = _NO_RADARS
            if number in near:
                frames = self._mounted_frames(entry, state_of(rows[number, 0]), size, near[number])
                # A much shorter scenario object is a load or a part, and no duplicate.
                if any(self._lengths.get(frame, 0) > size[0] / 2 for frame in frames):
                    continue
                radars = frozenset(r for frame in frames for r in self._radars.get(frame, ()))
            elif entry.places is None:
                entry.places = {}
            if entry.dynamic_object is None:
                asset = str(entry.first.asset)
                entry.dynamic_object = DynamicObject(next(self._ids), asset, size, radars)
            elif entry.dynamic_object.carries != radars:
                entry.dynamic_object = replace(entry.dynamic_object, carries=radars)
            found[name] = entry.dynamic_object
            kept.append(number)
        return found, rows[kept]

    def static_boxes(self) -> tuple[StaticBoxes | RoadMap, ...]:
        """Return the scenery. Its ids are given here, so the order of arrival has no effect."""
        buffer = self._buffer
        for topic in sorted(self._maps):
            if self._maps[topic].id < 0:
                self._maps[topic] = replace(self._maps[topic], id=next(self._ids))
        for (topic, frame), updates in list(self._unplaced.items()):
            if (span := buffer.span(frame)) is None:
                self._report(topic, f"{topic} is left out: {buffer.explain(frame, FOREVER)}")
                continue
            place = buffer.states(frame, [min(span[1], max(span[0], buffer.needed_from))])[0]
            assets = [item.asset or NO_ASSET for item in updates]
            boxes = np.array([item.sample.pose + item.size for item in updates]).reshape(-1, 10)
            del self._unplaced[topic, frame]
            boxes[:, :3] = place.to_parent(boxes[:, :3])
            turns = Rotation.from_matrix(place.rotation) * Rotation.from_quat(boxes[:, 3:7])
            boxes[:, 3:7] = turns.as_quat()
            found = static_boxes_of(topic, assets, boxes, self._report, bool(self._maps))
            self._static_boxes[topic, frame] = [replace(f, id=next(self._ids)) for f in found]
        maps = (self._maps[topic] for topic in sorted(self._maps))
        return (*maps, *(boxes for group in self._static_boxes.values() for boxes in group))

    def _advance_empty_topics(self) -> None:
        """Advance the topics whose last message had no stamp, assuming their usual delay."""
        for topic in self._empty_topics & self._delays.keys():
            self._latest_stamps[topic] = stamp = (self._buffer.clock or 0) - self._delays[topic]
            for entry in self._entries.values():
                if entry.topic == topic and entry.last + MISSED_STEPS * entry.step < stamp:
                    entry.gone = True

    def _has_expired(self, entry: TrackedObject, stamp: int) -> bool:
        buffer = self._buffer
        now = stamp if buffer.clock is None else min(stamp, buffer.clock + TRANSFORM_TOLERANCE)
        kept_from = max(min(buffer.needed_from, now) - ID_RETENTION, now - LONGEST_WAIT)
        return max(entry.last, entry.received_at) < kept_from

    def _entry(self, source: Input, item: ObjectUpdate) -> TrackedObject | None:
        """Find or start an object's record. Return None if it is ignored or is another topic's."""
        if (known := self._entries.get(item.name)) and self._has_expired(known, item.sample.time):
            self._forget(item.name)
        entry = self._entries.get(item.name) or self._start_tracking(source, item)
        return entry if entry and entry.topic == source.topic else None

    def _start_tracking(self, source: Input, item: ObjectUpdate) -> TrackedObject | None:
        name = item.name
        ignoring = f"ignoring the object '{name}' on {source.topic}"
        if not name:
            self._report(name, f"ignoring an object on {source.topic} that has no id; give it one")
        elif name in self._scenario.placements:
            self._report(
                name,
                f"{ignoring}: in the scenario, that is a radar or an object with a `frame` or "
                "`parent`, which a list cannot move. Use another id",
            )
        elif item.asset is None:
            self._report(
                name,
                f"{ignoring}: it is not in the scenario and has neither a known class_name nor a "
                "size. Set one of them",
            )
        elif fault := item.size_fault:
            self._report(name, f"ignoring '{name}' on {source.topic}, which {fault}")
        elif item.asset != NO_ASSET:
            self._entries[name] = TrackedObject(source.topic, item, item.sample.time)
        return self._entries.get(name)

    def _forget(self, name: str) -> None:
        del self._entries[name]
        self._buffer.unlist(name)

    def _frames_in_reach(
        self, positions: Floats, sizes: list[Vector], poses: Mapping[str, Floats]
    ) -> dict[int, dict[str, State]]:
        """For each object that followed TF frames are near, return the states of their bodies."""
        mounts = {f: m for f in self._frames if f in poses and (m := self._buffer.mounting(f))}
        if not mounts:
            return {}
        frames, near = list(mounts), defaultdict[int, dict[str, State]](dict)
        offsets = [math.hypot(*mount.position) for mount in mounts.values()]
        reach = np.add.outer(np.linalg.norm(sizes, axis=1) + GROUND_MARGIN, offsets)
        distances = cdist(positions, [poses[frame][0, POSITION] for frame in frames])
        for number, place in np.argwhere(distances <= reach).tolist():
            frame = frames[place]
            near[number][frame] = state_of(poses[frame][0]) @ mounts[frame].inverse()
        return near

    def _mounted_frames(
        self, entry: TrackedObject, state: State, size: Vector, bodies: Mapping[str, State]
    ) -> set[str]:
        """Find the followed TF frames whose bodies are in an object's box and move with it.

        While both stand still, the body must have had the object's pose from the start. Otherwise a
        robot that stops under a truck would be taken for the truck.
        """
        asset = entry.first.asset
        if asset in ("ground", "building", "tree", "guard_rail"):
            return set()
        first, places = entry.places is None, entry.places or {}
        entry.places, speed, mounted_frames = places, math.hypot(*state.velocity), set()
        for frame, in_world in bodies.items():
            body = state.inverse() @ in_world
            middle = np.array([0, 0, 0 if asset in CENTRED else size[2] / 2])
            inside = np.abs(body.position - middle) <= np.add(
                np.divide(size, 2), (0, 0, GROUND_MARGIN)
            )
            heads_alike = body.rotation[0, 0] > np.cos(MAX_HEADING_ERROR)
            aligned = abs(body.position[1]) < MAX_OFFSET and heads_alike
            slip = math.hypot(*body.velocity)
            same_pose = first and aligned and slip < 1 + speed / 4
            if inside.all() and (same_pose or (speed > MOVING_SPEED and slip < speed / 4)):
                places.setdefault(frame, body.position)
            drift = math.dist(body.position, places[frame]) if frame in places else math.inf
            if drift < MAX_DRIFT + LATENCY * speed:
                mounted_frames.add(frame)
        return mounted_frames


def _table_of(items: Sequence[ObjectUpdate]) -> SampleTable | None:
    if isinstance(items, MovedObjects):
        return items.table
    return SampleTable.of([(item.parent, item.name, item.sample) for item in items])
