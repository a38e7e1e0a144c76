"""The name and type of every topic, for the node, the player and bags alike."""

from dataclasses import dataclass

from radar_sim_ros.scenario import Radar


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    latched: bool = False


CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
TF = Topic("/tf", "tf2_msgs/msg/TFMessage")
TF_STATIC = Topic("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
OBJECTS = Topic("/radar/objects", "radar_sim_ros/msg/SceneObjects")
PLAYER_CLOCK = Topic("/radar/clock", CLOCK.type)
READY = Topic("/radar/ready", "std_msgs/msg/Empty", latched=True)
RUN_UNTIL = Topic("/radar/run_until", "rosgraph_msgs/msg/Clock", latched=True)
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

_FRAME_TYPES = {
    "adc": "radar_sim_ros/msg/RadarCube",
    "range_doppler": "radar_sim_ros/msg/RadarMap",
    "range_doppler/image": "sensor_msgs/msg/Image",
    "range_azimuth": "radar_sim_ros/msg/RadarMap",
    "range_azimuth/image": "sensor_msgs/msg/Image",
    "detections": "radar_sim_ros/msg/RadarDetections",
    "points": "sensor_msgs/msg/PointCloud2",
    "labels": "radar_sim_ros/msg/RadarLabels",
}


def info_topic(radar: Radar) -> Topic:
    return Topic(f"/radar/{radar.name}/info", "radar_sim_ros/msg/RadarInfo", latched=True)


def frame_topics(radar: Radar) -> dict[Topic, str]:
    """The topics that carry the radar's frames, each with the output that it is made from."""
    return {
        Topic(f"/radar/{radar.name}/{leaf}", kind): output
        for leaf, kind in _FRAME_TYPES.items()
        if (output := leaf.partition("/")[0]) in radar.outputs
    }
