"""What a preview shows of a scenario at one instant, in the world frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model, join_triangles
from radar_sim_ros.scene.motion import State, nanoseconds

DEFAULT_DURATION = 5.0
"""Seconds of trajectory, where the scenario gives neither a duration nor waypoints."""
TRAJECTORY_RATE = 5.0
"""Points per second, within the minimum and maximum of `TRAJECTORY_POINTS`."""
TRAJECTORY_POINTS = (101, 501)
ARC_POINTS = 61


@dataclass(frozen=True, eq=False)
class PosedObject:
    name: str
    model: Model
    pose: State
    box: Floats
    """(2, 3): the low and high corners of its posed vertices."""


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """A radar's field of view: the directions and range within which paths are traced."""

    name: str
    pose: State
    fov_deg: tuple[float, float]
    reach: float

    @classmethod
    def of(cls, radar: Radar, pose: State) -> "FieldOfView":
        fov_deg = radar.solver.fov_deg or radar.sensor.antennas.pattern.coverage_deg
        return cls(
            radar.name, pose, fov_deg, radar.solver.max_range or radar.sensor.waveform.max_range
        )

    @property
    def fan(self) -> Floats:
        """(points, 3): the outline of the sector in the radar's own horizontal plane."""
        return np.vstack([self.pose.position, self._rim(np.linspace(-1, 1, ARC_POINTS), 0)])

    @property
    def outline(self) -> list[Floats]:
        """Lines (points, 3) along the edges of the whole solid angle, and along the boresight."""
        sweep, out = np.linspace(-1, 1, ARC_POINTS), np.linspace(0, 1, ARC_POINTS)[:, None]
        arcs = [self._rim(*angles) for side in (-1, 1) for angles in ((sweep, side), (side, sweep))]
        ends = self._rim(np.array([-1, -1, 1, 1, 0]), np.array([-1, 1, -1, 1, 0]))
        return [*arcs, *(self.pose.position + out * (end - self.pose.position) for end in ends)]

    def _rim(self, across: Floats | float, up: Floats | float) -> Floats:
        half_azimuth, half_elevation = np.radians(self.fov_deg) / 2
        angles = np.broadcast_arrays(across * half_azimuth, up * half_elevation)
        return self.pose.to_parent(self.reach * unit_vectors(*angles))


@dataclass(frozen=True, eq=False)
class SceneView:
    time: float
    bodies: list[PosedObject]
    """The objects that exist at `time`."""
    fields_of_view: list[FieldOfView]
    vertices: Floats
    """(vertices, 3) m."""
    triangles: Ints
    owners: Ints
    """(triangles,) indices into `bodies`."""
    material_indices: Ints
    """(triangles,) indices into `materials`."""
    materials: list[str]
    trajectories: dict[str, Floats]
    """(times, 3) positions of each moving object while it exists, from 0 to `duration`."""
    duration: float


def poses_at(scenario: Scenario, time: float) -> Mapping[str, State]:
    """Return the scripted poses. There is no TF here, so TF frames are at the world's origin."""
    frames = [item.frame for item in scenario.placements.values() if item.frame]
    return dict.fromkeys(frames, State()) | scenario.scripted_poses(nanoseconds(time))


def scene_view_at(scenario: Scenario, models: Sequence[Model], time: float) -> SceneView:
    poses, absent = poses_at(scenario, time), scenario.absent(nanoseconds(time))
    bodies, vertices = [], []
    for index, (item, model) in enumerate(zip(scenario.objects, models, strict=True)):
        if index in absent:
            continue
        pose = scenario.locate(item.name, poses)
        posed = model.posed(pose, time)
        vertices += posed
        bodies.append(PosedObject(item.name, model, pose, bounding_box(np.concatenate(posed))))
    links = [link for body in bodies for link in body.model.links]
    materials: dict[str, int] = {}
    parts = [
        (owner, materials.setdefault(name, len(materials)), len(s.triangles))
        for owner, body in enumerate(bodies)
        for link in body.model.links
        for s in link.surfaces
        for name in ["point scatterers" if link.scatterers else material_name(s.material)]
    ]
    owners, material_indices, counts = np.array(parts, int).reshape(-1, 3).T
    ends = [item.span[-1] for item in scenario.placements.values() if item.span]
    duration = max(scenario.duration or max(ends, default=DEFAULT_DURATION), time)
    fields_of_view = [
        FieldOfView.of(radar, scenario.locate(radar.name, poses)) for radar in scenario.radars
    ]
    trajectories = _trajectories(scenario, duration)
    bounded = [body.box for body in bodies if not body.model.endless]
    extent = bounding_box(
        np.vstack([*bounded, *(field.fan for field in fields_of_view), *trajectories.values()])
    )
    for number, link in enumerate(links):
        if link.endless:
            vertices[number] = _spread(vertices[number], extent)
    return SceneView(
        time=time,
        bodies=bodies,
        fields_of_view=fields_of_view,
        vertices=np.concatenate([np.zeros((0, 3)), *vertices]),
        triangles=join_triangles(links) if links else np.zeros((0, 3), int),
        owners=np.repeat(owners, counts),
        material_indices=np.repeat(material_indices, counts),
        materials=list(materials),
        trajectories=trajectories,
        duration=duration,
    )


def material_name(material: str | Material) -> str:
    if isinstance(material, str):
        return material
    return f"permittivity {material.permittivity:.3g}, {material.conductivity:.3g} S/m"


def bounding_box(points: Floats) -> Floats:
    return np.array([points.min(axis=0), points.max(axis=0)])


def _spread(corners: Floats, box: Floats) -> Floats:
    """Move and scale a rectangle within its plane, so that it reaches well past `box`."""
    middle = corners.mean(axis=0)
    _, widths, axes = np.linalg.svd(corners - middle)
    foot = middle + (box.mean(axis=0) - middle) @ axes[:2].T @ axes[:2]
    scale = 4 * np.linalg.norm(np.ptp(box, axis=0)) / widths[1]
    return np.asarray(foot + (corners - middle) * scale)


def _trajectories(scenario: Scenario, duration: float) -> dict[str, Floats]:
    count = round(np.clip(TRAJECTORY_RATE * duration, *TRAJECTORY_POINTS))
    trajectories: dict[str, list[Floats]] = {}
    for time in map(nanoseconds, np.linspace(0, duration, count).tolist()):
        absent = {scenario.objects[index].name for index in scenario.absent(time)}
        for name, state in scenario.scripted_poses(time).items():
            if name not in absent:
                trajectories.setdefault(name, []).append(state.position)
    return {
        name: np.array(trajectory)
        for name, trajectory in trajectories.items()
        if np.ptp(trajectory, axis=0).any()
    }
