"""Lock a command's output folder, check its free space, and replace earlier results."""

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
"""The space reserved for a bag's index and the demo's pictures."""


@dataclass(frozen=True)
class OutputFolder:
    """The folder that a command writes to, and the rules for replacing files in it."""

    folder: Path
    conflicting_paths: Callable[[Path], list[Path]]
    """Finds the existing paths that the command's output would collide with."""
    earlier: Callable[[Path], list[Path]]
    """Finds the files of an earlier run of this command. Only these may be replaced."""
    overwrite: bool
    inputs: Sequence[Path]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder against other runs, and raise at once if it cannot be used."""
        nearest_writable_folder(self.folder)
        with locked_folder(self.folder):
            self._replaceable()
            yield

    def clear_for(self, first: Frame) -> None:
        """Remove the earlier results, after checking that there is space for the first frame."""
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
    """Return `folder` or its nearest existing parent. Raise if that is not writable."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"{folder}: cannot be the output folder, since {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"{folder}: cannot write in {nearest}; choose another folder with -o")
    return nearest


def simulation_results(folder: Path) -> list[Path]:
    """Return the bag or npz frames of an earlier simulation, and the demo's pictures."""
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
    """Return an upper bound on the bytes needed to write `frame` and close the output."""
    size = sum(array.nbytes for array in frame.product_arrays.values())
    return 2 * size + CLOSING_BYTES


def require_room(folder: Path, size: int) -> None:
    """Raise before the disk is full, while a bag can still be closed."""
    if free_bytes(folder) < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def require_room_to_replace(folder: Path, size: int) -> None:
    """Require `size` free bytes, besides the earlier results.

    Removing those may free nothing, because of snapshots and hard links.
    """
    try:
        require_room(folder, size)
        # A quota only shows when the space is allocated.
        with TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        raise UserError(
            f"{folder}: {error.strerror}; the earlier results are kept. Make room for "
            f"{decimal(size)}, which the new ones need to start"
        ) from None
