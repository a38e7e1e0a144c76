"""Recognise the pose logs of other tools by their header or layout, and normalise them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.csv_table import Table, read_table
from radar_sim_ros.base.user_files import is_file
from radar_sim_ros.errors import UserError

POSITION_COLUMN = re.compile(r"(?:[tp]_?|p_[a-z]+_[a-z]+_)([xyz])( *[(\[].*|_[mck]?m)?")
"""TUM's and Vicon's `tx`, OpenVINS's `px` and EuRoC's `p_RS_R_x`, with any unit."""
MESSAGE_POSITION = re.compile(
    r"(|.*?[./])(?:pose[./])*(position|point|(?:transform[./])?translation)[./]x"
)
"""The topic and field of a position, in a ROS message that was flattened into columns."""
TIME_COLUMN = re.compile(r"(t|time|timestamp|stamp)( *[(\[]|$)")
WHOLE_SECONDS = re.compile(r"(.*?)(?:sec|secs|seconds)")
NANOSECONDS = ("nsec", "nsecs", "nanosec", "nanoseconds")
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\u03bcs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", *NANOSECONDS), 1e-9),
}
STAMP = re.compile(r"(.*?) ?(?:header ?)?(?:time ?)?stamp ?(.*)")
"""The topic and the unit in the words of a stamp column's name."""


def normalise_pose_log(table: Table) -> Table:
    """Give a known log the column names of a waypoint file. Return any other table unchanged."""
    if not table.names:
        return _by_layout(table)
    if "frame" in table.names and any("length units" in row for row in table.titles):
        return _motive(table)
    if any("no_of_frames" in row for row in table.titles):
        return _qualisys(table)
    if {"frame", "sub frame"} <= set(table.names) and not _has_time(table):
        table = _vicon_clock(table)
    if "p_rs_r_x" in "".join(table.names):
        table = _renamed(table, {"timestamp": "time (ns)"})  # Some EuRoC files omit the unit.
    if table.names == ("", "x", "y", "z", "qw", "qx", "qy", "qz"):
        table = _renamed(table, {"": "time"})  # evo's data frame has its stamps as the index.
    if not any(re.match(r"x\b|x_|.*(pos|position|location)[._/ ]?x", n) for n in table.names):
        renames = {
            n: m[1] + (m[2] or "") for n in table.names if (m := POSITION_COLUMN.fullmatch(n))
        }
        table = _renamed(table, renames)
    if {"%time", "__time"} & set(table.names):
        return _messages(table)
    if any("header" in name for name in table.names):
        table = _with_header_stamps(table)
    if not _has_time(table):
        for name in table.names:
            if (stamps := _split_stamps(table, name)) is not None:
                others = (n for n in table.names if n == name or n.endswith(NANOSECONDS))
                return _with_time(_renamed(table, dict.fromkeys(others, "")), stamps)
    return table


def _has_time(table: Table) -> bool:
    return any(TIME_COLUMN.match(name) for name in table.names)


def _renamed(table: Table, names: Mapping[str, str]) -> Table:
    return replace(table, names=tuple(names.get(name, name) for name in table.names))


def _with_time(table: Table, seconds: Floats) -> Table:
    values = np.column_stack([table.values, seconds])
    return replace(table, names=(*table.names, "time (s)"), values=values)


def _position_table(
    table: Table, time: Floats, position: Sequence[Floats], unit: str = "m"
) -> Table:
    names = ("time (s)", *(f"{axis} ({unit})" for axis in "xyz"))
    return Table(
        table.path, names, np.column_stack([time, *position]), table.lines, {}, frozenset()
    )


def _split_stamps(table: Table, name: str) -> Floats | None:
    """Return stamps in seconds, if column `name` has whole seconds and another has nanoseconds."""
    if whole := WHOLE_SECONDS.fullmatch(name):
        for part in (whole[1] + ending for ending in NANOSECONDS):
            if part in table.names:
                return table.column(name, gaps=True) + table.column(part, gaps=True) * 1e-9
    return None


def _by_layout(table: Table) -> Table:
    values, width = table.values, table.values.shape[1]
    if width == 12 and _are_ones(np.linalg.norm(values.reshape(-1, 3, 4)[..., :3], axis=2)):
        return _kitti(table)
    complete = np.isfinite(values[:, :4]).all(axis=1)
    # TUM's layout, or EuRoC's, which has more columns after these.
    if width >= 8 and _are_ones(np.linalg.norm(values[complete, 4:8], axis=1)):
        return replace(table, names=("time", "x", "y", "z", *[""] * (width - 4)))
    # `ros2 topic echo --csv` has a stamp in two parts, one or two frames, and then the fields.
    start = 2 + int(np.isfinite(values[:, 2:5]).any(axis=0).argmax()) if width > 5 else 2
    if start > 2 and width - start in (3, 7, 43, 85) and not (values[:, :2] % 1).any():
        stamps = table.column(0) + table.column(1) * 1e-9
        return _position_table(table, stamps, [table.column(start + axis) for axis in range(3)])
    return table


def _are_ones(lengths: Floats) -> bool:
    known = lengths[np.isfinite(lengths)]
    return len(known) > 0 and np.allclose(known, 1, atol=0.01)


def _kitti(table: Table) -> Table:
    """Read KITTI poses: each row is a 3 by 4 matrix, and the times are in a separate file."""
    path = table.path
    candidates: list[Path] = [
        path.with_name(f"{path.stem}_times.txt"),
        path.parent.parent / "sequences" / path.stem / "times.txt",
        path.with_name("times.txt"),
    ]
    if (file := next(filter(is_file, candidates), None)) is None:
        raise UserError(
            f"{path}: holds KITTI poses, which have no times; put their times.txt beside it"
        )
    times = read_table(file).column(0)
    if len(times) != len(table.values):
        raise UserError(f"{path}: has {len(table.values)} poses, and {file} {len(times)} times")
    poses = np.column_stack([table.column(n) for n in range(12)]).reshape(-1, 3, 4)
    x, y, z = poses[..., 3].T
    # KITTI's own poses are a camera's, which travels along its z. A lidar's travels along its x.
    travel = np.einsum("nij,ni->j", poses[:-1, :, :3], np.diff(poses[..., 3], axis=0))
    return _position_table(table, times, (z, -x, -y) if np.abs(travel).argmax() == 2 else (x, y, z))


def _messages(table: Table) -> Table:
    """Read the output of `rostopic echo -p`, or a PlotJuggler export."""
    found = [m for name in table.names if (m := MESSAGE_POSITION.fullmatch(name))]
    if len(found) > 1:
        fields = ", ".join(match[0][:-2] for match in found)
        raise UserError(f"{table.path}: holds several positions ({fields}); export only one")
    # A Pose2D or a Point is at the top of its message.
    planar = [name for name in table.names if name == "field.x" or name.endswith("/theta")]
    if found:
        topic, field = found[0][1][:-1], found[0][0][:-1]
    elif len(planar) == 1:
        field = planar[0].removesuffix("x").removesuffix("theta")
        topic = field[:-1]
    else:
        return _renamed(table, {"__time": "time (s)", "%time": "time (ns)"})
    arrival, separator, scale = (
        ("%time", ".", 1e-9) if "%time" in table.names else ("__time", "/", 1.0)
    )
    seconds = _header_stamps(table, topic, scale)
    # Prefer the header's stamp, as the arrival time may come from a different clock.
    if seconds is None or not np.nan_to_num(seconds).any():
        seconds = table.column(arrival) * scale
    orientation = field.replace("position", "orientation").replace("translation", "rotation")
    yaws = [
        n
        for n in (f"{orientation}yaw_deg", f"{orientation}yaw", f"{field}theta")
        if n in table.names
    ]
    renames = {f"{field}{axis}": axis for axis in "xyz"}
    renames |= {name: name.rpartition(separator)[2] for name in yaws[:1]}
    return _with_time(_renamed(table, dict.fromkeys(table.names, "") | renames), seconds)


def _with_header_stamps(table: Table) -> Table:
    """In any other table of flattened messages, prefer their stamps to the arrival time."""
    found = [m for name in table.names if (m := MESSAGE_POSITION.fullmatch(name))]
    seconds = _header_stamps(table, found[0][1][:-1], 1.0) if len(found) == 1 else None
    if seconds is None or not np.nan_to_num(seconds).any():
        return table
    times = (name for name in table.names if "stamp" in name or TIME_COLUMN.match(name))
    return _with_time(_renamed(table, dict.fromkeys(times, "")), seconds)


def _header_stamps(table: Table, topic: str, scale: float) -> Floats | None:
    """Return a topic's stamps in seconds, if it has any. `scale` is for a column with no unit."""
    own = " ".join(re.findall(r"[^\W_]+", topic))
    units = {}
    for name in table.names:
        stamp = STAMP.fullmatch(" ".join(re.findall(r"[^\W_]+", name)))
        if stamp and stamp[1] in ("", own):
            units[name] = {"": scale, **SECONDS}.get(stamp[2], 0.0)
    if not units:
        return None
    if 0 in units.values() or (len(units) > 1 and sorted(units.values()) != [1e-9, 1.0]):
        raise UserError(
            f"{table.path}: cannot read a stamp from {', '.join(units)}; name that column "
            f"'{topic}/header/stamp (s)'"
        )
    return np.sum([table.column(name, gaps=True) * unit for name, unit in units.items()], axis=0)


def _motive(table: Table) -> Table:
    """Read an OptiTrack Motive export. Rows above the header describe the columns, and y is up."""
    settings = dict(pairwise(next(row for row in table.titles if "length units" in row)))
    kinds = next((row for row in table.titles if "type" in row[:2]), ())
    columns = [n for n, word in enumerate(table.titles[-1]) if word == "position"]
    columns = [n for n in columns if kinds[n : n + 1] == ("rigid body",)] or columns
    if len(columns) != 3:
        raise UserError(
            f"{table.path}: holds {len(columns) // 3} positions; export one rigid body from Motive"
        )
    x, y, z = (table.column(n, gaps=True) for n in columns)
    time = table.column("time (seconds)" if "time (seconds)" in table.names else "time")
    return _position_table(table, time, (x, -z, y), settings.get("length units", "m"))


def _qualisys(table: Table) -> Table:
    """Read a Qualisys export. Positions are in millimetres, and zero when the body is not seen."""
    columns = [n for n, name in enumerate(table.names) if name.split()[-1:] == ["x"]]
    if len(columns) != 1:
        raise UserError(f"{table.path}: holds {len(columns)} positions; export one body from QTM")
    position = np.array([table.column(columns[0] + axis, gaps=True) for axis in range(3)])
    position[:, ~position.any(axis=0)] = np.nan
    return _position_table(table, table.column("time"), list(position), "mm")


def _vicon_clock(table: Table) -> Table:
    """Add a time column. Frames count from 1, and a line above the header gives the frame rate."""
    rates = [row[0] for row in table.titles if len(row) == 1 and re.fullmatch(r"\d+\.?\d*", row[0])]
    if len(rates) != 1 or not float(rates[0]):
        raise UserError(f"{table.path}: has Vicon's frames, but no frame rate above its header")
    return _with_time(table, (table.column("frame") - 1) / float(rates[0]))
