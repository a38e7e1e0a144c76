"""Writing frames to a rosbag2 in MCAP, with or without ROS installed."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.ros.factory import Message
from radar_sim_ros.ros.frame_messages import frame_messages
from radar_sim_ros.ros.interrupts import uninterrupted
from radar_sim_ros.ros.scene_messages import latched_messages, pose_messages
from radar_sim_ros.ros.topics import Topic
from radar_sim_ros.ros.typestore import BagFactory, encode, typestore
from radar_sim_ros.scenario import Scenario
from radar_sim_ros.scene.motion import State

UNFINISHED = "unfinished"
"""The subfolder that holds a bag until it is closed, since `rosbags` must make its own folder."""


class BagWriter:
    """A context manager that makes `folder` a bag of the node's topics, TF and object poses.

    However the block ends, the bag is readable and holds whole frames. No frames leave no bag.
    """

    def __init__(
        self, folder: Path, scenario: Scenario, copied: Collection[str] = (), compress: bool = False
    ) -> None:
        """The topics named in `copied` hold only what `copy` is given, and no poses of ours."""
        self._copied, self._compress = copied, compress
        self._folder = folder
        self._scenario = scenario
        self._make = BagFactory()
        self._connections: dict[str, interfaces.Connection] = {}
        self._described = False
        self._posed_until = -1

    def __enter__(self) -> "BagWriter":
        with self._reporting_file_errors():
            for pattern in ("metadata.yaml", "*.mcap", "*.db3", UNFINISHED):
                for path in self._folder.glob(pattern):
                    raise UserError(
                        f"{self._folder}: holds a recording already ({path.name}); "
                        "choose another folder"
                    )
            path = self._folder / UNFINISHED / (self._folder.resolve().name or "radar")
            # Version 9 changed how QoS is stored, and releases before Jazzy cannot read it.
            self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
            if self._compress:
                self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
            self._writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        with uninterrupted(), self._reporting_file_errors():
            self._writer.close()
            if self._connections:
                for path in self._writer.path.iterdir():
                    path.rename(self._folder / path.name)
            shutil.rmtree(self._folder / UNFINISHED)

    def write(self, frame: Frame, shift: int = 0) -> None:
        self.add(frame, None, shift)

    def add(
        self, frame: Frame, poses: Sequence[Mapping[str, State]] | None, shift: int
    ) -> dict[Topic, memoryview]:
        """Add a frame with the `poses` of its request, or else with those of the script.

        It is logged `shift` nanoseconds after its stamp, so that runs play one after another.
        Its messages are returned in CDR.
        """
        scenario, context = self._scenario, []
        for number, time in enumerate(scenario.radar(frame.radar).pose_times_at(frame.stamp)):
            if time + shift > self._posed_until:
                self._posed_until = time + shift
                states = poses[number] if poses else scenario.scripted_poses(time)
                context.append((time + shift, pose_messages(self._make, scenario, time, states)))
        return self._add_frame(frame, frame.stamp + shift, context)

    def copy(self, topic: Topic, time: int, data: bytes, types: Typestore) -> None:
        """Add someone else's message, in CDR, of a type that `types` defines."""
        with self._reporting_file_errors():
            self._writer.write(self._connection(topic, types), time, data)

    def _add_frame(
        self, frame: Frame, logged: int, context: list[tuple[int, dict[Topic, Message]]]
    ) -> dict[Topic, memoryview]:
        """`context` holds the messages that go before it, with their log times."""
        make, scenario = self._make, self._scenario
        if not self._described:
            self._described = True
            context = [(logged, latched_messages(make, scenario)), *context]
        own = dict(frame_messages(scenario, frame))
        entries = [(t, topic, encode(m)) for t, group in context for topic, m in group.items()]
        entries += [(logged, topic, data) for topic, data in own.items()]
        with uninterrupted(), self._reporting_file_errors():
            for time, topic, data in entries:
                if topic.name not in self._copied:
                    self._writer.write(self._connection(topic, typestore()), time, data)
        return own

    def _connection(self, topic: Topic, types: Typestore) -> interfaces.Connection:
        if topic.name not in self._connections:
            self._connections[topic.name] = self._writer.add_connection(
                topic.name, topic.type, typestore=types, offered_qos_profiles=[_qos(topic)]
            )
        return self._connections[topic.name]

    @contextmanager
    def _reporting_file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"{self._folder}: cannot write the bag: {error.strerror}") from None


def _qos(topic: Topic) -> interfaces.Qos:
    durability, unlimited = interfaces.QosDurability, interfaces.QosTime(0, 0)
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        # A latched topic may have had many publishers, and playback has one.
        depth=100 if topic.latched else 10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if topic.latched else durability.VOLATILE,
        deadline=unlimited,
        lifespan=unlimited,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unlimited,
        avoid_ros_namespace_conventions=False,
    )
