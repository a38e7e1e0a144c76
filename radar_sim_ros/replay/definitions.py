"""The types of a bag's messages. Bags from before ROS 2 Iron do not define them."""

from functools import cache

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import OBJECT_ARRAY, WORLD_INFO
from radar_sim_ros.messages.decoder import Decoder
from radar_sim_ros.messages.outside_types import LAYOUTS
from radar_sim_ros.messages.typestore import typestore

RELEASES = (Stores.ROS2_HUMBLE, Stores.ROS2_FOXY)
"""Markers and solids gained fields between these. CARLA's bridge is most often run on Foxy."""
INPUT_LAYOUTS = {
    WORLD_INFO: "string map_name\nstring opendrive",
    OBJECT_ARRAY: "std_msgs/Header header\nderived_object_msgs/Object[] objects",
    "derived_object_msgs/msg/Object": """
        std_msgs/Header header
        uint32 id
        uint8 detection_level
        bool object_classified
        geometry_msgs/Pose pose
        geometry_msgs/Twist twist
        geometry_msgs/Accel accel
        geometry_msgs/Polygon polygon
        shape_msgs/SolidPrimitive shape
        uint8 classification
        uint8 classification_certainty
        uint32 classification_age
    """,
}
IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def decoder_for(connection: Connection) -> Decoder:
    """Make a decoder from the bag's definition of a topic, or else from those of ROS releases."""
    try:
        own = [_own_store(connection)] if connection.msgdef.data else []
    except TypesysError as error:
        raise UserError(
            f"{connection.topic}: the bag's {connection.msgtype} is unreadable: {error}"
        ) from None
    return Decoder(connection.msgtype, own or _release_stores(connection.msgtype))


def _own_store(connection: Connection) -> Typestore:
    store, text = get_typestore(Stores.EMPTY), connection.msgdef.data
    if connection.msgdef.format == MessageDefinitionFormat.MSG:
        store.register(get_types_from_msg(text, connection.msgtype))
    else:
        files = [part.partition("\n")[2] for part in text.split(IDL_SEPARATOR)[1:]] or [text]
        store.register({k: v for file in files for k, v in get_types_from_idl(file).items()})
    return store


def _release_stores(kind: str) -> list[Typestore]:
    stores = [typestore()] if kind.startswith("radar_sim_ros/") else map(release_types, RELEASES)
    return [store for store in stores if kind in store.types]


@cache
def release_types(release: Stores) -> Typestore:
    store = get_typestore(release)
    for kind, text in (LAYOUTS | INPUT_LAYOUTS).items():
        store.register(get_types_from_msg(text, kind))
    return store
