"""An export's folder. The files are written in a scratch folder, and moved up when complete."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from radar_sim_ros.base.atomic_files import reading
from radar_sim_ros.base.locks import locked_folder
from radar_sim_ros.base.signals import uninterrupted
from radar_sim_ros.errors import UserError

SCRATCH = ".radar-sim-export.partial"
FILE_LIST = ".radar-sim-export"
"""Names all that an export wrote, in one JSON string a line. Nothing else is ever replaced."""


@contextmanager
def export_folder(folder: Path, entries: Collection[str], overwrite: bool) -> Iterator[Path]:
    """Yield a folder to fill with `entries`, which then replace an earlier export in `folder`."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError(f"{folder}: is a file; give -o the name of a folder")
    with locked_folder(folder):
        _replaceable(folder, entries, overwrite)
        scratch = folder / SCRATCH
        new, old = scratch / "new", scratch / "old"
        shutil.rmtree(scratch, ignore_errors=True)  # A killed run may have left it.
        try:
            new.mkdir(parents=True)
            old.mkdir()
            yield new
            with (scratch / FILE_LIST).open("w", encoding="utf-8") as listing:
                for entry in sorted(new.iterdir()):
                    listing.writelines(f"{json.dumps(name)}\n" for name in _walk(new, entry.name))
            earlier = _replaceable(folder, entries, overwrite)
            with uninterrupted():
                for name in earlier:
                    (folder / name).rename(old / name)
                (scratch / FILE_LIST).replace(folder / FILE_LIST)
                for entry in sorted(new.iterdir()):
                    entry.rename(folder / entry.name)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _replaceable(folder: Path, entries: Collection[str], overwrite: bool) -> list[str]:
    """Return an earlier export's entries. Raise if they must stay, or hold other files."""
    written: set[str] = set()
    if (listing := folder / FILE_LIST).exists():
        with reading(listing), listing.open(encoding="utf-8") as lines:
            written = set(map(json.loads, lines))
    names = sorted(p.name for p in folder.iterdir() if p.name in written or p.name in entries)
    if written.intersection(names) and not overwrite:
        raise UserError(
            f"{folder}: holds an export; choose another folder with -o, or replace it with "
            "--overwrite"
        )
    for name in (name for entry in names for name in _walk(folder, entry)):
        if name not in written:
            raise UserError(
                f"{folder}: holds {name}, which radar-sim export did not write and is never "
                "overwritten; move it away, or choose another folder with -o"
            )
    return names


def _walk(root: Path, name: str) -> Iterator[str]:
    """Yield `name` and all the paths below it, without following links."""
    yield name
    if (root / name).is_dir() and not (root / name).is_symlink():
        with os.scandir(root / name) as entries:
            for entry in entries:
                below = f"{name}/{entry.name}"
                yield from _walk(root, below) if entry.is_dir(follow_symlinks=False) else [below]
