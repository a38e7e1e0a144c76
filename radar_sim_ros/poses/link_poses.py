"""Takes the poses of SDF and URDF models and their links from TF, waiting a limited time.

Unlike a scenario's `frame`, these never stop a run. One without poses is reported and left at rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.poses.buffer import PendingTransform, PoseBuffer, Report
from radar_sim_ros.poses.timeouts import OBJECT_TIMEOUT, TRANSFORM_TOLERANCE
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.states import VELOCITY, rows_of
from radar_sim_ros.scene.worlds import BodyObject


@dataclass(frozen=True)
class FollowedLink:
    key: str
    """Its name in a request's poses."""
    frame: str
    base: str
    """The frame that its poses are wanted in."""
    owner: BodyObject

    def warning(self, cause: str) -> str:
        if self.key != self.owner.name:
            return f"a link of '{self.owner.name}' is left at rest: {cause}"
        return f"'{self.key}' is not static, but is left at rest: {cause}"


class LinkPoses:
    def __init__(self, scenario: Scenario, buffer: PoseBuffer, report: Report) -> None:
        self._buffer, self._report = buffer, report
        self._links: list[FollowedLink] = []
        self._last: dict[str, Floats] = {}
        self.missing: set[str] = set()
        """The TF frames of the links that had no pose for the latest radar frame."""
        bodies = [item for item in scenario.objects if isinstance(item, BodyObject)]
        self._actors = [item for item in bodies if item.has_actor_script]
        self.actors = {item.name for item in self._actors}
        for name, place in dict(item.world for item in bodies if item.world).items():
            if name != scenario.world_frame:  # Gazebo gives poses in a frame of its world's name.
                buffer.add_static(scenario.world_frame, name, place)
        # Copies of a URDF share frame names. One with a `frame` gets them, or else the first.
        claimed: dict[str, str] = {}
        for item in sorted(bodies, key=lambda item: item.frame is None):
            own = []
            if item.simulator_driven:
                own.append(FollowedLink(item.name, item.base, scenario.world_frame, item))
            own += [
                FollowedLink(k, item.prefix + n, item.base, item) for n, k in item.link_keys.items()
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
            for link in own:
                claimed[link.frame] = item.name
                self._links.append(link)
                buffer.keep(link.frame, link.base)

    def restart(self) -> None:
        self._last.clear()

    def awaited(self, time: int, clock: int, wait_for_first: bool) -> list[PendingTransform]:
        """List the links whose poses up to `time` may still arrive.

        A link that has never had a pose counts only with `wait_for_first`.
        """
        pending = []
        for link in self._active():
            end = self._buffer.known_until(link.frame, link.base)
            deadline = clock + 1 if wait_for_first else clock
            if end is not None:
                deadline = end + OBJECT_TIMEOUT
            if clock < deadline and (end is None or end < time):
                pending.append(PendingTransform(link.frame, time, link.base, deadline))
        return pending

    def states(self, times: Sequence[int]) -> dict[str, Floats]:
        """Return the rows (times, 7, 3) of SDF actors, and of links that have ever had a pose."""
        states = {a.name: rows_of([a.scripted_state(t / 1e9) for t in times]) for a in self._actors}
        reported, self.missing = self.missing, set()
        available = []
        for link in self._active():
            frame, base = link.frame, link.base
            span = self._buffer.span(frame, base)
            # The clock ticks before the first poses are sent, so extrapolate them backwards.
            if span and span[0] - TRANSFORM_TOLERANCE <= times[0] and times[-1] <= span[1]:
                available.append(link)
                continue
            if span and span[1] < times[-1]:
                self._last[link.key] = self._buffer.all_states([(frame, base)], [span[1]])[0, 0]
            if link.key in self._last:
                states[link.key] = np.tile(self._last[link.key], (len(times), 1, 1))
                states[link.key][:, VELOCITY:] = 0
            self.missing.add(frame)
            if frame not in reported:  # The search for a similar name is too slow to repeat.
                cause = self._buffer.explain(frame, times[-1], base)
                self._report(link.owner.name, link.warning(cause))
        if not available:
            return states
        found = self._buffer.all_states([(f.frame, f.base) for f in available], times)
        for link, moving in zip(available, found, strict=True):
            states[link.key], self._last[link.key] = moving, moving[-1]
        return states

    def _active(self) -> list[FollowedLink]:
        """List the links to take from TF. An object list takes precedence, as it has twists."""
        return [f for f in self._links if self._buffer.listed_since(f.key) is None]
