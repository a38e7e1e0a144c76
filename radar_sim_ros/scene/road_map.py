"""A town's roads, from OpenDRIVE text that came on a topic."""

import hashlib
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.opendrive import opendrive_model
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State


@dataclass(frozen=True)
class RoadMap:
    """Static scenery in the world frame. It is compressed, as it travels with every request."""

    topic: str
    compressed: bytes
    objects: bool = True
    """Whether the map's objects and signals are built. Another topic may give the same things."""
    id: int = -1

    @classmethod
    def of(cls, topic: str, text: str, objects: bool = True) -> "RoadMap":
        return cls(topic, zlib.compress(text.encode()), objects)

    @property
    def name(self) -> str:
        return self.topic.removeprefix("/")

    @cached_property
    def digest(self) -> bytes:
        """A hash that distinguishes new scenery from a copy sent by another process."""
        return hashlib.sha1(f"{self.id} {self.objects} ".encode() + self.compressed).digest()

    def build(self) -> tuple[Model, State]:
        try:
            return _model(self.compressed, self.objects), State()
        except UserError as error:
            raise UserError(
                f"the map on {self.topic}: {error}; mend it, or take the topic out of `inputs`"
            ) from None


@lru_cache(1)
def _model(compressed: bytes, objects: bool) -> Model:
    return opendrive_model(zlib.decompress(compressed).decode(), objects)
