"""The messages of each topic in a bag's MCAP files, for reading in any order."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Ints, Records
from radar_sim_ros.recording.mcap_reader import McapFile

HEADER_BYTES = 1024
"""Enough for a header, with its frame's name, and the number after it."""


@dataclass(frozen=True, eq=False)
class StoredTopic:
    type: str
    definition: str
    files: Sequence[McapFile]
    file_numbers: Ints
    """(messages,) which of `files` holds each."""
    messages: Records
    """(messages,) of `mcap.MESSAGE`, in the order logged."""

    def read(self, number: int) -> bytearray:
        """One message, in CDR."""
        return bytearray(self._file(number).read(self.messages[number]))

    def has_checksum(self, number: int) -> bool:
        return self._file(number).has_checksum(self.messages[number])

    def frame_index(self, number: int) -> int:
        """The `frame_index` that follows a message's header."""
        head = self._file(number).peek(self.messages[number], HEADER_BYTES)
        (length,) = struct.unpack_from("<12xI", head)
        return int(struct.unpack_from("<q", head, 16 + length + -(12 + length) % 8)[0])

    def _file(self, number: int) -> McapFile:
        return self.files[int(self.file_numbers[number])]


def stored_topics(files: Sequence[McapFile]) -> dict[str, StoredTopic]:
    """Every topic that the files define, by name, whether or not it has messages."""
    types: dict[str, tuple[str, str]] = {}
    parts = defaultdict(list)
    for number, file in enumerate(files):
        for channel in file.channels.values():
            if schema := file.schemas.get(channel.schema_id):
                definition = schema.data.decode() if schema.encoding == "ros2msg" else ""
                types.setdefault(channel.topic, (schema.name, definition))
                own = file.messages[file.messages["channel"] == channel.id]
                parts[channel.topic].append((np.full(len(own), number), own))
    topics = {}
    for name, part in parts.items():
        numbers, messages = map(np.concatenate, zip(*part, strict=True))
        order = np.argsort(messages["logged"], kind="stable")
        topics[name] = StoredTopic(*types[name], files, numbers[order], messages[order])
    return topics
