"""Our messages without ROS, through `rosbags`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.outside_types import LAYOUTS

DEFINITIONS = Path(__file__).with_name("definitions")


@cache
def typestore() -> Typestore:
    """The standard ROS 2 types, this package's, and the others that it writes."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in sorted(DEFINITIONS.glob("*.msg")):
        store.register(get_types_from_msg(path.read_text(), f"radar_sim_ros/msg/{path.stem}"))
    for kind, text in LAYOUTS.items():
        store.register(get_types_from_msg(text, kind))
    return store


class BagFactory(Factory):
    """Makes the messages of `typestore`."""

    def __init__(self) -> None:
        self._types = typestore().types

    def __call__(self, kind: str, /, **fields: Any) -> Message:
        return self._types[kind](**fields)

    def marker(self, header: Message, **fields: Any) -> Message:
        """`rosbags` has no default values, so this gives them for what a solid does not use."""
        empty = np.zeros(0, np.uint8)
        image = self("sensor_msgs/msg/CompressedImage", header=header, format="", data=empty)
        unused = {
            "lifetime": self("builtin_interfaces/msg/Duration", sec=0, nanosec=0),
            "texture": image,
            "mesh_file": self("visualization_msgs/msg/MeshFile", filename="", data=empty),
            **{name: [] for name in ("points", "colors", "uv_coordinates")},
            **dict.fromkeys(("text", "texture_resource", "mesh_resource"), ""),
            **dict.fromkeys(("frame_locked", "mesh_use_embedded_materials"), False),
        }
        return super().marker(header, **unused | fields)


def encode(message: Message) -> memoryview:
    """Serialise a `BagFactory` message to CDR, for a bag or a publisher."""
    return typestore().serialize_cdr(message, message.__msgtype__)
