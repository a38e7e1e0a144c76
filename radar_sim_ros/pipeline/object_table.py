"""The objects in each frame: those of the scenario, static boxes and dynamic objects."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.labels.occlusion import SightLines, hidden_shares
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.pipeline.roster import ObjectRecord, Roster
from radar_sim_ros.pipeline.scene_checks import SceneChecker
from radar_sim_ros.pipeline.tracer import Tracer, WorldBuilder, WorldStates
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.request import FrameRequest, Poses
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObject, dynamic_model
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.road_map import RoadMap
from radar_sim_ros.scene.static_boxes import StaticBoxes

MAX_MOUNT_REACH = 1.0
"""Metres. A vehicle that only TF fixes to a radar is its own if the radar is this near its box."""


class FrameObjects:
    """The objects in one frame, by their index in the tracer."""

    def __init__(self, roster: Roster, parents: Collection[int] = ()) -> None:
        """`parents` are the objects that the scenario mounts the radar on, directly or not."""
        self.roster, self._parents = roster, parents
        self.occlusion: Floats = np.full(roster.size, np.nan)
        """The hidden share of each object, which is known once the frame has been traced."""

    @property
    def class_ids(self) -> Ints:
        return self.roster.class_ids

    @property
    def ids(self) -> Ints:
        """Each object's id, and then -1, so that the index -1 stays as it is."""
        return self.roster.ids

    def model(self, index: int) -> Model:
        return self.roster.models[index]

    def labelled(self, radar: Radar, world: WorldStates) -> Ints:
        """List the objects that may get a label, in order of id."""
        indices, left_out = self.roster.in_order, world.hidden
        if not radar.label_own_vehicle:
            left_out |= self._own_vehicles(world)
        if left_out:
            wanted = np.ones(len(world.objects), bool)
            wanted[list(left_out)] = False
            return indices[wanted[indices]]
        return indices

    def boxes(self, indices: Ints, world: WorldStates, time: float) -> Records:
        """Return a `LABEL` with the id, class and box of each of these objects."""
        indices = np.asarray(indices, int)
        labels = self.roster.boxes.labels(indices, world.objects, world.radar, time, world.hidden)
        labels["id"], labels["class_id"] = self.ids[indices], self.class_ids[indices]
        return labels

    def _own_vehicles(self, world: WorldStates) -> set[int]:
        moving = (index for index in self._parents if index in world.driven)
        own = {index for index in moving if self.model(index).category != "scenery"}
        own |= world.carriers
        for index in world.own - own:
            # Static transforms also fix a roadside radar to the parked cars that it watches.
            place = (world.objects[index].inverse() @ world.radar).position
            gap = np.linalg.norm(place - place.clip(*self.model(index).bounds))
            if index in self._parents or gap <= MAX_MOUNT_REACH:
                own.add(index)
        return own

    def names(self, ids: Ints) -> dict[int, str]:
        """Look up the name of each id."""
        known = self.roster.names
        return {number: known[number] for number in ids.tolist()}


class ObjectTable:
    """Spawns and despawns a tracer's objects to match each request.

    The tracer's indices are reused, but object ids never are.
    """

    def __init__(
        self, scenario: Scenario, models: Sequence[Model], build_world: WorldBuilder
    ) -> None:
        self._scenario, self._models, self._build_world = scenario, models, build_world
        self._checker = SceneChecker(scenario, models)
        self._parents = {radar.name: _parents(scenario, radar) for radar in scenario.radars}
        self._sight = SightLines()
        self._roster: Roster | None = None
        self._listed: Mapping[str, DynamicObject] | None = None
        """What has been spawned, or None while that changes."""
        self._rebuild(())

    def update(self, request: FrameRequest) -> FrameObjects:
        if [boxes.digest for boxes in request.static_boxes] != self._digests:
            self._rebuild(request.static_boxes)
        self._checker.check(
            self._scenario.radar(request.radar), request.script_time, request.poses[0]
        )
        if (wanted := Poses.of(request.poses[0]).dynamic_objects) != self._listed:
            self._listed = None
            self._spawn_and_despawn(wanted)
            self._listed = dict(wanted)
        self._roster = self._roster or Roster(self._records)
        return FrameObjects(self._roster, self._parents[request.radar])

    def _spawn_and_despawn(self, wanted: Mapping[str, DynamicObject]) -> None:
        self._roster = None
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

    @jit_lock()
    def trace(self, scene: PosedScene, number: int) -> Paths:
        """Find the paths of one of a frame's traces, and with the middle one the occlusion."""
        radar, request, objects = scene.radar, scene.request, scene.objects
        time, poses = radar.pose_times_at(scene.stamp)[1 + number], request.poses[1 + number]
        snapshot = self.tracer.snapshot(radar, time, poses, request.script_time, request.epoch)
        if number != scene.traces // 2 or "labels" not in radar.outputs:
            return self.tracer.solve(radar, snapshot)
        indices, roster = objects.labelled(radar, scene.layout), objects.roster
        reach = radar.solver.max_range or radar.sensor.waveform.max_range
        near = indices[roster.is_body[indices] & (snapshot.distances[indices] < reach)]
        lines = self._sight.lines(snapshot, near, roster.models)
        paths = self.tracer.solve(radar, snapshot)
        objects.occlusion[near] = hidden_shares(lines)
        return paths

    def _rebuild(self, static_boxes: Sequence[StaticBoxes | RoadMap]) -> None:
        scenery = [boxes.build() for boxes in static_boxes]
        self.tracer = Tracer(self._scenario, self._models, scenery, self._build_world)
        self._checker.grounds = [
            (SceneObject(name=boxes.name, asset="ground"), *built)
            for boxes, built in zip(static_boxes, scenery, strict=True)
            if isinstance(boxes, StaticBoxes) and boxes.asset == "ground"
        ]
        self._digests = [boxes.digest for boxes in static_boxes]
        own = zip(self._scenario.objects, self._models, strict=True)
        records = [ObjectRecord(index, item.name, model) for index, (item, model) in enumerate(own)]
        records += [
            ObjectRecord(f.id, f.name, m) for f, (m, _) in zip(static_boxes, scenery, strict=True)
        ]
        self._records = dict(enumerate(records))
        self._roster, self._listed = None, {}
        self._dynamic_objects: dict[str, tuple[int, DynamicObject]] = {}


def _parents(scenario: Scenario, radar: Radar) -> set[int]:
    names, parent = set(), radar.parent
    while parent:
        names.add(parent)
        parent = scenario.placements[parent].parent
    return {index for index, item in enumerate(scenario.objects) if item.name in names}
