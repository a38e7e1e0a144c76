"""Index the messages of an MCAP file, so that each can be read and verified on its own.

The `mcap` library parses the records. Its readers load every chunk that they pass, and can seek
only in a closed file, so this module scans the records itself. The scan skips message contents. It
is compared with the file's own indexes, to find damage that no checksum covers.
"""

import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC as MAGIC
from rosbags.rosbag2.storage_mcap import decompress

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.base.atomic_files import check_unpacked_size
from radar_sim_ros.errors import UserError

RECORD = struct.Struct("<BQ")
"""Opcode and length."""
MESSAGE_HEAD = struct.Struct("<H4xQ8x")
"""Channel and log time."""
CHUNK_HEAD = struct.Struct("<16xQII")
"""Unpacked size, checksum, and the length of the compression's name."""
FOOTER = struct.Struct("<BQQQI8s")
"""Opcode, length, the starts of the summary and of its offsets, checksum, and the magic."""
STAMP = struct.Struct("<4xiI")
"""The start of a message in CDR that begins with a header."""
MAX_CHUNK_BYTES = 2 * 2**30
"""The limit on a chunk's uncompressed size."""
NO_CHUNK = -1

MESSAGE = np.dtype(
    [
        ("channel", "u2"),
        ("logged", "i8"),
        ("stamp", "i8"),
        ("chunk", "i4"),
        ("start", "i8"),
        ("size", "i8"),
    ]
)
"""`start` is within the chunk's records, or in the file for `NO_CHUNK`. `stamp` is the header's,
for a type that begins with one."""


class Chunk(NamedTuple):
    start: int
    stored_size: int
    size: int
    compression: str
    checksum: int
    """0 if the writer stored none."""


class McapFile:
    """The index of one MCAP file. It keeps no file open, so it can be pickled or forked."""

    def __init__(self, path: Path, closed: bool = True) -> None:
        """Scan the file. Unless `closed`, it may be truncated, and its complete records are
        read."""
        self.path, self._absolute = path, path.absolute()
        self.schemas: dict[int, records.Schema] = {}
        self.channels: dict[int, records.Channel] = {}
        self.chunks: list[Chunk] = []
        found = [np.empty(0, MESSAGE)]
        with self._as_user_error(), path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(len(MAGIC))
            file.seek(max(size - len(MAGIC), 0))
            self.closed = size > FOOTER.size and file.read() == MAGIC
            if not MAGIC.startswith(start) or (closed and not self.closed):
                raise UserError(
                    f"{path}: is cut short or is not an MCAP file. If its recorder was killed, "
                    "name its folder to read what is whole"
                )
            found += self._walk(file, size)
            self.messages: Records = np.concatenate(found)
            """(messages,) of `MESSAGE`, in the order stored."""
            if self.closed:
                self._check_summary(file, size)
            _require(self.channels.keys() >= set(np.unique(self.messages["channel"]).tolist()))
            _require(all(c.schema_id in (0, *self.schemas) for c in self.channels.values()))

    def read(self, message: np.void) -> memoryview:
        """The contents of one of `messages`, once its chunk has passed its checksum."""
        _, _, _, number, start, size = message.item()
        if number == NO_CHUNK:
            return memoryview(self._records(Chunk(start, size, size, "", 0)))
        return memoryview(self._records(self.chunks[number]))[start : start + size]

    def peek(self, message: np.void, count: int) -> bytes:
        """Return the first bytes of a message, without verifying a whole uncompressed chunk."""
        _, _, _, number, start, size = message.item()
        if number == NO_CHUNK or self.chunks[number].compression:
            return bytes(self.read(message)[:count])
        with self._as_user_error(), self._absolute.open("rb", buffering=0) as file:
            file.seek(self.chunks[number].start + start)
            return file.read(min(count, size))

    def has_checksum(self, message: np.void) -> bool:
        return message["chunk"] != NO_CHUNK and bool(self.chunks[message["chunk"]].checksum)

    def verify(self) -> None:
        for chunk in self.chunks:
            # The walk has unpacked the compressed ones.
            if chunk.checksum and not chunk.compression:
                self._records(chunk)

    def _records(self, chunk: Chunk) -> bytes:
        with self._as_user_error():
            return _verified(self._absolute, self._absolute.stat().st_mtime_ns, chunk)

    def _walk(self, file: BinaryIO, size: int) -> Iterator[Records]:
        """Yield the messages of the data section, and leave `file` at the end of that section."""
        position, latest = len(MAGIC), np.empty(0, MESSAGE)
        loose: list[tuple[int, ...]] = []
        while position + RECORD.size <= size:
            file.seek(position)
            opcode, length = RECORD.unpack(file.read(RECORD.size))
            if not opcode and not self.closed and _only_zeros(file):  # Left by a power cut.
                break
            _require(opcode and (opcode == Opcode.HEADER) == (position == len(MAGIC)))
            start = position + RECORD.size
            if (position := start + length) > size:
                _require(not self.closed and _may_be_unfinished(file, opcode, length))
                break
            if opcode == Opcode.CHUNK:
                latest = self._chunk(file, position)
                yield from (np.array(loose, MESSAGE), latest)
                loose = []
            elif opcode == Opcode.MESSAGE_INDEX:
                _check_index(file.read(length), latest)
            elif opcode == Opcode.MESSAGE:
                loose.append(_message(file, length, NO_CHUNK, start))
            elif opcode == Opcode.DATA_END:
                break
            else:
                self._define(file, opcode, length)
        yield np.array(loose, MESSAGE)

    def _chunk(self, file: BinaryIO, end: int) -> Records:
        chunk, number = _chunk_at(file), len(self.chunks)
        _require(chunk.start + chunk.stored_size <= end)
        self.chunks.append(chunk)
        origin, position, found = chunk.start, 0, []
        if chunk.compression:
            check_unpacked_size(f"{self.path}: a chunk", chunk.size, MAX_CHUNK_BYTES)
            file, origin = BytesIO(self._records(chunk)), 0
        else:
            _require(chunk.size == chunk.stored_size)
        while position < chunk.size:
            file.seek(origin + position)
            opcode, length = RECORD.unpack(file.read(RECORD.size))
            start = position + RECORD.size
            _require(opcode and (position := start + length) <= chunk.size)
            if opcode == Opcode.MESSAGE:
                found.append(_message(file, length, number, start))
            else:
                self._records(chunk)  # Definitions are used at once, so they are verified at once.
                self._define(file, opcode, length)
        return np.array(found, MESSAGE)

    def _define(self, file: BinaryIO, opcode: int, length: int) -> None:
        """Register a schema or a channel, which must be the same wherever it is repeated."""
        if opcode == Opcode.SCHEMA:
            schema = _parsed(records.Schema, file, length)
            _require(self.schemas.setdefault(schema.id, schema) == schema)
        elif opcode == Opcode.CHANNEL:
            channel = _parsed(records.Channel, file, length)
            _require(self.channels.setdefault(channel.id, channel) == channel)

    def _check_summary(self, file: BinaryIO, size: int) -> None:
        footer = size - FOOTER.size
        file.seek(footer)
        opcode, _, start, _, checksum, _ = FOOTER.unpack(file.read())
        _require(opcode == Opcode.FOOTER and start <= footer)
        if not start:
            return
        file.seek(start)
        summary = file.read(size - len(MAGIC) - 4 - start)
        _require(checksum in (0, zlib.crc32(summary)))
        file, counts = BytesIO(summary), Counter(self.messages["channel"].tolist())
        while (position := file.tell()) < footer - start:
            opcode, length = RECORD.unpack(file.read(RECORD.size))
            _require((end := position + RECORD.size + length) <= footer - start)
            if opcode == Opcode.STATISTICS:
                statistics = _parsed(records.Statistics, file, length)
                _require(statistics.message_count == len(self.messages))
                _require(all(counts[c] == n for c, n in statistics.channel_message_counts.items()))
            else:
                self._define(file, opcode, length)
            file.seek(end)

    @contextmanager
    def _as_user_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"{self.path}: {error.strerror}") from None
        except _BadChunk as error:
            raise UserError(f"{self.path}: is damaged: {error}") from None
        except (McapError, OverflowError, ValueError, struct.error):
            raise UserError(f"{self.path}: is damaged: its records do not fit together") from None


def writing_library(path: Path) -> str:
    """Return the writer's name in an MCAP file's header, or "" for any other file."""
    with suppress(OSError, McapError, ValueError, struct.error), path.open("rb") as file:
        head = BytesIO(file.read(1024))
        if head.read(len(MAGIC) + RECORD.size).startswith(MAGIC):
            return str(records.Header.read(ReadDataStream(head)).library)
    return ""


class _BadChunk(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _parsed(kind: Any, file: BinaryIO, length: int) -> Any:
    return kind.read(ReadDataStream(BytesIO(file.read(length))))


def _message(file: BinaryIO, length: int, chunk: int, start: int) -> tuple[int, ...]:
    """Return a row of `MESSAGE` for the record whose contents start at the file position."""
    _require(length >= MESSAGE_HEAD.size)
    head = file.read(MESSAGE_HEAD.size + STAMP.size)
    size, stamp = length - MESSAGE_HEAD.size, 0
    if size >= STAMP.size:
        seconds, rest = STAMP.unpack_from(head, MESSAGE_HEAD.size)
        stamp = seconds * 10**9 + rest
    return *MESSAGE_HEAD.unpack_from(head), stamp, chunk, start + MESSAGE_HEAD.size, size


def _chunk_at(file: BinaryIO) -> Chunk:
    size, checksum, name_length = CHUNK_HEAD.unpack(file.read(CHUNK_HEAD.size))
    _require(name_length < 256)
    compression = file.read(name_length).decode()
    (stored_size,) = struct.unpack("<Q", file.read(8))
    return Chunk(file.tell(), stored_size, size, compression, checksum)


def _check_index(index: bytes, messages: Records) -> None:
    """A chunk's index of one channel must list just the messages that were found in it."""
    channel, size = struct.unpack_from("<HI", index)
    own = messages[messages["channel"] == channel]
    starts = own["start"] - MESSAGE_HEAD.size - RECORD.size
    found = zip(own["logged"].tolist(), starts.tolist(), strict=True)
    _require(size == len(index) - 6 and set(struct.iter_unpack("<QQ", index[6:])) == set(found))


def _may_be_unfinished(file: BinaryIO, opcode: int, length: int) -> bool:
    """Return whether a truncated record's length fields are consistent with each other."""
    start = file.tell()
    with suppress(struct.error):
        if opcode == Opcode.CHUNK:
            chunk = _chunk_at(file)
            return chunk.start + chunk.stored_size == start + length
        if opcode == Opcode.MESSAGE_INDEX:
            return bool(struct.unpack("<2xI", file.read(6))[0] == length - 6)
    return opcode <= Opcode.DATA_END


def _only_zeros(file: BinaryIO) -> bool:
    return not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))


@lru_cache(maxsize=4)
def _verified(path: Path, _changed: int, chunk: Chunk) -> bytes:
    """Read and verify a chunk. It is cached, as consecutive messages share a few chunks."""
    with path.open("rb") as file:
        file.seek(chunk.start)
        stored = file.read(chunk.stored_size)
    try:
        return decompress(stored, chunk.compression, chunk.size, chunk.checksum)
    except Exception as error:  # Each decompressor has a class of its own.
        raise _BadChunk(f"at byte {chunk.start:,}: {error}") from None
