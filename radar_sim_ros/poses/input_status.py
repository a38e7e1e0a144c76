"""Passes each input's updates on to the pose buffer, and knows which inputs are still unheard."""

from radar_sim_ros.inputs.adapters import ADAPTERS
from radar_sim_ros.inputs.settings import OBJECTS_TOPIC, TF_TOPICS, Input
from radar_sim_ros.inputs.updates import ObjectList, Transforms
from radar_sim_ros.poses.buffer import Report
from radar_sim_ros.poses.resolver import PoseResolver
from radar_sim_ros.scenario.scenario import Scenario

NAMELESS = (
    "ignoring transforms that lack a frame name. Gazebo's dynamic_pose/info and pose/info have "
    "none once bridged, so give each model a PosePublisher with use_pose_vector_msg and bridge that"
)


class InputStatus:
    def __init__(self, scenario: Scenario, cast: PoseResolver, report: Report) -> None:
        self._history, self._roster, self._report = cast.history, cast.roster, report
        self._inputs = scenario.all_inputs()
        self.unheard = {item.topic: item for item in scenario.inputs}
        self.objects_expected = False
        """Whether /radar/objects is in use, so that its first message is worth waiting for."""
        self.list_starts: dict[str, int] = {}
        """The stamp of each object list's first message, or zero if that was empty."""

    def read(self, topic: str, update: Transforms | ObjectList) -> None:
        source = self._inputs[topic]
        self.unheard.pop(topic, None)
        if isinstance(update, Transforms):
            self._read_transforms(source, update)
        elif source.latched:
            self._roster.take_static(source, update.items)
        else:
            self._roster.take(source, update)
            self.list_starts.setdefault(topic, update.items[0].sample.time if update.items else 0)

    def awaited(self, patient: bool) -> str | None:
        """Name an unheard input that frames must wait for.

        A list of moving objects may have nothing to say, so it is awaited only while `patient`.
        """
        for topic, source in self.unheard.items():
            latched = ", latched" if source.latched else ""
            text = (
                f"nothing has come on {topic}; publish {source.type} there{latched}, or take it "
                "out of the scenario's inputs"
            )
            if patient or source.latched or ADAPTERS[source.type].gives is Transforms:
                return text
            self._report(topic, text)
        if patient and self.objects_expected and OBJECTS_TOPIC not in self.list_starts:
            return f"nothing has come on {OBJECTS_TOPIC} yet"
        return None

    def _read_transforms(self, source: Input, update: Transforms) -> None:
        history, report, static = self._history, self._report, source.latched
        # /tf may hold a drifting estimate of what a topic of its own gives as ground truth.
        rank = 0 if source.topic in TF_TOPICS else ADAPTERS[source.type].priority
        if update.warning:
            report(f"messages of {source.topic}", update.warning)
        for parent, child, sample in update.items:
            parent = history.world if parent is None else parent
            if not (parent and child):
                report("nameless", NAMELESS)
            elif fault := sample.fault:
                report(child, f"ignoring a pose of '{child}' on {source.topic} that {fault}")
            elif static:
                history.add_static(parent, child, sample.state(), rank)
            else:
                if update.odometry:
                    history.mark_odometry_frame(parent)
                history.add_transform(parent, child, sample, rank)
