"""Where the radars and objects are, as messages."""

from collections.abc import Mapping

from radar_sim_ros.guests import GuestState
from radar_sim_ros.ros.factory import Factory, Message
from radar_sim_ros.ros.frame_messages import info_message
from radar_sim_ros.ros.topics import OBJECTS, TF, TF_STATIC, Topic, info_topic
from radar_sim_ros.ros.typestore import BagFactory
from radar_sim_ros.scenario import Scenario
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject


def latched_messages(make: BagFactory, scenario: Scenario) -> dict[Topic, Message]:
    """What is said once: each radar's description, and its mounting on whatever carries it."""
    messages = {info_topic(radar): info_message(make, radar) for radar in scenario.radars}
    mountings = []
    for radar in scenario.radars:
        carrier = scenario.carrier(radar.name)
        if carrier != radar.name:
            offset = scenario.locate(radar.name, {carrier: State()})
            mountings.append(make.transform(0, carrier, radar.name, offset))
        elif radar.name not in scenario.anchors:
            mountings.append(make.transform(0, scenario.world_frame, radar.name, radar.start))
    if mountings:
        messages[TF_STATIC] = make(TF_STATIC.type, transforms=mountings)
    return messages


def pose_messages(
    make: Factory, scenario: Scenario, time: int, poses: Mapping[str, State]
) -> dict[Topic, Message]:
    """The world states of what moves and is there, as an object list and, but for guests, on TF."""
    header = make.header(time, scenario.world_frame)
    carriers = {scenario.carrier(radar.name) for radar in scenario.radars}
    absent = {scenario.objects[index].name for index in scenario.absent(time)} - carriers
    states = {name: state for name, state in poses.items() if name not in absent}
    # An object that carries a radar is on TF even if it stands still, to join that to the world.
    shown = {item.name: item.start for item in scenario.objects if item.name in carriers} | states
    placed = dict(zip(shown, make.poses(shown.values()), strict=True))
    listed = [_listed(make, scenario, name, state, placed[name]) for name, state in states.items()]
    named = scenario.anchors | scenario.placements.keys()
    transforms = [make.placing(header, name, placed[name]) for name in placed if name in named]
    return {
        OBJECTS: make(OBJECTS.type, header=header, objects=listed),
        TF: make(TF.type, transforms=transforms),
    }


def _listed(make: Factory, scenario: Scenario, name: str, state: State, pose: Message) -> Message:
    item = scenario.placements.get(name)
    category, size = None, None
    if isinstance(item, SceneObject):
        category, size = item.category or item.asset, item.size
        category = category if category in CLASSES else None
    elif isinstance(state, GuestState):
        category, size = state.guest.class_name, state.guest.size
    return make(
        "radar_sim_ros/msg/SceneObject",
        id=name,
        class_name=category or "",
        pose=pose,
        size=make.vector(size or (0, 0, 0)),
        twist=make.twist(state),
        has_twist=True,
        travel=make.vector(state.travel.tolist()),
    )
