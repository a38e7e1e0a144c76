"""Where replayed frames go: among the original messages, or into npz files."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rosbags.interfaces import Connection, ConnectionExtRosbag2

from radar_sim_ros.frame import Frame
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.replay.definitions import decoder_for
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.ros.bag import BagWriter
from radar_sim_ros.ros.interrupts import uninterrupted
from radar_sim_ros.ros.topics import OBJECTS, TF, TF_STATIC
from radar_sim_ros.scenario import Radar, Scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.worlds import BodyObject

BATCH = 100
"""Messages that are copied between two chances to stop."""


class ReplayBag(BagWriter):
    """Copies the source as far as each frame, less the topics of radars that are made anew."""

    def __init__(
        self, folder: Path, scenario: Scenario, source: SourceBag, log_times: deque[int]
    ) -> None:
        super().__init__(folder, scenario)
        own = tuple(f"/radar/{radar.name}/" for radar in scenario.radars)
        self._source, self._log_times = source, log_times
        self._kept = [name for name in source.topics if not name.startswith(own)]
        self.replaced = sorted(source.topics.keys() - self._kept)
        self._originals: Iterator[tuple[Connection, int, bytes]] = source.messages(self._kept)
        self._copied_until = -1
        # What carries a radar must be on TF, and the bag knows nothing of the scenario's objects.
        carriers = {scenario.carrier(radar.name) for radar in scenario.radars}
        self._unplaced = {
            name
            for name, item in scenario.placements.items()
            if name in carriers and OBJECTS.name not in source.topics
            if item.scripted or not (isinstance(item, Radar) or _roams(item))
        }

    def __enter__(self) -> "ReplayBag":
        super().__enter__()
        for name in sorted({TF.name, TF_STATIC.name} & self._source.topics.keys()):
            self._open(self._source.topics[name], b"")  # Before ours, which join them.
        return self

    def write(self, frame: Frame, shift: int = 0) -> None:
        make, scenario, context = self._make, self._scenario, []
        logged = self._log_times.popleft() + shift
        self.copy_until(logged)
        if (carrier := scenario.carrier(frame.radar)) in self._unplaced:
            state = frame.pose @ scenario.locate(frame.radar, {carrier: State()}).inverse()
            transform = make.transform(frame.stamp, scenario.world_frame, carrier, state)
            context.append((logged, {TF: make(TF.type, transforms=[transform])}))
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
        """A topic as it was, with its type's definition if that can be had."""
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
    """Numbers on through a restart of the simulation, where indices would start again."""

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self._next = {radar.name: 0 for radar in scenario.radars}

    def write(self, frame: Frame) -> None:
        index = max(frame.index, self._next[frame.radar])
        self._next[frame.radar] = index + 1
        super().write(replace(frame, index=index))


def _roams(item: Placement) -> bool:
    return isinstance(item, BodyObject) and item.roams
