"""Decodes input messages from CDR, whether they come from DDS or from a bag.

The node also uses `rosbags` for this, because rclpy takes ten times as long over an object list.
"""

import struct
from collections.abc import Callable
from types import SimpleNamespace

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from radar_sim_ros.inputs.adapters import ADAPTERS, TRANSFORMS
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.list_decoder import ListLayouts, motion_fields
from radar_sim_ros.messages.tf_decoder import TfDecoder
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.messages.typestore import BagFactory
from radar_sim_ros.poses.buffer import PoseBuffer, Report

UNREADABLE = (AssertionError, IndexError, SerdeError, ValueError, struct.error)


class Decoder:
    """Decodes one message type, with the first of its definitions that fits the data."""

    def __init__(self, kind: str, stores: list[Typestore]) -> None:
        self._kind = kind
        self.stores = stores
        """The type stores that may define the type, the likeliest first."""

    @property
    def stamped(self) -> bool:
        """Whether the type begins with a header. An undefined type is assumed to."""
        firsts = (store.fielddefs[self._kind][1][0][1] for store in self.stores)
        return all(first == (Nodetype.NAME, "std_msgs/msg/Header") for first in firsts)

    def __call__(self, data: bytes) -> Message | None:
        for store in self.stores:
            try:
                message = store.deserialize_cdr(data, self._kind)
            except UNREADABLE:
                continue
            self.stores.sort(key=lambda other: other is not store)
            return message
        return None


class InputDecoder:
    def __init__(
        self,
        buffer: PoseBuffer,
        decoder: Callable[[Topic], Decoder],
        report: Report,
        every_transform: bool = False,
        whole_lists: bool = False,
    ) -> None:
        """Without `whole_lists`, an object list may be decoded as a `RepeatedList`."""
        self._whole_lists = whole_lists
        self._lists: dict[Topic, ListLayouts] = {}
        self._tf_decoder = TfDecoder([buffer.world, *buffer.followed])
        self._decoder, self._report, self._every_transform = decoder, report, every_transform

    def read(self, topic: Topic, data: bytes) -> Message | None:
        """Decode a message. If it is damaged, warn and return None."""
        try:
            message = self._decode(topic, data)
        except UNREADABLE:
            message = None
        if message is None:
            self._report(topic.name, f"leaving out messages on {topic.name} that are damaged")
        return message

    def _decode(self, topic: Topic, data: bytes) -> Message | None:
        if topic.type == TRANSFORMS:
            return self._tf_decoder.read(data, topic.latched or self._every_transform)
        decoder = self._decoder(topic)
        if topic.type not in ADAPTERS and decoder.stamped:
            # Only a trigger's stamp is wanted, and the rest may be a whole picture.
            sec, nanosec = struct.unpack_from("><"[data[1] & 1] + "4xiI", data)
            return SimpleNamespace(header=BagFactory().header(sec * 10**9 + nanosec, ""))
        layouts = self._layouts_of(topic)
        if layouts and (repeated := layouts.read(data)):
            return repeated
        if (message := decoder(data)) is None:
            return None
        if layouts:
            layouts.learn(data, message, decoder.stores[0])
        # The frames that the message's poses are given in are now needed from TF.
        parts = (message, *getattr(message, "markers", ()), *getattr(message, "detections", ()))
        self._tf_decoder.want({part.header.frame_id for part in parts if hasattr(part, "header")})
        return message

    def _layouts_of(self, topic: Topic) -> ListLayouts | None:
        if self._whole_lists or not (fields := motion_fields(topic.type)):
            return None
        return self._lists.setdefault(topic, ListLayouts(fields))
