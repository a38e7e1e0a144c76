"""Where the radars and objects are, as messages."""

from collections.abc import Iterator, Mapping

from radar_sim_ros.frame import Frame
from radar_sim_ros.messages.encode_frame import info_message
from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.tf_plan import TfPlan, mounting
from radar_sim_ros.messages.topics import OBJECTS, TF, TF_STATIC, Topic, info_topic
from radar_sim_ros.messages.typestore import BagFactory
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObjectState
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject


def latched_messages(make: BagFactory, scenario: Scenario) -> dict[Topic, Message]:
    """Return the latched messages: each radar's info, and its mounting on /tf_static."""
    messages = {info_topic(radar): info_message(make, radar) for radar in scenario.radars}
    if mountings := _mountings(scenario):
        messages[TF_STATIC] = mountings_message(make, mountings)
    return messages


def mountings_message(make: Factory, mountings: Mapping[str, tuple[str, State]]) -> Message:
    """Make a /tf_static message from each frame's parent and its pose there."""
    transforms = [make.transform(0, p, frame, state) for frame, (p, state) in mountings.items()]
    return make(TF_STATIC.type, transforms=transforms)


def carrier_message(make: Factory, plan: TfPlan, frame: Frame) -> Iterator[Message]:
    """Yield the /tf message for the body that carries a frame's radar, if we publish its pose."""
    scenario = plan.scenario
    if (carrier := scenario.carrier(frame.radar)) in plan.moving:
        state = frame.pose @ scenario.locate(frame.radar, {carrier: State()}).inverse()
        transform = make.transform(frame.stamp, scenario.world_frame, plan.moving[carrier], state)
        yield make(TF.type, transforms=[transform])


def pose_messages(
    make: Factory, scenario: Scenario, time: int, poses: Mapping[str, State], epoch: int = 0
) -> dict[Topic, Message]:
    """Encode the moving objects as an object list, and those of the scenario also as TF.

    `appear` and `vanish` count from `epoch`.
    """
    header = make.header(time, scenario.world_frame)
    carriers = {scenario.carrier(radar.name) for radar in scenario.radars}
    absent = {scenario.objects[index].name for index in scenario.absent(time - epoch)} - carriers
    states = {name: state for name, state in poses.items() if name not in absent}
    # An object that carries a radar is on TF even if it stands still, to join that to the world.
    shown = {item.name: item.start for item in scenario.objects if item.name in carriers} | states
    placed = dict(zip(shown, make.poses(shown.values()), strict=True))
    listed = [
        _scene_object(make, scenario, name, state, placed[name]) for name, state in states.items()
    ]
    frames = {name: name for name in scenario.required_frames | scenario.placements.keys()}
    frames |= {radar.name: radar.frame_id for radar in scenario.radars if radar.scripted}
    on_tf = {frames[name]: pose for name, pose in placed.items() if name in frames}
    mounted = _mountings(scenario)
    transforms = [
        make.transform_from_pose(header, f, pose) for f, pose in on_tf.items() if f not in mounted
    ]
    return {
        OBJECTS: make(OBJECTS.type, header=header, objects=listed),
        TF: make(TF.type, transforms=transforms),
    }


def _mountings(scenario: Scenario) -> dict[str, tuple[str, State]]:
    return {r.frame_id: mount for r in scenario.radars if (mount := mounting(scenario, r))}


def _scene_object(
    make: Factory, scenario: Scenario, name: str, state: State, pose: Message
) -> Message:
    item = scenario.placements.get(name)
    category, size = None, None
    if isinstance(item, SceneObject):
        category, size = item.category or item.asset, item.size
        category = category if category in CLASSES else None
    elif isinstance(state, DynamicObjectState):
        category, size = state.dynamic_object.class_name, state.dynamic_object.size
    return make.scene_object(name, state, pose, category or "", size or (0, 0, 0))
