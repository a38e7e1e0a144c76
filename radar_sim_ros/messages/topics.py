"""The name and type of every topic, for the node, the player and bags alike."""

from dataclasses import dataclass

from radar_sim_ros.inputs.settings import ALWAYS_READ
from radar_sim_ros.products import products_named
from radar_sim_ros.scenario.scenario import Radar


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    latched: bool = False


CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
TF, TF_STATIC, OBJECTS = (Topic(item.topic, item.type, item.latched) for item in ALWAYS_READ)
OSI_STATIC = Topic("/osi/static", "visualization_msgs/msg/MarkerArray", latched=True)
PLAYER_CLOCK = Topic("/radar/clock", CLOCK.type)
READY = Topic("/radar/ready", "std_msgs/msg/Empty", latched=True)
RUN_UNTIL = Topic("/radar/run_until", "rosgraph_msgs/msg/Clock", latched=True)
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

LAYOUT_TYPES = {
    "cube": "radar_sim_ros/msg/RadarCube",
    "map": "radar_sim_ros/msg/RadarMap",
    "detections": "radar_sim_ros/msg/RadarDetections",
    "points": "sensor_msgs/msg/PointCloud2",
    "labels": "radar_sim_ros/msg/RadarLabels",
    "array": "radar_sim_ros/msg/RadarArray",
}
"""The message type of each `Product.layout`."""
IMAGE = "sensor_msgs/msg/Image"
BOXES = "vision_msgs/msg/Detection3DArray"
VISIBILITY = "radar_sim_ros/msg/RadarVisibility"
VISIBILITY_FIELDS = ("id", "occlusion", "occlusion_level", "point_count")
SUPPLEMENTS = {
    "labels": ("visibility", VISIBILITY),
    "detections": ("compensated_velocity", LAYOUT_TYPES["array"]),
}
"""The name and type of a topic under an output's own, for the fields that its message lacks.

A released message type never changes, as ROS could then no longer play the bags that hold it.
"""


def info_topic(radar: Radar) -> Topic:
    return Topic(f"/radar/{radar.name}/info", "radar_sim_ros/msg/RadarInfo", latched=True)


def boxes_topic(radar: Radar) -> Topic:
    return Topic(f"/radar/{radar.name}/labels/boxes", BOXES)


def frame_topics(radar: Radar) -> dict[Topic, str]:
    """The topics that carry the radar's frames, each with the output that it is made from."""
    topics = {}
    for product in products_named(radar.outputs):
        name = f"/radar/{radar.name}/{product.name}"
        topics[Topic(name, LAYOUT_TYPES[product.layout])] = product.name
        if product.layout == "map":
            topics[Topic(f"{name}/image", IMAGE)] = product.name
        if product.name in SUPPLEMENTS:
            leaf, kind = SUPPLEMENTS[product.name]
            topics[Topic(f"{name}/{leaf}", kind)] = product.name
        if product.name == "labels" and radar.record_boxes:
            topics[boxes_topic(radar)] = product.name
    return topics
