"""Feeds a bag's messages to the scheduler that the node uses, and yields the frame requests."""

from collections import deque
from collections.abc import Hashable, Iterator

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import ADAPTERS, TEXT, time_of
from radar_sim_ros.inputs.settings import Input, Trigger
from radar_sim_ros.inputs.updates import ObjectList, Transforms, TriggerStamp, Update
from radar_sim_ros.messages.decoder import InputDecoder
from radar_sim_ros.messages.input_topics import MessageAdapter, input_topics
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, OSI_STATIC, Topic, frame_topics
from radar_sim_ros.poses.buffer import Report
from radar_sim_ros.poses.clock_reset import StampClock
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.poses.timeouts import SECOND, TRANSFORM_TOLERANCE
from radar_sim_ros.recording.bag_reader import INFO_TYPE
from radar_sim_ros.replay.definitions import decoder_for
from radar_sim_ros.replay.log_times import TimeLine
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.workers.pool import MAX_IN_FLIGHT


class Playback:
    def __init__(self, bag: SourceBag, scenario: Scenario, report: Report) -> None:
        self._bag, self._report = bag, report
        self._is_own_recording = OBJECTS.name in bag.topics and any(
            connection.msgtype == INFO_TYPE for connection in bag.topics.values()
        )
        scenario = self._adapt_scenario(scenario)
        self._scheduler = FrameScheduler(scenario, report, own_script=True)
        self._topics = {
            _absolute(t.name): t for t in input_topics(scenario) if self._has_topic(t.name)
        }
        self._decoders = {t: decoder_for(bag.topics[name]) for name, t in self._topics.items()}
        for name, topic in self._topics.items():
            self._check_type(name, topic, scenario)
        self._stamps = None if CLOCK.name in bag.topics else StampClock()
        # With no followed frame and no /clock, any transform must serve to tell the time.
        followed = scenario.required_frames - scenario.scripted_poses(0).keys()
        timing = self._stamps is not None and not followed
        self._input_decoder = InputDecoder(
            self._scheduler.buffer, self._decoders.__getitem__, report, timing
        )
        if OBJECTS.name in bag.topics:
            self._scheduler.expect_objects()
        self._adapter = MessageAdapter(scenario)
        self._count = 0
        self._time_line = TimeLine()
        self.log_times: deque[int] = deque(maxlen=2 * MAX_IN_FLIGHT)
        """The log times of the latest requests. A restart may come before their frames are made."""
        self.progress = 0.0
        """The share of the bag's length that has been read."""

    def requests(self) -> Iterator[FrameRequest]:
        """Yield a request for every frame that the bag has poses for. Raise if there is none."""
        for request in self._play():
            self._count += 1
            self.log_times.append(self._time_line.logged(request.stamp))
            yield request
        if not self._count:
            cause = self._scheduler.blocked_reason or "it is shorter than a frame"
            raise UserError(
                f"{self._bag.path}: gives no frame: {cause}{self._unread_topics_hint()}"
            )

    def check_end(self) -> None:
        """Raise if frames stopped well before the bag's end. Call after the last request."""
        scheduler = self._scheduler
        clock, stamp = scheduler.buffer.clock or 0, scheduler.next_stamp
        if stamp is not None and stamp + TRANSFORM_TOLERANCE < clock:
            raise UserError(
                f"{self._bag.path}: gives {self._count} frames, which are written, but none from "
                f"{stamp / 1e9:.3f} s to its end at {clock / 1e9:.3f} s: {scheduler.blocked_reason}"
            )
        if (stamp is None or stamp > clock) and scheduler.blocked_reason:
            self._report("end", f"at the bag's end, {scheduler.blocked_reason}")

    def _play(self) -> Iterator[FrameRequest]:
        bag, scheduler = self._bag, self._scheduler
        for connection, logged, data in bag.messages(self._topics):
            self.progress = (logged - bag.start) / max(bag.end - bag.start, 1)
            topic = self._topics[connection.topic]
            if (message := self._input_decoder.read(topic, bytes(data))) is None:
                continue
            if topic == CLOCK:
                yield from self._tick(time_of(message.clock), logged)
            else:
                updates = self._adapter.updates(topic.name, message)
                yield from scheduler.receive(topic.name, updates)
                if self._stamps is None or topic.latched:
                    continue
                for stream, stamp in _stamps_of(topic.name, updates[0]):
                    if (clock := self._stamps.read(stream, stamp)) is not None:
                        yield from self._tick(clock, logged)
        if scheduler.buffer.clock is None:  # The log times are the bag's only clock.
            for logged in [*range(bag.start, bag.end, 10 * SECOND), bag.end]:
                self.progress = (logged - bag.start) / max(bag.end - bag.start, 1)
                yield from self._tick(logged, logged)
        yield from scheduler.finish()

    def _tick(self, clock: int, logged: int) -> Iterator[FrameRequest]:
        yield from self._scheduler.tick(clock)
        self._time_line.note(clock, logged)
        yield from self._scheduler.due()

    def _has_topic(self, topic: str) -> bool:
        return _absolute(topic) in self._bag.topics

    def _adapt_scenario(self, scenario: Scenario) -> Scenario:
        """Fit the scenario's inputs and triggers to the bag.

        Our own recordings lack those topics, but hold the resulting poses and frame stamps.
        """
        inputs = []
        for number, item in enumerate(scenario.inputs):
            if self._has_topic(item.topic):
                inputs.append(item)
            elif not self._is_own_recording:
                raise self._missing_topic(scenario, f"inputs[{number}].topic", item.topic)
            elif item.gives_static_boxes:
                self._report(item.topic, f"the scenery on {item.topic} was not recorded")
        if self._has_topic(OSI_STATIC.name) and OSI_STATIC.name not in {i.topic for i in inputs}:
            inputs.append(Input(topic=OSI_STATIC.name, type=OSI_STATIC.type))
        radars = tuple(self._triggered(scenario, radar) for radar in scenario.radars)
        return scenario.model_copy(update={"inputs": tuple(inputs), "radars": radars})

    def _triggered(self, scenario: Scenario, radar: Radar) -> Radar:
        if not radar.trigger or self._has_topic(radar.trigger.topic):
            return radar
        for topic in frame_topics(radar):
            if self._is_own_recording and self._has_topic(topic.name):
                keys = {"trigger": Trigger(topic=topic.name), "time_offset": 0.0}
                return radar.model_copy(update=keys)
        raise self._missing_topic(scenario, f"'{radar.name}': trigger", radar.trigger.topic)

    def _missing_topic(self, scenario: Scenario, key: str, topic: str) -> UserError:
        cause = unknown("topic", _absolute(topic), self._bag.topics)
        return UserError(f"{scenario.source}: {key}: not in {self._bag.path}: {cause}")

    def _check_type(self, name: str, topic: Topic, scenario: Scenario) -> None:
        kind = self._bag.topics[name].msgtype
        where = f"{scenario.source}: {name} in {self._bag.path}"
        if topic.type not in ("", kind):
            raise UserError(f"{where} is {kind}, and not {topic.type}")
        triggers = any(r.trigger and r.trigger.topic == topic.name for r in scenario.radars)
        if triggers and not self._decoders[topic].stamped:
            raise UserError(f"{where} cannot be a trigger, as {kind} has no header")

    def _unread_topics_hint(self) -> str:
        """Suggest the bag's other pose topics as inputs."""
        return "".join(
            f"\nThe bag also has this, for `inputs`: {{topic: {name}, type: {item.msgtype}}}"
            for name, item in self._bag.topics.items()
            if item.msgtype in ADAPTERS.keys() - {TEXT} and name not in self._topics
        )


def _absolute(topic: str) -> str:
    return "/" + topic.removeprefix("/")


def _stamps_of(topic: str, update: Update) -> Iterator[tuple[Hashable, int]]:
    """Give each stream that an update continues, with its stamp in that stream."""
    if isinstance(update, Transforms):
        for _, child, sample in update.items:
            yield (topic, child), sample.time
    elif isinstance(update, ObjectList):
        if update.stamp is not None:
            yield topic, update.stamp
        elif update.items:
            yield topic, update.items[0].sample.time
    elif isinstance(update, TriggerStamp) and update.time is not None:
        yield topic, update.time
