"""Antenna patterns from CSV files: two cuts side by side, or a row for each direction."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.csv_table import Table, read_table
from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError

CUT_COLUMNS = ("angle_deg", "azimuth_gain_dbi", "elevation_gain_dbi")
GRID_COLUMNS = ("azimuth_deg", "elevation_deg", "gain_dbi")
PHASE_COLUMNS = ("phase_deg", "azimuth_phase_deg", "elevation_phase_deg")


def read_pattern(path: Path) -> dict[str, Any]:
    """Read a CSV file into the keys of a `Pattern`, so that a recording does not need the file."""
    table = read_table(path)
    table = replace(table, names=tuple("_".join(re.findall("[a-z]+", n)) for n in table.names))
    for name in table.names:
        if "phase" in name and name not in PHASE_COLUMNS:
            raise UserError(f"{path}: {unknown('phase column', name, PHASE_COLUMNS)}")
    if set(CUT_COLUMNS) <= set(table.names):
        return {"cuts": {plane: _cut(table, plane) for plane in ("azimuth", "elevation")}}
    if set(GRID_COLUMNS) <= set(table.names):
        return {"table": _grid(table)}
    raise UserError(
        f"{path}: a pattern needs a header with {', '.join(CUT_COLUMNS)}, or with "
        f"{', '.join(GRID_COLUMNS)}; it has {', '.join(table.names) or 'none'}"
    )


def _cut(table: Table, plane: str) -> dict[str, Any]:
    """Read one plane's cut, skipping the rows that leave its gain empty."""
    given = np.isfinite(table.column(f"{plane}_gain_dbi", gaps=True))
    table = replace(table, values=table.values[given], lines=table.lines[given])
    angles, rows = np.unique(_signed_angles(table, "angle_deg"), return_inverse=True)
    cut = {"angle_deg": angles.tolist()}
    for name in ("gain_dbi", "phase_deg"):
        if f"{plane}_{name}" in table.names:
            cut[name] = _values_by_cell(table, f"{plane}_{name}", rows, len(angles)).tolist()
    return cut


def _grid(table: Table) -> dict[str, Any]:
    azimuth, columns = np.unique(_signed_angles(table, "azimuth_deg"), return_inverse=True)
    elevation, rows = np.unique(table.column("elevation_deg"), return_inverse=True)
    cells, count = rows * len(azimuth) + columns, len(azimuth) * len(elevation)
    if len(np.unique(cells)) < count:
        raise UserError(
            f"{table.path}: needs a row for each pair of its {len(azimuth)} azimuths and "
            f"{len(elevation)} elevations, and has {len(np.unique(cells))} of those {count}"
        )
    grid = {"azimuth_deg": azimuth.tolist(), "elevation_deg": elevation.tolist()}
    for name in ("gain_dbi", "phase_deg"):
        if name in table.names:
            grid[name] = (
                _values_by_cell(table, name, cells, count).reshape(len(elevation), -1).tolist()
            )
    return grid


def _signed_angles(table: Table, name: str) -> Floats:
    """Angles from 0 to 360 become -180 to 180."""
    angles = table.column(name)
    return np.where(angles > 180, angles - 360, angles)


def _values_by_cell(table: Table, name: str, cells: np.ndarray, count: int) -> Floats:
    """Return a column's values by cell. Repeated directions, such as 0 and 360, must agree."""
    given, values = table.column(name, gaps=True), np.empty(count)
    if np.isnan(given).any():
        raise UserError(f"{table.path}: line {table.lines[np.isnan(given)][0]}: {name} is empty")
    values[cells] = given
    clashes = np.flatnonzero(abs(values[cells] - given) > 0.1)
    if len(clashes):
        line = table.lines[clashes[0]]
        raise UserError(f"{table.path}: line {line}: its angle comes again with another {name}")
    return values
