"""Writes replayed frames into a copy of the source bag, or into npz files."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rosbags.interfaces import Connection, ConnectionExtRosbag2

from radar_sim_ros.base.signals import uninterrupted
from radar_sim_ros.frame import Frame
from radar_sim_ros.messages.decoder import UNREADABLE
from radar_sim_ros.messages.encode_frame import info_message
from radar_sim_ros.messages.encode_scene import carrier_message, mountings_message
from radar_sim_ros.messages.tf_decoder import TfDecoder
from radar_sim_ros.messages.tf_plan import TfTree, plan_tf
from radar_sim_ros.messages.topics import OBJECTS, TF, TF_STATIC, info_topic
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.replay.definitions import decoder_for
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.scenario.scenario import Scenario

BATCH = 100
"""How many messages are copied between two checks for Ctrl-C."""


class ReplayBag(BagWriter):
    """Interleaves new frames with the source's messages, replacing these radars' old topics."""

    def __init__(
        self, folder: Path, scenario: Scenario, source: SourceBag, log_times: deque[int]
    ) -> None:
        listed = OBJECTS.name in source.topics
        self._plan = plan_tf(scenario, _tf_tree(source), "radar", listed=listed)
        self.warnings = self._plan.warnings
        super().__init__(folder, self._plan.scenario)
        own = tuple(f"/radar/{radar.name}/" for radar in scenario.radars)
        self._source, self._log_times = source, log_times
        self._kept = [name for name in source.topics if not name.startswith(own)]
        self.replaced = sorted(source.topics.keys() - self._kept)
        self._originals: Iterator[tuple[Connection, int, bytes]] = source.messages(self._kept)
        self._copied_until = -1
        # The bag's own TF is copied, so ours has only what that lacks.
        self._described, self._introduced = True, False

    def __enter__(self) -> "ReplayBag":
        super().__enter__()
        for name in sorted({TF.name, TF_STATIC.name} & self._source.topics.keys()):
            self._open(self._source.topics[name], b"")  # Our transforms share these topics.
        return self

    def write(self, frame: Frame, shift: int = 0) -> None:
        make, plan, context = self._make, self._plan, []
        logged = self._log_times.popleft() + shift
        self.copy_until(logged)
        if not self._introduced:
            self._introduced = True
            latched = {info_topic(r): info_message(make, r) for r in plan.scenario.radars}
            if plan.static:
                latched[TF_STATIC] = mountings_message(make, plan.static)
            context.append((logged, latched))
        context += [(logged, {TF: message}) for message in carrier_message(make, plan, frame)]
        self._add_frame(frame, logged, context)

    def copy_until(self, time: int) -> None:
        more = True
        while more and self._copied_until <= time:
            with uninterrupted(), self._reporting_file_errors():
                more = False
                for original, logged, data in islice(self._originals, BATCH):
                    connection = self._connections.get(original.topic) or self._open(original, data)
                    self._writer.write(connection, logged, data)
                    self._copied_until, more = logged, True
                    if logged > time:
                        break

    def _open(self, original: Connection, data: bytes) -> Connection:
        """Add a topic of the source to the new bag, with its type's definition if available."""
        assert isinstance(original.ext, ConnectionExtRosbag2)
        definition = original.msgdef.data
        if not definition and (decoder := decoder_for(original)).stores:
            decoder(data)
            definition, _ = decoder.stores[0].generate_msgdef(original.msgtype, ros_version=2)
        added = self._writer.add_connection(
            original.topic,
            original.msgtype,
            msgdef=definition,
            rihs01="unknown",
            offered_qos_profiles=original.ext.offered_qos_profiles,
        )
        # `rosbags` insists on a hash, and readers would check it, so the original's goes back in.
        connection = self._writer.connections[-1] = added._replace(digest=original.digest)
        self._connections[original.topic] = connection
        return connection


class ReplayFiles(NpzWriter):
    """Writes npz files whose numbers keep rising when a restart resets the frame index."""

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self._next = {radar.name: 0 for radar in scenario.radars}

    def write(self, frame: Frame) -> None:
        index = max(frame.index, self._next[frame.radar])
        self._next[frame.radar] = index + 1
        super().write(replace(frame, index=index))


def _tf_tree(source: SourceBag) -> TfTree:
    tree, tf_decoder = TfTree(), TfDecoder([])
    for connection, _, data in source.messages([TF.name, TF_STATIC.name]):
        static = connection.topic == TF_STATIC.name
        with suppress(*UNREADABLE):  # Playback warns of these.
            for transform in tf_decoder.read(bytes(data), static):
                tree.note(*transform, static)
    return tree
