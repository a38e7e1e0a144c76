"""Recognise the files that radar-sim wrote by their contents, and remove them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from radar_sim_ros import npz
from radar_sim_ros.errors import UserError
from radar_sim_ros.recording.bag_files import read_index
from radar_sim_ros.recording.bag_layout import INDEX, UNFINISHED, unfinished_files
from radar_sim_ros.recording.bag_reader import INFO_TYPE
from radar_sim_ros.recording.mcap_reader import writing_library
from radar_sim_ros.recording.mcap_writer import BAG_VERSION

LIBRARIES = ("radar_sim_ros ", "rosbags-")
"""The start of the writer's name in our MCAP headers: after 0.2.0, and up to it."""


def simulation_files(folder: Path) -> list[Path]:
    """Return a simulation's files. Indexes come last, so an interrupted removal can resume."""
    files = _bag_files(folder)
    for info in sorted(folder.glob(f"*/{npz.INFO}")):
        files += npz.written_files(info.parent, npz.FORMAT)
    return regular_files(folder, files)


def regular_files(folder: Path, files: Iterable[Path]) -> list[Path]:
    """Keep the files that are reached without a symbolic link. Links belong to the user."""
    root = folder.resolve()
    return [f for f in files if f.is_file() and f.resolve() == root / f.relative_to(folder)]


def check_removable(folder: Path, files: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Raise if one of `files` is an input, under any name, or cannot be removed."""
    read = {_identity(path): path for path in inputs}
    for file in files:
        if source := read.get(_identity(file)) or read.get(_identity(file.parent)):
            raise UserError(
                f"{folder}: replacing its results would remove the input {source}; choose another "
                "folder with -o"
            )
    for parent in sorted({file.parent for file in files}):
        if not os.access(parent, os.W_OK | os.X_OK):
            raise UserError(f"{folder}: cannot write in {parent}; choose another folder with -o")


def remove_results(folder: Path, results: Sequence[Path]) -> None:
    """Remove the files, and the subfolders that this leaves empty."""
    for file in results:
        file.unlink(missing_ok=True)
    above = {parent for file in results for parent in file.relative_to(folder).parents[:-1]}
    for subfolder in sorted(above, reverse=True):
        with suppress(OSError):
            (folder / subfolder).rmdir()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _bag_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in unfinished_files(folder)
        if not file.stat().st_size or writing_library(file).startswith(LIBRARIES)
    ]
    # A run that was killed while moving its bag out of `unfinished` leaves the index there.
    for path in (*folder.glob(f"{UNFINISHED}/*/{INDEX}"), folder / INDEX):
        with suppress(UserError, KeyError, TypeError, ValueError):
            index = read_index(path)
            types = [item["topic_metadata"]["type"] for item in index["topics_with_message_count"]]
            # `ros2 bag record` of the node's topics has our types too, but names its distribution.
            written_here = (index["ros_distro"], index["version"]) == ("rosbags", BAG_VERSION)
            (name,) = index["relative_file_paths"]
            if written_here and INFO_TYPE in types and index["storage_identifier"] == "mcap":
                files += [folder / Path(name).name, path]
    return files
