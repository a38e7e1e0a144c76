"""Collects every pose that a radar frame needs, and lists those that it still waits for.

A required frame, which the scenario follows or scripts, is waited for without limit. Anything else
is waited for until `OBJECT_TIMEOUT`, and is then left at rest or removed.
"""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.link_poses import LinkPoses
from radar_sim_ros.poses.object_lists import ObjectListTracker
from radar_sim_ros.poses.timeouts import OBJECT_TIMEOUT, SECOND, TRANSFORM_TOLERANCE
from radar_sim_ros.scenario.request import Mounts, Poses
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State, nanoseconds
from radar_sim_ros.scene.states import rows_of
from radar_sim_ros.scene.worlds import BodyObject


class PoseResolver:
    def __init__(
        self, scenario: Scenario, report: Report, own_script: bool, repeats: bool = False
    ) -> None:
        """With `own_script`, a scripted object whose poses are not sent follows its script.

        With `repeats`, the script starts again after each `duration`.
        """
        self._period = nanoseconds(scenario.duration or 0) if repeats else FOREVER
        self._scenario, self._report = scenario, report
        objects = scenario.objects
        free = {item.name for item in objects if scenario.carrier(item.name) == item.name}
        # Our own recordings list the links of models too, each in its model's frame.
        free |= {k for i in objects if isinstance(i, BodyObject) for k in i.link_keys.values()}
        self._optional = sorted(free - scenario.required_frames)
        self.buffer = PoseBuffer(scenario.world_frame, free | scenario.required_frames, report)
        self._links = LinkPoses(scenario, self.buffer, report)
        self.object_lists = ObjectListTracker(scenario, self.buffer, report)
        self.epoch = 0
        """The time at which scripts start."""
        self._required_frames = sorted(scenario.required_frames - self._links.actors)
        placed = scenario.placements
        self._scripted = {
            n for n in self._required_frames if own_script and n in placed and placed[n].scripted
        }
        self._radar_frames = {scenario.carrier(r.name) for r in scenario.radars} & {
            *self._required_frames
        }
        self._resting: list[str] = []
        carried: dict[str, list[int]] = {name: [] for name in self._required_frames}
        for index, item in enumerate((*objects, *scenario.radars)):
            carried.get(scenario.carrier(item.name), []).append(index)
        self._lifetimes = {
            name: [scenario.lifetimes[index] for index in indices]
            for name, indices in carried.items()
            if indices and all(index in scenario.lifetimes for index in indices)
        }
        """For each required frame that carries only temporary objects, the lifetimes of those."""

    def restart(self, clock: int) -> None:
        self.buffer.restart(clock)
        self._links.restart()
        self.object_lists.restart()

    def coverage(self, times: Sequence[int] | None) -> tuple[int, list[PendingTransform]]:
        """Return the time from which all required frames are known, and those still pending.

        With no `times`, consider only those that every radar frame needs.
        """
        first, pending = -FOREVER, []
        for name in self._published_frames():
            until = -FOREVER if times is None else times[-1]
            if name in self._lifetimes:
                if times is None or not self._alive(name, times[0]):
                    continue
                if not self._alive(name, times[-1] + SECOND // 10):
                    until = times[0] - SECOND // 10  # Its poses may end with it.
            span = self.buffer.span(name)
            if span is None or span[1] < until:
                pending.append(PendingTransform(name, until))
            else:
                first = max(first, span[0])
        return first, pending

    def awaited(
        self, times: Sequence[int], clock: int, wait_for_first: bool
    ) -> list[PendingTransform]:
        """List the optional poses that may still arrive.

        A link that has never had a pose counts only with `wait_for_first`.
        """
        return self._links.awaited(times[-1], clock, wait_for_first) + [
            PendingTransform(name, times[-1], deadline=end + OBJECT_TIMEOUT)
            for name, end in self._listed(times)
            if end < times[-1] and clock < end + OBJECT_TIMEOUT
        ]

    def pending_at_end(self, times: Sequence[int], clock: int) -> list[PendingTransform]:
        """List the poses that a frame lacks only because its run has ended."""
        pending = self.awaited(times, clock, wait_for_first=False)
        current = [
            transform
            for transform in pending
            if self.buffer.is_current(transform.name, transform.base)
        ]
        return current + self.object_lists.pending_at_end(times[0])

    def poses(self, times: Sequence[int]) -> tuple[Poses, ...]:
        """Return a request's poses at each of `times`, once no required frame is pending."""
        buffer, scenario = self.buffer, self._scenario
        published = self._published_frames()
        dead = {name for name in self._lifetimes if not self._alive(name, times[0])}
        sent = [name for name in published if name not in dead]
        states = dict.fromkeys(self._lifetimes, rows_of([State()] * len(times)))
        start = self.epoch + max(times[0] - self.epoch, 0) // self._period * self._period
        for name in self._scripted.difference(published):
            script = scenario.placements[name].scripted_state
            states[name] = rows_of([script((time - start) / 1e9) for time in times])
        self._resting = []
        for name, end in self._listed(times):
            if end >= times[-1] and buffer.span(name):
                sent.append(name)
            else:
                self._resting.append(name)
        present = self.object_lists.present(times)
        found = buffer.all_states([(name, None) for name in (*sent, *present)], times)
        states |= dict(zip(sent, found, strict=False)) | self._links.states(times)
        for name in self._resting:
            if self._is_present(name, times[0]):
                self._report(name, f"'{name}' is left at rest: {buffer.explain(name, times[-1])}")
            if (row := buffer.last_listed(name)) is not None:
                states[name] = np.tile(row, (len(times), 1, 1))
        dynamic_objects, listed = self.object_lists.identify(present, found[len(sent) :], states)
        names = (*states, *dynamic_objects)
        rows = np.concatenate([np.reshape([*states.values()], (-1, len(times), 7, 3)), listed])
        mounts = {frame: self._mounts(frame) for frame in self._radar_frames.intersection(sent)}
        return tuple(Poses(names, at, dynamic_objects, mounts) for at in rows.swapaxes(0, 1).copy())

    def missing(self) -> list[str]:
        """List the TF frames, objects and topics whose poses are absent or out of date."""
        clock = self.buffer.clock or 0
        spans = {name: self.buffer.span(name) for name in self._published_frames()}
        lost = [
            name
            for name, span in spans.items()
            if span is None or span[1] + TRANSFORM_TOLERANCE < clock
        ]
        names = [name for name in (*lost, *self._resting) if self._is_present(name, clock)]
        return [*names, *self._links.missing, *self.object_lists.silent]

    def _mounts(self, frame: str) -> Mounts:
        fixed, above = self.buffer.ancestors(frame)
        if above:  # Frames that are fixed to the world do not carry each other.
            fixed += [
                n for n in self._required_frames if self.buffer.ancestors(n)[0][-1] == fixed[-1]
            ]
        return Mounts(frozenset(fixed), frozenset(above))

    def _published_frames(self) -> list[str]:
        """List the required frames that take their poses from messages and not from a script."""
        knows = self.buffer.knows
        return [name for name in self._required_frames if name not in self._scripted or knows(name)]

    def _alive(self, name: str, time: int) -> bool:
        lifetimes = self._lifetimes.get(name)
        return lifetimes is None or any(
            start <= time - self.epoch < end for start, end in lifetimes
        )

    def _is_present(self, name: str, time: int) -> bool:
        indices = self._scenario.absent(time - self.epoch)
        absent = (self._scenario.objects[index].name for index in indices)
        return self._alive(name, time) and name not in absent

    def _listed(self, times: Sequence[int]) -> list[tuple[str, int]]:
        """List the optional objects that a list has moved by then, each with its last time."""
        listed = []
        for name in self._optional:
            if (since := self.buffer.listed_since(name)) is not None:
                start, end = self.buffer.span(name) or (since, since)
                if start <= times[0]:
                    listed.append((name, end))
        return listed
