"""Message types as this installation of ROS defines them, for `rosbags`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from rosidl_runtime_py import get_interface_path

from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.decoder import Decoder
from radar_sim_ros.messages.topics import Topic


@cache
def installed_decoder(topic: Topic) -> Decoder:
    return Decoder(topic.type, [installed_types(topic.type)])


@cache
def installed_types(kind: str) -> Typestore:
    """Load a message type and the types that it contains."""
    types: Typesdict = {}
    needed = [kind]
    while needed:
        if (name := needed.pop()) not in types:
            try:
                path = Path(get_interface_path(name))
            except LookupError:
                raise UserError(f"the message type {name} has no definition file") from None
            text = path.read_text(encoding="utf-8")
            is_idl = path.suffix == ".idl"
            types |= get_types_from_idl(text) if is_idl else get_types_from_msg(text, name)
            needed += _members(types, name)
    store = get_typestore(Stores.EMPTY)
    store.register(types)
    return store


def _members(types: Typesdict, name: str) -> Iterator[str]:
    for _, field in types[name][1]:
        inner = field[1][0] if field[0] in (Nodetype.ARRAY, Nodetype.SEQUENCE) else field
        if inner[0] == Nodetype.NAME:
            yield str(inner[1])
