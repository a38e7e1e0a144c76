"""The output folder of a command: who may write there, and what in it may be replaced."""

import errno
import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from PIL import Image
from rich.filesize import decimal

from radar_sim_ros.base.locks import locked_folder
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.recording.results import (
    check_removable,
    regular_files,
    remove_results,
    simulation_files,
)

PICTURES = ("demo.gif", "demo.png")
CLOSING_BYTES = 4 * 2**20
"""Room for a bag's index, and for the pictures."""


@dataclass(frozen=True)
class OutputFolder:
    """What a command writes."""

    folder: Path
    conflicting_paths: Callable[[Path], list[Path]]
    """Finds what has a name that the command needs in the folder."""
    earlier: Callable[[Path], list[Path]]
    """Finds the files of an earlier run of this kind, which are all that it may replace."""
    overwrite: bool
    inputs: Sequence[Path]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and refuse at once a folder that cannot be used."""
        nearest_writable_folder(self.folder)
        with locked_folder(self.folder):
            self._replaceable()
            yield

    def clear_for(self, first: Frame) -> None:
        """Remove the earlier results, once the first new frame is sure to be written."""
        if results := self._replaceable():
            require_room_to_replace(self.folder, room_for(first))
            remove_results(self.folder, results)

    def _replaceable(self) -> list[Path]:
        folder, results = self.folder, self.earlier(self.folder)
        if foreign := set(self.conflicting_paths(folder)).difference(results):
            raise UserError(
                f"{folder}: already holds {min(foreign).relative_to(folder)}, which is not from a "
                "run of this command and is never overwritten; choose another folder with -o"
            )
        check_removable(folder, results, self.inputs)
        if results and not self.overwrite:
            raise UserError(
                f"{folder}: already holds results ({results[0].relative_to(folder)}); choose "
                "another folder with -o, or replace them with --overwrite"
            )
        return results


def nearest_writable_folder(folder: Path) -> Path:
    """`folder`, or the nearest above it that exists, once it is known to take files."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"{folder}: cannot be the output folder, since {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"{folder}: cannot write in {nearest}; choose another folder with -o")
    return nearest


def simulation_results(folder: Path) -> list[Path]:
    """The bag or the frames of an earlier simulation, and the demo's pictures of them."""
    files = simulation_files(folder)
    pictures = regular_files(folder, [folder / name for name in PICTURES if files])
    return [*filter(_is_demo_picture, pictures), *files]


def _is_demo_picture(path: Path) -> bool:
    from radar_sim_ros.plots.animation import HEIGHT, WIDTH

    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.size == (WIDTH, HEIGHT)
    return False


def free_bytes(folder: Path) -> float:
    disk = shutil.disk_usage(folder)
    # Some network file systems report no size at all.
    return disk.free if disk.total else math.inf


def room_for(frame: Frame) -> int:
    """Bytes that are enough to write `frame` and then close the output."""
    size = sum(array.nbytes for array in frame.product_arrays.values())
    return 2 * size + CLOSING_BYTES


def require_room(folder: Path, size: int) -> None:
    """Stop short of a full disk, while a bag can still be closed."""
    if free_bytes(folder) < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def require_room_to_replace(folder: Path, size: int) -> None:
    """The earlier results do not count as room: snapshots and links can keep it taken."""
    try:
        require_room(folder, size)
        # Only taking the room shows a quota.
        with TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        raise UserError(
            f"{folder}: {error.strerror}; the earlier results are kept. Make room for "
            f"{decimal(size)}, which the new ones need to start"
        ) from None
