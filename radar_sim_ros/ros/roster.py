"""Who is on the object lists: guests that come and go, and scenery that is sent once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.fixtures import Fixture, fixtures_of
from radar_sim_ros.guests import CENTRED, Guest, GuestState, fitted_size
from radar_sim_ros.input_settings import NOTHING, OBJECT_ARRAY, SCENE_OBJECTS, Input
from radar_sim_ros.ros.history import FOREVER, Lag, PoseHistory, Report
from radar_sim_ros.ros.inputs import Listing, boxes_of, size_fault
from radar_sim_ros.ros.sample import RESTART, SKEW
from radar_sim_ros.scenario import Scenario
from radar_sim_ros.scene.motion import State

MEMORY = 10 * SKEW
"""How long after its last listing a guest that comes back is still the same one."""
LONGEST_WAIT = 200 * SKEW
"""How long guests are kept for frames that wait for something else."""
FOOTING = 0.5
"""Metres under a guest's box at which a frame is still one of its own."""


@dataclass(eq=False)
class Entry:
    topic: str
    first: Listing
    """The latest listing before the first frame that it is in."""
    last: int
    """The stamp of its latest listing."""
    batch: int = -1
    """The number of the message that held that."""
    gone: bool = False
    """Whether its publisher has since sent a list without it."""
    guest: Guest | None = None
    """Set by the first frame that it is in, unless it is `doubled`."""
    doubled: bool = False
    """Whether it is an object that the scenario has already, under another name."""


class Roster:
    """Ids follow the scenario's own, in the order in which frames first show their objects."""

    def __init__(self, scenario: Scenario, history: PoseHistory, report: Report) -> None:
        self._scenario, self._history, self._report = scenario, history, report
        self._ids = count(len(scenario.objects))
        self._batches = count()
        self._entries: dict[str, Entry] = {}
        self._heard: dict[str, int] = {}
        """The latest stamp on each topic."""
        self._scenery: dict[str, list[Listing]] = {}
        self._unplaced: dict[tuple[str, str], list[Listing]] = {}
        self._fixtures: dict[tuple[str, str], list[Fixture]] = {}
        self.silent: set[str] = set()
        """The lists that had stopped by the latest frame, with guests still on them."""

    def __len__(self) -> int:
        return len(self._entries)

    def take(self, source: Input, listings: Iterable[Listing], stamp: int | None) -> None:
        """One message of moving objects. Only an ObjectArray is taken to be a whole list."""
        history, batch, heard_with = self._history, next(self._batches), set()
        for item in listings:
            name, sample, time = item.name, item.sample, item.sample.time
            stamp = time if stamp is None else stamp
            if name not in history.listable:
                entry = self._entries.get(name) or self._enter(source, item)
                if entry is None or entry.topic != source.topic:
                    continue
                if entry.last - RESTART < time < entry.last and history.has(name, sample):
                    history.add_object(item.parent or history.world, name, sample)
                    continue  # A repeat says nothing of who has come or gone.
                if entry.last < time and (entry.gone or time > entry.last + SKEW):
                    sample = sample._replace(returned=True)
                entry.gone &= time == entry.last
                if not (entry.guest or item.asset in (None, NOTHING) or size_fault(item.size)):
                    entry.first = item  # A restarted simulator gives old names to new objects.
                heard_with.add(entry.batch)
                entry.last, entry.batch = time, batch
            if fault := sample.fault:
                self._report(name, f"ignoring a pose of '{name}' on {source.topic} that {fault}")
            else:
                history.add_object(item.parent or history.world, name, sample)
        if stamp is None:  # An array of no markers has no stamp, and ends all before it.
            self._heard.pop(source.topic, None)
            for entry in self._entries.values():
                entry.gone |= entry.topic == source.topic
            return
        if history.is_left_behind(stamp):
            return
        self._heard[source.topic] = stamp
        for name, entry in list(self._entries.items()):
            if entry.last < stamp and entry.topic == source.topic:
                entry.gone |= source.type == OBJECT_ARRAY or entry.batch in heard_with
                if entry.last < max(history.needed_from - MEMORY, stamp - LONGEST_WAIT):
                    self._forget(name)

    def take_static(self, source: Input, listings: Iterable[Listing]) -> None:
        """One message of scenery, in place of the topic's last unless it only repeats that."""
        listings = [item._replace(sample=item.sample._replace(time=0)) for item in listings]
        if listings == self._scenery.get(source.topic):
            return
        self._scenery[source.topic] = listings
        for held in (self._unplaced, self._fixtures):
            for key in [key for key in held if key[0] == source.topic]:
                del held[key]
        for item in listings:
            if item.asset == NOTHING:
                continue
            if fault := item.sample.fault or size_fault(item.size):
                self._report(source.topic, f"ignoring '{item.name}', which {fault}")
            else:
                frame = item.parent or self._history.world
                self._unplaced.setdefault((source.topic, frame), []).append(item)
        for _, frame in self._unplaced:
            self._history.keep(frame, self._history.world)

    def restart(self) -> None:
        """A new run's objects are new objects, whatever they are called."""
        for name, entry in list(self._entries.items()):
            if self._history.listed_since(name) is None:
                entry.last, entry.gone = self._history.clock or 0, False
            self._entries[name] = replace(entry, guest=None, doubled=False)

    def await_lists(self, clock: int) -> None:
        """The clock has jumped, and the lists are expected to go on from there."""
        self._heard = dict.fromkeys(self._heard, clock)

    def awaited(self, times: Sequence[int], clock: int) -> str | None:
        """What may yet come that a frame at `times` would show."""
        for topic, stamp in self._heard.items():
            if stamp < times[-1] and clock < stamp + SKEW:
                return f"{topic} has reached only {stamp / 1e9:.3f} s"
        for lag in self.cut_off(times[0]):  # The list has begun a new run, ahead of the clock.
            return self._history.explain(lag.name, lag.time)
        for name, entry in self._entries.items():
            since = self._history.listed_since(name)
            if entry.gone or since is None or since > times[0] or clock >= entry.last + SKEW:
                continue
            span = self._history.span(name)
            if (span[1] < times[-1]) if span else clock < times[-1] + SKEW:
                return self._history.explain(name, times[-1])
        return None

    def cut_off(self, time: int) -> list[Lag]:
        """The guests whose steady poses have yet to reach `time`, as have their lists."""
        lists = {topic for topic, stamp in self._heard.items() if stamp < time}
        lags = (Lag(n, time) for n, e in self._entries.items() if e.topic in lists and not e.gone)
        return [
            lag for lag in lags if self._history.lags(lag) and self._history.is_current(lag.name)
        ]

    def present(self, times: Sequence[int]) -> list[str]:
        """The guests that are there at the first of `times`."""
        names, self.silent = [], set()
        for name, entry in self._entries.items():
            if entry.doubled or self._history.is_away(name, times[0]):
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
        """A guest's states as a request holds them, or none if it is doubled."""
        entry = self._entries[name]
        asset = str(entry.first.asset)
        size = entry.guest.size if entry.guest else fitted_size(asset, entry.first.size)
        if entry.first.centred is not None:
            lift = (asset in CENTRED) * size[2] - entry.first.centred * (
                entry.first.size[2] or size[2]
            )
            if lift:
                states = [state @ State(np.array([0, 0, lift / 2])) for state in states]
        if entry.guest is None:
            carriers = self._riders(states[0], asset, size, poses)
            scenario = self._scenario
            if any(scenario.carrier(item.name) in carriers for item in scenario.objects):
                entry.doubled = True
                return []
            radars = (r.name for r in scenario.radars if scenario.carrier(r.name) in carriers)
            entry.guest = Guest(next(self._ids), asset, size, frozenset(radars))
        return [GuestState(**vars(state), guest=entry.guest) for state in states]

    def fixtures(self) -> tuple[Fixture, ...]:
        history = self._history
        for (topic, frame), listings in list(self._unplaced.items()):
            if (span := history.span(frame)) is None:
                self._report(topic, f"{topic} is left out: {history.explain(frame, FOREVER)}")
                continue
            place = history.states(frame, [min(span[1], max(span[0], history.needed_from))])[0]
            assets, boxes = boxes_of(listings)
            del self._unplaced[topic, frame]
            boxes[:, :3] = place.to_parent(boxes[:, :3])
            turns = Rotation.from_matrix(place.rotation) * Rotation.from_quat(boxes[:, 3:7])
            boxes[:, 3:7] = turns.as_quat()
            found = fixtures_of(topic, assets, boxes, self._report)
            self._fixtures[topic, frame] = [replace(f, id=next(self._ids)) for f in found]
        return tuple(fixture for group in self._fixtures.values() for fixture in group)

    def _enter(self, source: Input, item: Listing) -> Entry | None:
        name = item.name
        if name in self._scenario.placements or not name or item.asset is None:
            self._report(
                name,
                f"ignoring '{name}' on {source.topic}: an id is a frame that the scenario follows, "
                "the name of an object without a frame or parent, or new and with a class or size"
                if source.type == SCENE_OBJECTS
                else f"ignoring '{name}', as the scenario uses that name",
            )
        elif fault := size_fault(item.size):
            self._report(name, f"ignoring '{name}' on {source.topic}, which {fault}")
        elif item.asset != NOTHING:
            self._entries[name] = Entry(source.topic, item, item.sample.time)
        return self._entries.get(name)

    def _forget(self, name: str) -> None:
        del self._entries[name]
        self._history.unlist(name)

    def _riders(
        self, state: State, asset: str, size: Sequence[float], poses: Mapping[str, list[State]]
    ) -> set[str]:
        """The followed frames whose bodies stand within a guest's box and move with it."""
        if asset in ("ground", "building", "tree", "guard_rail"):
            return set()
        half = np.divide(size, 2)
        middle = np.array([0, 0, 0 if asset in CENTRED else half[2]])
        riders = set()
        for frame in self._scenario.anchors & poses.keys():
            if frame in self._scenario.placements or not (mount := self._history.mounting(frame)):
                continue
            body = state.inverse() @ poses[frame][0] @ mount.inverse()
            inside = np.abs(body.position - middle) <= half + np.array([0, 0, FOOTING])
            if (
                inside.all()
                and np.linalg.norm(body.velocity) < 1 + np.linalg.norm(state.velocity) / 4
            ):
                riders.add(frame)
        return riders
