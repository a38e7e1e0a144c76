"""Stand-ins for CARLA and Gazebo that publish, pause and step as their bridges' sources do."""

import math
import os
from collections import deque
from xml.etree import ElementTree

from messages.senders import carla_twist, straight_road
from ros.cosimulation import circling, driving
from ruamel.yaml import YAML

from radar_sim_ros.messages.topics import CLOCK, TF, Topic
from radar_sim_ros.ros import middleware
from radar_sim_ros.scene.motion import State

make = middleware.RosFactory()


def install(prefix, package, files):
    """Put a package with these files, by their paths under `prefix`, where ROS looks first."""
    index = f"share/ament_index/resource_index/packages/{package}"
    for name, text in {index: "", f"share/{package}/package.xml": "", **files}.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)
    os.environ["AMENT_PREFIX_PATH"] = f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}"


def noting(argument):
    """A launch file that writes the value of one of its arguments to a file of that name."""
    return f"""
import pathlib, launch, launch.actions
def note(context):
    pathlib.Path({argument!r}).write_text(context.launch_configurations[{argument!r}])
def generate_launch_description():
    return launch.LaunchDescription([launch.actions.OpaqueFunction(function=note)])
"""


def carla_bridge_launch():
    """A launch file with upstream's timeout and the fork's role name. It writes bridge.json."""
    return """
import json, pathlib, launch, launch.actions
DEFAULTS = {"timeout": "2", "town": "Town10HD", "ego_vehicle_role_name": "hero"}
def note(context):
    values = {name: context.launch_configurations[name] for name in DEFAULTS}
    pathlib.Path("bridge.json").write_text(json.dumps(values))
def generate_launch_description():
    declare = launch.actions.DeclareLaunchArgument
    declared = [declare(name, default_value=value) for name, value in DEFAULTS.items()]
    return launch.LaunchDescription([*declared, launch.actions.OpaqueFunction(function=note)])
"""


class Carla:
    """carla_ros_bridge in synchronous mode, with the pseudo-sensors of carla_objects.json."""

    START, STEP, ROAD = 4321.0, 0.05, 0.0
    EGO = driving([100, 50, ROAD], 90, 4.0)
    CAR = driving([91, 61, ROAD], 150, 5.0)
    WALKER = driving([106, 58, ROAD + 0.93], 180, 1.4)
    ACTORS = (
        (7, 6, (4.8, 2.1, 1.5), EGO),
        (8, 6, (4.5, 1.9, 1.5), CAR),
        (9, 4, (0.4, 0.4, 1.86), WALKER),
    )
    """Id, classification, size and first state."""

    def __init__(self, node):
        def publisher(name, kind, latched=False):
            return middleware.publisher(node, Topic(name, kind, latched), 10)

        self._clock, self._tf = publisher(CLOCK.name, CLOCK.type), publisher(TF.name, TF.type)
        self._objects = publisher("/carla/objects", "derived_object_msgs/msg/ObjectArray")
        self._odometry = publisher("/carla/ego_vehicle/odometry", "nav_msgs/msg/Odometry")
        static = publisher("/carla/markers/static", "visualization_msgs/msg/MarkerArray", True)
        boxes = [
            ("Roads", [100, 50, self.ROAD], [200, 200, 0.1]),
            ("RoadLines", [98, 56, self.ROAD], [0.15, 3, 0.1]),
            ("Poles", [106, 42, 3], [0.2, 0.2, 6]),
        ]
        static.publish(static.msg_type(markers=[self._box(n, *box) for n, box in enumerate(boxes)]))
        info = publisher("/carla/world_info", "carla_msgs/msg/CarlaWorldInfo", True)
        info.publish(info.msg_type(opendrive=straight_road(100, 0, 90, self.ROAD, width=15)))
        self._commands, self._kind = deque(), middleware.message_class("carla_msgs/CarlaControl")
        node.create_subscription(
            self._kind, "/carla/control", lambda m: self._commands.append(m.command), 10
        )
        self.ticks, self.state = 0, self._kind.PLAY
        self._node = node

    def found(self):
        """Whether a command has come. DDS can take seconds, in which the cars would drive off."""
        return bool(self._commands)

    def start(self):
        self._node.create_timer(0.01, self._turn)

    def _turn(self):
        if self._commands:
            self.state = self._commands[-1]
            self._commands.clear()
        if self.state == self._kind.STEP_ONCE:
            self._commands.append(self._kind.PAUSE)
        if self.state != self._kind.PAUSE:
            self.ticks += 1
            self._publish(self.ticks * self.STEP)

    def _publish(self, elapsed):
        stamp = int((self.START + elapsed) * 1e9)
        header, ego = make.header(stamp, "map"), self.EGO.advanced(elapsed)
        self._clock.publish(make(CLOCK.type, clock=header.stamp))
        listed = self._objects.msg_type(header=header)
        for number, classification, size, start in self.ACTORS:
            state = start.advanced(elapsed)
            item = make("derived_object_msgs/msg/Object", id=number, object_classified=True)
            item.header, item.classification = make.header(stamp - 10**7, "map"), classification
            item.pose, item.twist = make.pose(state), make.twist(state)
            item.shape.type = item.shape.BOX
            item.shape.dimensions.extend(size)
            listed.objects.append(item)
        self._objects.publish(listed)
        self._tf.publish(
            make(TF.type, transforms=[make.transform(stamp, "map", "ego_vehicle", ego)])
        )
        odometry = self._odometry.msg_type(header=header, child_frame_id="ego_vehicle")
        odometry.pose.pose = make.pose(ego)
        odometry.twist.twist = make.twist(carla_twist(ego))
        self._odometry.publish(odometry)

    @staticmethod
    def _box(number, label, centre, size):
        marker = make("visualization_msgs/msg/Marker", ns=label, id=number + 1, type=1)
        marker.header, marker.scale = make.header(0, "map"), make.vector(size)
        marker.pose.position = make.point(centre)
        return marker


class Gazebo:
    """gz sim behind ros_gz_bridge, for a world whose models have VelocityControl."""

    def __init__(self, node, world, bridge):
        from ros_gz_interfaces.srv import ControlWorld

        self._world = ElementTree.parse(world).find("world")
        self._name = self._world.get("name")
        self._step = round(float(self._world.findtext("physics/max_step_size")) * 1e9)
        self._bridged = {
            entry["gz_topic_name"]: middleware.publisher(
                node,
                Topic(entry["ros_topic_name"], entry["ros_type_name"]),
                entry.get("publisher_queue", 10),
            )
            for entry in YAML(typ="safe").load(bridge)
        }
        self._requests, self._published = [], {}
        self.time, self.paused, self._pending = 0, False, 0
        self.until = math.inf
        """A time at which the world stands still, whatever it is told."""
        node.create_service(ControlWorld, f"/world/{self._name}/control", self._control)
        self._node = node

    def start(self):
        self._node.create_timer(0.001, self._iterate)

    def restart(self):
        self.time, self.paused, self._pending = 0, False, 0

    def _control(self, request, response):
        self._requests.append(request.world_control)
        response.success = True
        return response

    def _iterate(self):
        runs = not self.paused and self.time < self.until
        self.time += self._step * runs
        self._bridged["/clock"].publish(make(CLOCK.type, clock=make.time(self.time)))
        if runs:
            self._publish_poses()
            if self._pending:
                self._pending -= 1
                self.paused = not self._pending
        for control in self._requests:
            self.paused = control.pause
            if control.pause and control.multi_step:
                self._pending, self.paused = self._pending + control.multi_step, False
        self._requests.clear()

    def _publish_poses(self):
        for model in self._world.findall("model"):
            plugin, name = (
                model.find("plugin[@name='gz::sim::systems::PosePublisher']"),
                model.get("name"),
            )
            if plugin is None:
                continue
            period = 1e9 / float(plugin.findtext("update_frequency"))
            if 0 < self.time - self._published.get(name, 0) < period:
                continue
            self._published[name] = self.time
            assert plugin.findtext("use_pose_vector_msg") == "true"
            poses = []
            if plugin.findtext("publish_link_pose") == "true":
                poses += [(name, f"{name}/{k.get('name')}", State()) for k in model.findall("link")]
            if plugin.findtext("publish_model_pose") == "true":
                poses.append((self._name, name, circling(name, self.time / 1e9)))
            message = make(TF.type, transforms=[make.transform(self.time, *p) for p in poses])
            self._bridged[plugin.findtext("topic")].publish(message)
