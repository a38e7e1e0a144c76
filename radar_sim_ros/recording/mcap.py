"""Where each message lies in a bag's MCAP files, so that one can be read without the rest.

`rosbags` reads the summary. It gives messages only by whole chunks, which here hold a cube each,
so they are found through the message index records that follow each chunk.
"""

import os
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.storage_mcap import ChunkInfo, McapReader, decompress

from radar_sim_ros.arrays import Records
from radar_sim_ros.errors import UserError
from radar_sim_ros.storage import check_unpacked_size

CHUNK_HEAD = 49
"""Bytes from the start of a chunk to its records, less the name of its compression."""
INDEX_HEAD = struct.Struct("<BQHI")
"""Opcode, length, channel, and the bytes of the (log time, offset) pairs that follow."""
MESSAGE_HEAD = struct.Struct("<BQ22x")
"""Opcode and length; then the channel, sequence number and two times, which the length counts."""
STAMP = struct.Struct("<4xiI")
"""The start of a message in CDR that begins with a header."""
ZSTD = "zstd"
MAX_CHUNK_BYTES = 2 * 2**30
"""Once unpacked."""

PLACE = np.dtype([("file", "i4"), ("offset", "i8"), ("logged", "i8"), ("packed", "i8", 3)])
"""In a compressed chunk, `offset` is within its records, and `packed` holds where they start in
the file and their sizes before and after unpacking. Otherwise `packed` is zeros."""


@dataclass(frozen=True, eq=False)
class StoredTopic:
    type: str
    definition: str
    files: tuple[Path, ...]
    places: Records
    """(messages,) of `PLACE`, in the order logged."""

    def read(self, number: int) -> bytearray:
        """One message, in CDR."""
        place = self.places[number]
        with self.files[place["file"]].open("rb") as file:
            records = _records_at(file, place)
            _, length = MESSAGE_HEAD.unpack(records.read(MESSAGE_HEAD.size))
            if length > (place["packed"][2] or self.files[place["file"]].stat().st_size):
                raise EOFError
            data = bytearray(length + 9 - MESSAGE_HEAD.size)
            if records.readinto(data) < len(data):  # type: ignore[attr-defined]
                raise EOFError
            return data


def stamps_of(topics: Sequence[StoredTopic]) -> list[list[int]]:
    """For each topic, the header stamp of each message, in nanoseconds."""
    return _heads(topics, lambda file: stamp_in(file.read(STAMP.size)))


def frame_indices_of(topics: Sequence[StoredTopic]) -> list[list[int]]:
    """For each topic, the `frame_index` that follows the header of each message."""

    def index(file: BinaryIO) -> int:
        (length,) = struct.unpack("<12xI", file.read(16))
        file.seek(length + -(12 + length) % 8, 1)
        return int.from_bytes(file.read(8), "little")

    return _heads(topics, index)


def _heads(topics: Sequence[StoredTopic], read: Callable[[BinaryIO], int]) -> list[list[int]]:
    """The topics are read together, chunk after chunk, so that each is unpacked once."""
    if not topics:
        return []
    places = np.concatenate([topic.places for topic in topics])
    order, values = np.argsort(places["packed"][:, 0]), np.zeros(len(places), np.int64)
    for number, path in enumerate(topics[0].files):
        with path.open("rb", buffering=0) as file:
            for message in order[places["file"][order] == number]:
                records = _records_at(file, places[message])
                records.seek(MESSAGE_HEAD.size, 1)
                values[message] = read(records)
    ends = np.cumsum([len(topic.places) for topic in topics])
    return [part.tolist() for part in np.split(values, ends[:-1])]


def _records_at(file: BinaryIO, place: np.void) -> BinaryIO:
    """`file`, or else the unpacked chunk, at the start of a message."""
    start, packed, size = place["packed"].tolist()
    if packed:
        changed = os.fstat(file.fileno()).st_mtime_ns
        file = BytesIO(_unpacked(Path(file.name), changed, start, packed, size))
    file.seek(place["offset"])
    return file


@lru_cache(maxsize=2)
def _unpacked(path: Path, _changed: int, start: int, packed: int, size: int) -> bytes:
    """Kept, as a frame's messages lie in the chunk of its cube and in the next."""
    with path.open("rb") as file:
        file.seek(start)
        try:
            return decompress(file.read(packed), ZSTD, size, 0)
        except Exception as error:  # The class depends on which zstd module `rosbags` found.
            raise ValueError from error


def stamp_in(data: bytes) -> int:
    """The stamp, in nanoseconds, of a message in CDR that begins with a header."""
    seconds, rest = STAMP.unpack_from(data)
    return int(seconds * 10**9 + rest)


def stored_topics(files: list[Path]) -> dict[str, StoredTopic]:
    """Every topic that has messages, by name."""
    connections: dict[str, Connection] = {}
    places: dict[str, list[tuple[int, int, int, tuple[int, int, int]]]] = {}
    for number, path in enumerate(files):
        for connection, logged, chunk, offset in _messages(path):
            connections.setdefault(connection.topic, connection)
            start = chunk.chunk_start_offset + CHUNK_HEAD + len(chunk.compression)
            place = number, start + offset, logged, (0, 0, 0)
            if chunk.compression:
                packed = start, chunk.compressed_size, chunk.uncompressed_size
                place = number, offset, logged, packed
            places.setdefault(connection.topic, []).append(place)
    absolute = tuple(path.absolute() for path in files)
    return {
        name: StoredTopic(
            item.msgtype,
            item.msgdef.data if item.msgdef.format == MessageDefinitionFormat.MSG else "",
            absolute,
            np.array(sorted(places[name], key=lambda place: place[2]), PLACE),
        )
        for name, item in connections.items()
    }


def _messages(path: Path) -> Iterator[tuple[Connection, int, ChunkInfo, int]]:
    """The connection, log time, chunk and place in that of each message."""
    reader = McapReader(path)
    try:
        reader.open()
    except ReaderError as error:
        raise UserError(f"{path}: is cut short or is not an MCAP file of ROS 2: {error}") from None
    connections, chunks = {item.id: item for item in reader.connections}, list(reader.chunks)
    count = reader.metadata.message_count
    reader.close()
    readable = (c.compression in ("", ZSTD) and c.message_index_length for c in chunks)
    if count and not (chunks and all(readable)):
        raise not_plain_mcap(path)
    with path.open("rb") as file:
        for chunk in chunks:
            if chunk.compression:
                check_unpacked_size(f"{path}: a chunk", chunk.uncompressed_size, MAX_CHUNK_BYTES)
            for channel, start in chunk.message_index_offsets.items():
                for logged, offset in _index(file, start):
                    yield connections[channel], logged, chunk, offset


def _index(file: BinaryIO, start: int) -> Iterator[tuple[int, ...]]:
    file.seek(start)
    *_, size = INDEX_HEAD.unpack(file.read(INDEX_HEAD.size))
    return struct.iter_unpack("<QQ", file.read(size))


def not_plain_mcap(path: Path) -> UserError:
    return UserError(
        f"{path}: only indexed MCAP, plain or in zstd chunks, is read; convert this "
        "with `rosbags-convert --src BAG --dst NEW --dst-storage mcap`"
    )
