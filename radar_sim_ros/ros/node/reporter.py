"""Reports why frames are waiting, late or skipped, in the log and on /diagnostics."""

import time

from rclpy.node import Node

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.messages.input_topics import input_topics
from radar_sim_ros.messages.topics import CLOCK, DIAGNOSTICS, PLAYER_CLOCK, RUN_UNTIL, Topic
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.cosim.pacing import Pacer
from radar_sim_ros.ros.node.diagnostics import LagGrowth, RealTimeFactor, Status
from radar_sim_ros.ros.node.frame_queue import FrameQueue
from radar_sim_ros.ros.node.parameters import Options
from radar_sim_ros.ros.node.topic_names import with_resolved_topics
from radar_sim_ros.scenario.scenario import Scenario

WARN_AFTER_SECONDS = 3.0
"""Wall time for which frames may be held up before the reason is given."""


class Reporter:
    def __init__(self, node: Node, scenario: Scenario, options: Options) -> None:
        self._node, self._options = node, options
        self.pacing = options.pacing
        self._names = _resolved_names(node, scenario, options)
        self.report = Throttle(self.warn)
        self._diagnostics = middleware.publisher(node, DIAGNOSTICS, 10)
        self._speed, self._lag = RealTimeFactor(), LagGrowth()
        self._progress_at = time.monotonic()
        self._skips_reported, self._said_slowed = 0, False

    def resolved(self, text: str) -> str:
        return with_resolved_topics(text, self._names)

    def warn(self, text: str) -> None:
        self._node.get_logger().warning(self.resolved(text))

    def note_progress(self) -> None:
        self._progress_at = time.monotonic()

    def review(
        self, scheduler: FrameScheduler, frames: FrameQueue, pacer: Pacer, started: bool
    ) -> None:
        """Report the status; call about once a second. `started` means that frames can be made."""
        clock, oldest = pacer.clock, frames.oldest
        lag = max(clock - oldest.stamp, 0) / 1e9 if oldest and clock else 0.0
        if started:
            problem = self._report_blocked(scheduler, pacer)
            self._report_pacing(frames, pacer.holding, lag)
        else:
            problem = "loading the scene"
            self.note_progress()
        speed = self._speed.update(time.monotonic(), clock)
        if not self._diagnostics.get_subscription_count():
            return
        status = Status(
            pacing=self.pacing,
            lag=lag,
            real_time_factor=speed,
            backlog=frames.left,
            frames_made=frames.made,
            frames_skipped=frames.backlog.skipped,
            frames_unread=frames.unread,
            workers=frames.workers,
            simulator_held=pacer.holding,
            missing_frames=scheduler.missing,
        )
        name, problem = self._node.get_fully_qualified_name(), problem and self.resolved(problem)
        self._diagnostics.publish(
            status.message(middleware.RosFactory(), clock or 0, name, problem)
        )

    def _report_blocked(self, scheduler: FrameScheduler, pacer: Pacer) -> str | None:
        if problem := pacer.blocked_reason:
            self.report("pacing", problem)
        if (blocked_reason := scheduler.blocked_reason) is None:
            self.note_progress()
        elif time.monotonic() - self._progress_at >= WARN_AFTER_SECONDS:
            problem = f"frames are waiting: {blocked_reason}{self._time_hint(pacer.clock)}"
            self.report("waiting", problem)
        return problem

    def _time_hint(self, clock: int | None) -> str:
        """Suggest another `use_sim_time` if the node seems to be on the wrong clock."""
        has_clock = self._node.count_publishers(self._node.resolve_topic_name(CLOCK.name))
        if self._options.wall_time and has_clock:
            return ". If poses are stamped in simulation time, leave out use_sim_time:=false"
        could_be_real = self._options.simulator == "other" and not self._options.player
        if clock is None and could_be_real and not has_clock:
            return ", or run on wall time with use_sim_time:=false"
        return ""

    def _report_pacing(self, frames: FrameQueue, held: bool, lag: float) -> None:
        pacing = self.pacing
        if pacing == "lockstep":
            return
        if held and not self._options.repeats:
            self.report("held", "the backlog is full, so the simulator is held until it halves")
        elif held and not self._said_slowed:
            self._said_slowed = True
            self._node.get_logger().info("the demo is slowed to the rate at which frames are made")
        if (skipped := frames.backlog.skipped) > self._skips_reported:
            self._skips_reported = skipped
            self.report("skipped", f"pacing is latest, and has skipped {skipped} frames so far")
        if pacing == "every_frame" and self._lag.update(lag):
            self.report(
                "lag",
                f"frames are {lag:.1f} s behind the clock and the lag is growing, with "
                f"{frames.left} waiting. None is lost; to stay current, use pacing:=latest or "
                "fewer rays",
            )


def _resolved_names(node: Node, scenario: Scenario, options: Options) -> dict[str, str]:
    """Map each topic that a warning may mention to its name after namespace and remapping."""
    copied = (Topic(name, "") for name in options.record_topics)
    names = {}
    for topic in (*input_topics(scenario), *copied, RUN_UNTIL, PLAYER_CLOCK):
        with middleware.reporting_topic_errors(topic.name):
            names[topic.name] = node.resolve_topic_name(middleware.ros_name(topic))
    if options.player or options.wall_time:
        names[CLOCK.name] = names[PLAYER_CLOCK.name] if options.player else "the wall clock"
    return names
