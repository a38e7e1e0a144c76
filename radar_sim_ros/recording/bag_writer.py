"""Writing frames to a rosbag2 in MCAP, with or without ROS installed."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from rosbags import interfaces
from rosbags.typesys.store import Typestore

from radar_sim_ros.base.locks import writers_lock
from radar_sim_ros.base.signals import uninterrupted
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.messages.encode_frame import frame_messages
from radar_sim_ros.messages.encode_scene import latched_messages, pose_messages
from radar_sim_ros.messages.encode_settings import SettingsAnnouncer
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.recording.bag_layout import INDEX, UNFINISHED, unfinished_files
from radar_sim_ros.recording.encoded import EncodedFrame
from radar_sim_ros.recording.mcap_writer import McapBag
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State


def conflicting_paths(folder: Path) -> list[Path]:
    """Return the paths that a new bag in `folder` would replace or be confused with."""
    found = [path for path in folder.glob("*") if path.name == INDEX]
    found += [*folder.glob("*.mcap"), *folder.glob("*.db3"), *unfinished_files(folder)]
    working = _working_folder(folder)
    for path in (working.parent, working):
        if path.is_symlink() or (path.exists() and not os.access(f"{path}/", os.W_OK)):
            return [*found, path]
    return [*found, *working.glob("*")]


def _working_folder(folder: Path) -> Path:
    """Return the folder for `rosbags` to create. It names the MCAP file after that folder."""
    return folder / UNFINISHED / (folder.resolve().name or "radar")


class BagWriter:
    """A context manager that makes `folder` a bag of the node's topics, TF and object poses.

    However the block ends, the bag is readable and holds whole frames. No frames leave no bag.
    If the process is killed, each frame that was added can be read from the unfinished file.
    """

    def __init__(
        self, folder: Path, scenario: Scenario, copied: Collection[str] = (), compress: bool = False
    ) -> None:
        """Topics named in `copied` get only the messages passed to `copy`, and no generated
        poses."""
        self._copied, self._compress = copied, compress
        self._folder = folder
        self._scenario = scenario
        self._make = BagFactory()
        self._connections: dict[str, interfaces.Connection] = {}
        self._described, self._settings = False, SettingsAnnouncer()
        self._posed_until = -1
        self._failed = False

    def __enter__(self) -> "BagWriter":
        with self._reporting_file_errors(), ExitStack() as stack:
            stack.enter_context(writers_lock(self._folder))
            if conflicts := conflicting_paths(self._folder):
                raise UserError(
                    f"{self._folder}: holds a recording already "
                    f"({conflicts[0].relative_to(self._folder)}); choose another folder"
                )
            with suppress(FileNotFoundError):
                _working_folder(self._folder).rmdir()
            self._writer = McapBag(_working_folder(self._folder), self._compress)
            self._writer.open()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with uninterrupted(), self._lock, self._reporting_file_errors():
            if self._failed:
                # An index after a torn write would make the whole file look damaged.
                self._writer.abort()
                return
            self._writer.close()
            working = self._writer.path
            for path in (working / f"{working.name}.mcap", working / INDEX):
                if self._connections:
                    path.rename(self._folder / path.name)
                else:
                    path.unlink()
            with suppress(OSError):
                working.rmdir()
                working.parent.rmdir()

    def describe(self, scenario: Scenario) -> None:
        """Switch to a scenario that has the same radars, with other settings or `frame_id`s."""
        self._scenario, self._described = scenario, False

    def write(self, frame: Frame, shift: int = 0) -> None:
        self.add(frame, None, shift)

    def add(
        self, frame: Frame, poses: Sequence[Mapping[str, State]] | None, shift: int, epoch: int = 0
    ) -> dict[Topic, memoryview]:
        """Add a frame with the `poses` and `epoch` of its request, or else the scripted poses.

        It is logged `shift` nanoseconds after its stamp, so that runs play one after another.
        Its messages are returned in CDR.
        """
        scenario, context = self._scenario, []
        for number, time in enumerate(scenario.radar(frame.radar).pose_times_at(frame.stamp)):
            if time + shift > self._posed_until:
                self._posed_until = time + shift
                if isinstance(frame, EncodedFrame):
                    messages: Mapping[Topic, Message] = frame.pose_messages[number]
                else:
                    states = poses[number] if poses else scenario.scripted_poses(time)
                    messages = pose_messages(self._make, scenario, time, states, epoch)
                context.append((time + shift, messages))
        return self._add_frame(frame, frame.stamp + shift, context)

    def copy(self, topic: Topic, time: int, data: bytes, types: Typestore) -> None:
        """Add a serialised (CDR) message from another source, of a type that `types` defines."""
        with self._reporting_file_errors():
            self._writer.write(self._connection(topic, types), time, data)

    def _add_frame(
        self, frame: Frame, logged: int, context: Sequence[tuple[int, Mapping[Topic, Message]]]
    ) -> dict[Topic, memoryview]:
        """Write the `context` messages at their own log times, and then the frame."""
        make, scenario = self._make, self._scenario
        if not self._described:
            self._described = True
            context = [(logged, latched_messages(make, scenario)), *context]
        settings = self._settings.before_frame(make, scenario, frame.radar, frame.stamp)
        context = [*context, (logged, settings)]
        if isinstance(frame, EncodedFrame):
            own = {topic: data.data for topic, data in frame.messages.items()}
        else:
            own = dict(frame_messages(scenario, frame))
        entries = [(t, topic, _in_cdr(m)) for t, group in context for topic, m in group.items()]
        entries += [(logged, topic, data) for topic, data in own.items()]
        with uninterrupted(), self._reporting_file_errors():
            # Declare every topic first, so that a reader can detect a partly written frame.
            records = [
                (self._connection(topic, typestore()), time, data)
                for time, topic, data in entries
                if topic.name not in self._copied
            ]
            for record in records:
                self._writer.write(*record)
            self._writer.flush()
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
            self._failed = True
            raise UserError(f"{self._folder}: cannot write the bag: {error.strerror}") from None


def _in_cdr(message: Message) -> memoryview:
    return message.data if isinstance(message, np.ndarray) else encode(message)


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
