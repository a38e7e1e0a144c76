"""The files that make up a rosbag2, whether or not its recorder closed it."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from radar_sim_ros.base.atomic_files import check_version
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.errors import UserError
from radar_sim_ros.recording.bag_layout import INDEX, UNFINISHED, unfinished_files

ROSBAG2_VERSION = 9
STORAGE = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


@dataclass(frozen=True)
class BagFiles:
    paths: list[Path]
    """In the order recorded."""
    closed: bool
    """Whether the recorder closed the bag. If it did, a file that lacks its end is damaged."""
    index: dict[str, Any] = field(default_factory=dict)
    """The contents of metadata.yaml, if there is one."""


def bag_files(path: Path) -> BagFiles:
    """Find a bag's files, given its folder, its metadata.yaml, or one of the files."""
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.name == INDEX:
        path = path.parent
    if path.is_file():
        if path.suffix == ".bag":
            raise UserError(
                f"{path}: is a ROS 1 bag; convert it: rosbags-convert --src BAG --dst NEW"
            )
        if path.name.lower().endswith(STORAGE):
            return BagFiles([path], closed=path.resolve().parent.parent.name != UNFINISHED)
    elif (path / INDEX).is_file():
        return _listed(path)
    elif files := unfinished_files(path) or _unlisted(path):
        return BagFiles(_in_order(path, files), closed=False)
    raise UserError(f"{path}: is not a rosbag2: an .mcap or .db3 file, or a folder of them")


def read_index(path: Path) -> dict[str, Any]:
    index = read_yaml(path).get("rosbag2_bagfile_information")
    if not isinstance(index, dict):
        raise UserError(f"{path}: is not the index of a rosbag2")
    return index


def report_unclosed(path: Path) -> None:
    logging.getLogger(__name__).warning(
        "warning: %s: was not closed, so it is read as far as it was written", path
    )


def _listed(folder: Path) -> BagFiles:
    index = read_index(folder / INDEX)
    try:
        check_version(folder, index["version"], ROSBAG2_VERSION, "rosbag2")
        paths = [folder / Path(name).name for name in index["relative_file_paths"]]
    except (KeyError, TypeError):
        raise UserError(f"{folder / INDEX}: is damaged; move it away to read the bag") from None
    for path in paths:
        if not path.is_file():
            raise UserError(f"{path}: is missing, though {INDEX} lists it")
    return BagFiles(paths, True, index)


def _unlisted(folder: Path) -> list[Path]:
    files = [file for suffix in STORAGE for file in folder.glob(f"*{suffix}") if file.is_file()]
    # The recorder removes a file only once it has compressed all of it.
    return [file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files]


def _in_order(folder: Path, files: list[Path]) -> list[Path]:
    """Sort the parts of a split bag, which a recorder names NAME_0, NAME_1 and so on."""
    bags, numbers = set(), {}
    for file in files:
        parts = re.fullmatch(r"(.*?)(?:_(\d+))?\.(mcap|db3)(?:\.zstd)?", file.name, re.DOTALL)
        assert parts
        bags.add((parts[1], parts[3]))
        numbers[file] = int(parts[2] or 0)
    if len(bags) > 1:
        raise UserError(f"{folder}: has no {INDEX}, and the files of several bags; name one")
    return sorted(files, key=numbers.__getitem__)
