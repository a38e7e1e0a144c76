"""Publishes the node's transforms, avoiding frames that other nodes publish or have claimed."""

import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from rclpy.node import Node

from radar_sim_ros.frame import Frame
from radar_sim_ros.inputs.tables import SampleTable
from radar_sim_ros.inputs.updates import Transform
from radar_sim_ros.messages.encode_scene import carrier_message, mountings_message
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.tf_plan import TfPlan, TfTree, plan_tf
from radar_sim_ros.messages.topics import TF, TF_STATIC, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.node.subscriptions import Subscriptions
from radar_sim_ros.scenario.scenario import Scenario

CLAIM = "std_msgs/msg/String"


class TfPublisher:
    """Publishes nothing on TF before the first `update`, which is called after discovery.

    Radar nodes that start together cannot see each other on TF. So each first claims its frames on
    a hidden topic under /tf_static: one line with a unique key, then one line for each frame.
    """

    def __init__(
        self,
        node: Node,
        subscriptions: Subscriptions,
        scenario: Scenario,
        played: bool,
        warn: Callable[[str], Any],
    ) -> None:
        self._node, self._scenario, self._played, self._warn = node, scenario, played, warn
        self._prefix = node.get_fully_qualified_name().removesuffix("/radar")[1:] or "radar"
        self._others, self._changed, self._listed = TfTree(), True, False
        self._plan: TfPlan | None = None
        self._make = BagFactory()
        self._publishers: dict[Topic, Any] = {}
        self._sent: OrderedDict[int, None] = OrderedDict()
        """The hashes of our last messages on /tf."""
        self._mountings: list[bytes] = []
        self._warned: set[str] = set()

        self._key, self._claimed = uuid.uuid4().hex, set[str]()
        claims = Topic(f"{node.resolve_topic_name(TF_STATIC.name)}/_radar_frames", CLAIM, True)
        wanted = plan_tf(scenario, TfTree(), self._prefix, played=played)
        lines = [self._key, *wanted.static, *wanted.moving.values()]
        self._publish(claims, bytes(encode(self._make(CLAIM, data="\n".join(lines)))))
        subscriptions.add(claims, self._read_claim)

    def is_echo(self, topic: Topic, data: bytes) -> bool:
        """Whether this is a message of our own on /tf, which is no source of poses."""
        return topic == TF and hash(data) in self._sent

    def note(self, topic: Topic, data: bytes, transforms: Iterable[Transform]) -> None:
        """Take in a message that has come on /tf or /tf_static."""
        known = self._others.parents.keys()
        if (
            isinstance(transforms, SampleTable)
            and not topic.latched
            and known >= {*transforms.names}
        ):
            return
        if data not in self._mountings:
            for transform in transforms:
                self._changed |= self._others.note(*transform, topic.latched)

    def note_list(self, objects: Message) -> None:
        """Take in a message on /radar/objects. The player's poses go on to TF."""
        self._changed |= not self._listed
        self._listed = True
        if not (self._played and self._plan and self._plan.moving):
            return
        make, placements = self._make, self._scenario.placements
        poses = {item.id: item.pose for item in objects.objects}
        transforms = [
            make.transform_from_pose(
                objects.header, frame, poses.get(name) or make.pose(item.start)
            )
            for name, frame in self._plan.moving.items()
            if name in poses or not (item := placements[name]).scripted
        ]
        if transforms:
            self._send(make(TF.type, transforms=transforms))

    def note_frame(self, frame: Frame) -> None:
        """Without a player, publish the pose of the radar's carrier at the frame's stamp."""
        if self._plan and not self._played:
            for message in carrier_message(self._make, self._plan, frame):
                self._send(message)

    def update(self) -> Scenario | None:
        """Replan and publish our transforms. Return the scenario if its `frame_id`s are new."""
        if not self._changed:
            return None
        self._changed, before = False, self._plan
        plan = self._plan = plan_tf(
            self._scenario, self._others, self._prefix, self._claimed, self._played, self._listed
        )
        for text in set(plan.warnings) - self._warned:
            self._warn(text)
        self._warned.update(plan.warnings)
        data = bytes(encode(mountings_message(self._make, plan.static)))
        # An empty message withdraws the one before from those who subscribe later.
        if (plan.static or self._mountings) and [data] != self._mountings[-1:]:
            self._mountings.append(data)
            self._publish(TF_STATIC, data)
        same = before and _frame_ids(before) == _frame_ids(plan)
        return None if same else plan.scenario

    def retune(self, scenario: Scenario) -> Scenario:
        """Publish any mounting that has changed. Return the scenario with its `frame_id`s."""
        self._scenario, self._changed = scenario, True
        self.update()
        assert self._plan
        return self._plan.scenario

    def _read_claim(self, _: Topic, data: bytes) -> None:
        claim: Message = typestore().deserialize_cdr(data, CLAIM)
        key, *frames = claim.data.split("\n")
        if key != self._key and self._plan is None:  # A node that starts later gives way.
            self._claimed.update(frames)

    def _send(self, message: Message) -> None:
        data = bytes(encode(message))
        self._sent[hash(data)] = None
        if len(self._sent) > middleware.INPUT_DEPTH:
            self._sent.popitem(last=False)
        self._publish(TF, data)

    def _publish(self, topic: Topic, data: bytes) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = middleware.publisher(self._node, topic, 100)
        self._publishers[topic].publish(data)


def _frame_ids(plan: TfPlan) -> list[str]:
    return [radar.frame_id for radar in plan.scenario.radars]
