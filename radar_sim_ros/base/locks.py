"""One writer at a time for an output. The kernel frees a lock when its process ends."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from radar_sim_ros.errors import UserError

FOLDER_LOCK = ".radar-sim.lock"

_held: set[tuple[int, Path]] = set()
"""The thread and the folder of each `locked_folder` in this process."""


@contextmanager
def locked_file(path: Path, output: Path) -> Iterator[BinaryIO]:
    """Open `path` as an exclusive working file for `output`. It is removed unless renamed."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW, 0o666)

    while True:
        with open(path, "ab", opener=opener) as file:
            # Some network file systems have no locks.
            with suppress(OSError):
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise UserError(
                        f"{output}: another run is writing there; wait for it to end, or choose "
                        "another output"
                    ) from None
            # The last holder may have removed the file between our opening and locking it.
            if _is_at(file, path):
                try:
                    yield file
                finally:
                    if _is_at(file, path):
                        path.unlink()
                return


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.lstat())
    except FileNotFoundError:
        return False


@contextmanager
def created_folder(folder: Path) -> Iterator[None]:
    """Create `folder` and its parents, and afterwards remove the new ones that are empty."""
    added = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in added:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Lock `folder` against other runs, and create it if needed."""
    with created_folder(folder), locked_file(folder / FOLDER_LOCK, folder):
        holder = threading.get_ident(), folder.resolve()
        _held.add(holder)
        try:
            yield
        finally:
            _held.discard(holder)


def writers_lock(folder: Path) -> AbstractContextManager[None]:
    """Lock `folder`, unless this thread already holds its lock."""
    held = (threading.get_ident(), folder.resolve()) in _held
    return nullcontext() if held else locked_folder(folder)
