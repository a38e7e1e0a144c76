"""The objects that a scenario's entry for an SDF or URDF file stands for."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers.sdf.bodies import Body, Contents
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap
from radar_sim_ros.scene.model import Articulated
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.names import matches
from radar_sim_ros.scene.objects import SceneObject


class BodyObject(SceneObject):
    """One model, actor or robot of a file."""

    body: Body
    entry: int
    """Its file's place among the scenario's objects."""
    prefix: str
    """What TF puts before the names of its links."""
    base: str
    """The TF frame of its origin."""
    world: tuple[str, State] | None = None
    """The name of the Gazebo world that it is in, and that world's place in ours."""

    @property
    def has_actor_script(self) -> bool:
        """Whether it follows an actor's script, which no simulator need publish."""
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
        """Whether it is for a simulator to say where this is."""
        static = self.body.static if self.static is None else self.static
        return not (static or self.moved)

    @cached_property
    def link_keys(self) -> dict[str, str]:
        """For each link that follows TF, the key in a request's poses of its state in `base`."""
        moving = () if self.static or self.scripted else self.body.moving
        return {link: f"{self.name}::{link}" for link in moving}

    def articulated(self, state: State, poses: Mapping[str, State]) -> State:
        """`state`, with the motion of those of its links that `poses` holds."""
        moves = {
            link: (poses[key] @ self._undo[link]).scaled(self.scale)
            for link, key in self.link_keys.items()
            if key in poses
        }
        return Articulated(**vars(state), moves=moves) if moves else state

    def owns(self, frame: str) -> bool:
        """Whether a TF frame is its own, or that of one of its links or sensors."""
        if self.prefix:
            return frame == self.base or frame.startswith(self.prefix)
        return frame in self.body.links and frame != "world"

    @cached_property
    def _undo(self) -> dict[str, State]:
        return {link: self.body.links[link].inverse() for link in self.link_keys}


def bodies_of(
    entry: SceneObject, index: int, read: Callable[[Path, tuple[str, ...]], Contents]
) -> tuple[BodyObject, ...]:
    """An object for each model of a world, or the one for a model's or a robot's file."""
    assert entry.mesh
    try:
        contents = read(entry.mesh, entry.exclude)
        if not contents.bodies:
            raise UserError("holds no model with a visual or a collision shape")
        _check_classes(entry, contents.bodies)
        if contents.world is None:
            return (_alone(entry, index, contents.bodies[0]),)
        if entry.moved:
            raise UserError("is a world, which stands still; place it by position and rpy_deg only")
    except UserError as error:
        cause = str(error).removeprefix(f"{entry.mesh}: ")
        file = "" if cause.startswith(str(entry.mesh)) else f"{entry.mesh}: "
        raise ValueError(f"'{entry.name}': {file}{cause}") from None
    return tuple(
        _object(
            entry,
            index,
            body,
            name=body.name,
            world=(contents.world, entry.start),
            **_placing(entry.start @ body.pose.scaled(entry.scale)),
        )
        for body in contents.bodies
    )


def _alone(entry: SceneObject, index: int, body: Body) -> BodyObject:
    """The entry is to the model as an <include> is: it gives the name, and may give the pose."""
    keys: dict[str, Any] = {}
    if not (entry.moved or {"position", "rpy_deg"} & entry.model_fields_set):
        keys = _placing(body.pose.scaled(entry.scale))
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
    return _object(entry, index, body, name=entry.name, **keys)


def _object(entry: SceneObject, index: int, body: Body, name: str, **keys: Any) -> BodyObject:
    own = {key: getattr(entry, key) for key in SceneObject.model_fields}
    own |= {"name": name, "category": _class_of(entry, body)}
    own |= {"body": body, "entry": index, "prefix": f"{name}/", "base": name}
    return BodyObject.model_construct(**own | keys)


def _placing(pose: State) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # At a pitch of 90 degrees, any of the answers will do.
        rpy_deg = Rotation.from_matrix(pose.rotation).as_euler("xyz", degrees=True)
    return {"position": tuple(pose.position.tolist()), "rpy_deg": tuple(rpy_deg.tolist())}


def _answers(body: Body, pattern: str) -> bool:
    return matches(pattern, (body.name, *body.aliases))


def _check_classes(entry: SceneObject, bodies: tuple[Body, ...]) -> None:
    for pattern in entry.classes:
        if not any(_answers(body, pattern) for body in bodies):
            raise UserError(f"classes: {unknown('model', pattern, [b.name for b in bodies])}")


def _class_of(entry: SceneObject, body: Body) -> str:
    given = [category for pattern, category in entry.classes.items() if _answers(body, pattern)]
    if given or entry.category:
        return given[-1] if given else str(entry.category)
    if body.script and body.script.skin:
        return "pedestrian"
    if all(part.endless or isinstance(part.shape, Heightmap) for part in body.parts):
        return "scenery"
    # What an included model is called in its own file says more than its name in the world.
    guess = guess_class((*body.aliases, body.name))
    return "unknown" if guess == "scenery" and not body.static else guess
