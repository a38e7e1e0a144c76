"""Who is on the object lists: guests that come and go, and scenery that is sent once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs.settings import Input
from radar_sim_ros.inputs.updates import ObjectList, ObjectUpdate, Sample
from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.teleports import RESTART, SKEW
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.dynamic_objects import (
    CENTRED,
    NO_ASSET,
    DynamicObject,
    DynamicObjectState,
    fitted_size,
)
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.static_boxes import StaticBoxes, static_boxes_of

MEMORY = 10 * SKEW
"""How long after its last listing a guest that comes back is still the same one."""
LONGEST_WAIT = 200 * SKEW
"""How long guests are kept for frames that wait for something else."""
MISSED_STEPS = 2.5
"""An array of no markers ends those that are this many of their own steps overdue. Not all at
once, since many publishers clear theirs before each listing."""
FOOTING = 0.5
"""Metres under a guest's box at which a frame is still one of its own."""
OFF_CENTRE, ASKEW = 0.25, np.radians(10)
"""Metres and radians by which a standing body's frame may miss a guest's centre line and be it."""
DRIVING = 1.0
"""m/s. From this speed on, moving with a guest is evidence enough of being on it."""
DRIFT, LATENCY = 0.75, 0.1
"""A frame has left a guest once it has moved in it by these metres, plus these seconds' travel."""


@dataclass(eq=False)
class TrackedObject:
    topic: str
    first: ObjectUpdate
    """The latest listing before the first frame that it is in."""
    last: int
    """The stamp of its latest listing."""
    batch: int = -1
    """The number of the message that held that."""
    gone: bool = False
    """Whether its publisher has since sent a list without it."""
    dynamic_object: DynamicObject | None = None
    """Set by the first frame that it is in."""
    places: dict[str, Floats] | None = None
    """Where followed frames have been found to ride in it. None before its first frame."""
    step: int = SKEW
    """The time between its last two listings."""
    heard_at: int = 0
    """The clock's reading at its latest listing."""
    expected_until: int = 0
    """After a restart, the reading up to which frames wait for it to be listed again."""

    def note(self, item: ObjectUpdate, batch: int, clock: int) -> Sample:
        """Take a listing, and give its pose with word of any absence before it."""
        sample, step = item.sample, item.sample.time - self.last
        if step > 0 and (self.gone or step > SKEW):
            if sample.fault:
                return sample  # The return is told with its first sound pose.
            sample = sample._replace(returned=True)
        elif step > 0:
            self.step = step
        if step:
            self.gone = False
        if not (self.dynamic_object or item.asset in (None, NO_ASSET) or item.size_fault):
            self.first = item  # A restarted simulator gives old names to new objects.
        self.last, self.batch, self.heard_at = sample.time, batch, clock
        return sample


class ObjectListTracker:
    """Ids follow the scenario's own, in the order in which frames first show their objects."""

    def __init__(self, scenario: Scenario, history: PoseBuffer, report: Report) -> None:
        self._scenario, self._history, self._report = scenario, history, report
        self._ids = count(len(scenario.objects))
        self._batches = count()
        self._frames = sorted(scenario.required_frames - scenario.placements.keys())
        self._radars: dict[str, list[str]] = {}
        for radar in scenario.radars:
            self._radars.setdefault(scenario.carrier(radar.name), []).append(radar.name)
        self._lengths: dict[str, float] = {}
        """Of the longest object on each frame. A file's is not known here, so it may be any."""
        for item in scenario.objects:
            frame, asset = scenario.carrier(item.name), ASSETS.get(item.asset or "")
            length = item.scale * (item.size or asset.size)[0] if asset else np.inf
            self._lengths[frame] = max(self._lengths.get(frame, 0), length)
        self._entries: dict[str, TrackedObject] = {}
        self._heard: dict[str, int] = {}
        """The latest stamp on each topic."""
        self._lags: dict[str, int] = {}
        """How far that was behind the clock."""
        self._blank: set[str] = set()
        """The topics whose latest message had no markers, and so no stamp."""
        self._scenery: dict[str, list[ObjectUpdate]] = {}
        self._unplaced: dict[tuple[str, str], list[ObjectUpdate]] = {}
        self._static_boxes: dict[tuple[str, str], list[StaticBoxes]] = {}
        self.silent: set[str] = set()
        """The lists that had stopped by the latest frame, with guests still on them."""

    def __len__(self) -> int:
        return len(self._entries)

    def take(self, source: Input, update: ObjectList) -> None:
        """Take in one message of moving objects."""
        history, topic, batch, heard_with = self._history, source.topic, next(self._batches), set()
        self._follow_blanks()
        stamp = update.stamp
        for item in update.items:
            name, sample = item.name, item.sample
            stamp = sample.time if stamp is None else stamp
            if name not in history.listable:
                if (entry := self._entry(source, item)) is None:
                    continue
                # A repeat says nothing of who has come or gone.
                recent = entry.last - RESTART < sample.time < entry.last
                if not (recent and history.has(name, sample)):
                    heard_with.add(entry.batch)
                    sample = entry.note(item, batch, history.clock or 0)
            if fault := sample.fault:
                self._report(name, f"ignoring a pose of '{name}' on {topic} that {fault}")
            else:
                history.add_object(item.parent or history.world, name, sample)
        if stamp is None:
            self._blank.add(topic)
            return
        self._blank.discard(topic)
        if history.is_left_behind(stamp):
            return
        self._heard[topic] = stamp
        self._lags[topic] = min(max((history.clock or 0) - stamp, 0), SKEW)
        for name, entry in list(self._entries.items()):
            if entry.last < stamp and entry.topic == topic:
                entry.gone |= update.complete or entry.batch in heard_with
                if self._has_lapsed(entry, stamp):
                    self._forget(name)

    def take_static(self, source: Input, listings: Iterable[ObjectUpdate]) -> None:
        """One message of scenery, in place of the topic's last unless it only repeats that."""
        listings = [item._replace(sample=item.sample._replace(time=0)) for item in listings]
        if listings == self._scenery.get(source.topic):
            return
        self._scenery[source.topic] = listings
        for held in (self._unplaced, self._static_boxes):
            for key in [key for key in held if key[0] == source.topic]:
                del held[key]
        for item in listings:
            if item.asset == NO_ASSET:
                continue
            if fault := item.sample.fault or item.size_fault:
                self._report(source.topic, f"ignoring '{item.name}', which {fault}")
            else:
                frame = item.parent or self._history.world
                self._unplaced.setdefault((source.topic, frame), []).append(item)
        for _, frame in self._unplaced:
            self._history.keep(frame, self._history.world)

    def restart(self) -> None:
        """A new run's objects are new objects, whatever they are called."""
        clock = self._history.clock or 0
        for name, entry in self._entries.items():
            entry.dynamic_object, entry.places, entry.heard_at = None, None, clock
            if self._history.listed_since(name) is None:
                entry.last, entry.expected_until = clock - 1, clock + SKEW

    def await_lists(self, clock: int) -> None:
        """The clock has jumped, and the lists are expected to go on from there."""
        self._heard = dict.fromkeys(self._heard, clock)

    def awaited(self, times: Sequence[int], clock: int) -> str | None:
        """What may yet come that a frame at `times` would show."""
        self._follow_blanks()
        for topic, stamp in self._heard.items():
            if stamp < times[-1] and clock < stamp + SKEW:
                return f"{topic} has reached only {stamp / 1e9:.3f} s"
        for lag in self.cut_off(times[0]):  # The list has begun a new run, ahead of the clock.
            return self._history.explain(lag.name, lag.time)
        for name, entry in self._entries.items():
            since = self._history.listed_since(name)
            if since is None and not entry.gone and clock < entry.expected_until:
                return self._history.explain(name, times[-1])
            if entry.gone or since is None or since > times[0] or clock >= entry.last + SKEW:
                continue
            span = self._history.span(name)
            if (span[1] < times[-1]) if span else clock < times[-1] + SKEW:
                return self._history.explain(name, times[-1])
        return None

    def cut_off(self, time: int) -> list[PendingTransform]:
        """The guests whose steady poses have yet to reach `time`."""
        lags = (
            PendingTransform(n, time)
            for n, e in self._entries.items()
            if e.last < time and not e.gone
        )
        return [
            lag for lag in lags if self._history.lags(lag) and self._history.is_current(lag.name)
        ]

    def present(self, times: Sequence[int]) -> list[str]:
        """The guests that are there at the first of `times`."""
        names, self.silent = [], set()
        for name, entry in self._entries.items():
            if self._history.is_away(name, times[0]):
                continue
            span = self._history.span(name)
            if span and span[0] <= times[0] <= span[1]:
                names.append(name)
            elif not entry.gone and self._heard.get(entry.topic) == entry.last < times[0]:
                self.silent.add(entry.topic)
            elif not (span or entry.gone) and self._history.listed_since(name) is not None:
                self._report(name, f"'{name}' is left out: {self._history.explain(name, times[0])}")
        for topic in self.silent:
            self._report(
                topic,
                f"nothing has come on {topic} since {self._heard[topic] / 1e9:.3f} s, so its "
                "objects have vanished; keep publishing the list, with rising stamps",
            )
        return sorted(names)

    def dress(
        self, name: str, states: list[State], poses: Mapping[str, list[State]]
    ) -> list[State]:
        """A guest's states as a request holds them, or none if the scenario has it already."""
        entry = self._entries[name]
        asset = str(entry.first.asset)
        size = (
            entry.dynamic_object.size
            if entry.dynamic_object
            else fitted_size(asset, entry.first.size)
        )
        if entry.first.centred is not None:
            lift = (asset in CENTRED) * size[2] - entry.first.centred * (
                entry.first.size[2] or size[2]
            )
            if lift:
                states = [state @ State(np.array([0, 0, lift / 2])) for state in states]
        riders = self._riders(entry, states[0], asset, size, poses)
        # What is far shorter than the guest is its load or a part of it, and not the guest itself.
        if any(self._lengths.get(frame, 0) > size[0] / 2 for frame in riders):
            return []
        radars = frozenset(name for frame in riders for name in self._radars.get(frame, ()))
        if entry.dynamic_object is None:
            entry.dynamic_object = DynamicObject(next(self._ids), asset, size, radars)
        elif entry.dynamic_object.carries != radars:
            entry.dynamic_object = replace(entry.dynamic_object, carries=radars)
        return [
            DynamicObjectState(**vars(state), dynamic_object=entry.dynamic_object)
            for state in states
        ]

    def static_boxes(self) -> tuple[StaticBoxes, ...]:
        history = self._history
        for (topic, frame), listings in list(self._unplaced.items()):
            if (span := history.span(frame)) is None:
                self._report(topic, f"{topic} is left out: {history.explain(frame, FOREVER)}")
                continue
            place = history.states(frame, [min(span[1], max(span[0], history.needed_from))])[0]
            assets = [item.asset or NO_ASSET for item in listings]
            boxes = np.array([item.sample.pose + item.size for item in listings]).reshape(-1, 10)
            del self._unplaced[topic, frame]
            boxes[:, :3] = place.to_parent(boxes[:, :3])
            turns = Rotation.from_matrix(place.rotation) * Rotation.from_quat(boxes[:, 3:7])
            boxes[:, 3:7] = turns.as_quat()
            found = static_boxes_of(topic, assets, boxes, self._report)
            self._static_boxes[topic, frame] = [replace(f, id=next(self._ids)) for f in found]
        return tuple(boxes for group in self._static_boxes.values() for boxes in group)

    def _follow_blanks(self) -> None:
        """A list with no markers is taken to be as far behind the clock as it last was."""
        for topic in self._blank & self._lags.keys():
            self._heard[topic] = stamp = (self._history.clock or 0) - self._lags[topic]
            for entry in self._entries.values():
                if entry.topic == topic and entry.last + MISSED_STEPS * entry.step < stamp:
                    entry.gone = True

    def _has_lapsed(self, entry: TrackedObject, stamp: int) -> bool:
        history = self._history
        now = stamp if history.clock is None else min(stamp, history.clock + SKEW)
        kept_from = max(min(history.needed_from, now) - MEMORY, now - LONGEST_WAIT)
        return max(entry.last, entry.heard_at) < kept_from

    def _entry(self, source: Input, item: ObjectUpdate) -> TrackedObject | None:
        """None if the name cannot be used, or is another topic's."""
        if (known := self._entries.get(item.name)) and self._has_lapsed(known, item.sample.time):
            self._forget(item.name)
        entry = self._entries.get(item.name) or self._enter(source, item)
        return entry if entry and entry.topic == source.topic else None

    def _enter(self, source: Input, item: ObjectUpdate) -> TrackedObject | None:
        name = item.name
        ignoring = f"ignoring the object '{name}' on {source.topic}"
        if not name:
            self._report(name, f"ignoring an object on {source.topic} that has no id; give it one")
        elif name in self._scenario.placements:
            self._report(
                name,
                f"{ignoring}: the scenario has that name for something that a list cannot move, as "
                "it is a radar or has a `frame` or `parent`. Use another id",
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
        self._history.unlist(name)

    def _riders(
        self,
        entry: TrackedObject,
        state: State,
        asset: str,
        size: Sequence[float],
        poses: Mapping[str, list[State]],
    ) -> set[str]:
        """The followed frames whose bodies are in a guest's box and move with it.

        While both stand, a body must have had the guest's own pose from the start. Otherwise a
        robot that stops under a truck would be taken for the truck.
        """
        if asset in ("ground", "building", "tree", "guard_rail"):
            return set()
        first, places = entry.places is None, entry.places or {}
        entry.places, speed, riders = places, math.hypot(*state.velocity), set()
        for frame in self._frames:
            if frame not in poses or not (mount := self._history.mounting(frame)):
                continue
            reach = math.hypot(*size) + FOOTING + math.hypot(*mount.position)
            if math.dist(poses[frame][0].position, state.position) > reach:
                continue
            body = state.inverse() @ poses[frame][0] @ mount.inverse()
            middle = np.array([0, 0, 0 if asset in CENTRED else size[2] / 2])
            inside = np.abs(body.position - middle) <= np.add(np.divide(size, 2), (0, 0, FOOTING))
            aligned = abs(body.position[1]) < OFF_CENTRE and body.rotation[0, 0] > np.cos(ASKEW)
            slip = math.hypot(*body.velocity)
            same_pose = first and aligned and slip < 1 + speed / 4
            if inside.all() and (same_pose or (speed > DRIVING and slip < speed / 4)):
                places.setdefault(frame, body.position)
            drift = math.dist(body.position, places[frame]) if frame in places else math.inf
            if drift < DRIFT + LATENCY * speed:
                riders.add(frame)
        return riders
