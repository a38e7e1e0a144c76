"""`radar-sim process`: run the processing chain on a measured capture."""

import math
import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import typer

from radar_sim_ros import npz
from radar_sim_ros.base.settings import read_yaml, validate
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.capture.measure import RADAR, measured_frames
from radar_sim_ros.capture.reading import capture_files, open_capture
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.cli.recording import record
from radar_sim_ros.cli.results import OutputFolder
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.recording.results import regular_files
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.sources import with_sensor_processing

STORED = ("range_doppler", "range_azimuth", "points")
HEADING = "range m  range rate m/s  azimuth deg  elevation deg  SNR dB  RCS dBsm"


def read_processing(path: Path | None, sensor: str | dict[str, Any] | None) -> ProcessingSettings:
    """Read a file with the keys of a scenario's `processing` block, over the sensor's own."""
    values = with_sensor_processing(sensor, read_yaml(path) if path else {})
    folder = path.parent if path else Path()
    return validate(ProcessingSettings, values, path or f"{sensor}: processing", folder)


def process_subframes(
    path: Path,
    sensors: list[Sensor],
    options: ReadOptions,
    settings: ProcessingSettings,
    top: int,
    folder: Path | None,
    overwrite: bool,
) -> None:
    """Process the capture with each sensor. Several sub-frames get a folder each."""
    if len(sensors) == 1:
        process_capture(path, sensors[0], options, settings, top, folder, overwrite)
        return
    if capture_files(path)[0].suffix.lower() != ".bin":
        raise UserError(
            f"{path}: an array holds one of the profile's {len(sensors)} sub-frames; say which "
            "with --subframe N"
        )
    for number, sensor in enumerate(sensors):
        typer.echo(f"\nsub-frame {number}" if number else "sub-frame 0")
        own = folder / f"subframe_{number}" if folder else None
        process_capture(path, sensor, options, settings, top, own, overwrite)


def process_capture(
    path: Path,
    sensor: Sensor,
    options: ReadOptions,
    settings: ProcessingSettings,
    top: int,
    folder: Path | None,
    overwrite: bool,
) -> None:
    """Print every frame's detections. With a `folder`, print the first and write them all."""
    capture = open_capture(path, sensor, options)
    output = (
        OutputFolder(folder, _conflicting_paths, _earlier_results, overwrite, [path])
        if folder
        else None
    )
    with output.claimed() if output else nullcontext():
        _process(capture, sensor, settings, top, output)


def _conflicting_paths(folder: Path) -> list[Path]:
    picture = folder / RADAR / npz.CAPTURE_PICTURE
    return [*npz.conflicting_paths(folder / RADAR), *filter(os.path.lexists, [picture])]


def _earlier_results(folder: Path) -> list[Path]:
    return regular_files(folder, npz.written_files(folder / RADAR, npz.CAPTURE_FORMAT))


def _process(
    capture: Capture,
    sensor: Sensor,
    settings: ProcessingSettings,
    top: int,
    output: OutputFolder | None,
) -> None:
    frames = measured_frames(capture, sensor, settings, STORED if output else ["points"])
    first = next(frames)
    typer.echo(f"{capture.path}: {capture.layout}; {pluralise(capture.frames, 'frame')}")
    typer.echo(_table(first, top))
    if output is None:
        for frame in frames:
            typer.echo(_table(frame, top))
        return

    from radar_sim_ros.plots.captures import save_first_frame

    folder = output.folder
    picture = folder / RADAR / npz.CAPTURE_PICTURE

    def frames_with_picture() -> Iterator[Frame]:
        save_first_frame(picture, first, sensor)
        yield first
        yield from frames

    writer = npz.CaptureWriter(folder / RADAR, capture, sensor, settings)
    output.clear_for(first)
    record(frames_with_picture(), capture.frames, [writer], folder, "Processing")
    typer.echo(f"Picture: {picture}")


def _table(frame: Frame, top: int) -> str:
    assert frame.points is not None
    count = len(frame.points)
    strongest = np.argsort(-frame.points["intensity"], kind="stable")[:top]
    shown = f", the strongest {top}" if count > top else ""
    title = f"\nframe {frame.index}: {pluralise(count, 'detection')}{shown}"
    rows = [
        f"{point['range']:7.2f}{point['velocity']:+16.2f}{math.degrees(point['azimuth']):+13.1f}"
        f"{math.degrees(point['elevation']):+15.1f}{point['intensity']:8.1f}{point['rcs']:10.1f}"
        for point in frame.points[strongest]
    ]
    return "\n".join([title, HEADING, *rows] if rows else [title])
