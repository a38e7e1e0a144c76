"""Reads the raw messages of any rosbag2, in MCAP or SQLite."""

import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw
import numpy as np
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)
from rosbags.rosbag2 import Reader, ReaderError
from rosbags.rosbag2.metadata import parse_qos
from ruamel.yaml import YAMLError

from radar_sim_ros.errors import UserError
from radar_sim_ros.recording.bag_files import bag_files, report_unclosed
from radar_sim_ros.recording.mcap_reader import McapFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
"""Starts a message that the recorder compressed. One in CDR starts with a zero."""
DEFINITION_FORMATS = {
    "ros2msg": MessageDefinitionFormat.MSG,
    "ros2idl": MessageDefinitionFormat.IDL,
    "omgidl": MessageDefinitionFormat.IDL,
}
UNREADABLE = (
    *(ReaderError, apsw.Error, zstd.ZstdError, YAMLError),
    *(AssertionError, AttributeError, EOFError, LookupError, TypeError, ValueError),
)

Logged = tuple[Connection, int, bytes]


class SourceBag:
    """A bag's folder, with or without its metadata.yaml, or one of its files.

    The files describe themselves, so metadata.yaml is needed only for what they lack. All of them
    are checked for damage here, before anything is made of them.
    """

    def __init__(self, path: Path) -> None:
        bag = bag_files(path)
        self.path, self.files = path, bag.paths
        self._copies: TemporaryDirectory[str] | None = None
        self._parts: list[_Mcap | _Sqlite] = []
        for file in bag.paths:
            with _reporting_damage(file):
                plain = self._uncompressed(file)
                mcap = plain.suffix.lower() == ".mcap"
                self._parts.append(_Mcap(plain, bag.closed) if mcap else _Sqlite(plain))
        if not all(part.closed for part in self._parts):
            report_unclosed(path)
        self.topics: dict[str, Connection] = {}
        """The topics that have messages."""
        for part in self._parts:
            for connection in part.connections:
                if connection.msgcount:
                    self.topics.setdefault(connection.topic, connection)
        if not self.topics:
            raise UserError(f"{path}: holds no messages")
        for name, connection in self.topics.items():
            assert isinstance(connection.ext, ConnectionExtRosbag2)
            if (encoding := connection.ext.serialization_format) != "cdr":
                raise UserError(f"{path}: {name} is in {encoding!r:.40}, and only CDR is read")
        with suppress(KeyError, TypeError):  # Bags from before ROS 2 Iron have no hashes.
            for item in bag.index["topics_with_message_count"]:
                name, digest = (
                    item["topic_metadata"][k] for k in ("name", "type_description_hash")
                )
                if name in self.topics:
                    self.topics[name] = self.topics[name]._replace(digest=digest)
        times = [time for part in self._parts for time in part.span]
        self.start, self.end = min(times), max(times)

    def messages(self, topics: Collection[str]) -> Iterator[Logged]:
        """Yield the messages of `topics` with their log times, in the order logged."""
        for file, part in zip(self.files, self._parts, strict=True):
            with _reporting_damage(file):
                for connection, logged, data in part.messages(topics):
                    plain = zstd.decompress(data) if data.startswith(ZSTD_MAGIC) else data
                    yield self.topics[connection.topic], logged, plain

    def _uncompressed(self, file: Path) -> Path:
        """Return `file`, or a temporary copy if it is compressed or has a write-ahead log."""
        log = file.with_name(f"{file.name}-wal")
        if file.suffix != ".zstd" and not (log.is_file() and log.stat().st_size):
            return file
        self._copies = self._copies or TemporaryDirectory()
        copy = Path(self._copies.name, file.name.removesuffix(".zstd"))
        if file.suffix == ".zstd":
            with zstd.open(file) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        else:
            shutil.copyfile(file, copy)
            shutil.copyfile(log, copy.with_name(log.name))
            with closing(apsw.Connection(str(copy))) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        return copy


class _Mcap:
    def __init__(self, path: Path, closed: bool) -> None:
        self._file = file = McapFile(path, closed)
        file.verify()
        counts, times = Counter(file.messages["channel"].tolist()), file.messages["logged"]
        self.closed = file.closed
        self.span = [int(times.min()), int(times.max())] if len(times) else []
        self.connections = [self._connection(number, count) for number, count in counts.items()]

    def _connection(self, number: int, count: int) -> Connection:
        channel = self._file.channels[number]
        schema = self._file.schemas.get(channel.schema_id)
        definition = MessageDefinition(MessageDefinitionFormat.NONE, "")
        if schema and schema.encoding in DEFINITION_FORMATS:
            definition = MessageDefinition(
                DEFINITION_FORMATS[schema.encoding], schema.data.decode()
            )
        qos = parse_qos(channel.metadata.get("offered_qos_profiles", ""))
        digest = channel.metadata.get("topic_type_hash", "")
        details = ConnectionExtRosbag2(channel.message_encoding, qos)
        kind = schema.name if schema else ""
        return Connection(number, channel.topic, kind, definition, digest, count, details, None)

    def messages(self, topics: Collection[str]) -> Iterator[Logged]:
        wanted = {item.id: item for item in self.connections if item.topic in topics}
        stored = self._file.messages[np.isin(self._file.messages["channel"], list(wanted))]
        for message in stored[np.argsort(stored["logged"], kind="stable")]:
            channel, logged = message.item()[:2]
            yield wanted[channel], logged, bytes(self._file.read(message))


class _Sqlite:
    """SQLite has no checksums, so only damage to its structure can be found."""

    closed = True

    def __init__(self, path: Path) -> None:
        self._path = path
        address = f"{path.absolute().as_uri()}?immutable=1"
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(address, flags=flags)) as database:
            if (verdict := database.execute("PRAGMA integrity_check(1)").fetchall()) != [("ok",)]:
                raise ValueError(str(verdict[0][0]).splitlines()[-1])
        with Reader(path) as reader:
            self.connections = list(reader.connections)
            self.span = [reader.start_time, reader.end_time - 1] if reader.message_count else []

    def messages(self, topics: Collection[str]) -> Iterator[Logged]:
        with Reader(self._path) as reader:
            if connections := [item for item in reader.connections if item.topic in topics]:
                yield from reader.messages(connections)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        raise UserError(f"{path}: is cut short, damaged or not a rosbag2: {error}") from None
