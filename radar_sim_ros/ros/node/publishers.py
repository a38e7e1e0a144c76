"""Publishes and records frames, and makes them wait for reliable subscribers that are behind."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.frame import Frame
from radar_sim_ros.messages import encode_standard
from radar_sim_ros.messages.encode_frame import frame_messages, info_message
from radar_sim_ros.messages.encode_settings import SettingsAnnouncer
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import BOXES, VISIBILITY, Topic, frame_topics, info_topic
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.ros.middleware import MissingPackage, RosFactory, publisher
from radar_sim_ros.ros.node.frame_queue import Job
from radar_sim_ros.ros.node.tf_publisher import TfPublisher
from radar_sim_ros.scenario.scenario import Scenario

OUTPUT_DEPTH = 10
"""Messages kept on each topic for subscribers that have yet to acknowledge them."""
OPTIONAL_TYPES = (encode_standard.SCAN, BOXES)
LARGE_OUTPUTS = ("adc", "range_doppler_azimuth")
WARN_AFTER_SECONDS = 3.0
GIVE_UP_SECONDS = 30.0
"""Longer than DDS takes to notice that a subscriber has died."""
SHUTDOWN_SECONDS = 1.0
"""How long the node waits at exit for the last frame to arrive, with pacing `latest`."""
_NO_WAIT = Duration()


class Publishers:
    """The publishers of all radars, and the bag if there is one."""

    def __init__(
        self,
        node: Node,
        scenario: Scenario,
        bag: BagWriter | None,
        report: Throttle,
        tf: TfPublisher,
    ) -> None:
        self.waits = True
        """Whether frames wait for slow subscribers. Otherwise those miss frames."""
        self._tf, self._tuned, self._settings = tf, scenario, SettingsAnnouncer()
        self._node, self._scenario, self._bag, self._report = node, scenario, bag, report
        self._recorded = {radar.name: frame_topics(radar) for radar in scenario.radars}
        self._outputs: dict[str, dict[Topic, str]] = {name: {} for name in self._recorded}
        self._publishers: dict[Topic, Any] = {}
        for radar in scenario.radars:
            for topic, output in (frame_topics(radar) | encode_standard.view_topics(radar)).items():
                with suppress(MissingPackage) if topic.type in OPTIONAL_TYPES else nullcontext():
                    self._publishers[topic] = publisher(node, topic, OUTPUT_DEPTH)
                    self._outputs[radar.name][topic] = output
        self._unacknowledged: Counter[Topic] = Counter()
        self._waiting_since: dict[Topic, float] = {}

    def announce(self, scenario: Scenario) -> None:
        """Publish each radar's description. Its messages have this `frame_id` from now on."""
        self._scenario = scenario
        if self._bag:
            self._bag.describe(scenario)
        for radar in scenario.radars:
            self._latch(info_topic(radar), info_message(BagFactory(), radar))

    def adopt(self, job: Job) -> None:
        """Announce a frame's settings, if they are new. Every earlier frame must have been sent."""
        if job.scenario is not self._tuned:
            self._tuned = job.scenario
            self.announce(self._tf.retune(job.scenario))
        radar, stamp = job.request.radar, job.request.stamp
        for entry in self._settings.before_frame(BagFactory(), self._tuned, radar, stamp).items():
            self._latch(*entry)

    def _latch(self, topic: Topic, message: Message) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = publisher(self._node, topic, 1)
        self._publishers[topic].publish(bytes(encode(message)))

    @property
    def names(self) -> list[str]:
        """The resolved names of the frame topics."""
        return [self._publishers[t].topic_name for topics in self._outputs.values() for t in topics]

    def wanted(self, radar: str) -> set[str]:
        """Return the radar's outputs that are subscribed to or recorded."""
        recorded = self._recorded[radar].values() if self._bag else ()
        topics = self._subscribed(radar)
        wanted = {*recorded, *(self._outputs[radar][topic] for topic in topics)}
        if any(topic.type == VISIBILITY for topic in topics):  # It counts each label's points.
            wanted |= {"points", "detections"}.intersection(self._recorded[radar].values())
        return wanted

    def has_room(self, radar: str) -> bool:
        """Whether a frame can be sent without pushing out one that a subscriber still lacks."""
        if not self.waits:
            return True
        for topic, output in self._outputs[radar].items():
            # One cube at a time, or their fragments would crowd each other out of the buffers.
            window = (
                1 if output in LARGE_OUTPUTS else self._publishers[topic].qos_profile.depth or 1
            )
            if self._unacknowledged[topic] >= window and not self._done_waiting(topic):
                return False
        return True

    def delivered(self) -> bool:
        """Whether subscribers have received everything. Undelivered messages are lost at exit."""
        return all([self._done_waiting(topic) for topic in self._publishers])

    def send(self, job: Job, frame: Frame) -> None:
        self.adopt(job)
        poses, epoch = job.request.poses, job.request.epoch
        recorded = self._bag.add(frame, poses, job.shift, epoch) if self._bag else {}
        self._tf.note_frame(frame)
        for topic, message in self._messages(frame, recorded):
            if self._unacknowledged[topic]:
                self._acknowledged(topic)
            self._publishers[topic].publish(message)
            self._unacknowledged[topic] += 1

    def _messages(
        self, frame: Frame, recorded: dict[Topic, memoryview]
    ) -> Iterator[tuple[Topic, Message]]:
        """Yield the subscribed messages. Ours are in CDR, as rclpy's classes are slow to fill."""
        topics = self._subscribed(frame.radar)
        plain = [topic for topic in topics if topic in self._recorded[frame.radar]]
        encoded = recorded or dict(frame_messages(self._scenario, frame, plain))
        frame_id = self._scenario.radar(frame.radar).frame_id
        for topic in topics:
            if topic in encoded:
                yield topic, bytes(encoded[topic])
            elif topic.type == encode_standard.SCAN and frame.points is not None:
                yield topic, encode_standard.scan_message(RosFactory(), frame, frame_id)
            elif topic.type == BOXES and frame.labels is not None:
                boxes = encode_standard.boxes_message(BagFactory(), frame, frame_id, frame.labels)
                yield topic, bytes(encode(boxes))
            elif topic.type == encode_standard.MARKERS and frame.labels is not None:
                markers = encode_standard.marker_message(
                    BagFactory(), frame, frame_id, frame.labels
                )
                yield topic, bytes(encode(markers))

    def _acknowledged(self, topic: Topic) -> bool:
        if done := self._publishers[topic].wait_for_all_acked(_NO_WAIT):
            self._unacknowledged[topic] = 0
            self._waiting_since.pop(topic, None)
        return bool(done)

    def _done_waiting(self, topic: Topic) -> bool:
        """Whether every message on `topic` is acknowledged, or the wait has timed out."""
        if self._acknowledged(topic):
            return True
        waited = time.monotonic() - self._waiting_since.setdefault(topic, time.monotonic())
        if not self.waits:
            return waited > SHUTDOWN_SECONDS
        if waited > WARN_AFTER_SECONDS:
            outcome = "it will miss frames" if waited > GIVE_UP_SECONDS else "frames wait for it"
            name = self._publishers[topic].topic_name
            self._report(
                topic.name,
                f"a subscriber to {name} has not caught up for {waited:.0f} s, and "
                f"{outcome}; a best-effort subscriber is never waited for",
            )
        return waited > GIVE_UP_SECONDS

    def _subscribed(self, radar: str) -> list[Topic]:
        return [t for t in self._outputs[radar] if self._publishers[t].get_subscription_count()]
