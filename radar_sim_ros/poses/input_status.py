"""Tracks the input topics whose first message frames wait for, and passes on their updates."""

from radar_sim_ros.inputs.adapters import ADAPTERS
from radar_sim_ros.inputs.matching import Matcher
from radar_sim_ros.inputs.settings import OBJECTS_TOPIC, TF_TOPICS, Input
from radar_sim_ros.inputs.tables import SampleTable
from radar_sim_ros.inputs.updates import ObjectList, Transforms
from radar_sim_ros.poses.buffer import Report
from radar_sim_ros.poses.resolver import PoseResolver
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.road_map import RoadMap

NAMELESS = (
    "ignoring transforms that lack a frame name. Gazebo's dynamic_pose/info and pose/info have "
    "none once bridged, so give each model a PosePublisher with use_pose_vector_msg and bridge that"
)


class InputStatus:
    def __init__(self, scenario: Scenario, resolver: PoseResolver, report: Report) -> None:
        self._buffer, self._object_lists = resolver.buffer, resolver.object_lists
        self._report = report
        self._inputs = scenario.all_inputs()
        self._matchers = {topic: Matcher(topic.removeprefix("/")) for topic in self._inputs}
        self.not_received = {item.topic: item for item in scenario.inputs}
        self.objects_expected = False
        """Whether /radar/objects is in use, so that its first message is worth waiting for."""
        self.list_starts: dict[str, int] = {}
        """The stamp of each object list's first message, or zero if that was empty."""

    def read(self, topic: str, update: Transforms | ObjectList | RoadMap) -> None:
        source = self._inputs[topic]
        self.not_received.pop(topic, None)
        if isinstance(update, Transforms):
            self._read_transforms(source, update)
        elif isinstance(update, RoadMap):
            self._object_lists.add_map(update)
        elif source.latched:
            self._object_lists.add_static_list(source, update.items)
        else:
            if update.ids_optional:
                update = self._matchers[topic].named(update)
            self._object_lists.add_list(source, update)
            self.list_starts.setdefault(topic, update.items[0].sample.time if update.items else 0)

    def awaited(self, wait_for_first: bool) -> str | None:
        """Say which input's first message frames must wait for, if any.

        A list of moving objects may never be published, so it counts only with `wait_for_first`.
        """
        for topic, source in self.not_received.items():
            latched = ", latched" if source.latched else ""
            text = (
                f"nothing has come on {topic}; publish {source.type} there{latched}, or take it "
                "out of the scenario's inputs"
            )
            if wait_for_first or source.latched or ADAPTERS[source.type].gives is Transforms:
                return text
            self._report(topic, text)
        if wait_for_first and self.objects_expected and OBJECTS_TOPIC not in self.list_starts:
            return f"nothing has come on {OBJECTS_TOPIC} yet"
        return None

    def _read_transforms(self, source: Input, update: Transforms) -> None:
        buffer, report, static = self._buffer, self._report, source.latched
        # /tf may hold a drifting estimate of what a topic of its own gives as ground truth.
        priority = 0 if source.topic in TF_TOPICS else ADAPTERS[source.type].priority
        if update.warning:
            report(f"messages of {source.topic}", update.warning)
        table = None if static or update.odometry else SampleTable.of(update.items)
        if table and all(table.parents):
            buffer.add_transforms(table, priority)
            return
        for parent, child, sample in update.items:
            parent = buffer.world if parent is None else parent
            if not (parent and child):
                report("nameless", NAMELESS)
            elif fault := sample.fault:
                report(child, f"ignoring a pose of '{child}' on {source.topic} that {fault}")
            elif static:
                buffer.add_static(parent, child, sample.state(), priority)
            else:
                if update.odometry:
                    buffer.mark_odometry_frame(parent)
                buffer.add_transform(parent, child, sample, priority)
