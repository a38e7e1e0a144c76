"""The objects in each frame: those of the scenario, static boxes and dynamic objects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Ints, Records
from radar_sim_ros.labels.boxes import label_objects
from radar_sim_ros.labels.extents import ECHO_FIELDS
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.pipeline.scene_checks import SceneChecker
from radar_sim_ros.pipeline.tracer import Tracer, WorldBuilder, WorldStates
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObject, DynamicObjectState, dynamic_model
from radar_sim_ros.scene.model import CLASSES, Model
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.static_boxes import StaticBoxes


class ObjectRecord(NamedTuple):
    id: int
    name: str
    model: Model


class FrameObjects:
    """The objects in one frame, by their index in the tracer."""

    def __init__(self, records: Mapping[int, ObjectRecord]) -> None:
        self._records = dict(records)

    @property
    def class_ids(self) -> Ints:
        return self._by_index(
            [CLASSES.index(record.model.category) for record in self._records.values()]
        )

    def identify(self, points: Records) -> Records:
        """Replace the tracer's index in each point's `object_id` with the object's id, in place."""
        real = points["object_id"] >= 0
        ids = self._by_index([record.id for record in self._records.values()])
        points["object_id"][real] = ids[points["object_id"][real]]
        return points

    def labels(self, world: WorldStates, echoes: Records, label_range: float) -> Records:
        """Label the objects that are visible or within `label_range`, in order of id.

        Absent objects and the radar's carriers get no label. `echoes` is by the tracer's index.
        """
        others = self._records.keys() - world.hidden - world.carriers
        shown = sorted(others, key=lambda i: self._records[i].id)
        records = [self._records[index] for index in shown]
        models, states = (
            [record.model for record in records],
            [world.objects[index] for index in shown],
        )
        labels = label_objects(models, states, world.radar, range(len(shown)))
        labels["id"] = [record.id for record in records]
        labels[ECHO_FIELDS] = echoes[shown][ECHO_FIELDS]
        gap = np.linalg.norm(labels["center"], axis=1) - np.linalg.norm(labels["size"], axis=1) / 2
        near = (gap <= label_range) | labels["visible"]
        return labels[near]

    def names(self, ids: Ints) -> dict[int, str]:
        """Look up the name of each id."""
        known = {record.id: record.name for record in self._records.values()}
        return {number: known[number] for number in ids.tolist()}

    def _by_index(self, values: list[int]) -> Ints:
        table = np.zeros(max(self._records, default=-1) + 1, int)
        table[list(self._records)] = values
        return table


class ObjectTable:
    """Spawns and despawns a tracer's objects to match each request.

    The tracer's indices are reused, but object ids never are.
    """

    def __init__(
        self, scenario: Scenario, models: Sequence[Model], build_world: WorldBuilder
    ) -> None:
        self._scenario, self._models, self._build_world = scenario, models, build_world
        self._checker = SceneChecker(scenario, models)
        self._rebuild(())

    def update(self, request: FrameRequest) -> FrameObjects:
        if [boxes.digest for boxes in request.static_boxes] != self._digests:
            self._rebuild(request.static_boxes)
        self._checker.check(
            self._scenario.radar(request.radar), request.script_time, request.poses[0]
        )
        states = request.poses[0].items()
        wanted = {
            name: state.dynamic_object
            for name, state in states
            if isinstance(state, DynamicObjectState)
        }
        for name, (index, dynamic_object) in list(self._dynamic_objects.items()):
            if wanted.get(name) != dynamic_object:
                self.tracer.despawn(name)
                del self._dynamic_objects[name], self._records[index]
        for name in sorted(wanted.keys() - self._dynamic_objects.keys()):
            dynamic_object = wanted[name]
            model = dynamic_model(dynamic_object.asset, dynamic_object.size)
            index = self.tracer.spawn(name, model)
            self._dynamic_objects[name] = index, dynamic_object
            self._records[index] = ObjectRecord(dynamic_object.id, name, model)
        return FrameObjects(self._records)

    def trace(self, scene: PosedScene, number: int) -> Paths:
        """Find the paths of one of a frame's traces."""
        radar, request = scene.radar, scene.request
        time, poses = radar.pose_times_at(scene.stamp)[1 + number], request.poses[1 + number]
        return self.tracer.trace(radar, time, poses, request.script_time, request.epoch)

    def _rebuild(self, static_boxes: Sequence[StaticBoxes]) -> None:
        scenery = [boxes.build() for boxes in static_boxes]
        self.tracer = Tracer(self._scenario, self._models, scenery, self._build_world)
        self._checker.grounds = [
            (SceneObject(name=boxes.name, asset="ground"), *built)
            for boxes, built in zip(static_boxes, scenery, strict=True)
            if boxes.asset == "ground"
        ]
        self._digests = [boxes.digest for boxes in static_boxes]
        own = zip(self._scenario.objects, self._models, strict=True)
        records = [ObjectRecord(index, item.name, model) for index, (item, model) in enumerate(own)]
        records += [
            ObjectRecord(f.id, f.name, m) for f, (m, _) in zip(static_boxes, scenery, strict=True)
        ]
        self._records = dict(enumerate(records))
        self._dynamic_objects: dict[str, tuple[int, DynamicObject]] = {}
