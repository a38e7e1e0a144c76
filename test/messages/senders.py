"""Messages as CARLA's bridge, Gazebo and other publishers fill them in, and bags of them."""

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores
from scipy.spatial.transform import Rotation

from radar_sim_ros.inputs.adapters import DETECTIONS, MARKERS, OBJECT_ARRAY, ODOMETRY
from radar_sim_ros.messages.input_topics import MessageAdapter
from radar_sim_ros.messages.tf_decoder import TfDecoder
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, TF, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.replay.definitions import release_types
from radar_sim_ros.scene.motion import State

ARRAY = Topic("/carla/objects", OBJECT_ARRAY)
TOWN = Topic("/carla/markers/static", MARKERS, latched=True)
MOVERS = Topic("/carla/markers", MARKERS)
DETECTED = Topic("/boxes", DETECTIONS)
ODOM = Topic("/odom", ODOMETRY)
TRUTH = Topic("/truth", TF.type)
CAMERA = Topic("/camera/info", "geometry_msgs/msg/PointStamped")
CAR, WALKER = 6, 4
SEDAN = (4.6, 1.9, 1.5)
ours = BagFactory()


def declared(*topics):
    return [{"topic": topic.name, "type": topic.type} for topic in topics]


def moving(position, velocity=(0, 0, 0), yaw_deg=0.0, yaw_rate=0.0):
    """A steady motion, as a function of nanoseconds."""
    rotation = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    spin = np.array([0, 0, yaw_rate], float)
    start = State(np.array(position, float), rotation, np.array(velocity, float), spin)
    return lambda time: start.advanced(time / 1e9)


def make(kind, release=Stores.ROS2_HUMBLE, **fields):
    """A message with zeros in the fields that are not given."""
    store = release_types(release)
    for name, (node, detail) in store.fielddefs[kind][1]:
        if name in fields:
            continue
        if node == Nodetype.NAME:
            fields[name] = make(detail, release)
        elif node == Nodetype.BASE:
            fields[name] = "" if detail[0] == "string" else 0
        elif detail[0][0] == Nodetype.BASE:
            fields[name] = np.zeros(detail[1] * (node == Nodetype.ARRAY), detail[0][1][0])
        else:
            fields[name] = []
    return store.types[kind](**fields)


def received(scheduler, topic, message):
    """Pass a message to the scheduler as the node does, and give the frames that it allows."""
    if topic.type == TF.type:
        message = TfDecoder([]).read(bytes(encode(message)), True)
    updates = MessageAdapter(scheduler.scenario).updates(topic.name, message)
    return scheduler.receive(topic.name, updates)


def clock(time):
    return CLOCK, ours(CLOCK.type, clock=ours.time(time))


def camera(time):
    return CAMERA, make(CAMERA.type, header=ours.header(time, "camera"))


def transforms(time, states, parent="map", topic=TF):
    items = [ours.transform(time, parent, name, state) for name, state in states.items()]
    return topic, ours(TF.type, transforms=items)


def carla_twist(state):
    """The velocities that CARLA's bridge puts in the odometry of a vehicle in this state."""
    x, y, z = state.velocity
    x, y, z = state.rotation @ [x, -y, z]
    return State(velocity=np.array([x, -y, z]), angular_velocity=state.angular_velocity)


def odometry(time, state, child="ego", parent="map", own=None):
    own = own or State(
        velocity=state.velocity @ state.rotation,
        angular_velocity=state.angular_velocity @ state.rotation,
    )
    return ODOM, make(
        ODOMETRY,
        header=ours.header(time, parent),
        child_frame_id=child,
        pose=make("geometry_msgs/msg/PoseWithCovariance", pose=ours.pose(state)),
        twist=make("geometry_msgs/msg/TwistWithCovariance", twist=ours.twist(own)),
    )


def actors(time, listed, release=Stores.ROS2_HUMBLE):
    """`listed` holds a class, a size and a state by id. Each one's own stamp is another clock's."""
    objects = [
        make(
            "derived_object_msgs/msg/Object",
            release,
            header=ours.header(time + 7 * 10**9, "map"),
            id=number,
            pose=ours.pose(state),
            twist=ours.twist(state),
            shape=make(
                "shape_msgs/msg/SolidPrimitive", release, type=1, dimensions=np.array(size, float)
            ),
            classification=label,
        )
        for number, (label, size, state) in listed.items()
    ]
    return ARRAY, make(OBJECT_ARRAY, release, header=ours.header(time, "map"), objects=objects)


def boxes(time, listed, topic=TOWN, release=Stores.ROS2_HUMBLE):
    """`listed` holds namespaces, sizes and the states of centres."""
    markers = [
        make(
            "visualization_msgs/msg/Marker",
            release,
            header=ours.header(time, "map"),
            ns=space,
            id=number,
            type=1,
            pose=ours.pose(state),
            scale=ours.vector(size),
        )
        for number, (space, size, state) in enumerate(listed)
    ]
    return topic, make(MARKERS, release, markers=markers)


def detections(time, listed):
    """`listed` holds ids, scores by class, sizes and the states of centres."""

    def part(kind, **fields):
        return make(f"vision_msgs/msg/{kind}", **fields)

    found = [
        part(
            "Detection3D",
            id=name,
            bbox=part("BoundingBox3D", center=ours.pose(state), size=ours.vector(size)),
            results=[
                part(
                    "ObjectHypothesisWithPose",
                    hypothesis=part("ObjectHypothesis", class_id=c, score=s),
                )
                for c, s in scores.items()
            ],
        )
        for name, scores, size, state in listed
    ]
    return DETECTED, make(DETECTIONS, header=ours.header(time, "map"), detections=found)


def straight_road(x, y, heading_deg, height=0.0, slope=0.0, width=4.0):
    """An OpenDRIVE map of one road, 200 m long, with a lane of this width on each side."""
    lane = f'type="driving"><width sOffset="0" a="{width}" b="0" c="0" d="0"/></lane>'
    return f"""<OpenDRIVE><road id="1" length="200" junction="-1">
    <planView><geometry s="0" x="{x}" y="{y}" hdg="{np.radians(heading_deg)}" length="200">
    <line/></geometry></planView>
    <elevationProfile><elevation s="0" a="{height}" b="{slope}" c="0" d="0"/></elevationProfile>
    <lanes><laneSection s="0"><left><lane id="1" {lane}</left>
    <center><lane id="0" type="none"/></center><right><lane id="-1" {lane}</right>
    </laneSection></lanes></road></OpenDRIVE>"""


def own_list(time, listed):
    """`listed` holds a class name, a size and a state by id."""
    objects = [
        ours(
            "radar_sim_ros/msg/SceneObject",
            id=name,
            class_name=label,
            pose=ours.pose(state),
            size=ours.vector(size),
            twist=ours.twist(state),
            has_twist=True,
            travel=ours.vector((0, 0, 0)),
        )
        for name, (label, size, state) in listed.items()
    ]
    return OBJECTS, ours(OBJECTS.type, header=ours.header(time, ""), objects=objects)


def write_bag(folder, logged, storage="MCAP", release=Stores.ROS2_HUMBLE):
    """`logged` holds log times with their topics and messages."""
    connections = {}
    with Writer(folder, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        for time, (topic, message) in logged:
            store = typestore() if topic == OBJECTS else release_types(release)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic.name, topic.type, typestore=store)
            writer.write(connections[topic], time, store.serialize_cdr(message, topic.type))
    return folder
