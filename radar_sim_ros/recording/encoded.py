"""A frame with its bag's messages, so that a worker can encode it and leave only the writing."""

from dataclasses import dataclass, field

import numpy as np

from radar_sim_ros.frame import Frame
from radar_sim_ros.messages.encode_frame import frame_messages
from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class EncodedFrame(Frame):
    """Messages are arrays of CDR, which pass between processes without a further copy."""

    messages: dict[Topic, np.ndarray] = field(default_factory=dict)
    pose_messages: list[dict[Topic, np.ndarray]] = field(default_factory=list)
    """For each of the frame's `pose_times_at`."""


def encoded(scenario: Scenario, request: FrameRequest, frame: Frame) -> EncodedFrame:
    """Encode a frame for a `BagWriter` of the same scenario."""
    times, make = scenario.radar(frame.radar).pose_times_at(frame.stamp), BagFactory()
    groups = (
        pose_messages(make, scenario, time, poses, request.epoch)
        for time, poses in zip(times, request.poses, strict=True)
    )
    return EncodedFrame(
        **vars(frame),
        messages={topic: np.asarray(data) for topic, data in frame_messages(scenario, frame)},
        pose_messages=[{t: np.asarray(encode(m)) for t, m in group.items()} for group in groups],
    )
