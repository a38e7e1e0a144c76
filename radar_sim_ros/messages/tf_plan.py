"""Which transforms we add to others' TF tree, so that no frame gets two parents."""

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
        """Take in a transform, and say whether it tells anything new."""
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
    """With the `frame_id` that each radar's messages are to have."""
    static: dict[str, tuple[str, State]] = field(default_factory=dict)
    """For each frame that we put on /tf_static, its parent and its pose there."""
    moving: dict[str, str] = field(default_factory=dict)
    """For each object or radar that we put on /tf, under the world frame, its frame."""
    warnings: list[str] = field(default_factory=list)


def mounting(scenario: Scenario, radar: Radar) -> tuple[str, State] | None:
    """What a radar is fixed to, and where. None if it moves by itself, or is that very frame."""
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
    """A frame whose name is in use for something else gets `prefix` before that name.

    `claimed` are the frames that other radar nodes want. With `played`, our player moves the
    scenario, so a like-named frame on TF is never one of its objects. Otherwise such a frame is
    what a scripted object follows, and so is any object's if an object list is in use (`listed`).
    """
    plan, world = TfPlan(scenario), scenario.world_frame
    frame_ids = {radar.name: radar.frame_id for radar in scenario.radars}
    used = {*others.parents, *claimed, *scenario.placements, *frame_ids.values()}

    def settle(item: Placement, parent: str, is_theirs: bool) -> tuple[str, bool]:
        """The item's frame, and whether it is for us to publish."""
        frame = frame_ids.get(item.name, item.name)
        taken = others.is_taken(frame, parent)
        if taken and is_theirs:
            return frame, False
        if not (taken or frame in claimed):
            return frame, True
        if frame != item.name and frame not in claimed:
            plan.warnings.append(_misplaced(item.name, frame))
            return frame, False
        choices = (f"{prefix}{f'_{n}' * (n > 1)}/{frame}" for n in count(1))
        free = next(choice for choice in choices if choice not in used)
        if isinstance(item, Radar):
            plan.warnings.append(_renamed(item.name, frame, free, frame in claimed))
        return free, True

    frames: dict[str, str] = {}
    for item in _placed_by_us(scenario, played):
        frame = frame_ids.get(item.name, item.name)
        followed = not played and (listed or (item.scripted and frame == item.name))
        stands_there = not item.scripted and others.fixes(frame, world, item.start)
        frames[item.name], ours = settle(item, world, followed or stands_there)
        if ours:
            plan.moving[item.name] = frames[item.name]
    for radar in scenario.radars:
        if mount := mounting(scenario, radar):
            parent, place = frames.get(mount[0], mount[0]), mount[1]
            frame, ours = settle(radar, parent, others.fixes(radar.frame_id, parent, place))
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
    """What carries a radar must be on TF. The player shows all else that it moves, too."""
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
