"""All that a frame needs poses of, and how long each is worth waiting for.

An anchor, which the scenario follows or scripts, holds frames up for as long as it takes. Anything
else does so for `SKEW` at most, and then rests or vanishes.
"""

from collections.abc import Sequence

from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.link_poses import LinkPoses
from radar_sim_ros.poses.object_lists import ObjectListTracker
from radar_sim_ros.poses.pose_array import PackedPoses
from radar_sim_ros.poses.teleports import SKEW
from radar_sim_ros.scenario.request import MountedState, Mounts
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State, nanoseconds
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
        self.history = PoseBuffer(scenario.world_frame, free | scenario.required_frames, report)
        self._followers = LinkPoses(scenario, self.history, report)
        self.roster = ObjectListTracker(scenario, self.history, report)
        self.epoch = 0
        """The time at which scripts start."""
        self._required_frames = sorted(scenario.required_frames - self._followers.actors)
        placed = scenario.placements
        self._scripted = {
            n for n in self._required_frames if own_script and n in placed and placed[n].scripted
        }
        self._radar_frames = {scenario.carrier(r.name) for r in scenario.radars} & {
            *self._required_frames
        }
        self._resting: list[str] = []
        riders: dict[str, list[int]] = {name: [] for name in self._required_frames}
        for index, item in enumerate((*objects, *scenario.radars)):
            riders.get(scenario.carrier(item.name), []).append(index)
        self._lives = {
            name: [scenario.lifetimes[index] for index in indices]
            for name, indices in riders.items()
            if indices and all(index in scenario.lifetimes for index in indices)
        }
        """For the anchors that carry only objects that appear or vanish, when those are there."""

    def restart(self, clock: int) -> None:
        self.history.restart(clock)
        self._followers.restart()
        self.roster.restart()

    def coverage(self, times: Sequence[int] | None) -> tuple[int, list[PendingTransform]]:
        """From when the anchors of a frame are known, and those that have yet to reach it.

        With no `times`, this is for the anchors that every frame needs.
        """
        first, lags = -FOREVER, []
        for name in self._published_frames():
            until = -FOREVER if times is None else times[-1]
            if name in self._lives:
                if times is None or not self._alive(name, times[0]):
                    continue
                if not self._alive(name, times[-1] + SKEW // 10):
                    until = times[0] - SKEW // 10  # Its poses may end with it.
            span = self.history.span(name)
            if span is None or span[1] < until:
                lags.append(PendingTransform(name, until))
            else:
                first = max(first, span[0])
        return first, lags

    def awaited(self, times: Sequence[int], clock: int, patient: bool) -> list[PendingTransform]:
        """The scenario's other poses that may yet come. With `patient`, even if none ever has."""
        return self._followers.awaited(times[-1], clock, patient) + [
            PendingTransform(name, times[-1], deadline=end + SKEW)
            for name, end in self._listed(times)
            if end < times[-1] and clock < end + SKEW
        ]

    def cut_off(self, times: Sequence[int], clock: int) -> list[PendingTransform]:
        """The poses that a frame lacks only because its run has ended."""
        lags = self.awaited(times, clock, patient=False)
        current = [lag for lag in lags if self.history.is_current(lag.name, lag.base)]
        return current + self.roster.cut_off(times[0])

    def poses(self, times: Sequence[int]) -> tuple[PackedPoses, ...]:
        """Those of a request, once its anchors are covered."""
        history, scenario = self.history, self._scenario
        sent = [name for name in self._published_frames() if self._alive(name, times[0])]
        states = {
            name: [State()] * len(times) for name in self._required_frames if name in self._lives
        }
        start = self.epoch + max(times[0] - self.epoch, 0) // self._period * self._period
        for name in self._scripted.difference(self._published_frames()):
            script = scenario.placements[name].scripted_state
            states[name] = [script((time - start) / 1e9) for time in times]
        self._resting = []
        for name, end in self._listed(times):
            (sent if end >= times[-1] and history.span(name) else self._resting).append(name)
        dynamic_objects = self.roster.present(times)
        found = history.all_states([(name, None) for name in (*sent, *dynamic_objects)], times)
        states |= dict(zip(sent, found, strict=False)) | self._followers.states(times)
        for name in self._resting:
            if self._is_there(name, times[0]):
                self._report(name, f"'{name}' is left at rest: {history.explain(name, times[-1])}")
            if state := history.last_listed(name):
                states[name] = [state] * len(times)
        for name, listed in zip(dynamic_objects, found[len(sent) :], strict=True):
            if dressed := self.roster.dress(name, listed, states):
                states[name] = dressed
        for frame in self._radar_frames & set(sent):
            mounts = self._mounts(frame)
            states[frame] = [MountedState(**vars(state), mounts=mounts) for state in states[frame]]
        return tuple(PackedPoses({n: s[i] for n, s in states.items()}) for i in range(len(times)))

    def missing(self) -> list[str]:
        clock = self.history.clock or 0
        spans = {name: self.history.span(name) for name in self._published_frames()}
        lost = [name for name, span in spans.items() if span is None or span[1] + SKEW < clock]
        names = [name for name in (*lost, *self._resting) if self._is_there(name, clock)]
        return [*names, *self._followers.unserved, *self.roster.silent]

    def _mounts(self, frame: str) -> Mounts:
        fixed, above = self.history.ancestors(frame)
        if above:  # Frames that are fixed to the world do not carry each other.
            fixed += [
                n for n in self._required_frames if self.history.ancestors(n)[0][-1] == fixed[-1]
            ]
        return Mounts(frozenset(fixed), frozenset(above))

    def _published_frames(self) -> list[str]:
        knows = self.history.knows
        return [name for name in self._required_frames if name not in self._scripted or knows(name)]

    def _alive(self, name: str, time: int) -> bool:
        lives = self._lives.get(name)
        return lives is None or any(start <= time - self.epoch < end for start, end in lives)

    def _is_there(self, name: str, time: int) -> bool:
        indices = self._scenario.absent(time - self.epoch)
        absent = (self._scenario.objects[index].name for index in indices)
        return self._alive(name, time) and name not in absent

    def _listed(self, times: Sequence[int]) -> list[tuple[str, int]]:
        """The scenario's other objects that a list has moved by then, and where each one's ends."""
        listed = []
        for name in self._optional:
            if (since := self.history.listed_since(name)) is not None:
                start, end = self.history.span(name) or (since, since)
                if start <= times[0]:
                    listed.append((name, end))
        return listed
