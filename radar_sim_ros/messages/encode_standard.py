"""Frames in the forms that other ROS software takes: radar_msgs, vision_msgs and RViz markers."""

import colorsys
import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.frame import Frame
from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.topics import BOXES, Topic, boxes_topic
from radar_sim_ros.scenario.scenario import Radar
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State

SCAN = "radar_msgs/msg/RadarScan"
MARKERS = "visualization_msgs/msg/MarkerArray"

_CUBE, _TEXT = 1, 9
_ADD, _DELETE_ALL = 0, 3
_TEXT_HEIGHT = 0.6
_GOLDEN_RATIO = 0.618


def view_topics(radar: Radar) -> dict[Topic, str]:
    """List the topics that are published even if not recorded, each with its source output."""
    views = {}
    if {"points", "detections"} & set(radar.outputs):
        views[Topic(f"/radar/{radar.name}/scan", SCAN)] = "points"
    if "labels" in radar.outputs:
        views[Topic(f"/radar/{radar.name}/markers", MARKERS)] = "labels"
        views[boxes_topic(radar)] = "labels"
    return views


def scan_message(make: Factory, frame: Frame, frame_id: str) -> Message:
    """Make a RadarScan of the detections, with SNR as their amplitude."""
    assert frame.points is not None
    names = ("range", "azimuth", "elevation", "doppler_velocity", "amplitude")
    rows = frame.points[["range", "azimuth", "elevation", "velocity", "intensity"]].tolist()
    kind = "radar_msgs/msg/RadarReturn"
    returns = [make(kind, **dict(zip(names, row, strict=True))) for row in rows]
    return make(SCAN, header=make.header(frame.stamp, frame_id), returns=returns)


def boxes_message(make: Factory, frame: Frame, frame_id: str, labels: Records) -> Message:
    """Make a Detection3DArray of the labels, each with its object's name and its class's."""
    header, detections = make.header(frame.stamp, frame_id), []
    rows = (labels[name].tolist() for name in ("id", "class_id", "center", "size", "heading"))
    for number, class_id, centre, size, heading in zip(*rows, strict=True):
        pose = _level_pose(make, centre, heading)
        result = make(
            "vision_msgs/msg/ObjectHypothesisWithPose",
            hypothesis=make(
                "vision_msgs/msg/ObjectHypothesis", class_id=CLASSES[class_id], score=1.0
            ),
            pose=make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=np.zeros(36)),
        )
        box = make("vision_msgs/msg/BoundingBox3D", center=pose, size=make.vector(size))
        name = frame.names.get(number, str(number))
        detections.append(
            make("vision_msgs/msg/Detection3D", header=header, results=[result], bbox=box, id=name)
        )
    return make(BOXES, header=header, detections=detections)


def _level_pose(make: Factory, position: Iterable[float], heading: float) -> Message:
    z, w = math.sin(heading / 2), math.cos(heading / 2)
    turn = make("geometry_msgs/msg/Quaternion", x=0.0, y=0.0, z=z, w=w)
    return make("geometry_msgs/msg/Pose", position=make.point(position), orientation=turn)


def static_boxes_message(
    make: Factory, header: Message, boxes: Sequence[tuple[str, State, Iterable[float]]]
) -> Message:
    """Make markers that replace all earlier ones, from each box's namespace, centre and size."""
    grey = make("std_msgs/msg/ColorRGBA", r=0.5, g=0.5, b=0.5, a=0.5)
    cube = partial(make.marker, header, type=_CUBE, color=grey)
    origin, *poses = make.poses([State(), *(centre for _, centre, _ in boxes)])
    markers = [cube(action=_DELETE_ALL, ns="", id=0, pose=origin, scale=make.vector((0, 0, 0)))]
    markers += [
        cube(action=_ADD, ns=namespace, id=number, pose=pose, scale=make.vector(size))
        for number, ((namespace, _, size), pose) in enumerate(zip(boxes, poses, strict=True), 1)
    ]
    return make(MARKERS, markers=markers)


def marker_message(make: Factory, frame: Frame, frame_id: str, labels: Records) -> Message:
    """Make a box for each label, coloured by class, and a name above all but scenery."""
    marker = partial(make.marker, make.header(frame.stamp, frame_id), action=_ADD)
    colour = partial(make, "std_msgs/msg/ColorRGBA")
    text_size, origin = make.vector([0, 0, _TEXT_HEIGHT]), _level_pose(make, (0, 0, 0), 0.0)
    unused = {"ns": "", "id": 0, "type": 0, "pose": origin, "scale": text_size}
    markers = [marker(action=_DELETE_ALL, color=colour(r=0.0, g=0.0, b=0.0, a=0.0), **unused)]
    rows = (labels[name].tolist() for name in ("id", "class_id", "center", "size", "heading"))
    for number, class_id, centre, size, heading in zip(*rows, strict=True):
        scenery = CLASSES[class_id] == "scenery"
        hue = class_id * _GOLDEN_RATIO % 1
        r, g, b = colorsys.hsv_to_rgb(hue, 0.0 if scenery else 0.6, 1.0)
        markers.append(
            marker(
                ns="scenery" if scenery else "objects",
                id=number,
                type=_CUBE,
                pose=_level_pose(make, centre, heading),
                # RViz complains of a box that is flat.
                scale=make.vector([max(length, 0.01) for length in size]),
                color=colour(r=r, g=g, b=b, a=0.1 if scenery else 0.4),
            )
        )
        if not scenery:
            above = (*centre[:2], centre[2] + size[2] / 2 + _TEXT_HEIGHT)
            markers.append(
                marker(
                    ns="names",
                    id=number,
                    type=_TEXT,
                    text=frame.names[number],
                    pose=_level_pose(make, above, 0.0),
                    scale=text_size,
                    color=colour(r=r, g=g, b=b, a=1.0),
                )
            )
    return make(MARKERS, markers=markers)
