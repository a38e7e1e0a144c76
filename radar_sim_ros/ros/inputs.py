"""The topics that are read, and their messages as plain numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.arrays import Floats
from radar_sim_ros.fixtures import CARLA_ASSETS
from radar_sim_ros.guests import LARGEST, named_asset, road_user
from radar_sim_ros.input_settings import NOTHING, Input
from radar_sim_ros.ros.factory import Message
from radar_sim_ros.ros.history import PoseHistory, Report
from radar_sim_ros.ros.sample import Sample
from radar_sim_ros.ros.sieve import Transform
from radar_sim_ros.ros.topics import CLOCK, OBJECTS, TF, TF_STATIC, Topic
from radar_sim_ros.scenario import Scenario
from radar_sim_ros.settings import Vector

OBJECT_CLASSES = {
    4: "pedestrian",
    5: "cyclist",
    6: "car",
    7: "truck",
    8: "motorcycle",
    9: "other_vehicle",
    10: "barrier",
    11: "sign",
}
"""By derived_object_msgs/Object's classification. The rest are unknown."""
MARKER_SHAPES = {1: "box", 2: "sphere", 3: "cylinder"}
MARKER_ADD = 0
NAMELESS = (
    "ignoring transforms that lack a frame name; Gazebo's dynamic_pose/info and pose/info have "
    "none once bridged, so give each model a PosePublisher with use_pose_vector_msg and bridge that"
)
UNSAID_TWIST = (
    "taking the twist on {} to be in the body's axes; give its input `twist: carla` if it comes "
    "from carla_ros_bridge, whose twist is not, or else `twist: body`"
)
FLIP_Y = np.array([1.0, -1.0, 1.0])


class Listing(NamedTuple):
    """One entry of an object list."""

    name: str
    parent: str
    sample: Sample
    asset: str | None
    """What it would be shown as, if the scenario does not have it."""
    size: Vector
    centred: bool | None
    """Whether the pose is of its box's centre or of its foot; None if of the asset's origin."""


def standing_inputs(scenario: Scenario) -> dict[str, Input]:
    """By topic, the scenario's inputs and those that are always read."""
    usual = [Input(topic=t.name, type=t.type) for t in (TF, TF_STATIC, OBJECTS)]
    return {item.topic: item for item in (*usual, *scenario.inputs)}


def input_topics(scenario: Scenario) -> list[Topic]:
    """All that `FrameScheduler.receive` takes, each once. An empty type is to be looked up."""
    topics = {CLOCK.name: CLOCK}
    for item in standing_inputs(scenario).values():
        topics[item.topic] = Topic(item.topic, item.type, item.latched)
    for trigger in (radar.trigger for radar in scenario.radars if radar.trigger):
        topics.setdefault(trigger.topic, Topic(trigger.topic, trigger.type or ""))
    return list(topics.values())


def time_of(stamp: Message) -> int:
    """A builtin_interfaces/Time in nanoseconds."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def read_transforms(
    history: PoseHistory, report: Report, transforms: list[Transform], static: bool, rank: int
) -> None:
    for parent, child, sample in transforms:
        if not (parent and child):
            report("nameless", NAMELESS)
        elif fault := sample.fault:
            report(child, f"ignoring a transform from '{parent}' to '{child}' that {fault}")
        elif static:
            history.add_static(parent, child, sample.state(), rank)
        else:
            history.add_transform(parent, child, sample, rank)


def read_odometry(
    history: PoseHistory, report: Report, source: Input, message: Message, rank: int
) -> None:
    """Take in a nav_msgs/Odometry."""
    if "twist" not in source.model_fields_set and source.topic.startswith("/carla/"):
        report(f"twist of {source.topic}", UNSAID_TWIST.format(source.topic))
    parent = _frame(message.header.frame_id) or history.world
    child = _frame(source.frame or message.child_frame_id)
    pose, twist = message.pose.pose, _twist(message.twist.twist)
    sample = Sample(time_of(message.header.stamp), _pose(pose.position, pose.orientation), twist)
    if not child:
        report(source.topic, f"{source.topic} has no child_frame_id; give its input a `frame`")
    elif fault := sample.fault:
        report(child, f"ignoring a pose of '{child}' on {source.topic} that {fault}")
    else:
        if twist:
            sample = sample._replace(twist=_in_parent_axes(source, sample.pose[3:], twist))
        history.add_transform(parent, child, sample, rank)


def _in_parent_axes(
    source: Input, quaternion: tuple[float, ...], twist: tuple[float, ...]
) -> tuple[float, ...]:
    rotation, (linear, angular) = Rotation.from_quat(quaternion), np.reshape(twist, (2, 3))
    if source.twist == "carla":
        # The bridge turns the left-handed world velocity by the right-handed pose, then flips y.
        # That gives the body's axes only on level ground. It does not turn the angular velocity.
        linear = FLIP_Y * rotation.apply(FLIP_Y * linear, inverse=True)
    else:
        linear, angular = rotation.apply([linear, angular])
    return (*linear.tolist(), *angular.tolist())


def scene_objects(source: Input, message: Message) -> Iterator[Listing]:
    """The entries of a radar_sim_ros/SceneObjects."""
    time, parent = time_of(message.header.stamp), _frame(message.header.frame_id)
    for item in message.objects:
        twist = _twist(item.twist) or ((0.0,) * 6 if item.has_twist else None)
        pose, size = _pose(item.pose.position, item.pose.orientation), _xyz(item.size)
        asset = source.asset_for(item.class_name) or named_asset(item.class_name)
        if asset is None and any(size):
            asset = "box"
        travel = _xyz(item.travel) if hasattr(item, "travel") else ()  # Older bags have none.
        sample = Sample(time, pose, twist, travel if any(travel) else None)
        yield Listing(_frame(item.id), parent, sample, asset, size, None)


def object_array(source: Input, message: Message) -> Iterator[Listing]:
    """The entries of a derived_object_msgs/ObjectArray.

    The array's stamp is used: CARLA's bridge stamps each object by its own clock.
    """
    time, parent = time_of(message.header.stamp), _frame(message.header.frame_id)
    prefix = _frame(source.topic)
    for item in message.objects:
        size = _solid_size(item.shape)
        label = OBJECT_CLASSES.get(item.classification, "unknown")
        # CARLA calls any vehicle a car unless its blueprint says otherwise.
        vague = label in ("car", "other_vehicle") and size[0] > 0
        asset = source.asset_for(label) or (road_user(size) if vague else named_asset(label))
        centred = source.origin == "centre" or (source.origin == "carla" and label == "pedestrian")
        sample = Sample(time, _pose(item.pose.position, item.pose.orientation), _twist(item.twist))
        yield Listing(f"{prefix}/{item.id}", parent, sample, asset or "car", size, centred)


def markers(source: Input, message: Message) -> Iterator[Listing]:
    """The solids that a visualization_msgs/MarkerArray adds."""
    for item in message.markers:
        if item.action != MARKER_ADD or item.type not in MARKER_SHAPES:
            continue
        size, shape = _xyz(item.scale), MARKER_SHAPES[item.type]
        asset = source.asset_for(item.ns) or CARLA_ASSETS.get(item.ns.lower())
        if source.latched:
            asset = asset or named_asset(item.ns) or shape
        else:
            guessed = road_user(size) if shape == "box" and not item.ns else shape
            asset = source.asset_for(item.ns) or named_asset(item.ns) or guessed
        name = "/".join(filter(None, (_frame(source.topic), item.ns, str(item.id))))
        pose = _pose(item.pose.position, item.pose.orientation)
        if not any(pose[3:]):  # RViz shows such markers unturned, so publishers get away with it.
            pose = (*pose[:6], 1.0)
        sample = Sample(time_of(item.header.stamp), pose)
        yield Listing(name, _frame(item.header.frame_id), sample, asset, size, True)


def size_fault(size: Vector) -> str | None:
    if all(0 <= side <= LARGEST for side in size):
        return None
    return f"has the size {list(size)}, and sides must be from 0 to {LARGEST:g} m"


def boxes_of(listings: list[Listing]) -> tuple[list[str], Floats]:
    """Assets, and boxes as a `Fixture` holds them."""
    boxes = np.array([item.sample.pose + item.size for item in listings]).reshape(-1, 10)
    return [item.asset or NOTHING for item in listings], boxes


def _solid_size(shape: Message) -> Vector:
    """The box round a shape_msgs/SolidPrimitive: a box, a sphere, or a cylinder or cone."""
    match shape.type, [float(side) for side in shape.dimensions]:
        case 2, [radius, *_]:
            return 2 * radius, 2 * radius, 2 * radius
        case 3 | 4, [height, radius, *_]:
            return 2 * radius, 2 * radius, height
        case _, [x, y, z]:
            return x, y, z
    return 0.0, 0.0, 0.0


def _frame(name: str) -> str:
    return name.removeprefix("/")


def _xyz(vector: Message) -> Vector:
    return vector.x, vector.y, vector.z


def _twist(twist: Message) -> tuple[float, ...] | None:
    """None if all zero, as it is from publishers that never fill it in."""
    numbers = _xyz(twist.linear) + _xyz(twist.angular)
    return numbers if any(numbers) else None


def _pose(point: Message, turn: Message) -> tuple[float, ...]:
    return point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w
