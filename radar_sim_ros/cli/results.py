"""The output folder: what in it is an earlier run's, and what is the user's own."""

import errno
import math
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from radar_sim_ros import npz
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.recording.bag import INDEX, INFO_TYPE
from radar_sim_ros.ros.bag import UNFINISHED
from radar_sim_ros.settings import read_yaml

PICTURES = ("demo.gif", "demo.png")
BAG_PATTERNS = (INDEX, "*.mcap", "*.db3", f"{UNFINISHED}/*/*")
CLOSING_BYTES = 4 * 2**20
"""Room for a bag's last chunk and its index, and for the pictures."""


def writable_place(folder: Path) -> Path:
    """`folder`, or the nearest above it that exists, once it is known to take files."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"{folder}: cannot be the output folder, since {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"{folder}: cannot write in {nearest}; choose another folder with -o")
    return nearest


def replaceable_results(folder: Path, patterns: Sequence[str], overwrite: bool) -> list[Path]:
    """The files to remove before writing ones that match `patterns`, if that is allowed."""
    writable_place(folder)
    results = _earlier_results(folder)
    foreign = {path for pattern in patterns for path in folder.glob(pattern)}.difference(results)
    if foreign:
        raise UserError(
            f"{folder}: already holds {min(foreign).relative_to(folder)}, which is not from a run "
            "of radar-sim and is never overwritten; choose another folder with -o"
        )
    if results and not overwrite:
        raise UserError(
            f"{folder}: already holds results ({results[0].relative_to(folder)}); choose another "
            "folder with -o, or replace them with --overwrite"
        )
    return results


def remove_results(folder: Path, results: Sequence[Path]) -> None:
    """Remove the files, and the subfolders that this leaves empty."""
    for file in results:
        file.unlink()
    above = {parent for file in results for parent in file.relative_to(folder).parents[:-1]}
    for subfolder in sorted(above, reverse=True):
        with suppress(OSError):
            (folder / subfolder).rmdir()


def free_bytes(folder: Path) -> float:
    disk = shutil.disk_usage(folder)
    # Some network file systems report no size at all.
    return disk.free if disk.total else math.inf


def require_room(folder: Path, frame: Frame) -> None:
    """Stop short of a full disk, since a bag that cannot be closed cannot be read."""
    maps = (m.power_db for m in (frame.range_doppler, frame.range_azimuth) if m)
    size = sum(array.nbytes for array in (frame.adc, frame.points, *maps) if array is not None)
    if free_bytes(folder) < 2 * size + CLOSING_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _earlier_results(folder: Path) -> list[Path]:
    """Each set's index comes after its data, so a removal that is cut short can be repeated."""
    files = _bag_files(folder)
    for info in sorted(folder.glob(f"*/{npz.INFO}")):
        files += npz.written_files(info.parent)
    pictures = [folder / name for name in PICTURES if files and (folder / name).is_file()]
    return pictures + files


def _bag_files(folder: Path) -> list[Path]:
    """A bag that holds our message types, or one that a killed run did not close."""
    files = sorted((folder / UNFINISHED / folder.resolve().name).glob("*"))
    with suppress(UserError, KeyError, TypeError):
        index = read_yaml(folder / INDEX)["rosbag2_bagfile_information"]
        types = [topic["topic_metadata"]["type"] for topic in index["topics_with_message_count"]]
        if INFO_TYPE in types:
            listed = index["relative_file_paths"]
            files += [path for path in sorted(folder.iterdir()) if path.name in listed]
            files.append(folder / INDEX)
    return files
