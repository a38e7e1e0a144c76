"""One adapter for each message type that gives poses.

To read another type, write a function from its message to `Transforms` or an `ObjectList`, and add
it to `ADAPTERS` at the end of this file. The node and `replay` then take it under `inputs`.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.updates import ObjectList, ObjectUpdate, Sample, Transform, Transforms
from radar_sim_ros.scene.dynamic_objects import guess_road_user, named_asset
from radar_sim_ros.scene.road_map import RoadMap
from radar_sim_ros.scene.static_boxes import CARLA_ASSETS

if TYPE_CHECKING:
    from radar_sim_ros.inputs.settings import Input

Message = Any
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
SCENE_OBJECTS = "radar_sim_ros/msg/SceneObjects"
OBJECT_ARRAY = "derived_object_msgs/msg/ObjectArray"
MARKERS = "visualization_msgs/msg/MarkerArray"
POSE = "geometry_msgs/msg/PoseStamped"
DETECTIONS = "vision_msgs/msg/Detection3DArray"
WORLD_INFO = "carla_msgs/msg/CarlaWorldInfo"
TEXT = "std_msgs/msg/String"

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
"""Class names by derived_object_msgs/Object's classification. Other values are unknown."""
MARKER_SHAPES = {1: "box", 2: "sphere", 3: "cylinder"}
MARKER_ADD = 0
TWIST_AXES_WARNING = (
    "taking the twist on {} to be in the body's axes; give its input `twist: carla` if it comes "
    "from carla_ros_bridge, whose twist is not, or else `twist: body`"
)
FLIP_Y = np.array([1.0, -1.0, 1.0])


@dataclass(frozen=True)
class InputAdapter:
    """How to read one message type."""

    read: Callable[["Input", Message], Transforms | ObjectList | RoadMap]
    """Takes the topic's entry under `inputs`, and a decoded message."""
    gives: type[Transforms] | type[ObjectList] | type[RoadMap]
    """What `read` returns. Frames wait for the first transforms, but only 1 s for a first list."""
    keys: tuple[str, ...] = ()
    """The keys of `Input` that `read` uses, beside `topic` and `type`."""
    priority: int = 1
    """If two topics give one frame's pose, the one of higher priority is used. /tf has 0."""
    required: tuple[str, ...] = ()
    """Those of `keys` that must be given."""


def time_of(stamp: Message) -> int:
    """Convert a builtin_interfaces/Time to nanoseconds."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def transforms(source: "Input", decoded: list[Transform]) -> Transforms:
    """Read a tf2_msgs/TFMessage, which the TF decoder has already taken apart."""
    return Transforms(decoded)


def odometry(source: "Input", message: Message) -> Transforms:
    """Read a nav_msgs/Odometry."""
    if not (child := _frame(source.frame or message.child_frame_id)):
        return Transforms(
            [], warning=f"{source.topic} has no child_frame_id; give its input a `frame`"
        )
    pose, twist = message.pose.pose, _twist(message.twist.twist)
    sample = Sample(time_of(message.header.stamp), _pose(pose.position, pose.orientation), twist)
    if twist and not sample.fault:
        sample = sample._replace(twist=_in_parent_axes(source, sample.pose[3:], twist))
    axes_unspecified = "twist" not in source.model_fields_set and source.topic.startswith("/carla/")
    return Transforms(
        [(_frame(message.header.frame_id) or None, child, sample)],
        odometry=True,
        warning=TWIST_AXES_WARNING.format(source.topic) if axes_unspecified else "",
    )


def _in_parent_axes(
    source: "Input", quaternion: tuple[float, ...], twist: tuple[float, ...]
) -> tuple[float, ...]:
    rotation, (linear, angular) = Rotation.from_quat(quaternion), np.reshape(twist, (2, 3))
    if source.twist == "carla":
        # The bridge turns the left-handed world velocity by the right-handed pose, then flips y.
        # That gives the body's axes only on level ground. It does not turn the angular velocity.
        linear = FLIP_Y * rotation.apply(FLIP_Y * linear, inverse=True)
    else:
        linear, angular = rotation.apply([linear, angular])
    return (*linear.tolist(), *angular.tolist())


def pose_stamped(source: "Input", message: Message) -> Transforms:
    """Read a geometry_msgs/PoseStamped."""
    header, pose = message.header, message.pose
    sample = Sample(time_of(header.stamp), _pose(pose.position, pose.orientation))
    return Transforms([(_frame(header.frame_id) or None, _frame(source.frame or ""), sample)])


def scene_objects(source: "Input", message: Message) -> ObjectList:
    """Read a radar_sim_ros/SceneObjects."""
    time, parent = time_of(message.header.stamp), _frame(message.header.frame_id)
    items = []
    for item in message.objects:
        twist = _twist(item.twist) or ((0.0,) * 6 if item.has_twist else None)
        pose, size = _pose(item.pose.position, item.pose.orientation), _xyz(item.size)
        asset = source.asset_for(item.class_name) or named_asset(item.class_name)
        if asset is None and any(size):
            asset = "box"
        travel = _xyz(item.travel)
        sample = Sample(time, pose, twist, travel if any(travel) else None)
        items.append(ObjectUpdate(_frame(item.id), parent, sample, asset, size, None))
    return ObjectList(items, time, source.complete)


def object_array(source: "Input", message: Message) -> ObjectList:
    """Read a derived_object_msgs/ObjectArray.

    The array's stamp is used: CARLA's bridge stamps each object by its own clock.
    """
    time, parent = time_of(message.header.stamp), _frame(message.header.frame_id)
    prefix = _frame(source.topic)
    items = []
    for item in message.objects:
        size = _solid_size(item.shape)
        label = OBJECT_CLASSES.get(item.classification, "unknown")
        # CARLA calls any vehicle a car unless its blueprint says otherwise.
        vague = label in ("car", "other_vehicle") and size[0] > 0
        asset = source.asset_for(label) or (guess_road_user(size) if vague else named_asset(label))
        centred = source.origin == "centre" or (source.origin == "carla" and label == "pedestrian")
        sample = Sample(time, _pose(item.pose.position, item.pose.orientation), _twist(item.twist))
        items.append(
            ObjectUpdate(f"{prefix}/{item.id}", parent, sample, asset or "car", size, centred)
        )
    return ObjectList(items, time, complete=True)


def detections(source: "Input", message: Message) -> ObjectList:
    """Read a vision_msgs/Detection3DArray. An id that several detections share counts as none."""
    time, prefix = time_of(message.header.stamp), _frame(source.topic)
    uses = Counter(item.id for item in message.detections)
    items = []
    for item in message.detections:
        hypotheses = (result.hypothesis for result in item.results)
        best = max(hypotheses, key=lambda hypothesis: hypothesis.score, default=None)
        label, size, centre = best.class_id if best else "", _xyz(item.bbox.size), item.bbox.center
        asset = source.asset_for(label) or named_asset(label)
        if asset is None and any(size):
            asset = guess_road_user(size)
        name = f"{prefix}/{item.id}" if item.id and uses[item.id] == 1 else ""
        parent = _frame(message.header.frame_id or item.header.frame_id)
        sample = Sample(time, _pose(centre.position, centre.orientation))
        items.append(ObjectUpdate(name, parent, sample, asset, size, True))
    return ObjectList(items, time, complete=True, ids_optional=True)


def world_info(source: "Input", message: Message) -> RoadMap:
    """Read the OpenDRIVE map in a carla_msgs/CarlaWorldInfo."""
    return RoadMap.of(source.topic, message.opendrive, source.objects)


def map_text(source: "Input", message: Message) -> RoadMap:
    """Read the OpenDRIVE map in a std_msgs/String."""
    return RoadMap.of(source.topic, message.data, source.objects)


def markers(source: "Input", message: Message) -> ObjectList:
    """Read the solids that a visualization_msgs/MarkerArray adds."""
    items = []
    for item in message.markers:
        if item.action != MARKER_ADD or item.type not in MARKER_SHAPES:
            continue
        size, shape = _xyz(item.scale), MARKER_SHAPES[item.type]
        asset = source.asset_for(item.ns) or CARLA_ASSETS.get(item.ns.lower())
        if source.latched:
            asset = asset or named_asset(item.ns) or shape
        else:
            guessed = guess_road_user(size) if shape == "box" and not item.ns else shape
            asset = source.asset_for(item.ns) or named_asset(item.ns) or guessed
        name = "/".join(filter(None, (_frame(source.topic), item.ns, str(item.id))))
        pose = _pose(item.pose.position, item.pose.orientation)
        if not any(pose[3:]):  # RViz accepts a zero quaternion as no rotation.
            pose = (*pose[:6], 1.0)
        sample = Sample(time_of(item.header.stamp), pose)
        items.append(ObjectUpdate(name, _frame(item.header.frame_id), sample, asset, size, True))
    return ObjectList(items)


def _solid_size(shape: Message) -> Vector:
    """Return the bounding box of a shape_msgs/SolidPrimitive: a box, sphere, cylinder or cone."""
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
    """Return a twist's six numbers, or None if all are zero, as in an unset twist."""
    numbers = _xyz(twist.linear) + _xyz(twist.angular)
    return numbers if any(numbers) else None


def _pose(point: Message, turn: Message) -> tuple[float, ...]:
    return point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w


ADAPTERS = {
    TRANSFORMS: InputAdapter(transforms, Transforms, ("static",), priority=2),
    ODOMETRY: InputAdapter(odometry, Transforms, ("frame", "twist")),
    SCENE_OBJECTS: InputAdapter(scene_objects, ObjectList, ("assets", "complete")),
    OBJECT_ARRAY: InputAdapter(object_array, ObjectList, ("assets", "origin")),
    MARKERS: InputAdapter(markers, ObjectList, ("assets", "static")),
    POSE: InputAdapter(pose_stamped, Transforms, ("frame",), required=("frame",)),
    DETECTIONS: InputAdapter(detections, ObjectList, ("assets",)),
    WORLD_INFO: InputAdapter(world_info, RoadMap, ("objects",)),
    TEXT: InputAdapter(map_text, RoadMap, ("objects",)),
}
"""By message type."""


def add_input_adapter(message_type: str, adapter: InputAdapter) -> None:
    """Let scenarios list another type under `inputs`. Call this in a scenario's plug-in.

    The adapter replaces any that the type has.
    """
    if (name := type_name(message_type)) in (TRANSFORMS, SCENE_OBJECTS):
        raise UserError(f"{name} is always read, so its adapter cannot be replaced")
    ADAPTERS[name] = adapter


def type_name(name: str) -> str:
    """Write a message type in full, as nav_msgs/msg/Odometry."""
    if not (match := re.fullmatch(r"(\w+)/(?:msg/)?(\w+)", name, re.ASCII)):
        raise ValueError(f"'{name}' is not a message type, as nav_msgs/Odometry is")
    return f"{match[1]}/msg/{match[2]}"
