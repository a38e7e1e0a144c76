"""Frames as NumPy archives: `<folder>/<radar>/000000.npz`, with `info.json` beside them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radar_sim_ros import __version__
from radar_sim_ros.base.arrays import Records
from radar_sim_ros.base.atomic_files import atomic_file, open_arrays, read_json, write_arrays
from radar_sim_ros.base.locks import writers_lock
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame, Origin
from radar_sim_ros.processing.maps import azimuth_axis, range_axis, range_rate_axis
from radar_sim_ros.products import products_named

# The readers import this file, and need only NumPy.
if TYPE_CHECKING:
    from radar_sim_ros.capture.source import Capture
    from radar_sim_ros.processing.settings import ProcessingSettings
    from radar_sim_ros.scenario.scenario import Radar, Scenario
    from radar_sim_ros.sensor import Sensor

FORMAT = "radar_sim_ros/npz"
FORMAT_VERSION = 2
"""Version 2 added the fields of points and labels that `frame.UNKNOWN` lists."""
CAPTURE_FORMAT = "radar_sim_ros/capture"
CAPTURE_FORMAT_VERSION = 1
CAPTURE_PICTURE = "first_frame.png"
INFO = "info.json"
FRAME_PATTERN = "[0-9]" * 6 + "*.npz"


class NpzWriter:
    """Writes a scenario's frames. Each file is written atomically, and none is replaced."""

    def __init__(
        self, folder: str | Path, scenario: Scenario, int16: bool = False, compress: bool = False
    ) -> None:
        """With `int16`, a cube of ADC counts gains a last axis: I, and Q if the ADC has one."""
        self._folder, self._scenario = Path(folder), scenario
        self._int16, self._compress = int16, compress

    def __enter__(self) -> NpzWriter:
        with ExitStack() as stack:
            stack.enter_context(writers_lock(self._folder))
            for radar in self._scenario.radars:
                if conflicts := conflicting_paths(self._folder / radar.name):
                    raise UserError(
                        f"{self._folder}: already holds {conflicts[0].relative_to(self._folder)}; "
                        "choose another folder"
                    )
            for radar in self._scenario.radars:
                _write_info(self._folder / radar.name, _info(self._scenario, radar))
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.close()

    def write(self, frame: Frame) -> None:
        arrays, sensor = _arrays(frame), self._scenario.radar(frame.radar).sensor
        if self._int16 and sensor.quantised and frame.adc is not None:
            parts = frame.adc[..., None].view(np.float32)
            arrays["adc"] = parts[..., : 1 if sensor.waveform.real else 2].astype("<i2")
        _write_frame(self._folder / frame.radar, frame.index, arrays, self._compress)


class CaptureWriter:
    """Writes the products of a measured capture, which has no clock, pose or labels."""

    def __init__(
        self, folder: Path, capture: Capture, sensor: Sensor, settings: ProcessingSettings
    ) -> None:
        self._folder, self._info = folder, _capture_info(capture, sensor, settings)

    def __enter__(self) -> CaptureWriter:
        _write_info(self._folder, self._info)
        return self

    def __exit__(self, *exception: object) -> None:
        """Nothing stays open between frames."""

    def write(self, frame: Frame) -> None:
        _write_frame(self._folder, frame.index, frame.product_arrays)


def conflicting_paths(radar_folder: Path) -> list[Path]:
    """Return the paths that one radar's files would replace, or that look like its frames."""
    if os.path.lexists(radar_folder) and not os.access(f"{radar_folder}/", os.W_OK | os.X_OK):
        return [radar_folder]
    return [*filter(os.path.lexists, [radar_folder / INFO]), *frame_files(radar_folder)]


def written_files(radar_folder: Path, name: str) -> list[Path]:
    """Return the files of format `name` in one radar's folder, with `info.json` last."""
    with suppress(UserError, TypeError, KeyError):
        info = read_json(radar_folder / INFO)
        # A folder that is not named after its radar is a copy made by the user.
        if info["format"] == name and info.get("radar", radar_folder.name) == radar_folder.name:
            pictures = radar_folder.glob(CAPTURE_PICTURE) if name == CAPTURE_FORMAT else ()
            frames = filter(_is_frame, frame_files(radar_folder))
            unfinished = radar_folder.glob(f".{FRAME_PATTERN}.partial")  # From a killed run.
            return [*frames, *unfinished, *pictures, radar_folder / INFO]
    return []


def _is_frame(path: Path) -> bool:
    with suppress(UserError), open_arrays(path) as archive:
        return f"{int(archive['index']):06d}" == path.stem
    return False


def frame_files(radar_folder: Path) -> list[Path]:
    """Return the frame files, sorted by index."""
    files = (path for path in radar_folder.glob(FRAME_PATTERN) if path.stem.isdigit())
    return sorted(files, key=lambda path: int(path.stem))


def _write_info(folder: Path, info: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_file(folder / INFO) as file:
        file.write(json.dumps(info, indent=2).encode() + b"\n")


def _write_frame(folder: Path, index: int, arrays: dict[str, Any], compress: bool = False) -> None:
    present = {name: array for name, array in arrays.items() if array is not None}
    write_arrays(folder / f"{index:06d}.npz", {"index": np.int64(index), **present}, compress)


def _arrays(frame: Frame) -> dict[str, Any]:
    from scipy.spatial.transform import Rotation

    return {
        "stamp": np.float64(frame.stamp / 10**9),
        "stamp_ns": np.int64(frame.stamp),
        "position": frame.pose.position,
        "orientation": Rotation.from_matrix(frame.pose.rotation).as_quat(),
        "velocity": frame.pose.velocity,
        "angular_velocity": frame.pose.angular_velocity,
        **frame.product_arrays,
        "label_names": None if frame.labels is None else _label_names(frame.labels, frame.names),
    }


def _label_names(labels: Records, names: Mapping[int, str]) -> np.ndarray:
    return np.array([names.get(number, "") for number in labels["id"].tolist()], str)


def _info(scenario: Scenario, radar: Radar) -> dict[str, Any]:
    from radar_sim_ros.scene.model import CLASSES

    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "software_version": __version__,
        "radar": radar.name,
        "frame_id": radar.frame_id,
        "world_frame": scenario.world_frame,
        "seed": scenario.seed,
        "sensor": radar.sensor.model_dump(mode="json"),
        "solver": radar.solver.model_dump(mode="json"),
        "processing": radar.processing.model_dump(mode="json"),
        "objects": [item.name for item in scenario.objects],
        "classes": CLASSES,
        "origins": [origin.name.lower() for origin in Origin],
        "adc_scale": radar.sensor.adc_scale,
        "map_reference": "dB over 1 W at the antenna port",
        "axes": _axes(radar.sensor),
        "arrays": {p.name: p.axes for p in products_named(radar.outputs) if p.layout == "array"},
    }


def _capture_info(capture: Capture, sensor: Sensor, settings: ProcessingSettings) -> dict[str, Any]:
    return {
        "format": CAPTURE_FORMAT,
        "format_version": CAPTURE_FORMAT_VERSION,
        "software_version": __version__,
        "capture": capture.path.name,
        "layout": capture.layout,
        "sensor": sensor.model_dump(mode="json"),
        "processing": settings.model_dump(mode="json"),
        "map_reference": "dB over 1 W at the antenna port, if the capture has the sensor's gain",
        "axes": _axes(sensor),
    }


def _axes(sensor: Sensor) -> dict[str, list[float]]:
    return {
        "range": range_axis(sensor).tolist(),
        "range_rate": range_rate_axis(sensor).tolist(),
        "azimuth": azimuth_axis(sensor).tolist(),
    }
