"""The scenario's keys for topics: those that give poses, and those that trigger a radar."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from radar_sim_ros.base.settings import Settings, unknown
from radar_sim_ros.inputs.adapters import ADAPTERS, SCENE_OBJECTS, TRANSFORMS, type_name
from radar_sim_ros.inputs.updates import Transforms
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.dynamic_objects import NO_ASSET, WALL
from radar_sim_ros.scene.road_map import RoadMap

TF_TOPICS = ("/tf", "/tf_static")
OBJECTS_TOPIC = "/radar/objects"


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"'{name}' is not a topic's name, as /carla/objects is")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]
TypeName = Annotated[str, AfterValidator(type_name)]


class Input(Settings):
    """A topic of poses, beside /tf and /radar/objects."""

    topic: TopicName
    type: TypeName
    static: bool | None = None
    """Whether it is published once, latched. By default, true if its name ends in `static`."""
    frame: str | None = Field(None, min_length=1)
    """The frame whose pose a PoseStamped gives, or odometry in place of its `child_frame_id`."""
    twist: Literal["body", "carla"] = "body"
    """The axes of odometry's twist: the body's own, as is standard, or those of CARLA's bridge."""
    origin: Literal["carla", "centre", "ground"] = "carla"
    """The point that an ObjectArray's poses refer to. CARLA's is a walker's centre, else ground."""
    complete: bool = False
    """Whether each SceneObjects lists all of its topic's objects, as with a single publisher."""
    objects: bool = True
    """Whether a map's objects and signals are built, as well as its roads."""
    assets: dict[str, str] = Field(default_factory=dict)
    """Assets, or `NO_ASSET`, by the class or marker namespace that is sent, or by a pattern."""

    @field_validator("type")
    @classmethod
    def _gives_poses(cls, kind: str) -> str:
        if kind not in ADAPTERS:
            raise ValueError(unknown("type", kind, ADAPTERS))
        return kind

    @field_validator("assets", mode="before")
    @classmethod
    def _numbers_as_text(cls, assets: Any) -> Any:
        if not isinstance(assets, dict):
            return assets
        return {str(key) if type(key) is int else key: asset for key, asset in assets.items()}

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> "Input":
        if unused := self.model_fields_set - {"topic", "type", *ADAPTERS[self.type].keys}:
            raise ValueError(f"{min(unused)} is not for {self.type}")
        if lacking := [key for key in ADAPTERS[self.type].required if getattr(self, key) is None]:
            raise ValueError(f"{self.type} needs the key `{lacking[0]}`")
        choices = {*ASSETS, NO_ASSET, WALL} if self.latched else {*ASSETS, NO_ASSET}
        if wrong := set(self.assets.values()) - choices:
            raise ValueError(f"assets: {unknown('asset', min(wrong), choices)}")
        return self

    @property
    def latched(self) -> bool:
        if ADAPTERS[self.type].gives is RoadMap:
            return True
        if self.static is None:
            return "static" in ADAPTERS[self.type].keys and self.topic.endswith("static")
        return self.static

    @property
    def gives_static_boxes(self) -> bool:
        """Whether it gives static boxes or a map."""
        return self.latched and ADAPTERS[self.type].gives is not Transforms

    def asset_for(self, label: str) -> str | None:
        """Look a class or namespace up in `assets`. The last matching pattern wins."""
        fits = [a for key, a in self.assets.items() if fnmatchcase(label.lower(), key.lower())]
        return fits[-1] if fits else None


ALWAYS_READ = (
    *(Input(topic=topic, type=TRANSFORMS) for topic in TF_TOPICS),
    Input(topic=OBJECTS_TOPIC, type=SCENE_OBJECTS),
)


class Trigger(Settings):
    """A topic whose header stamps start a radar's frames."""

    topic: TopicName
    type: TypeName | None = None
    """The message type. By default, that of the topic's publisher."""

    @model_validator(mode="before")
    @classmethod
    def _by_its_topic_alone(cls, values: Any) -> Any:
        return {"topic": values} if isinstance(values, str) else values
