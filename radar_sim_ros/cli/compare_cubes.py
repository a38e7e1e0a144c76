"""`radar-sim compare` for raw cubes: score a simulation against a measured capture."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from radar_sim_ros.capture.measure import measured_frames
from radar_sim_ros.capture.reading import READERS, applicable_options, open_capture
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.cli.cubes import recorded_cubes
from radar_sim_ros.cli.progress import tracked
from radar_sim_ros.errors import UserError
from radar_sim_ros.plots.captures import save_comparison
from radar_sim_ros.processing.fidelity import Reference, Score
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import Sensor

SIMULATED = "simulated"
AXIS_TOLERANCE = 0.25
"""The number of bins by which the axes of the two maps may differ."""


def compare_captures(
    measured: Path,
    simulated: Path,
    sensor: Sensor | None,
    radar: str | None,
    options: ReadOptions,
    settings: ProcessingSettings,
    picture: Path,
    as_json: bool,
) -> str:
    """Score each pair of frames, draw the first pair, and return the report."""
    simulation, simulated_sensor = _open_simulated(simulated, sensor, radar, options)
    sensor = sensor or simulated_sensor
    # If both are capture files, a read option may apply to only one of their formats.
    both = simulated.suffix.lower() in READERS
    measurement = open_capture(
        measured, sensor, applicable_options(options, measured) if both else options
    )
    rows: list[dict[str, Score]] = []
    pairs = zip(
        _maps(measurement, sensor, settings),
        _maps(simulation, simulated_sensor, settings),
        strict=False,
    )
    for _ in tracked(range(min(measurement.frames, simulation.frames)), "Comparing"):
        measured_map, simulated_map = next(pairs)
        reference = Reference(measured_map.power_db, sensor.round_channels)
        if not rows:
            _check_axes(measured_map, simulated_map, simulated)
            shown = measured_map, simulated_map
        rows.append({SIMULATED: reference.score(simulated_map.power_db), **reference.controls()})
    save_comparison(picture, *shown, rows[0][SIMULATED])
    figures = {name: _means([row[name] for row in rows]) for name in rows[0]}
    if as_json:
        return json.dumps({"frames": len(rows), "picture": str(picture), **figures}, indent=2)
    counts = (
        f"{len(rows)} of {measurement.frames} measured and {simulation.frames} simulated frames"
    )
    return f"{counts}\n{_table(figures)}\nPicture: {picture}"


def _open_simulated(
    path: Path, sensor: Sensor | None, radar: str | None, options: ReadOptions
) -> tuple[Capture, Sensor]:
    if path.suffix.lower() in READERS:
        if sensor is None:
            raise UserError(f"{path}: a capture file does not describe its sensor; give --sensor")
        return open_capture(path, sensor, applicable_options(options, path)), sensor
    cubes, recorded = recorded_cubes(path, radar)
    return cubes, recorded.sensor


def _maps(capture: Capture, sensor: Sensor, settings: ProcessingSettings) -> Iterator[PowerMap]:
    for frame in measured_frames(capture, sensor, settings, ["range_doppler"]):
        assert frame.range_doppler
        yield frame.range_doppler


def _check_axes(measured_map: PowerMap, simulated_map: PowerMap, path: Path) -> None:
    for name, one, other in (
        ("range", measured_map.range, simulated_map.range),
        ("range rate", measured_map.columns, simulated_map.columns),
    ):
        step = np.ptp(one) / max(len(one) - 1, 1)
        if len(one) != len(other) or abs(one - other).max() > AXIS_TOLERANCE * step:
            raise UserError(
                f"{path}: has {len(other)} {name} bins up to {other[-1]:.3f}, and the --sensor "
                f"{len(one)} up to {one[-1]:.3f}; simulate the waveform that was measured"
            )


def _means(scores: Sequence[Score]) -> dict[str, float | None]:
    """Average each score. It is None if there is no moving target, or no error at all."""
    means: dict[str, float | None] = {}
    for name in ("rmse", "psnr_db", "moving_rmse", "moving_psnr_db"):
        values = [value for score in scores if math.isfinite(value := getattr(score, name))]
        means[name] = sum(values) / len(values) if values else None
    return means


def _table(figures: Mapping[str, Mapping[str, float | None]]) -> str:
    lines = [f"{'':34}{'all cells':>18}{'moving targets':>18}", " " * 34 + "     RMSE  PSNR dB" * 2]
    for name, means in figures.items():
        cells = (
            "-" if value is None else f"{value:.{1 if key.endswith('_db') else 3}f}"
            for key, value in means.items()
        )
        lines.append(f"{name:34}" + "".join(f"{cell:>9}" for cell in cells))
    return "\n".join(lines)
