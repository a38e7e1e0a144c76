"""The objects that a scenario's entry for an animated scene stands for."""

from collections import Counter

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.moving_parts import PartGroup
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject


class AnimatedObject(SceneObject):
    """Something that travels in an animated scene, or the rest of that scene."""

    group: PartGroup
    entry: int
    """Its file's place among the scenario's objects."""

    @property
    def scripted(self) -> bool:
        return self.group.frame is not None

    def scripted_state(self, time: float) -> State:
        assert self.group.frame
        return self.start @ self.group.frame(Progress(time, 0.0, 0.0)).scaled(self.scale)


def split_animated_scene(
    entry: SceneObject, index: int, reader: Reader
) -> tuple[AnimatedObject, ...]:
    """Empty unless something travels in the entry's file, and the scenario does not move that.

    Each traveller becomes an object, so that it has its own label and is traced as a body.
    """
    if not entry.mesh or entry.moved or entry.animation.drive == "distance":
        return ()
    try:
        part_groups = reader.part_groups(entry.mesh, entry.animation)
    except UserError:
        return ()  # Loading meets the same fault, and reports it under the entry's key.
    objects, seen = [], Counter[str]()
    for group in part_groups:
        keys = {key: getattr(entry, key) for key in SceneObject.model_fields}
        if group.frame and len(part_groups) > 1:
            seen[group.name] += 1
            repeat = f"_{seen[group.name]}" * (seen[group.name] > 1)
            keys["name"] = f"{entry.name}/{group.name}{repeat}"
        # Beside scenery, the entry's class is the scenery's.
        if group.frame and not (entry.category and part_groups[0].frame):
            keys["category"] = _class_of(group)
        objects.append(AnimatedObject.model_construct(**keys, group=group, entry=index))
    return tuple(objects)


def _class_of(group: PartGroup) -> str:
    steps = (part.name.split("/") for part in group.parts)
    own = (step for s in steps for step in s[s.index(group.name) if group.name in s else 0 :])
    guess = guess_class(own)
    return "unknown" if guess == "scenery" else guess
