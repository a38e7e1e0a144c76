"""Copying other nodes' topics into the recording, byte for byte."""

from collections import defaultdict, deque
from collections.abc import Iterable

from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.ros.node.installed_types import installed_types

BEFORE_CLOCK = 100
"""Messages of each topic that are kept until there is a simulation time to log them at."""


class TopicRecorder:
    def __init__(self, bag: BagWriter, names: Iterable[str]) -> None:
        self._bag = bag
        self.not_recorded = set(names)
        self._early: dict[Topic, deque[bytes]] = defaultdict(lambda: deque(maxlen=BEFORE_CLOCK))
        self._time: int | None = None

    def set_time(self, time: int) -> None:
        """Log what comes next at `time`, in nanoseconds on the recording's time line."""
        self._time = time
        while self._early:
            topic, messages = self._early.popitem()
            for data in messages:
                self.copy(topic, data)

    def copy(self, topic: Topic, data: bytes) -> None:
        if self._time is None:
            self._early[topic].append(data)
        else:
            self._bag.copy(topic, self._time, data, installed_types(topic.type))
            self.not_recorded.discard(topic.name)
