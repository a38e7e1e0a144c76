"""Expand a scenario's entry for an SDF or URDF file into one object per model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers.sdf.bodies import Contents, SdfBody
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap
from radar_sim_ros.scene.model import Articulated
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.names import matches
from radar_sim_ros.scene.objects import SceneObject, pose_keys


class BodyObject(SceneObject):
    """One model, actor or robot of a file."""

    body: SdfBody
    entry: int
    """The index of the file's entry in the scenario's `objects`."""
    prefix: str
    """The prefix of its links' TF frames."""
    base: str
    """The TF frame of its origin."""
    world: tuple[str, State] | None = None
    """The name of its Gazebo world, and that world's pose in the scenario's world frame."""

    @property
    def is_ground(self) -> bool:
        return bool(self.body.parts) and all(part.endless for part in self.body.parts)

    @property
    def has_actor_script(self) -> bool:
        """Whether it follows an SDF actor's script, so that it needs no poses from a simulator."""
        return bool(self.body.script and self.body.script.trajectories)

    @property
    def scripted(self) -> bool:
        return self.has_actor_script or super().scripted

    def scripted_state(self, time: float) -> State:
        if self.body.script and self.has_actor_script:
            return self.start @ self.body.script.state(time).scaled(self.scale)
        return super().scripted_state(time)

    @property
    def simulator_driven(self) -> bool:
        """Whether its pose comes from a simulator: it is neither static nor moved by the
        scenario."""
        static = self.body.static if self.static is None else self.static
        return not (static or self.moved)

    @cached_property
    def link_keys(self) -> dict[str, str]:
        """For each link that follows TF, its key in a request's poses, where it is in `base`."""
        moving = () if self.static or self.scripted else self.body.moving
        return {link: f"{self.name}::{link}" for link in moving}

    def articulated(self, state: State, poses: Mapping[str, State]) -> State:
        """Add to `state` the displacement from rest of each link that has an entry in `poses`."""
        moves = {
            link: (poses[key] @ self._inverse_rest_poses[link]).scaled(self.scale)
            for link, key in self.link_keys.items()
            if key in poses
        }
        return Articulated(**vars(state), moves=moves) if moves else state

    def owns(self, frame: str) -> bool:
        """Return whether a TF frame belongs to this body, its links or its sensors."""
        if self.prefix:
            return frame == self.base or frame.startswith(self.prefix)
        return frame in self.body.links and frame != "world"

    @cached_property
    def _inverse_rest_poses(self) -> dict[str, State]:
        return {link: self.body.links[link].inverse() for link in self.link_keys}


def bodies_of(
    entry: SceneObject, index: int, read: Callable[[Path, tuple[str, ...]], Contents]
) -> tuple[BodyObject, ...]:
    """Return one object per model of a world file, or a single one for a model or robot file."""
    assert entry.mesh
    try:
        contents = read(entry.mesh, entry.exclude)
        if not contents.bodies:
            raise UserError("holds no model with a visual or a collision shape")
        _check_classes(entry, contents.bodies)
        if contents.world is None:
            return (_single_model(entry, index, contents.bodies[0]),)
        if entry.moved:
            raise UserError("is a world, which cannot move; place it by position and rpy_deg only")
    except UserError as error:
        cause = str(error).removeprefix(f"{entry.mesh}: ")
        file = "" if cause.startswith(str(entry.mesh)) else f"{entry.mesh}: "
        raise ValueError(f"'{entry.name}': {file}{cause}") from None
    return tuple(
        _body_object(
            entry,
            index,
            body,
            name=body.name,
            world=(contents.world, entry.start),
            **pose_keys(entry.start @ body.pose.scaled(entry.scale)),
        )
        for body in contents.bodies
    )


def _single_model(entry: SceneObject, index: int, body: SdfBody) -> BodyObject:
    """Place a single model as an SDF <include> does: with the entry's name, and its pose if any."""
    keys: dict[str, Any] = {}
    if not (entry.moved or {"position", "rpy_deg"} & entry.model_fields_set):
        keys = pose_keys(body.pose.scaled(entry.scale))
    if entry.moved and body.script:
        body = replace(body, script=body.script.without_trajectories())
    frame = entry.frame or ""
    named = [link for link in body.links if f"/{frame}".endswith(f"/{link}")]
    if named:
        link = max(named, key=len)
        body, keys = body.with_origin_at(link), {"prefix": frame.removesuffix(link), "base": frame}
    elif body.urdf:
        keys |= {"prefix": "", "base": body.root}
    elif frame and not body.static:
        keys = {"prefix": f"{frame}/", "base": frame}
    return _body_object(entry, index, body, name=entry.name, **keys)


def _body_object(
    entry: SceneObject, index: int, body: SdfBody, name: str, **keys: Any
) -> BodyObject:
    values = {key: getattr(entry, key) for key in SceneObject.model_fields}
    values |= {"name": name, "category": _class_of(entry, body)}
    values |= {"body": body, "entry": index, "prefix": f"{name}/", "base": name}
    return BodyObject.model_construct(**values | keys)


def _matches_body(body: SdfBody, pattern: str) -> bool:
    return matches(pattern, (body.name, *body.aliases))


def _check_classes(entry: SceneObject, bodies: tuple[SdfBody, ...]) -> None:
    for pattern in entry.classes:
        if not any(_matches_body(body, pattern) for body in bodies):
            raise UserError(f"classes: {unknown('model', pattern, [b.name for b in bodies])}")


def _class_of(entry: SceneObject, body: SdfBody) -> str:
    given = [
        category for pattern, category in entry.classes.items() if _matches_body(body, pattern)
    ]
    if given or entry.category:
        return given[-1] if given else str(entry.category)
    if body.script and body.script.skin:
        return "pedestrian"
    if all(part.endless or isinstance(part.shape, Heightmap) for part in body.parts):
        return "scenery"
    # An included model's name in its own file is a better clue than its name in the world.
    guess = guess_class((*body.aliases, body.name))
    return "unknown" if guess == "scenery" and not body.static else guess
