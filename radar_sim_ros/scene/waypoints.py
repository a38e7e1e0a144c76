"""Timed waypoints, from a scenario's list or a CSV file."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, field_validator, model_validator

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.csv_table import Table, read_table
from radar_sim_ros.base.settings import Settings, Vector, first_few
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.motion import MAX_COORDINATE, MAX_SPEED, MAX_TIME
from radar_sim_ros.scene.pose_logs import SECONDS, normalise_pose_log
from radar_sim_ros.scene.trajectory import JITTER, Trajectory

METRES = {
    **dict.fromkeys(("m", "meters", "metres"), 1.0),
    **dict.fromkeys(("cm", "centimeters", "centimetres"), 1e-2),
    **dict.fromkeys(("mm", "millimeters", "millimetres"), 1e-3),
    "km": 1e3,
    "ft": 0.3048,
}
RADIANS = {"rad": 1.0, "radians": 1.0, **dict.fromkeys(("deg", "degrees", "°"), np.pi / 180)}
COLUMNS = {
    "time": ("time|t|timestamp|stamp", SECONDS),
    "x": ("x|easting", METRES),
    "y": ("y|northing", METRES),
    "z": ("z", METRES),
    "yaw": ("yaw|theta|psi", RADIANS),
}
"""For each column: its accepted names, and the units that may follow the name."""
PREFIX = r"(?:.*(?:pos|pose|position|location|translation)[._/ ]?)?"
LOGGED_STEP = 0.2
"""Seconds. In a log with steps this short, a repeated stamp may be one step too early."""
YAW_JITTER = np.radians(5)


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
    def _default_z(cls, place: Any) -> Any:
        return (*place, 0.0) if isinstance(place, list | tuple) and len(place) == 2 else place


_LIST: TypeAdapter[list[Waypoint]] = TypeAdapter(Annotated[list[Waypoint], Field(min_length=1)])


def listed_waypoints(entries: Any) -> Trajectory:
    points = _LIST.validate_python(entries)
    given = [point.yaw_deg for point in points if point.yaw_deg is not None]
    if 0 < len(given) < len(points):
        raise UserError("give yaw_deg at every waypoint, or at none")
    yaw = [np.radians(given)] if given else []
    rows = np.column_stack([[p.time for p in points], [p.position for p in points], *yaw])
    return _validated_trajectory(rows, lambda row: f"waypoint [{row}]")


def read_waypoints(path: Path) -> Trajectory:
    table = normalise_pose_log(read_table(path))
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
    # Skip rows without a position: they belong to another topic, or tracking was lost.
    has_position = np.isfinite([column for column in columns[1:4] if column is not None]).any(
        axis=0
    )
    if not has_position.any():
        raise UserError(f"{path}: no row gives a position")
    if columns[3] is None:
        columns[3] = np.zeros(len(table.values))
    rows = np.column_stack([column for column in columns if column is not None])[has_position]
    lines = table.lines[has_position]
    if np.isnan(rows).any():
        row, column = np.argwhere(np.isnan(rows))[0]
        raise UserError(
            f"{path}: line {lines[row]}: column '{list(COLUMNS)[column]}' needs a number"
        )
    return _validated_trajectory(rows, lambda row: f"{path}: line {lines[row]}")


def _named_column(table: Table, key: str, names: str, units: Mapping[str, float]) -> Floats | None:
    """Return a column in SI units, with NaN in empty cells. An absent z or yaw gives None."""
    pattern = re.compile(rf"{PREFIX}(?:{names})(?:[ _/]*[(\[](.*)[)\]]|[ _/]+(?:in )?(\S+))?")
    matches = {
        n: m[1] or m[2] for n, name in enumerate(table.names) if (m := pattern.fullmatch(name))
    }
    # `yaw_rate` is a different quantity, whereas `yaw (gon)` is the yaw in an unsupported unit.
    found = {n: unit for n, unit in matches.items() if unit is None or unit in units}
    for n in matches:
        if not found and re.fullmatch(rf"(?:{names})[ _/]*[(\[].*", table.names[n]):
            raise UserError(f"{table.path}: '{table.names[n]}' must be in {_unit_names(units)}")
    if not found and key in ("z", "yaw"):
        return None
    if len(found) != 1:
        problem = "more than one column" if found else "no column"
        raise UserError(
            f"{table.path}: {problem} gives {key}; the header has "
            + first_few([name for name in table.names if name], 30)
        )
    [(index, unit)] = found.items()
    values = table.column(index, gaps=True)
    largest = np.abs(np.nan_to_num(values)).max()
    if key == "yaw" and unit is None and largest > 2 * np.pi + 0.01:
        raise UserError(
            f"{table.path}: '{table.names[index]}' reaches {largest:g}, which is a "
            "lot for radians; name the column yaw_deg or yaw_rad"
        )
    return values * units.get(unit or "", 1.0)


def _unit_names(units: Mapping[str, float]) -> str:
    """List the units, each by its first spelling."""
    return ", ".join(next(n for n in units if units[n] == s) for s in dict.fromkeys(units.values()))


def _first_true(mask: Bools | np.bool_) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def _validated_trajectory(rows: Floats, where: Callable[[int], str]) -> Trajectory:
    """Validate rows of time, x, y, z and optional yaw. `where` names a row in errors."""
    if (n := _first_true(np.abs(rows[:, 0]) >= MAX_TIME)) is not None:
        time = rows[n, 0]
        unit = next((u for u in ("ms", "us") if abs(time) * SECONDS[u] < MAX_TIME), "ns")
        raise UserError(
            f"{where(n)}: the time {time:g} is too large for seconds; if it is in {unit}, give "
            f"seconds, or name a file's column 'time ({unit})'"
        )
    if (n := _first_true((np.abs(rows[:, 1:4]) > MAX_COORDINATE).any(axis=1))) is not None:
        raise UserError(f"{where(n)}: {rows[n, 1:4].tolist()} is out of range; is it in metres?")
    kept = _first_of_each_stamp(rows, where)
    if len(kept) < 2:
        raise UserError(f"{where(0)}: is the only waypoint; give at least two, or use position")
    if np.all(np.diff(rows[kept, 0]) < 0):
        kept = kept[::-1]
    times, points = rows[kept, 0], rows[kept, 1:4]
    seconds, metres = np.diff(times), np.linalg.norm(np.diff(points, axis=0), axis=1)
    if (n := _first_true(seconds <= 0)) is not None:
        raise UserError(
            f"{where(kept[n + 1])}: times must rise, but {times[n + 1]} follows {times[n]}"
        )
    if (n := _first_true(metres > MAX_SPEED * seconds)) is not None:
        raise UserError(
            f"{where(kept[n + 1])}: {metres[n]:g} m in {seconds[n]:g} s is over {MAX_SPEED:g} m/s"
        )
    return Trajectory(times, points, rows[kept, 4] if rows.shape[1] > 4 else None)


def _first_of_each_stamp(rows: Floats, where: Callable[[int], str]) -> Ints:
    """Return the index of the first row of each stamp, and check that its repeats agree.

    Loggers repeat a stamp when they round it, or get two messages in one tick of their clock.
    """
    new = np.append(True, np.diff(rows[:, 0]) != 0)
    kept, stamp = np.flatnonzero(new), np.cumsum(new) - 1
    steps = np.diff(rows[kept], axis=0)
    logged = np.abs(steps[:, 0]) <= LOGGED_STEP
    lengths = np.pad(np.linalg.norm(steps[:, 1:4], axis=1) * logged, 1)
    allowed = JITTER + np.maximum(lengths[:-1], lengths[1:])
    offsets = rows - rows[kept[stamp]]
    metres = np.linalg.norm(offsets[:, 1:4], axis=1)
    turns = np.abs(np.angle(np.exp(1j * offsets[:, 4:].sum(axis=1))))
    if (n := _first_true((metres > allowed[stamp]) | (turns > YAW_JITTER))) is not None:
        turned = f" and {np.degrees(turns[n]):.3g} degrees" if turns[n] > YAW_JITTER else ""
        raise UserError(
            f"{where(n)}: times must rise, but {rows[n, 0]} comes again, {metres[n]:.3g} m{turned} "
            "from where it was first; keep one body, and one row for each time"
        )
    return kept
