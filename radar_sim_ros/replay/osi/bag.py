"""Write an OSI trace as a bag of the topics that the node reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import first_few
from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.encode_standard import static_boxes_message
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, OSI_STATIC, TF, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.poses.buffer import Report
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.replay.osi import objects
from radar_sim_ros.replay.osi.coordinates import is_on_map, trace_frame
from radar_sim_ros.replay.osi.trace import ground_truth
from radar_sim_ros.replay.osi.velocities import are_of_rear_axles
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import MAX_TIME, State
from radar_sim_ros.scene.static_boxes import Box

HOST_FRAME = "base_link"


@contextmanager
def trace_as_bag(
    path: Path, topic: str | None, scenario: Scenario, report: Report
) -> Iterator[SourceBag]:
    of_rear_axles = are_of_rear_axles(ground_truth(path, topic))
    with TemporaryDirectory() as name:
        with BagWriter(Path(name), scenario) as writer:
            converter = _Converter(path, scenario, report, of_rear_axles)
            for truth in ground_truth(path, topic):
                for own, message in converter.messages(truth):
                    writer.copy(own, converter.time, bytes(encode(message)), typestore())
        converter.check_frames()
        converter.check_map()
        bag = SourceBag(Path(name))
        bag.path = path  # For its error messages.
        yield bag


class _Converter:
    def __init__(self, path: Path, scenario: Scenario, report: Report, of_rear_axles: bool) -> None:
        self._path, self._report, self._make = path, report, BagFactory()
        self._world = scenario.world_frame
        self._followed = scenario.required_frames - scenario.scripted_poses(0).keys()
        self._maps = [item for item in scenario.objects if item.is_map]
        self._of_rear_axles, self._frame = of_rear_axles, State()
        self._places: list[Floats] = []
        """Where the moving objects are, once a second."""
        self._host: int | None = None
        self._assets: dict[int, str] = {}
        self._last_posed: dict[str, int] = {}
        self._static: dict[str, dict[int, list[Any]]] = {n: {} for n in objects.STATIC_FIELDS}
        """By field and id."""
        self.time = -1

    def messages(self, truth: Any) -> Iterator[tuple[Topic, Message]]:
        make, stamp = self._make, truth.timestamp
        time = stamp.seconds * 10**9 + stamp.nanos
        if not max(self.time, 0) <= time < MAX_TIME * 10**9:
            raise UserError(
                f"{self._path}: has a timestamp of {time / 1e9:.3f} s after "
                f"{max(self.time, 0) / 1e9:.3f} s; time must rise, and stay under 2^31 s"
            )
        if self.time < 0 and self._maps:
            self._frame = trace_frame(truth, self._maps[0])
        is_new_second, self.time = time // 10**9 > self.time // 10**9, time
        # Writers often send what does not change in their first message only.
        if truth.HasField("host_vehicle_id"):
            self._host = truth.host_vehicle_id.value
        header, listed, transforms = make.header(time, self._world), [], []
        if boxes := self._scenery(truth):
            yield OSI_STATIC, self._markers(header, boxes)
        for item in truth.moving_object:
            number = item.id.value
            asset = self._assets.setdefault(number, objects.asset_of(item))
            centre = self._frame @ objects.centre_state(item, self._of_rear_axles)
            state, size = centre @ objects.origin_in(item, asset), objects.size_of(item.base)
            listed.append(self._listed(f"osi/objects/{number}", item, state, asset, size))
            if is_new_second:
                self._places.append(state.position)
            own = {f"osi/{number}", *([HOST_FRAME] if number == self._host else [])}
            for frame in sorted(own & self._followed):
                self._last_posed[frame] = time
                state = centre @ objects.base_link_in(item)
                listed.append(self._listed(frame, item, state))
                transforms.append(make.transform(time, self._world, frame, state))
        yield OBJECTS, make(OBJECTS.type, header=header, objects=listed)
        if transforms:
            yield TF, make(TF.type, transforms=transforms)
        yield CLOCK, make(CLOCK.type, clock=make.time(time))

    def check_frames(self) -> None:
        if not self._assets:
            raise UserError(f"{self._path}: holds no moving object")
        for frame, time in self._last_posed.items():
            if time < self.time:
                self._report(frame, f"frames end at {time / 1e9:.3f} s, when '{frame}' leaves")
        for frame in sorted(self._followed - self._last_posed.keys()):
            cause = "names no host vehicle" if frame == HOST_FRAME else f"has no frame '{frame}'"
            choices = [f"osi/{number} ({asset})" for number, asset in self._assets.items()]
            raise UserError(
                f"{self._path}: {cause}; as the `frame`, give {first_few(choices, 20, ' or ')}"
            )

    def check_map(self) -> None:
        if self._maps and not any(is_on_map(self._places, own) for own in self._maps):
            self._report(
                "map",
                f"nothing in {self._path} is on a traffic lane of '{self._maps[0].name}'; give the "
                "map that the trace was made on, or move it with `position` and `rpy_deg`",
            )

    def _scenery(self, truth: Any) -> list[Box] | None:
        """Return every stationary box, if this message adds or changes one.

        Some writers list them all each time. esmini lists only the new ones, so none is removed.
        """
        changed = False
        for name, known in self._static.items():
            now = defaultdict(list)
            for item in getattr(truth, name):
                now[item.id.value].append(objects.without_state(item))
            changed |= any(known.get(number) != items for number, items in now.items())
            known.update(now)
        if not changed:
            return None
        static = {name: [*chain(*known.values())] for name, known in self._static.items()}
        boxes = objects.stationary_boxes(static, without_maps_own=bool(self._maps))
        return [box._replace(centre=self._frame @ box.centre) for box in boxes]

    def _markers(self, header: Message, boxes: Sequence[Box]) -> Message:
        if bridges := sum(box.namespace == "Bridge" for box in boxes):
            self._report(
                "bridges",
                f"{bridges} bridges are left out, as their boxes would block the road; give the "
                "OpenDRIVE map as a mesh",
            )
        return static_boxes_message(self._make, header, boxes)

    def _listed(
        self, name: str, item: Any, state: State, asset: str = "", size: Sequence[float] = (0, 0, 0)
    ) -> Message:
        make, has_twist = self._make, item.base.HasField("velocity")
        moving = state if has_twist else State()
        return make.scene_object(name, moving, make.pose(state), asset, size, has_twist)
