"""A rosbag2 writer with checksums and flushing, both of which the MCAP of `rosbags` lacks."""

from contextlib import suppress
from pathlib import Path
from typing import Final, cast

import mcap.writer
from rosbags.interfaces import Connection, ConnectionExtRosbag2, MessageDefinitionFormat
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from radar_sim_ros import __version__

BAG_VERSION: Final = 8
"""Version 9 changed how QoS is stored, and releases before Jazzy cannot read it."""
CHUNK_BYTES = 2**18
"""A chunk is verified whole, so small products should not share one with a cube."""


class McapStorage:
    """The storage plug-in that `rosbags` calls."""

    def __init__(self, path: Path, compression: CompressionMode) -> None:
        self.path = path / f"{path.name}.mcap"
        self._file = self.path.open("xb")
        kinds = mcap.writer.CompressionType
        kind = kinds.ZSTD if compression == CompressionMode.STORAGE else kinds.NONE
        self._mcap = mcap.writer.Writer(self._file, CHUNK_BYTES, kind, enable_crcs=True)
        self._mcap.start("ros2", f"radar_sim_ros {__version__}")
        self._schemas: dict[str, int] = {}
        self._channels: dict[int, int] = {}

    def add_msgtype(self, connection: Connection) -> None:
        kind, definition = connection.msgtype, connection.msgdef
        encoding = "ros2msg" if definition.format == MessageDefinitionFormat.MSG else "ros2idl"
        self._schemas[kind] = self._mcap.register_schema(kind, encoding, definition.data.encode())

    def add_connection(self, connection: Connection, offered_qos_profiles: str) -> None:
        self._channels[connection.id] = self._mcap.register_channel(
            connection.topic,
            cast(ConnectionExtRosbag2, connection.ext).serialization_format,
            self._schemas[connection.msgtype],
            {"offered_qos_profiles": offered_qos_profiles},
        )

    def write(self, connection: Connection, timestamp: int, data: bytes | memoryview) -> None:
        channel = self._channels[connection.id]
        self._mcap.add_message(channel, timestamp, cast(bytes, data), timestamp)

    def flush(self) -> None:
        self._mcap.flush()

    def close(self, version: int, metadata: str) -> None:
        with self._file:
            self._mcap.flush()
            self._mcap.add_metadata("rosbag2", {"serialized_metadata": metadata})
            self._mcap.finish()

    def abort(self) -> None:
        with suppress(OSError):
            self._file.close()


class McapBag(Writer):
    STORAGE_PLUGINS = {StoragePlugin.MCAP: McapStorage}  # noqa: RUF012 (the base class's own table)

    def __init__(self, path: Path, compress: bool) -> None:
        super().__init__(path, version=BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
        if compress:
            self.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)

    def flush(self) -> None:
        """Pass the buffered data to the kernel, so that it survives if this process is killed."""
        cast(McapStorage, self.storage).flush()
