"""Decides which transforms we add to the TF tree, so that no frame gets two parents."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.worlds import BodyObject

SAME_PLACE = 2e-3
"""Metres, and radians, within which two mountings agree. A URDF may give a right angle as 1.57."""
MAX_FRAMES = 100_000


class TfTree:
    """What others have put on TF: each frame's parent and, if that is static, its pose there."""

    def __init__(self) -> None:
        self.parents: dict[str, str] = {}
        self._static: dict[str, Sample] = {}

    def note(self, parent: str, child: str, sample: Sample, static: bool) -> bool:
        """Record a transform, and return whether it changes the tree."""
        if child in self.parents:
            known = self._static.get(child)
            if not static or (known and (self.parents[child], known.pose) == (parent, sample.pose)):
                return False
        elif len(self.parents) >= MAX_FRAMES or not (parent and child):
            return False
        self.parents[child] = parent
        if static and not sample.fault:
            self._static[child] = sample
        return True

    def is_taken(self, frame: str, parent: str) -> bool:
        """Whether a transform from `parent` would give `frame` a second parent, or make a loop."""
        seen = set()
        while parent in self.parents and parent not in seen:
            seen.add(parent)
            parent = self.parents[parent]
        return frame in self.parents or frame == parent

    def fixes(self, frame: str, base: str, state: State) -> bool:
        """Whether static transforms hold `frame` at `state` in `base`."""
        (top, place), (base_top, base_place) = self._static_root(frame), self._static_root(base)
        error = (base_place @ state).inverse() @ place
        offsets = np.append(error.position, error.rotation - np.eye(3))
        return top == base_top and bool(np.abs(offsets).max() < SAME_PLACE)

    def _static_root(self, frame: str) -> tuple[str, State]:
        place, seen = State(), set()
        while frame in self._static and frame not in seen:
            seen.add(frame)
            frame, place = self.parents[frame], self._static[frame].state() @ place
        return frame, place


@dataclass
class TfPlan:
    scenario: Scenario
    """The scenario, with the `frame_id` that each radar's messages get."""
    static: dict[str, tuple[str, State]] = field(default_factory=dict)
    """For each frame that we put on /tf_static, its parent and its pose there."""
    moving: dict[str, str] = field(default_factory=dict)
    """For each object or radar that we put on /tf, under the world frame, its frame."""
    warnings: list[str] = field(default_factory=list)


def mounting(scenario: Scenario, radar: Radar) -> tuple[str, State] | None:
    """Return a radar's parent frame and its pose there; None if it is scripted or is that frame."""
    carried = radar.parent or radar.frame not in (None, scenario.world_frame)
    parent = scenario.carrier(radar.name) if carried else scenario.world_frame
    if radar.scripted or parent == radar.frame_id:
        return None
    return parent, scenario.locate(radar.name, {parent: State()})


def plan_tf(
    scenario: Scenario,
    others: TfTree,
    prefix: str,
    claimed: Collection[str] = (),
    played: bool = False,
    listed: bool = False,
) -> TfPlan:
    """Plan our transforms. A frame whose name is already in use gets `prefix` before its name.

    `claimed` are the frames that other radar nodes want. With `played`, our player moves the
    objects, so a TF frame with an object's name is someone else's. Otherwise a scripted object
    follows the frame of its name, and so does every object if an object list is in use (`listed`).
    """
    plan, world = TfPlan(scenario), scenario.world_frame
    frame_ids = {radar.name: radar.frame_id for radar in scenario.radars}
    used = {*others.parents, *claimed, *scenario.placements, *frame_ids.values()}

    def choose_frame(item: Placement, parent: str, is_theirs: bool) -> tuple[str, bool]:
        """Return the item's frame, and whether we publish it."""
        frame = frame_ids.get(item.name, item.name)
        taken = others.is_taken(frame, parent)
        if taken and is_theirs:
            return frame, False
        if not (taken or frame in claimed):
            return frame, True
        if frame != item.name and frame not in claimed:
            plan.warnings.append(_misplaced(item.name, frame))
            return frame, False
        choices = (f"{prefix}_{n}/{frame}" if n > 1 else f"{prefix}/{frame}" for n in count(1))
        free = next(choice for choice in choices if choice not in used)
        if isinstance(item, Radar):
            plan.warnings.append(_renamed(item.name, frame, free, frame in claimed))
        return free, True

    frames: dict[str, str] = {}
    for item in _placed_by_us(scenario, played):
        frame = frame_ids.get(item.name, item.name)
        followed = not played and (listed or (item.scripted and frame == item.name))
        stands_there = not item.scripted and others.fixes(frame, world, item.start)
        frames[item.name], ours = choose_frame(item, world, followed or stands_there)
        if ours:
            plan.moving[item.name] = frames[item.name]
    for radar in scenario.radars:
        if mount := mounting(scenario, radar):
            parent, place = frames.get(mount[0], mount[0]), mount[1]
            frame, ours = choose_frame(radar, parent, others.fixes(radar.frame_id, parent, place))
            frames[radar.name] = frame
            if ours:
                plan.static[frame] = parent, place
    radars = tuple(
        # A radar that is not mounted may have the frame of the object that it rides on.
        r.model_copy(update={"frame_id": frames.get(r.name) or frames.get(r.frame_id, r.frame_id)})
        for r in scenario.radars
    )
    plan.scenario = scenario.model_copy(update={"radars": radars})
    return plan


def _placed_by_us(scenario: Scenario, played: bool) -> list[Placement]:
    """List what we put on /tf: each radar's carrier, and everything that the player moves."""
    carriers = {scenario.carrier(radar.name) for radar in scenario.radars}

    def is_placed(item: Placement) -> bool:
        if item.scripted:
            return played or item.name in carriers
        simulated = isinstance(item, BodyObject) and item.simulator_driven and not played
        follows = item.frame not in (None, scenario.world_frame)
        return item.name in carriers and not (isinstance(item, Radar) or follows or simulated)

    return list(filter(is_placed, scenario.placements.values()))


def _renamed(radar: str, frame: str, free: str, claimed: bool) -> str:
    user = "another radar node uses" if claimed else "TF already has"
    text = (
        f"{user} the frame '{frame}', so the messages of the radar '{radar}' are in the frame "
        f"'{free}'. To choose the name yourself, give the radar a `frame_id` in the scenario"
    )
    return text if claimed else f"{text}. If it is meant to be at '{frame}', {_follow(frame)}"


def _misplaced(radar: str, frame: str) -> str:
    return (
        f"TF already has the frame '{frame}', but does not fix it where the scenario puts the "
        f"radar '{radar}', so its points may be drawn in the wrong place. Choose another "
        f"`frame_id`, or {_follow(frame)}"
    )


def _follow(frame: str) -> str:
    return f"give it `frame: {frame}` in place of its position, rpy_deg and any other motion"
