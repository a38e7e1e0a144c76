"""What is in the scene for each request: the scenario's objects, scenery and guests."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Ints, Records
from radar_sim_ros.labels.boxes import label_objects
from radar_sim_ros.labels.extents import ECHO_FIELDS
from radar_sim_ros.pipeline.scene_checks import SceneChecker
from radar_sim_ros.pipeline.tracer import Tracer, WorldBuilder, WorldStates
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
    """The members of one request, by the tracer's index."""

    def __init__(self, members: Mapping[int, ObjectRecord]) -> None:
        self._members = dict(members)

    @property
    def class_ids(self) -> Ints:
        return self._table([CLASSES.index(m.model.category) for m in self._members.values()])

    def identify(self, points: Records) -> Records:
        """Put ids in place of the tracer's indices."""
        real = points["object_id"] >= 0
        ids = self._table([member.id for member in self._members.values()])
        points["object_id"][real] = ids[points["object_id"][real]]
        return points

    def labels(self, layout: WorldStates, echoes: Records, reach: float) -> Records:
        """Of all within `reach` that does not carry the radar, in order of id.

        `echoes` are by the tracer's index.
        """
        shown = sorted(self._members.keys() - layout.hidden, key=lambda i: self._members[i].id)
        members = [self._members[index] for index in shown]
        models, states = [m.model for m in members], [layout.objects[index] for index in shown]
        labels = label_objects(models, states, layout.radar, range(len(shown)))
        labels["id"] = [member.id for member in members]
        labels[ECHO_FIELDS] = echoes[shown][ECHO_FIELDS]
        gap = np.linalg.norm(labels["center"], axis=1) - np.linalg.norm(labels["size"], axis=1) / 2
        near = (gap <= reach) | labels["visible"]
        return labels[near]

    def names(self, ids: Ints) -> dict[int, str]:
        """Look up the name of each id."""
        known = {member.id: member.name for member in self._members.values()}
        return {number: known[number] for number in ids.tolist()}

    def _table(self, values: list[int]) -> Ints:
        table = np.zeros(max(self._members, default=-1) + 1, int)
        table[list(self._members)] = values
        return table


class ObjectTable:
    """Keeps a tracer in step with requests. Its indices are reused; the members' ids never are."""

    def __init__(
        self, scenario: Scenario, models: Sequence[Model], build_world: WorldBuilder
    ) -> None:
        self._scenario, self._models, self._build_world = scenario, models, build_world
        self._doubts = SceneChecker(scenario, models)
        self._settle(())

    def update(self, request: FrameRequest) -> FrameObjects:
        if [boxes.digest for boxes in request.static_boxes] != self._digests:
            self._settle(request.static_boxes)
        self._doubts.check(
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
                del self._dynamic_objects[name], self._members[index]
        for name in sorted(wanted.keys() - self._dynamic_objects.keys()):
            dynamic_object = wanted[name]
            model = dynamic_model(dynamic_object.asset, dynamic_object.size)
            index = self.tracer.spawn(name, model)
            self._dynamic_objects[name], self._members[index] = (
                (index, dynamic_object),
                ObjectRecord(dynamic_object.id, name, model),
            )
        return FrameObjects(self._members)

    def _settle(self, static_boxes: Sequence[StaticBoxes]) -> None:
        scenery = [boxes.build() for boxes in static_boxes]
        self.tracer = Tracer(self._scenario, self._models, scenery, self._build_world)
        self._doubts.grounds = [
            (SceneObject(name=boxes.name, asset="ground"), *built)
            for boxes, built in zip(static_boxes, scenery, strict=True)
            if boxes.asset == "ground"
        ]
        self._digests = [boxes.digest for boxes in static_boxes]
        own = zip(self._scenario.objects, self._models, strict=True)
        members = [ObjectRecord(index, item.name, model) for index, (item, model) in enumerate(own)]
        members += [
            ObjectRecord(f.id, f.name, m) for f, (m, _) in zip(static_boxes, scenery, strict=True)
        ]
        self._members = dict(enumerate(members))
        self._dynamic_objects: dict[str, tuple[int, DynamicObject]] = {}
