"""What a radar marks in a costmap, before and after the filter: python -m validation.nav2 FOLDER

The costmap is a model of Nav2's ObstacleLayer. The scenes are simulated into FOLDER once.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage
from trimesh import Trimesh
from trimesh.sample import sample_surface

from radar_sim_ros import Recording
from radar_sim_ros.base.arrays import Bools, Floats, Records
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.frame import Frame
from radar_sim_ros.plots.scene_view import scene_view_at
from radar_sim_ros.scenario.scenario import Scenario, load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.tracking.obstacles import obstacles, view_rim
from radar_sim_ros.tracking.settings import ObstacleSettings, TrackerSettings
from radar_sim_ros.tracking.tracker import Tracker
from validation.tracking import CONFIG, recorded

SCENES = "indoor_robot", "office", "warehouse"
SENSORS = "iwr6843", "awr1843"
LAYER = read_yaml(CONFIG / "nav2_costmap.yaml")["local_costmap"]["local_costmap"]["ros__parameters"]
MARKING, STILL, CLEARING = (LAYER["radar_layer"][name] for name in ("obstacles", "still", "view"))
CELL, CELLS = LAYER["resolution"], 400
HEIGHTS = 0.05, 2.0
TOLERANCE = 0.3
"""A mark this near an obstacle is of that obstacle."""
NEAR = 3.0
SCORED = slice(10, None, 3)


class Grid:
    """Cells around a robot's start."""

    def __init__(self, centre: Floats) -> None:
        self._corner = centre[:2] - CELL * CELLS / 2
        self.places = self._corner + CELL * (np.stack(np.indices((CELLS, CELLS)), axis=-1) + 0.5)

    def of(self, points: Floats) -> Bools:
        cells = np.floor((points[:, :2] - self._corner) / CELL).astype(int)
        found = np.zeros((CELLS, CELLS), bool)
        found[tuple(cells[((cells >= 0) & (cells < CELLS)).all(axis=1)].T)] = True
        return found

    def rays(self, origin: Floats, ends: Floats, least: float) -> Bools:
        offsets = ends[:, :2] - origin[:2]
        lengths = np.hypot(*offsets.T)[:, None]
        steps = np.arange(least, CLEARING["raytrace_max_range"], CELL / 2)
        points = origin[:2] + (offsets / lengths)[:, None] * steps[:, None]
        return self.of(points[steps < lengths])


def in_world(frame: Frame, points: Records) -> Floats:
    places = frame.pose.to_parent(np.column_stack([points[name] for name in "xyz"]))
    return places[(places[:, 2] >= 0) & (places[:, 2] <= MARKING["max_obstacle_height"])]


def marks(grid: Grid, frame: Frame, points: Records) -> Bools:
    places = in_world(frame, points)
    ranges = np.linalg.norm((places - frame.pose.position)[:, :2], axis=1)
    return grid.of(places[ranges < MARKING["obstacle_max_range"]])


def raw_costmaps(grid: Grid, frames: Sequence[Frame]) -> Iterator[Bools]:
    """Yield the cells that the raw cloud marks if each point clears its ray, as for a lidar."""
    marked = np.zeros((CELLS, CELLS), bool)
    for frame in frames:
        assert frame.points is not None
        marked = marked & ~grid.rays(frame.pose.position, in_world(frame, frame.points), 0)
        marked |= marks(grid, frame, frame.points)
        yield marked


def our_costmaps(grid: Grid, frames: Sequence[Frame], tracker: Tracker) -> Iterator[Bools]:
    """Yield the cells that the filtered cloud marks with nav2_costmap.yaml."""
    marked, until = np.zeros((CELLS, CELLS), bool), np.full((CELLS, CELLS), -np.inf)
    for frame in frames:
        assert frame.points is not None
        found = obstacles(frame.points, tracker.update(frame.stamp, frame.points).still)
        for source, points in (MARKING, found), (STILL, found[found["still"] > 0]):
            cells = marks(grid, frame, points)
            until[cells] = until[cells].clip(frame.stamp + source["observation_persistence"] * 1e9)
        rim = in_world(frame, view_rim(ObstacleSettings()))
        marked = marked & ~grid.rays(frame.pose.position, rim, CLEARING["raytrace_min_range"])
        marked |= until >= frame.stamp
        yield marked


def occupied(grid: Grid, scenario: Scenario, frames: Sequence[Frame]) -> Iterator[Bools]:
    """Yield the cells that hold a surface at the height of a robot."""
    models = load_models(scenario.objects, scenario.materials, scenario.source)
    moving = {item.name for item in scenario.objects if item.moved}
    fixed = None
    for frame in frames:
        view = scene_view_at(scenario, models, frame.stamp / 1e9)
        names = np.array([body.name for body in view.bodies])[view.owners]

        def cells(triangles: np.ndarray, vertices: Floats = view.vertices) -> Bools:
            heights = vertices[triangles, 2]
            reaching = (heights.max(axis=1) > HEIGHTS[0]) & (heights.min(axis=1) < HEIGHTS[1])
            mesh = Trimesh(vertices, triangles[reaching], process=False)
            points = sample_surface(mesh, int(mesh.area * 2 / CELL**2), seed=0)[0]
            return grid.of(points[(points[:, 2] > HEIGHTS[0]) & (points[:, 2] < HEIGHTS[1])])

        fixed = cells(view.triangles[~np.isin(names, list(moving))]) if fixed is None else fixed
        others = list(moving - {scenario.radar().parent})
        yield fixed | cells(view.triangles[np.isin(names, others)])


def near(cells: Bools) -> Bools:
    return np.asarray(ndimage.distance_transform_edt(~cells) * CELL <= TOLERANCE) & cells.any()


def truth(grid: Grid, scenario: Scenario, frames: Sequence[Frame]) -> Iterator[dict[str, Bools]]:
    """Yield the free cells that the robot could reach, and the obstacles' sides that face it."""
    for frame, cells in zip(frames, occupied(grid, scenario, frames), strict=True):
        origin = frame.pose.position
        offsets = (grid.places - origin[:2]) @ [1, 1j] / complex(*frame.pose.rotation[:2, 0])
        in_view = abs(np.angle(offsets, deg=True)) < ObstacleSettings().view_deg / 2
        in_view &= abs(offsets) < MARKING["obstacle_max_range"]
        regions, _ = ndimage.label(~near(cells))
        free = in_view & (regions == regions[grid.of(origin[None])][0]) & (regions > 0)
        bearings = np.rint(np.angle(offsets, deg=True)).astype(int) + 180
        first = np.full(361, np.inf)
        np.minimum.at(first, bearings[cells], abs(offsets[cells]))
        facing = cells & in_view & (abs(offsets) < first[bearings] + 2 * CELL)
        yield {"free": free, "obstacles": facing, "near": facing & (abs(offsets) < NEAR)}


def shares(scenario: Scenario, recording: Recording) -> list[dict[str, float]]:
    """Per cent, for the raw cloud and for the filtered one."""
    frames = list(recording)
    grid = Grid(frames[0].pose.position)
    known, rows = list(truth(grid, scenario, frames[SCORED])), []
    tracker = Tracker(TrackerSettings(max_velocity=recording.radar().sensor.max_velocity))
    for maps in raw_costmaps(grid, frames), our_costmaps(grid, frames, tracker):
        hits, totals = Counter[str](), Counter[str]()
        for marked, cells in zip(list(maps)[SCORED], known, strict=True):
            around = near(marked)
            for name, these in (cells | {"blocked": cells["free"]}).items():
                hits[name] += (these & (marked if name == "free" else around)).sum()
                totals[name] += these.sum()
        rows.append({name: 100 * hits[name] / max(totals[name], 1) for name in totals})
    return rows


def main(folder: Path) -> None:
    print("| scene | radar | free, marked | free, blocked | obstacles | near obstacles |")
    for name in SCENES:
        for sensor in SENSORS:
            values = read_yaml(CONFIG / "examples" / f"{name}.yaml") | {"duration": 4.0}
            values["radars"][0]["sensor"] = sensor
            rows = shares(load_scenario(values), recorded(values, folder / f"{name}_{sensor}"))
            cells = [
                " to ".join(f"{row[key]:.{digits}f}" for row in rows)
                for key, digits in (("free", 2), ("blocked", 0), ("obstacles", 0), ("near", 0))
            ]
            print(f"| `{name}` | `{sensor}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
