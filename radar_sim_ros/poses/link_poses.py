"""The poses of SDF and URDF models and of their links, taken from TF whenever it has them.

Unlike a scenario's `frame`, these never stop a run: one that has no poses is reported and rests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from radar_sim_ros.poses.buffer import PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.teleports import SKEW
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.worlds import BodyObject


@dataclass(frozen=True)
class Follower:
    key: str
    """In a request's poses."""
    frame: str
    base: str
    """The frame that its poses are wanted in."""
    owner: BodyObject

    def complaint(self, cause: str) -> str:
        if self.key != self.owner.name:
            return f"a link of '{self.owner.name}' is left at rest: {cause}"
        return f"'{self.key}' is not static, but is left at rest: {cause}"


class LinkPoses:
    def __init__(self, scenario: Scenario, history: PoseBuffer, report: Report) -> None:
        self._history, self._report = history, report
        self._followers: list[Follower] = []
        self._last: dict[str, State] = {}
        self.unserved: set[str] = set()
        """The TF frames of those that were at rest in the latest frame."""
        bodies = [item for item in scenario.objects if isinstance(item, BodyObject)]
        self._actors = [item for item in bodies if item.has_actor_script]
        self.actors = {item.name for item in self._actors}
        for name, place in dict(item.world for item in bodies if item.world).items():
            if name != scenario.world_frame:  # Gazebo gives poses in a frame of its world's name.
                history.add_static(scenario.world_frame, name, place)
        # Copies of a URDF have the same frames. They go to one that asks by name, or the first.
        claimed: dict[str, str] = {}
        for item in sorted(bodies, key=lambda item: item.frame is None):
            own = [
                Follower(item.name, item.base, scenario.world_frame, item)
            ] * item.simulator_driven
            own += [
                Follower(k, item.prefix + n, item.base, item) for n, k in item.link_keys.items()
            ]
            if taken := [f.frame for f in own if f.frame in claimed]:
                report(
                    item.name,
                    f"'{item.name}' is left at rest, as '{claimed[taken[0]]}' follows "
                    f"'{taken[0]}' already; give it a frame of its own, or `static: true`",
                )
                continue
            if item.frame:
                claimed[item.base] = item.name
            for follower in own:
                claimed[follower.frame] = item.name
                self._followers.append(follower)
                history.keep(follower.frame, follower.base)

    def restart(self) -> None:
        self._last.clear()

    def awaited(self, time: int, clock: int, patient: bool) -> list[PendingTransform]:
        """Those whose poses up to `time` may yet come. With `patient`, even if none ever has."""
        lags = []
        for follower in self._active():
            span = self._history.span(follower.frame, follower.base)
            deadline = span[1] + SKEW if span else clock + patient
            if clock < deadline and not (span and span[1] >= time):
                lags.append(PendingTransform(follower.frame, time, follower.base, deadline))
        return lags

    def states(self, times: Sequence[int]) -> dict[str, list[State]]:
        """Those of actors, and of the followers that have ever had a pose."""
        states = {a.name: [a.scripted_state(time / 1e9) for time in times] for a in self._actors}
        told, self.unserved = self.unserved, set()
        served = []
        for follower in self._active():
            frame, base = follower.frame, follower.base
            span = self._history.span(frame, base)
            # The clock ticks before the first poses are sent, so these are carried back.
            if span and span[0] - SKEW <= times[0] and times[-1] <= span[1]:
                served.append(follower)
                continue
            if span and span[1] < times[-1]:
                self._last[follower.key] = self._history.states(frame, [span[1]], base)[0]
            if last := self._last.get(follower.key):
                states[follower.key] = [State(last.position, last.rotation)] * len(times)
            self.unserved.add(frame)
            if frame not in told:  # Looking for a near namesake is too slow for every frame.
                cause = self._history.explain(frame, times[-1], base)
                self._report(follower.owner.name, follower.complaint(cause))
        found = self._history.all_states([(f.frame, f.base) for f in served], times)
        for follower, moving in zip(served, found, strict=True):
            states[follower.key], self._last[follower.key] = moving, moving[-1]
        return states

    def _active(self) -> list[Follower]:
        """Less the objects that are on the object list, which gives their twists too."""
        return [f for f in self._followers if self._history.listed_since(f.key) is None]
