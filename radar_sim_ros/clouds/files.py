"""Clouds in text, `.pcd` and `.npy` files: one a frame, or one with a column of frames."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.csv_table import MAX_TABLE_BYTES, NoNumbersError, Table, read_table
from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.capture.array_files import load_npy
from radar_sim_ros.clouds.cloud import CLOUD_POINT, Cloud
from radar_sim_ros.clouds.columns import Choice, Columns, points_in
from radar_sim_ros.clouds.pcd import read_pcd
from radar_sim_ros.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt", ".pcd", ".npy")


def file_clouds(files: list[Path], choices: Mapping[str, Choice]) -> Iterator[tuple[Cloud, str]]:
    """Yield each frame, with the columns that it was read from.

    A frame's number is that in its `frame` column, or else the last in its file's name.
    """
    for position, path in enumerate(files):
        digits = re.findall(r"\d+", path.stem)
        number = int(digits[-1]) if digits else position
        if (columns := _columns(path)) is None:
            yield Cloud(number, np.empty(0, CLOUD_POINT)), ""
            continue
        points, frames, layout = points_in(columns, choices)
        if frames is None or not len(points):
            yield Cloud(number, points), layout
            continue
        if not np.isfinite(frames).all():
            raise UserError(f"{path}: a point has no frame number")
        order = np.argsort(frames, kind="stable")
        numbers, starts = np.unique(frames[order], return_index=True)
        for own, part in zip(numbers.tolist(), np.split(points[order], starts[1:]), strict=True):
            yield Cloud(own, part), layout


def table_columns(table: Table) -> Columns:
    return Columns(str(table.path), table.names or [""] * table.values.shape[1], table.column)


def _columns(path: Path) -> Columns | None:
    """None is a text file with no points: one that is blank, or only a header."""
    if path.suffix.lower() == ".pcd":
        return Columns.of(str(path), read_pcd(path))
    if path.suffix.lower() == ".npy":
        return _array_columns(path)
    try:
        table = read_table(path)
    except NoNumbersError:
        if "\n" in read_text(path, MAX_TABLE_BYTES).strip():
            raise
        return None
    # In a log of a ROS topic, frame_id is the name of a TF frame.
    names = [
        "" if name == "frame_id" and len(set(table.words.get(index, ()))) == 1 else name
        for index, name in enumerate(table.names)
    ]
    return table_columns(replace(table, names=tuple(names)))


def _array_columns(path: Path) -> Columns | None:
    array = load_npy(path)
    if array.dtype.names and array.ndim == 1:
        return Columns.of(str(path), array)
    if not array.size:
        return None
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise UserError(
            f"{path}: is {array.dtype} of shape {array.shape}; a cloud has a row of real numbers "
            "for each point"
        )

    def column(index: int) -> Floats:
        return np.array(array[:, index], float)

    return Columns(str(path), [""] * array.shape[1], column)
