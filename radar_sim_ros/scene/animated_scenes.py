"""The objects that a scenario's entry for an animated scene stands for."""

from collections import Counter

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.moving_parts import Member
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject


class PlayedObject(SceneObject):
    """Something that travels in an animated scene, or the rest of that scene."""

    member: Member
    entry: int
    """Its file's place among the scenario's objects."""

    @property
    def scripted(self) -> bool:
        return self.member.frame is not None

    def scripted_state(self, time: float) -> State:
        assert self.member.frame
        return self.start @ self.member.frame(Progress(time, 0.0, 0.0)).scaled(self.scale)


def played(entry: SceneObject, index: int, reader: Reader) -> tuple[PlayedObject, ...]:
    """Empty unless something travels in the entry's file, and the scenario does not move that.

    Each traveller becomes an object, so that it has its own label and is traced as a body.
    """
    if not entry.mesh or entry.moved or entry.animation.drive == "distance":
        return ()
    try:
        members = reader.members(entry.mesh, entry.animation)
    except UserError:
        return ()  # Loading meets the same fault, and reports it under the entry's key.
    objects, seen = [], Counter[str]()
    for member in members:
        keys = {key: getattr(entry, key) for key in SceneObject.model_fields}
        if member.frame and len(members) > 1:
            seen[member.name] += 1
            repeat = f"_{seen[member.name]}" * (seen[member.name] > 1)
            keys["name"] = f"{entry.name}/{member.name}{repeat}"
        # Beside scenery, the entry's class is the scenery's.
        if member.frame and not (entry.category and members[0].frame):
            keys["category"] = _class_of(member)
        objects.append(PlayedObject.model_construct(**keys, member=member, entry=index))
    return tuple(objects)


def _class_of(member: Member) -> str:
    steps = (part.name.split("/") for part in member.parts)
    own = (step for s in steps for step in s[s.index(member.name) if member.name in s else 0 :])
    guess = guess_class(own)
    return "unknown" if guess == "scenery" else guess
