"""Links made of point scatterers, and the scenario's targets of a stated RCS."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from radar_sim_ros.base.csv_table import read_table
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.model import AspectTable, Link, Model, PointScatterer, Progress, Surface
from radar_sim_ros.scene.motion import State

MAX_RCS_DBSM = 100.0
TARGET_SIZE = (0.2, 0.2, 0.2)
"""Metres: the box of a target's label and marker, unless it has a `size`."""
ANCHOR = 1e-3 * np.array([[2.0, 0, 0], [-1, 2, 0], [-1, -2, 0]])
"""The corners of the triangle that holds a scatterer, about its centroid."""
OCTAHEDRON = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)])
"""Triangles over the vertices +x, +y, +z, -x, -y and -z."""
ASPECT_COLUMNS = ("aspect_deg", "aspect", "azimuth_deg", "azimuth")
RCS_COLUMNS = ("rcs_dbsm",)
STATED_RCS: TypeAdapter[float | list[tuple[float, float]] | Path] = TypeAdapter(
    Annotated[
        FiniteFloat | Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=1)] | Path,
        Field(union_mode="left_to_right"),
    ]
)


def scatterer_link(
    positions: Sequence[Vector],
    scatterers: Sequence[PointScatterer],
    joint: Callable[[Progress], State] | None = None,
) -> Link:
    """Return a link with a scatterer at each position. Other links can shadow them."""
    vertices = (np.array(positions, float)[:, None] + ANCHOR).reshape(-1, 3)
    anchors = Surface("scatterers", "metal", vertices, np.arange(len(vertices)).reshape(-1, 3))
    return Link((anchors,), joint, scatterers=tuple(scatterers))


def target_model(rcs_dbsm: float | AspectTable, swerling: int, size: Vector | None) -> Model:
    """Return one scatterer at the origin, inside a marker that only labels and pictures show."""
    level, table = (0.0, rcs_dbsm) if isinstance(rcs_dbsm, tuple) else (rcs_dbsm, ())
    point = PointScatterer(level, aspects=table, swerling=swerling, stated=True)
    link, axes = scatterer_link([(0, 0, 0)], [point]), np.diag(size or TARGET_SIZE) / 2
    marker = Surface("marker", "metal", np.vstack([axes, -axes]), OCTAHEDRON)
    return Model((Link((*link.surfaces, marker), scatterers=link.scatterers),), "reflector")


def stated_rcs(given: Any, folder: Path) -> float | AspectTable:
    """Check the value of `rcs_dbsm`, and read its file if it names one."""
    try:
        value = STATED_RCS.validate_python(given)
    except ValidationError:
        raise ValueError(
            f"should be a number, rows of [aspect_deg, rcs_dbsm] or a CSV file, got {given!r:.80}"
        ) from None
    if isinstance(value, float):
        return _aspect_table([(0.0, value)])[0][1]
    try:
        return _aspect_table(value) if isinstance(value, list) else _read(path_in(folder, value))
    except UserError as error:
        raise ValueError(str(error)) from None


def _read(path: Path) -> AspectTable:
    """Read a CSV file of aspects in degrees and RCS in dBsm."""
    table = read_table(path)
    if not table.names and table.values.shape[1] != 2:
        raise UserError(f"{path}: needs two columns, or a header with aspect_deg and rcs_dbsm")
    typed = {"_".join(re.findall(r"[a-z0-9]+", name)): name for name in table.names}
    keys = [
        next((typed[name] for name in names if name in typed), names[0]) if typed else number
        for number, names in enumerate((ASPECT_COLUMNS, RCS_COLUMNS))
    ]
    try:
        return _aspect_table(np.column_stack([table.column(key) for key in keys]).tolist())
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def _aspect_table(rows: Sequence[Sequence[float]]) -> AspectTable:
    """Sort the rows over one turn. A table from 0 to 180 degrees stands for both sides."""
    aspects = [aspect for aspect, _ in rows]
    if max(aspects) - min(aspects) > 360:
        raise ValueError("the aspects span more than 360 degrees; give one turn")
    if len(set(aspects)) < len(set(map(tuple, rows))):
        raise ValueError("an aspect is listed with two values; give one RCS for each")
    if max(level for _, level in rows) > MAX_RCS_DBSM:
        raise ValueError(f"an RCS is over the limit of {MAX_RCS_DBSM:g} dBsm; give dBsm, not m^2")
    sides = (1, -1) if (min(aspects), max(aspects)) == (0, 180) else (1,)
    turn = {
        side * aspect % 360: level for side in sides for aspect, level in sorted(map(tuple, rows))
    }
    return tuple(sorted(turn.items()))
