"""`radar-sim preview`: draw a scenario, and list the size of each object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.pipeline.scene_checks import SceneChecker
from radar_sim_ros.plots.framing import frame_scene
from radar_sim_ros.plots.preview import PathLine, save_preview
from radar_sim_ros.plots.scene_view import SceneView, poses_at, scene_view_at
from radar_sim_ros.scenario.scenario import Radar, Scenario, load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import nanoseconds

DEFAULT_VIEW_DEG = (200.0, 40.0)
"""Behind the first radar and to its right: the azimuth from its heading, and the elevation."""
MERGE_BINS = 4
"""Paths whose vertices are all within this many range bins are drawn as one."""
MAX_LISTED = 8
MAX_ROWS = 40
"""In a longer table, objects that are alike share a row."""


@dataclass(frozen=True)
class PreviewOptions:
    time: float = 0.0
    paths: int = 0
    """The number of propagation paths to draw for each radar."""
    focus: str | None = None
    eye_deg: tuple[float, float] | None = None


def preview_scenario(path: Path, options: PreviewOptions, output: Path) -> str:
    """Save the picture, and return a table of the objects with any notes."""
    time, focus = options.time, options.focus
    if not 0 <= time < 2**31:
        raise UserError(f"--time {time:g}: give seconds of simulation time, from 0")
    if options.eye_deg and not (
        math.isfinite(options.eye_deg[0]) and abs(options.eye_deg[1]) <= 90
    ):
        raise UserError("--view: give an azimuth, and an elevation from -90 to 90, in degrees")
    scenario = load_scenario(path)
    if focus is not None and focus not in scenario.placements:
        raise UserError(f"{path}: --focus: {unknown('name', focus, scenario.placements)}")
    if focus in _absent(scenario, time):
        raise UserError(
            f"{path}: --focus: '{focus}' is not there at {time:g} s; give another --time"
        )
    models = load_models(scenario.objects, scenario.materials, scenario.source)
    SceneChecker(scenario, models)
    scene = scene_view_at(scenario, models, time)
    notes = _notes(scenario, time)

    framing = frame_scene(scene, focus)
    if framing.ceiling is not None:
        notes.append(
            f"The close views are cut open under a ceiling, at z = {framing.ceiling:.2f} m."
        )
    path_lines = []
    if options.paths:
        radars = [radar for radar in scenario.radars if radar.name == focus] or scenario.radars
        path_lines = _strongest_paths(scenario, models, radars, time, options.paths)
        if not path_lines:
            notes.append("No path comes back at this time.")
    forward = scene.fields_of_view[0].pose.rotation[:, 0]
    heading = math.degrees(math.atan2(forward[1], forward[0]))
    eye_deg = options.eye_deg or (heading + DEFAULT_VIEW_DEG[0], DEFAULT_VIEW_DEG[1])
    title = f"{path} at {time:g} s, in the frame '{scenario.world_frame}'"
    save_preview(output, scene, framing, eye_deg, path_lines, title, notes)
    return "\n".join([*_table(scene), *notes])


def _notes(scenario: Scenario, time: float) -> list[str]:
    notes = []
    on_tf = [
        f"{item.name} ({item.frame})"
        for item in scenario.placements.values()
        if item.frame not in (None, scenario.world_frame)
    ]
    if on_tf:
        notes.append(
            "There is no TF here, so these are drawn at their rest offsets, with their frames at "
            f"the origin: {_listed(on_tf)}."
        )
    if absent := _absent(scenario, time):
        notes.append(f"Not there at this time: {_listed(absent)}.")
    if scenario.duration is not None and time > scenario.duration:
        notes.append(f"{time:g} s is after the scenario's duration of {scenario.duration:g} s.")
    return notes


def _absent(scenario: Scenario, time: float) -> list[str]:
    return [scenario.objects[index].name for index in sorted(scenario.absent(nanoseconds(time)))]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


def _strongest_paths(
    scenario: Scenario, models: Sequence[Model], radars: Sequence[Radar], time: float, count: int
) -> list[PathLine]:
    from radar_sim_ros.pipeline.tracer import Tracer

    tracer, poses, path_lines = Tracer(scenario, models), poses_at(scenario, time), []
    for radar in radars:
        pose, paths = (
            scenario.locate(radar.name, poses),
            tracer.trace(radar, nanoseconds(time), poses),
        )
        paths = paths[np.argsort(-paths.power, kind="stable")]
        paths = paths[(paths.power > 0) & (paths.objects >= 0).any(axis=1)]
        # Merge close paths. Otherwise the strongest could all come from one bumper.
        cells = np.rint(paths.points / (MERGE_BINS * radar.sensor.waveform.range_resolution))
        _, firsts = np.unique(cells.astype(int), axis=0, return_index=True)
        chosen = paths[np.sort(firsts)[:count]]
        for vertices, kinds, power in zip(chosen.points, chosen.kinds, chosen.power, strict=True):
            points = np.vstack([np.zeros(3), vertices[kinds > 0], np.zeros(3)])
            path_lines.append(PathLine(pose.to_parent(points), 10 * math.log10(power)))
    return path_lines


def _table(scene: SceneView) -> list[str]:
    alike: dict[object, list[tuple[str, ...]]] = {}
    counts = np.bincount(scene.owners, minlength=len(scene.bodies))
    for body, material_indices in zip(
        scene.bodies, np.split(scene.material_indices, np.cumsum(counts)), strict=False
    ):
        size = " x ".join(f"{side:.4g}" for side in np.ptp(body.model.bounds, axis=0).round(6))
        size = "no edge" if body.model.endless else size
        origin = ", ".join(f"{value:.10g}" for value in body.pose.position.round(2) + 0)
        materials = ", ".join(scene.materials[number] for number in np.unique(material_indices))
        key = (
            (size, len(material_indices), materials) if len(scene.bodies) > MAX_ROWS else body.name
        )
        alike.setdefault(key, []).append(
            (body.name, size, origin, f"{len(material_indices):,}", materials)
        )
    rows: list[tuple[str, ...]] = [
        ("object", "size along its x, y, z (m)", "origin (m)", "triangles", "materials")
    ]
    for (name, *rest), *others in alike.values():
        rows.append((f"{name} and {len(others)} like it" if others else name, *rest))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
