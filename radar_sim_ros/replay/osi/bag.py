"""Write an OSI trace as a bag of the topics that the node reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from radar_sim_ros.base.settings import first_few
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import MARKER_ADD, MARKERS
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, OSI_STATIC, TF, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.poses.buffer import Report
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.replay.osi import objects
from radar_sim_ros.replay.osi.trace import ground_truth
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import MAX_TIME, State

HOST_FRAME = "base_link"
MARKER_CUBE = 1


@contextmanager
def trace_as_bag(
    path: Path, topic: str | None, scenario: Scenario, report: Report
) -> Iterator[SourceBag]:
    with TemporaryDirectory() as name:
        with BagWriter(Path(name), scenario) as writer:
            converter = _Converter(path, scenario, report)
            for truth in ground_truth(path, topic):
                for own, message in converter.messages(truth):
                    writer.copy(own, converter.time, bytes(encode(message)), typestore())
        converter.check_frames()
        bag = SourceBag(Path(name))
        bag.path = path  # For its error messages.
        yield bag


class _Converter:
    def __init__(self, path: Path, scenario: Scenario, report: Report) -> None:
        self._path, self._report, self._make = path, report, BagFactory()
        self._world = scenario.world_frame
        self._followed = scenario.required_frames - scenario.scripted_poses(0).keys()
        self._has_map = any(item.is_map for item in scenario.objects)
        self._host: int | None = None
        self._assets: dict[int, str] = {}
        self._last_posed: dict[str, int] = {}
        self._static: dict[str, list[Any]] = {name: [] for name in objects.STATIC_FIELDS}
        self.time = -1

    def messages(self, truth: Any) -> Iterator[tuple[Topic, Message]]:
        make, stamp = self._make, truth.timestamp
        time = stamp.seconds * 10**9 + stamp.nanos
        if not max(self.time, 0) <= time < MAX_TIME * 10**9:
            raise UserError(
                f"{self._path}: has a timestamp of {time / 1e9:.3f} s after "
                f"{max(self.time, 0) / 1e9:.3f} s; time must rise, and stay under 2^31 s"
            )
        self.time = time
        # Writers often send what does not change in their first message only.
        if truth.HasField("host_vehicle_id"):
            self._host = truth.host_vehicle_id.value
        changed = False
        for name, before in self._static.items():
            now = [objects.without_state(item) for item in getattr(truth, name)]
            if now and now != before:
                self._static[name], changed = now, True
        if changed and (boxes := list(objects.stationary_boxes(self._static, self._has_map))):
            yield OSI_STATIC, self._markers(boxes)

        header, listed, transforms = make.header(time, self._world), [], []
        for item in truth.moving_object:
            number = item.id.value
            asset = self._assets.setdefault(number, objects.asset_of(item))
            state, size = objects.origin_state(item, asset), objects.size_of(item.base)
            listed.append(self._listed(f"osi/objects/{number}", item, state, asset, size))
            own = {f"osi/{number}", *([HOST_FRAME] if number == self._host else [])}
            for frame in sorted(own & self._followed):
                self._last_posed[frame] = time
                state = objects.base_link_state(item)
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

    def _listed(
        self, name: str, item: Any, state: State, asset: str = "", size: Sequence[float] = (0, 0, 0)
    ) -> Message:
        make, has_twist = self._make, item.base.HasField("velocity")
        return make(
            "radar_sim_ros/msg/SceneObject",
            id=name,
            class_name=asset,
            pose=make.pose(state),
            size=make.vector(size),
            twist=make.twist(state if has_twist else State()),
            has_twist=has_twist,
            travel=make.vector((0, 0, 0)),
        )

    def _markers(self, boxes: Sequence[objects.Box]) -> Message:
        make = self._make
        if bridges := sum(box.namespace == "Bridge" for box in boxes):
            self._report(
                "bridges",
                f"{bridges} bridges are left out, as their boxes would block the road; give the "
                "OpenDRIVE map as a mesh",
            )
        return make(MARKERS, markers=[self._cube(number, box) for number, box in enumerate(boxes)])

    def _cube(self, number: int, box: objects.Box) -> Message:
        make, empty = self._make, np.zeros(0, np.uint8)
        header = make.header(self.time, self._world)
        return make(
            "visualization_msgs/msg/Marker",
            header=header,
            ns=box.namespace,
            id=number,
            type=MARKER_CUBE,
            action=MARKER_ADD,
            pose=make.pose(box.centre),
            scale=make.vector(box.size),
            color=make("std_msgs/msg/ColorRGBA", r=1.0, g=1.0, b=1.0, a=0.3),
            lifetime=make("builtin_interfaces/msg/Duration", sec=0, nanosec=0),
            frame_locked=False,
            points=[],
            colors=[],
            texture_resource="",
            texture=make("sensor_msgs/msg/CompressedImage", header=header, format="", data=empty),
            uv_coordinates=[],
            text="",
            mesh_resource="",
            mesh_file=make("visualization_msgs/msg/MeshFile", filename="", data=empty),
            mesh_use_embedded_materials=False,
        )
