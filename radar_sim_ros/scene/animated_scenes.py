"""Split an animated glTF or COLLADA scene into its moving objects and its static remainder."""

from collections import Counter

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.moving_parts import PartGroup
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject


class AnimatedObject(SceneObject):
    """One moving object of an animated scene, or that scene's static remainder."""

    group: PartGroup
    entry: int
    """The index of the file's entry in the scenario's `objects`."""

    @property
    def scripted(self) -> bool:
        return self.group.frame is not None

    def scripted_state(self, time: float) -> State:
        assert self.group.frame
        return self.start @ self.group.frame(Progress(time, 0.0, 0.0)).scaled(self.scale)


def split_animated_scene(
    entry: SceneObject, index: int, reader: Reader
) -> tuple[AnimatedObject, ...]:
    """Make each moving body of a file an object, so that it is labelled and traced separately.

    Returns nothing if no body in the file travels, or if the scenario moves the whole entry.
    """
    if not entry.mesh or entry.moved or entry.animation.drive == "distance":
        return ()
    try:
        part_groups = reader.part_groups(entry.mesh, entry.animation)
    except UserError:
        return ()  # `load_models` hits the same error, and reports it with the entry's key.
    objects, seen = [], Counter[str]()
    for group in part_groups:
        keys = {key: getattr(entry, key) for key in SceneObject.model_fields}
        if group.frame and len(part_groups) > 1:
            seen[group.name] += 1
            suffix = f"_{seen[group.name]}" if seen[group.name] > 1 else ""
            keys["name"] = f"{entry.name}/{group.name}{suffix}"
        # If the file has a static remainder, the entry's class applies only to that.
        if group.frame and not (entry.category and part_groups[0].frame):
            keys["category"] = _class_of(group)
        objects.append(AnimatedObject.model_construct(**keys, group=group, entry=index))
    return tuple(objects)


def _class_of(group: PartGroup) -> str:
    names: list[str] = []
    for part in group.parts:
        path = part.name.split("/")
        names += path[path.index(group.name) :] if group.name in path else path
    guess = guess_class(names)
    return "unknown" if guess == "scenery" else guess
