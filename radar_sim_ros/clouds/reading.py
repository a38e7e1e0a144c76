"""Opening clouds of any format."""

import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from radar_sim_ros import npz
from radar_sim_ros.base.settings import first_few
from radar_sim_ros.capture.reading import files_in
from radar_sim_ros.clouds.bags import bag_clouds
from radar_sim_ros.clouds.boxes import label_boxes, with_boxes
from radar_sim_ros.clouds.cloud import Cloud, CloudOptions, Clouds, from_detections
from radar_sim_ros.clouds.columns import parse_columns
from radar_sim_ros.clouds.files import SUFFIXES, file_clouds
from radar_sim_ros.dataset.manifest import MANIFEST
from radar_sim_ros.dataset.reader import Dataset
from radar_sim_ros.errors import SceneWarning, UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.recording.bag_files import STORAGE
from radar_sim_ros.recording.bag_writer import INDEX, unfinished_files
from radar_sim_ros.recording.recording import Recording
from radar_sim_ros.recording.source import RecordedRadar

SIDEWAYS = np.radians(70)

Container = Literal["recording", "bag", "files"]


def container_of(path: Path) -> Container:
    """Whether `path` is an output of radar-sim, another program's bag, or neither."""
    if (path / INDEX).is_file() or any(path.glob("*.mcap")) or any(path.glob("*.db3*")):
        return "recording" if _is_recording(path) else "bag"
    if path.name.lower().endswith((*STORAGE, ".bag", INDEX)) or unfinished_files(path):
        return "recording" if _is_recording(path) else "bag"
    own = (path / MANIFEST).is_file() or (path / npz.INFO).is_file() or path.suffix == ".npz"
    return "recording" if own or any(path.glob(f"*/{npz.INFO}")) else "files"


def _is_recording(bag: Path) -> bool:
    try:
        return bool(Recording(bag).radars)
    except UserError:
        return False


def read_clouds(path: Path, options: CloudOptions) -> Clouds:
    choices, container = parse_columns(options.columns), container_of(path)
    if container == "files":
        if options.topic:
            raise UserError(f"{path}: is not a bag, so it has no --topic")
        found = file_clouds(_files(path, options.boxes), choices)
    elif container == "bag" or options.topic or choices:
        found = bag_clouds(path, options.topic, choices)
    else:
        found = _recorded_clouds(path, options.radar)
    read = list(islice(found, options.frames))
    frames = [frame for frame, _ in read]
    if not any(len(frame.points) for frame in frames):
        raise UserError(f"{path}: holds no points")
    azimuths = np.concatenate([frame.points["azimuth"] for frame in frames])
    if np.median(abs(azimuths)) > SIDEWAYS:
        warnings.warn(
            f"{path}: most points are beside or behind the radar; x must point forward and y left, "
            "as --columns x=y,y=-x makes them for TI's axes",
            SceneWarning,
            stacklevel=2,
        )
    layouts = list(dict.fromkeys(layout for _, layout in read if layout))
    if options.boxes:
        frames = with_boxes(frames, options.boxes)
    return Clouds(frames, first_few(layouts, 3, " or "))


def _files(path: Path, boxes: Path | None) -> list[Path]:
    files = [file for file in files_in(path, SUFFIXES) if not (boxes and file.samefile(boxes))]
    suffixes = sorted({file.suffix.lower() for file in files})
    if not suffixes:
        raise UserError(
            f"{path}: holds no clouds; give a bag, an output of radar-sim, or files that end in "
            f"{', '.join(SUFFIXES)}"
        )
    if len(suffixes) > 1:
        kinds = " and ".join(suffixes)
        raise UserError(f"{path}: holds {kinds} files; keep each kind in its own folder")
    return files


def recorded_frames(
    path: Path, name: str | None, product: str, optional: Collection[str] = ()
) -> Iterator[tuple[Frame, RecordedRadar]]:
    """Yield one radar's frames that hold `product`, from a recording or a whole data set."""
    recordings: Iterator[Recording]
    if (path / MANIFEST).is_file():
        dataset = Dataset(path, radar=name)
        recordings = map(dataset.recording, dataset.sequences)
    else:
        recordings = iter([Recording(path)])
    for recording in recordings:
        if name is None and len(recording.radars) > 1:
            raise UserError(f"{path}: holds {', '.join(recording.radars)}; choose one with --radar")
        radar = recording.radar(name)
        products = [product, *(other for other in optional if other in radar.products)]
        for frame in recording.select(radar.name, products):
            if product in frame.products:
                yield frame, radar


def _recorded_clouds(path: Path, name: str | None) -> Iterator[tuple[Cloud, str]]:
    for number, (frame, radar) in enumerate(recorded_frames(path, name, "points", ["labels"])):
        assert frame.points is not None
        boxes = None if frame.labels is None else label_boxes(frame.labels, radar.classes)
        yield Cloud(number, from_detections(frame.points), boxes), f"the points of '{radar.name}'"
