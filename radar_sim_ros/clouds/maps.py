"""Range-azimuth maps of any radar, and their distributions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import ndimage

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.capture.array_files import load_npy
from radar_sim_ros.capture.reading import files_in
from radar_sim_ros.clouds.boxes import label_boxes
from radar_sim_ros.clouds.cloud import from_polar, inside
from radar_sim_ros.clouds.reading import recorded_frames
from radar_sim_ros.clouds.statistics import BOX_MARGIN, Distributions, Measure, Sample, collected
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.maps import PowerMap

BRIGHT_DB = 10.0
"""A cell is bright if it is this far over its map's median."""
SAMPLED_CELLS = 1000
"""From each band of each map, for the distribution of levels."""

Extent = tuple[float, float, float, float]
"""The range of the first and last rows in m, and the azimuth of the first and last columns in
degrees."""


@dataclass(frozen=True, eq=False)
class LabelledMap:
    power: PowerMap
    boxes: Records | None = None


def recorded_maps(path: Path, radar: str | None) -> Iterator[LabelledMap]:
    for frame, recorded in recorded_frames(path, radar, "range_azimuth", ["labels"]):
        assert frame.range_azimuth
        boxes = None if frame.labels is None else label_boxes(frame.labels, recorded.classes)
        yield LabelledMap(frame.range_azimuth, boxes)


def array_maps(path: Path, extent: Extent) -> Iterator[LabelledMap]:
    """Read `.npy` files of (range, azimuth) or (frames, range, azimuth) in dB."""
    near, far, first, last = extent
    if not (0 <= near < far < np.inf and first != last and max(abs(first), abs(last)) <= 180):
        raise UserError("--extent: give rising ranges in metres, and then two azimuths in degrees")
    if not (files := files_in(path, [".npy"])):
        raise UserError(f"{path}: holds no .npy file, which --extent is for")
    for file in files:
        array = load_npy(file)
        if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or min(array.shape[-2:]) < 2:
            raise UserError(
                f"{file}: is {array.dtype} of shape {array.shape}; a map is real numbers in dB, of "
                "shape (range, azimuth) or (frames, range, azimuth)"
            )
        rows, columns = array.shape[-2:]
        axes = (
            np.linspace(near, far, rows),
            np.radians(np.linspace(min(first, last), max(first, last), columns)),
        )
        for image in array.reshape(-1, rows, columns):
            if not np.isfinite(image).all():
                raise UserError(f"{file}: holds NaN or infinity")
            rising = image[:, :: 1 if first < last else -1]
            yield LabelledMap(PowerMap(np.array(rising, np.float32), *axes))


def shared_view(power: PowerMap, other: PowerMap) -> PowerMap:
    """Crop a map to the ranges and azimuths that `other` has too."""
    rows, columns = (
        (own >= its[0] - 1e-6) & (own <= its[-1] + 1e-6)
        for own, its in ((power.range, other.range), (power.columns, other.columns))
    )
    if min(rows.sum(), columns.sum()) < 2:
        raise UserError("the two radars' maps cover no common ranges and azimuths")
    return PowerMap(power.power_db[rows][:, columns], power.range[rows], power.columns[columns])


def map_distributions(maps: Iterable[LabelledMap], edges: Sequence[float]) -> Distributions:
    """Levels count from each map's median, so that the radar's gain cancels."""
    bands = list(pairwise(edges))
    return collected(sample for each in maps for sample in _samples(each, bands))


def _samples(frame: LabelledMap, bands: list[tuple[float, float]]) -> Iterator[Sample]:
    power, rng = frame.power, np.random.default_rng(0)
    level = power.power_db - np.median(power.power_db)
    bright = level > BRIGHT_DB
    peaks = bright & (level == ndimage.maximum_filter(level, 3))
    for band in (None, *bands):
        near, far = band or (0, np.inf)
        if (rows := (near <= power.range) & (power.range < far)).any():
            yield Measure("level", "dB", band), rng.choice(level[rows].ravel(), SAMPLED_CELLS)
            yield Measure("peak level", "dB", band), level[rows].max()
            yield Measure("share of bright cells", "%", band), 100 * bright[rows].mean()
            yield Measure("peaks a frame", "", band), peaks[rows].sum()
    down, across = np.nonzero(peaks)
    yield Measure("range of a peak", "m"), power.range[down]
    yield Measure("azimuth of a peak", "deg"), np.degrees(power.columns[across])
    yield Measure("width of a peak", "deg"), _widths(level, down, across, power.columns)
    if frame.boxes is not None:
        ranges, azimuths = (
            a.ravel() for a in np.meshgrid(power.range, power.columns, indexing="ij")
        )
        cells = from_polar(ranges, azimuths, 0 * ranges, 0 * ranges, level.ravel())
        for box in frame.boxes:
            distance, own = (
                np.hypot(box["x"], box["y"]),
                cells["level"][inside(cells, box, BOX_MARGIN)],
            )
            for band in bands:
                if len(own) and band[0] <= distance < band[1]:
                    yield Measure("peak level", "dB", band, str(box["class"])), own.max()


def _widths(level: Floats, rows: np.ndarray, columns: np.ndarray, azimuths: Floats) -> Floats:
    """Degrees across which each peak stays within 3 dB of its top."""
    lower, index = level[rows] < level[rows, columns, None] - 3, np.arange(len(azimuths))
    left = np.where(lower & (index < columns[:, None]), index, -1).max(axis=1, initial=-1)
    right = np.where(lower & (index > columns[:, None]), index, len(index)).min(
        axis=1, initial=len(index)
    )
    return np.asarray((right - left - 1) * np.degrees(azimuths[1] - azimuths[0]))
