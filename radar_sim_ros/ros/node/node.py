"""The radar node: the clock and poses in, frames out."""

import math
import time
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from radar_sim_ros.base.frozen_gc import frozen_gc
from radar_sim_ros.base.signals import Interrupts
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.decoder import InputDecoder
from radar_sim_ros.messages.input_topics import MessageAdapter, input_topics
from radar_sim_ros.messages.topics import (
    CLOCK,
    OBJECTS,
    PLAYER_CLOCK,
    READY,
    TF,
    TF_STATIC,
    Topic,
)
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.poses.timeouts import SECOND
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.cosim.controls import control_for
from radar_sim_ros.ros.cosim.pacing import Pacer
from radar_sim_ros.ros.dds import large_message_settings
from radar_sim_ros.ros.node.frame_queue import FrameQueue, Job
from radar_sim_ros.ros.node.installed_types import installed_decoder
from radar_sim_ros.ros.node.parameters import (
    DISCOVERY_SECONDS,
    Options,
    asks_for_wall_time,
    read_options,
    runs_the_demo,
)
from radar_sim_ros.ros.node.publishers import Publishers
from radar_sim_ros.ros.node.reporter import Reporter
from radar_sim_ros.ros.node.simulators import Simulators
from radar_sim_ros.ros.node.subscriptions import Subscriptions
from radar_sim_ros.ros.node.tf_publisher import TfPublisher
from radar_sim_ros.ros.node.topic_names import abbreviate_topics
from radar_sim_ros.ros.node.topic_recorder import TopicRecorder
from radar_sim_ros.ros.node.tuning import Tuning
from radar_sim_ros.scenario.request import FrameRequest

POLL_SECONDS = 0.01
"""The interval between polls for messages. A finished frame ends the wait early."""
LIST_SECONDS = 1.0
"""Wall time by which the first message on /radar/objects may follow the first on /clock."""


def main(interrupts: Interrupts) -> int:
    with large_message_settings():
        return middleware.run("radar", partial(_serve, interrupts))


def _serve(interrupts: Interrupts, node: Node) -> None:
    tuning = Tuning(node, middleware.scenario_parameter(node))
    scenario, declare = tuning.scenario, partial(middleware.parameter, node)
    wall_time = asks_for_wall_time(node)
    options = read_options(declare, scenario, tuning.pacing, wall_time, runs_the_demo(node))
    tuning.start(options.pacing, wall_time)
    with ExitStack() as stack:
        bag = None
        if options.record:
            bag = stack.enter_context(BagWriter(options.record, scenario, options.record_topics))
        simulators = stack.enter_context(
            Simulators(scenario, options.workers, lambda text: node.get_logger().warning(text))
        )
        radar = RadarNode(node, tuning, options, simulators, bag)
        with frozen_gc():
            radar.run(interrupts)


class RadarNode:
    """One thread that reads messages, queues the frames they allow and publishes those made."""

    def __init__(
        self,
        node: Node,
        tuning: Tuning,
        options: Options,
        simulators: Simulators,
        bag: BagWriter | None,
    ) -> None:
        self._node, self._options, self._simulators = node, options, simulators
        self._tuning, self._scenario = tuning, (scenario := tuning.scenario)
        self._log = node.get_logger()
        self._reporter = Reporter(node, scenario, options)
        report = self._reporter.report
        own_script = options.wall_time or options.repeats
        self._scheduler = FrameScheduler(
            scenario, report, options.stop_at_duration, own_script, options.repeats
        )
        self._input_decoder = InputDecoder(
            self._scheduler.buffer,
            installed_decoder,
            report,
            whole_lists=options.player or options.repeats,
        )
        self._adapter = MessageAdapter(scenario)
        self._subscriptions = Subscriptions(node, report)
        self._tf = TfPublisher(
            node, self._subscriptions, scenario, options.player, self._reporter.warn
        )
        self._publishers = Publishers(node, scenario, bag, report, self._tf)
        self._frames = FrameQueue(simulators, self._publishers)
        control, lockstep = control_for(node, options.simulator), options.pacing == "lockstep"
        self._pacer = Pacer(
            self._scheduler.next_step, control, lockstep, options.max_backlog, options.starts_paused
        )
        self._set_pacing(options.pacing)
        self._recorder = bag and TopicRecorder(bag, options.record_topics)
        self._subscribe()
        self._ready = middleware.publisher(node, READY, 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._services, self._review = middleware.WallTimer(0.05), middleware.WallTimer(1.0)
        self._objects = node.resolve_topic_name(middleware.ros_name(OBJECTS))
        self._received: set[Topic] = set()
        self._loaded = self._announced = self._said_ready = self._overflowed = False
        self._started_at = time.monotonic()
        self._first_clock_at = math.inf
        self._shift = 0

    def run(self, interrupts: Interrupts) -> None:
        """Make frames until stopped, then finish those whose poses have already arrived."""
        frames, scheduler = self._frames, self._scheduler
        try:
            while not (interrupts.stop or scheduler.finished or self._overflowed):
                self._read()
                self._work()
                self._pacer.update(frames.left, self._simulator_may_run)
                frames.wait(POLL_SECONDS)
            self._read()
            self._queue(scheduler.finish())
        finally:
            self._pacer.release()
        for name in self._recorder.not_recorded if self._recorder else ():
            self._reporter.warn(f"nothing came on {name} while the clock ran, so the bag lacks it")
        self._subscriptions.close()
        self._finish(interrupts)

    @property
    def _discovered(self) -> bool:
        return time.monotonic() - self._started_at > DISCOVERY_SECONDS

    @property
    def _simulator_may_run(self) -> bool:
        """Whether the node is ready. A simulator that starts paused must have sent /clock."""
        heard = CLOCK in self._received or not self._options.starts_paused
        return self._loaded and self._discovered and heard

    def _subscribe(self) -> None:
        subscriptions, options = self._subscriptions, self._options
        inputs = {topic.name: topic for topic in input_topics(self._scenario)}
        for topic in inputs.values():
            if topic != CLOCK:
                subscriptions.add(topic, self._receive)
        if not options.wall_time:
            clock = PLAYER_CLOCK if options.player else CLOCK
            subscriptions.add(clock, lambda _, data: self._receive(CLOCK, data))
        if self._recorder:
            for name in self._options.record_topics:
                subscriptions.add(inputs.get(name, Topic(name, "")), self._recorder.copy)

    def _read(self) -> None:
        # Time out on wall time: the publisher may never send, while the simulator is paused.
        wait_for_first = (
            time.monotonic() < self._first_clock_at + LIST_SECONDS or not self._discovered
        )
        self._scheduler.expect_objects(wait_for_first and self._lacks_objects())
        self._subscriptions.read()
        if self._options.wall_time and self._announced:
            now = time.time_ns()
            if CLOCK not in self._received:
                self._received.add(CLOCK)
                self._scheduler.start_at(now)
            self._tick(now)
        self._queue_after_discovery(self._scheduler.due())

    def _receive(self, topic: Topic, data: bytes) -> None:
        if (
            self._tf.is_echo(topic, data)
            or (message := self._input_decoder.read(topic, data)) is None
        ):
            return
        self._received.add(topic)
        if topic in (TF, TF_STATIC):
            self._tf.note(topic, data, message)
        elif topic == OBJECTS:
            self._tf.note_list(message)
            # The node follows the script itself, as the player's repeats would be teleports.
            if self._options.repeats:
                own = self._scenario.placements
                message.objects = [item for item in message.objects if item.id not in own]
        if topic == CLOCK:
            self._tick(time_of(message.clock))
        else:
            updates = self._adapter.updates(topic.name, message)
            self._queue_after_discovery(self._scheduler.receive(topic.name, updates))

    def _tick(self, clock: int) -> None:
        # An old run's last frames are queued before the shift, and a new run's first after it.
        self._queue(self._scheduler.tick(clock))
        if (before := self._pacer.clock) is None:
            self._first_clock_at = time.monotonic()
            self._scheduler.joined_late = clock > SECOND and not self._discovered
        elif clock < before:
            self._shift += before + 1 - clock
        self._pacer.observe(clock)
        if self._recorder:
            self._recorder.set_time(clock + self._shift)
        self._queue_after_discovery(self._scheduler.due())

    def _queue_after_discovery(self, requests: Iterable[FrameRequest]) -> None:
        """Queue frames. After joining a running simulator, wait until DDS discovery is over."""
        if self._discovered or not self._scheduler.joined_late:
            self._queue(requests)

    def _queue(self, requests: Iterable[FrameRequest]) -> None:
        frames, bound = self._frames, self._options.max_backlog
        if self._overflowed:
            return
        for request in requests:
            if self._pacing != "latest" and frames.left >= bound:
                self._pacer.update(frames.left)
                if cause := self._pacer.overflow(frames.left):
                    self._overflowed = True
                    if self._options.wall_time:
                        cause = "wall time cannot be held (pacing:=latest skips frames)"
                    cause = self._reporter.resolved(cause)
                    self._log.error(
                        f"the backlog is full at max_backlog = {bound} frames, so frame "
                        f"{request.index} of '{request.radar}' and later ones will not be made: "
                        f"{cause}; or slow it down, use fewer rays, or raise max_backlog"
                    )
                    return
            frames.backlog.add(Job(request, self._scenario, self._shift, self._pacing == "latest"))
            self._reporter.note_progress()

    def _work(self) -> None:
        self._simulators.update(self._frames.left if self._pacing == "every_frame" else 0)
        if not self._loaded and self._simulators.description:
            self._log.info(self._simulators.description)
            self._loaded = True
            self._log.info(f"loaded {self._scenario.source}")
        # Until discovery is over, topics would seem to have no subscribers and TF to be empty.
        if self._loaded and self._discovered:
            self._announce()
            self._frames.advance()
        ready = self._announced and self._simulator_may_run and CLOCK in self._received
        if ready and not self._said_ready and not self._lacks_objects():
            self._said_ready = True
            self._ready.publish(middleware.message_class(READY.type)())
        if self._services.due():
            self._executor.spin_once(0.0)
            self._retune()
        if self._review.due():
            self._reporter.review(self._scheduler, self._frames, self._pacer, self._announced)

    def _retune(self) -> None:
        if self._tuning.update():
            self._scenario = self._tuning.scenario
            self._scheduler.retune(self._scenario)
        if self._tuning.pacing != self._pacing:
            self._set_pacing(self._tuning.pacing)

    def _set_pacing(self, pacing: str) -> None:
        self._pacing = self._reporter.pacing = pacing
        self._publishers.waits = pacing != "latest"
        self._pacer.set_lockstep(pacing == "lockstep")

    def _announce(self) -> None:
        if scenario := self._tf.update():
            self._publishers.announce(scenario)
        if not self._announced:
            self._announced, options = True, self._options
            end = "the scenario ends" if options.stop_at_duration else "it is stopped with Ctrl-C"
            idle = "" if options.record else "; frames are simulated only while they are read"
            self._log.info(
                f"publishing {abbreviate_topics(self._publishers.names)} until {end}{idle}"
            )

    def _lacks_objects(self) -> bool:
        """Whether /radar/objects has a publisher that has sent nothing yet."""
        return OBJECTS not in self._received and bool(self._node.count_publishers(self._objects))

    def _finish(self, interrupts: Interrupts) -> None:
        frames, reported = self._frames, False
        while (frames.left or not self._publishers.delivered()) and not interrupts.abort:
            if interrupts.stop and frames.left and not reported:
                self._log.info(f"finishing {frames.left} queued frames; Ctrl-C again abandons them")
                reported = True
            self._work()
            frames.wait(POLL_SECONDS)
        if request := frames.oldest:
            raise UserError(
                f"stopped after {frames.made} frames with {frames.left} left unmade, from frame "
                f"{request.index} of '{request.radar}' on"
            )
        skipped = {"to keep up": frames.backlog.skipped, "that nobody subscribed to": frames.unread}
        skip_summary = "".join(f", and skipped {n} {why}" for why, n in skipped.items() if n)
        ending = "the scenario has ended" if self._scheduler.finished else "stopped"
        self._log.info(f"{ending}: made {frames.made} frames{skip_summary}")
        if self._overflowed:
            raise UserError("stopped early because the backlog was full")
