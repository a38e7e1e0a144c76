"""The topics that give poses: what each message does to the cast, and which are yet unheard."""

from radar_sim_ros.input_settings import MARKERS, OBJECT_ARRAY, ODOMETRY, TRANSFORMS, Input
from radar_sim_ros.ros import inputs
from radar_sim_ros.ros.cast import Cast
from radar_sim_ros.ros.factory import Message
from radar_sim_ros.ros.history import Report
from radar_sim_ros.ros.topics import OBJECTS, TF, TF_STATIC
from radar_sim_ros.scenario import Scenario


class Sources:
    def __init__(self, scenario: Scenario, cast: Cast, report: Report) -> None:
        self._history, self._roster, self._report = cast.history, cast.roster, report
        self._inputs = inputs.standing_inputs(scenario)
        self.unheard = {item.topic: item for item in scenario.inputs}
        self.objects_expected = False
        """Whether /radar/objects is in use, so that its first message is worth waiting for."""
        self.list_starts: dict[str, int] = {}
        """The stamp of each object list's first message, or zero if that was empty."""

    def read(self, topic: str, message: Message) -> None:
        if (source := self._inputs.get(topic)) is None:
            return
        self.unheard.pop(topic, None)
        history, report = self._history, self._report
        if source.type == TRANSFORMS:
            # A topic of its own is ground truth, which /tf may hold a drifting estimate of.
            rank = 0 if topic in (TF.name, TF_STATIC.name) else 2
            inputs.read_transforms(history, report, message, source.latched, rank)
        elif source.type == ODOMETRY:
            inputs.read_odometry(history, report, source, message, rank=1)
        elif source.type == MARKERS and source.latched:
            self._roster.take_static(source, inputs.markers(source, message))
        else:
            self._read_list(source, message)

    def awaited(self, patient: bool) -> str | None:
        """A list of moving objects may have nothing to say. Without any other, frames are wrong."""
        for topic, source in self.unheard.items():
            text = (
                f"nothing has come on {topic}; publish {source.type} there"
                f"{', latched' * source.latched}, or take it out of the scenario's inputs"
            )
            if patient or source.latched or source.type in (TRANSFORMS, ODOMETRY):
                return text
            self._report(topic, text)
        if patient and self.objects_expected and OBJECTS.name not in self.list_starts:
            return f"nothing has come on {OBJECTS.name} yet"
        return None

    def _read_list(self, source: Input, message: Message) -> None:
        if source.type == MARKERS:
            listings, stamp = list(inputs.markers(source, message)), None
        else:
            read = inputs.object_array if source.type == OBJECT_ARRAY else inputs.scene_objects
            listings, stamp = list(read(source, message)), inputs.time_of(message.header.stamp)
        self._roster.take(source, listings, stamp)
        self.list_starts.setdefault(source.topic, listings[0].sample.time if listings else 0)
