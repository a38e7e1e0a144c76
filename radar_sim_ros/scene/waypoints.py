"""Timed waypoints, from a scenario's list or a CSV file."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, field_validator, model_validator

from radar_sim_ros.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.motion import MAX_COORDINATE, MAX_SPEED, MAX_TIME
from radar_sim_ros.scene.trajectory import Trajectory
from radar_sim_ros.settings import Settings, Vector
from radar_sim_ros.tables import Table, read_table

SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "km": 1e3, "ft": 0.3048}
RADIANS = {"rad": 1.0, "radians": 1.0, **dict.fromkeys(("deg", "degrees", "°"), np.pi / 180)}
COLUMNS = {
    "time": ("time|t|timestamp|stamp", SECONDS),
    "x": ("x|easting", METRES),
    "y": ("y|northing", METRES),
    "z": ("z", METRES),
    "yaw": ("yaw|theta|psi", RADIANS),
}
"""What each column may be called, and the units that may follow its name."""
PREFIX = r"(?:.*(?:pos|pose|position|location)[._ ]?)?"
TUM = ("tx", "ty", "tz")
ECHOED = re.compile(r"field(?:\.point|\.transform\.translation)?\.([xyz]|theta)")
"""What `rostopic echo -p` calls the place in a message that holds no pose."""


class Waypoint(Settings):
    time: float
    position: Vector
    yaw_deg: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_row(cls, row: Any) -> Any:
        if not isinstance(row, list | tuple):
            return row
        if not 3 <= len(row) <= 5:
            raise ValueError(f"should be [time, x, y], with z and yaw_deg if wanted, got {row}")
        return {"time": row[0], "position": row[1:4], "yaw_deg": row[4] if row[4:] else None}

    @field_validator("position", mode="before")
    @classmethod
    def _on_the_ground(cls, place: Any) -> Any:
        return (*place, 0.0) if isinstance(place, list | tuple) and len(place) == 2 else place


_LIST: TypeAdapter[list[Waypoint]] = TypeAdapter(Annotated[list[Waypoint], Field(min_length=1)])


def listed_waypoints(entries: Any) -> Trajectory:
    points = _LIST.validate_python(entries)
    given = [point.yaw_deg for point in points if point.yaw_deg is not None]
    if 0 < len(given) < len(points):
        raise UserError("give yaw_deg at every waypoint, or at none")
    yaw = [np.radians(given)] if given else []
    rows = np.column_stack([[p.time for p in points], [p.position for p in points], *yaw])
    return _checked(rows, lambda row: f"waypoint [{row}]")


def read_waypoints(path: Path) -> Trajectory:
    table = read_table(path)
    table = replace(table, names=_plain_names(table))
    if table.names:
        columns = [_named_column(table, key, *naming) for key, naming in COLUMNS.items()]
    elif not 3 <= (count := table.values.shape[1]) <= 5:
        raise UserError(
            f"{path}: has {count} columns and no header; name the columns, or give time, x, y "
            "and, if wanted, z and yaw_deg"
        )
    else:
        columns = [table.column(n) if n < count else None for n in range(5)]
        columns[4] = None if columns[4] is None else np.radians(columns[4])
    if columns[3] is None:
        columns[3] = np.zeros(len(table.values))
    rows = np.column_stack([column for column in columns if column is not None])
    return _checked(rows, lambda row: f"{path}: line {table.lines[row]}")


def _plain_names(table: Table) -> tuple[str, ...]:
    """The header of a TUM trajectory or of `rostopic echo -p` in our words; any other as it is."""
    names, turns = table.names, table.values[:, 4:]
    if not names and turns.shape[1] == 4 and np.allclose(np.linalg.norm(turns, axis=1), 1, 0.01):
        names = ("time", *TUM, "qx", "qy", "qz", "qw")
    if names[1:4] == TUM:
        return names[0], "x", "y", "z", *names[4:]
    if "%time" in names and any(name.startswith("field.") for name in names):
        # `%time` is when a message arrived, which may be by another clock than its stamp.
        stamp = "field.header.stamp"
        clock = stamp if stamp in names and table.column(stamp).any() else "%time"
        plain = (match[1] if (match := ECHOED.fullmatch(name)) else name for name in names)
        return tuple("time (ns)" if name == clock else name for name in plain)
    return names


def _named_column(table: Table, key: str, names: str, units: Mapping[str, float]) -> Floats | None:
    """The column in SI units, or None if it is optional and absent."""
    pattern = re.compile(rf"{PREFIX}(?:{names})(?:[ _/]*[(\[](.*)[)\]]|[ _/]+(?:in )?(\S+))?")
    matches = {
        n: m[1] or m[2] for n, name in enumerate(table.names) if (m := pattern.fullmatch(name))
    }
    # `yaw_rate` is another column, whereas `yaw (gon)` is this one in a unit that we lack.
    found = {n: unit for n, unit in matches.items() if unit is None or unit in units}
    for n in matches:
        if not found and re.fullmatch(rf"(?:{names})[ _/]*[(\[].*", table.names[n]):
            raise UserError(f"{table.path}: '{table.names[n]}' must be in {', '.join(units)}")
    if not found and key in ("z", "yaw"):
        return None
    if len(found) != 1:
        problem = "more than one column" if found else "no column"
        raise UserError(
            f"{table.path}: {problem} gives {key}; the header has {', '.join(table.names)}"
        )
    [(index, unit)] = found.items()
    values = table.column(index)
    if key == "yaw" and unit is None and np.abs(values).max() > 2 * np.pi + 0.01:
        raise UserError(
            f"{table.path}: '{table.names[index]}' reaches {np.abs(values).max():g}, which is a "
            "lot for radians; name the column yaw_deg or yaw_rad"
        )
    return values * units.get(unit or "", 1.0)


def _checked(rows: Floats, where: Callable[[int], str]) -> Trajectory:
    """`rows` hold time, x, y, z and perhaps yaw; `where` names one for the user."""
    kept = np.flatnonzero(np.append(True, np.diff(rows, axis=0).any(axis=1)))
    if len(kept) < 2:
        raise UserError(f"{where(0)}: is the only one; give two, or a position")
    if np.all(np.diff(rows[kept, 0]) < 0):
        kept = kept[::-1]
    times, points = rows[kept, 0], rows[kept, 1:4]
    for n in np.flatnonzero((np.abs(times) >= MAX_TIME) | (np.abs(points) > MAX_COORDINATE).any(1)):
        raise UserError(
            f"{where(kept[n])}: {times[n]:g} s at {points[n].tolist()} m is out of range; "
            "are the units seconds and metres?"
        )
    seconds, metres = np.diff(times), np.linalg.norm(np.diff(points, axis=0), axis=1)
    for n in np.flatnonzero(seconds <= 0):
        raise UserError(
            f"{where(kept[n + 1])}: times must rise, but {times[n + 1]} follows {times[n]}"
        )
    for n in np.flatnonzero(metres > MAX_SPEED * seconds):
        raise UserError(
            f"{where(kept[n + 1])}: {metres[n]:g} m in {seconds[n]:g} s is over {MAX_SPEED:g} m/s"
        )
    return Trajectory(times, points, rows[kept, 4] if rows.shape[1] > 4 else None)
