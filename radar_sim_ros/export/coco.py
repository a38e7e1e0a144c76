"""The range-Doppler and range-azimuth maps as grey images, with COCO boxes."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from PIL import Image

from radar_sim_ros import __version__
from radar_sim_ros.base.arrays import Bools
from radar_sim_ros.export.json_list import JsonList, Row, json_list
from radar_sim_ros.export.scans import BACKGROUND
from radar_sim_ros.export.source import SPLITS, Sequence
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.recording.source import RecordedRadar
from radar_sim_ros.scene.model import CLASSES

COLUMNS = {"range_doppler": "range_rate", "range_azimuth": "azimuth"}
PRODUCTS = tuple(COLUMNS)
ENTRIES = ("annotations", *PRODUCTS)
DB_RANGE = (-190.0, -62.5)
"""The power of black and of white, in dB over 1 W: half a decibel for each grey level."""


def write(
    sequences: Iterable[Sequence], folder: Path, db_range: tuple[float, float] = DB_RANGE
) -> None:
    (folder / "annotations").mkdir()
    files: dict[tuple[str, str], tuple[JsonList, JsonList]] = {}
    number = 0
    with ExitStack() as stack:
        for sequence, radar, frame, kind in _maps(sequences):
            if (kind, sequence.split) not in files:
                for split in SPLITS:
                    (folder / kind / split).mkdir(parents=True)
                    path = folder / f"annotations/{kind}_{split}.json"
                    files[kind, split] = stack.enter_context(_annotation_file(path, db_range))
            images, annotations = files[kind, sequence.split]
            power, number = frame.products[kind], number + 1
            name = f"{number:08d}.png"
            _image(power, db_range).save(folder / kind / sequence.split / name, compress_level=1)
            images.append(
                {
                    "id": number,
                    "file_name": name,
                    "height": len(power.range),
                    "width": len(power.columns),
                    "sequence": sequence.name,
                    "radar": radar.name,
                    "frame_index": frame.index,
                    "stamp_ns": frame.stamp,
                    "range": power.range[[0, -1]].tolist(),
                    COLUMNS[kind]: power.columns[[0, -1]].tolist(),
                }
            )
            for box in _boxes(frame, radar, kind):
                # The evaluation takes an id of 0 for "no match".
                annotations.append({"id": annotations.length + 1, "image_id": number, **box})


def _maps(sequences: Iterable[Sequence]) -> Iterator[tuple[Sequence, RecordedRadar, Frame, str]]:
    for sequence in sequences:
        for stream in sequence.streams:
            for frame, radar in stream.frames:
                for kind in filter(frame.products.__contains__, PRODUCTS):
                    yield sequence, radar, frame, kind


@contextmanager
def _annotation_file(
    path: Path, db_range: tuple[float, float]
) -> Iterator[tuple[JsonList, JsonList]]:
    """Yield the file's lists of images and of annotations."""
    info = {"description": "radar_sim_ros", "version": __version__, "db_range": db_range}
    categories = [
        {"id": number + 1, "name": name, "supercategory": "object"}
        for number, name in enumerate(CLASSES)
        if name not in BACKGROUND
    ]
    head = json.dumps({"info": info, "licenses": [], "categories": categories})
    with path.open("w") as file, TemporaryFile("w+", dir=path.parent) as rest:
        file.write(head.removesuffix("}") + ',\n"images": ')
        with json_list(file) as images, json_list(rest) as annotations:
            yield images, annotations
        file.write(',\n"annotations": ')
        rest.seek(0)
        shutil.copyfileobj(rest, file)
        file.write("}\n")


def _image(power: PowerMap, db_range: tuple[float, float]) -> Image.Image:
    black, white = db_range
    levels = np.rint((power.power_db - black) * (255 / (white - black)))
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _boxes(frame: Frame, radar: RecordedRadar, kind: str) -> Iterator[Row]:
    """Yield a box round each visible object's cells, or two if they wrap round in Doppler."""
    power, labels = frame.products[kind], frame.labels
    assert labels is not None
    for label in labels[labels["visible"]]:
        if radar.classes[label["class_id"]] in BACKGROUND:
            continue
        (near, far), (low, high) = label["range_extent"], label[f"{COLUMNS[kind]}_extent"]
        if kind == "range_doppler":
            inside = (power.columns - low) % (2 * radar.sensor.max_velocity) <= high - low
        else:
            inside = (low <= power.columns) & (power.columns <= high)
        parts = _runs(inside)
        for top, bottom in _runs((near <= power.range) & (power.range <= far)):
            for left, right in parts:
                yield {
                    "category_id": int(label["class_id"]) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
                    "iscrowd": 0,
                    "object_id": int(label["id"]),
                    "wrapped": len(parts) > 1,
                    "occlusion_level": int(label["occlusion_level"]),
                    "point_count": int(label["point_count"]),
                }


def _runs(inside: Bools) -> list[list[int]]:
    """Return the start and the end of each run of true values."""
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())
