"""Run a calibration, and report how the simulation matches before and after it."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.atomic_files import atomic_file
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.calibration.detector import calibrate_clouds
from radar_sim_ros.calibration.fit import Fit
from radar_sim_ros.calibration.receiver import RawCalibration, calibrate_receiver, leakage_in
from radar_sim_ros.calibration.scenes import Scenes
from radar_sim_ros.capture.reading import open_capture
from radar_sim_ros.capture.source import ReadOptions
from radar_sim_ros.cli.compare_frames import MEASURED, draw_clouds, table
from radar_sim_ros.cli.cubes import recorded_cubes
from radar_sim_ros.cli.progress import tracked
from radar_sim_ros.clouds.cloud import CloudOptions
from radar_sim_ros.clouds.reading import container_of, read_clouds
from radar_sim_ros.clouds.statistics import mean_distance, paired
from radar_sim_ros.errors import UserError
from radar_sim_ros.plots.receiver import Curves, save_curves
from radar_sim_ros.processing.maps import decibels, range_axis

STAGES = ("before", "after")


@dataclass(frozen=True, eq=False)
class Report:
    source: str
    start: Fit
    fit: Fit
    errors: dict[str, dict[str, float]]
    """How far the simulation is from the measurement, by figure and then by stage."""
    table: str

    def saved(self, output: Path, picture: Path, as_json: bool) -> str:
        """Write the sensor file, and return what to print."""
        with atomic_file(output) as file:
            file.write(self.fit.text().encode())
        changes = self.fit.changes(self.start)
        if as_json:
            fitted = {key: dict(zip(STAGES, pair, strict=True)) for key, pair in changes.items()}
            files = {"sensor": str(output), "picture": str(picture)}
            results = {"fitted": fitted, "errors": self.errors, "notes": self.fit.notes}
            return json.dumps({MEASURED: self.source, **files, **results}, indent=2)
        rows = [f"{key:39} {_text(old)} -> {_text(new)}" for key, (old, new) in changes.items()]
        notes = [textwrap.fill(note, 100) for note in self.fit.notes]
        parts = f"{MEASURED}: {self.source}", "\n".join(rows), self.table, "\n".join(notes)
        return "\n\n".join([*filter(None, parts), f"Sensor: {output}\nPicture: {picture}"])


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value)


def from_clouds(
    path: Path,
    options: CloudOptions,
    scenes: Scenes,
    frames: int,
    level_is_snr: bool,
    edges: Sequence[float] | None,
    picture: Path,
) -> Report:
    clouds = read_clouds(path, options)
    result = calibrate_clouds(clouds, scenes, frames, level_is_snr, tracked)
    sets = draw_clouds(
        {MEASURED: clouds, "before": result.before, "after": result.after}, edges, picture
    )
    pairs = {stage: paired(sets[MEASURED], sets[stage]) for stage in STAGES}
    errors = {"mean distance": {stage: mean_distance(own) for stage, own in pairs.items()}}
    return Report(str(clouds), result.start, result.fit, errors, table(pairs))


def from_cubes(
    path: Path, options: ReadOptions, radar: str | None, scenes: Scenes, picture: Path
) -> Report:
    sensor = scenes.radar.sensor
    if container_of(path) == "files":
        capture = open_capture(path, sensor, options)
    else:
        capture, recorded = recorded_cubes(path, radar)
        if (shape := recorded.sensor.cube_shape) != sensor.cube_shape:
            raise UserError(
                f"{path}: has cubes of {shape}, and the scenario's sensor {sensor.cube_shape}; "
                "give it the waveform that was measured"
            )
    count = min(capture.frames, options.frames or capture.frames)
    result = calibrate_receiver(map(capture.cube, tracked(range(count), "Measuring")), scenes)
    panels, figures = _curves(result)
    save_curves(picture, "The front end, in the units of the capture's samples", panels)
    errors = {
        name: {stage: float(np.mean((own[stage] - own[MEASURED]) ** 2) ** 0.5) for stage in STAGES}
        for name, own in figures.items()
    }
    lines = [f"{'rms error':36}" + "".join(f"{stage:>10}" for stage in STAGES)]
    lines += [f"{n:36}" + "".join(f"{e:10.2f}" for e in own.values()) for n, own in errors.items()]
    source = f"{pluralise(count, 'frame')}; {capture.layout}"
    return Report(source, result.start, result.fit, errors, "\n".join(lines))


def _curves(
    result: RawCalibration,
) -> tuple[dict[tuple[str, str], Curves], dict[str, dict[str, Floats]]]:
    """Return the picture's panels, and the figures whose errors are tabulated."""
    sets, reflector = result.measurements, result.reflector
    ranges = range_axis(result.fit.sensor)
    noise = {name: decibels(own.noise) for name, own in sets.items()}
    leakage = {name: decibels(np.array(leakage_in(own).power)) for name, own in sets.items()}
    figures = {"noise over the band, dB": noise, "leakage, dB": leakage}
    panels: dict[tuple[str, str], Curves] = {
        ("Noise, dB", "range (m)"): {name: (ranges, own) for name, own in noise.items()},
        ("Still echoes, dB", "range (m)"): {
            n: (ranges, decibels(o.still)) for n, o in sets.items()
        },
    }
    if reflector:
        errors = {name: reflector.errors_in(own) for name, own in sets.items()}
        levels = {n: decibels(np.array(reflector.seen_in(own).power)) for n, own in sets.items()}
        gains = {name: decibels(abs(own) ** 2) for name, own in errors.items()}
        # Take each phase on the turn that is nearest to the measured one.
        base = np.angle(errors[MEASURED], deg=True)
        phases: dict[str, Floats] = {
            n: base + np.angle(own / errors[MEASURED], deg=True) for n, own in errors.items()
        }
        figures |= {
            "reflector, dB": levels,
            "channel gain, dB": gains,
            "channel phase, deg": phases,
        }
        for title, values in (("Channel gain, dB", gains), ("Channel phase, deg", phases)):
            panels[title, "virtual channel"] = {
                n: (np.arange(len(v), dtype=float), v) for n, v in values.items()
            }
    return panels, figures
