"""A data set's folder. Each sequence is made in a scratch folder and then renamed into it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from radar_sim_ros.base.atomic_files import atomic_file
from radar_sim_ros.base.locks import writers_lock
from radar_sim_ros.dataset.manifest import MANIFEST, SCENARIO, SEQUENCES, Manifest, read_manifest
from radar_sim_ros.errors import UserError
from radar_sim_ros.recording.results import check_removable, regular_files, simulation_files

SCRATCH = ".unfinished"
SCRATCH_PATTERN = f"{SCRATCH}/{'[0-9a-f]' * 32}"
"""Matches the scratch folder of each run."""


def missing_sequences(folder: Path, plan: Manifest, overwrite: bool) -> list[int]:
    """Return the sequences still to make. Raise if `folder` holds a different data set."""
    if not os.path.lexists(folder / MANIFEST):
        if os.path.lexists(folder / SEQUENCES):
            raise UserError(
                f"{folder}: already holds {SEQUENCES} with no {MANIFEST}, which is never "
                "overwritten; choose another folder with -o"
            )
        return list(range(len(plan.sequences)))
    earlier = read_manifest(folder)
    whole = {info.index for info in earlier.sequences if info.folder(folder).is_dir()}
    for info in plan.sequences:
        if info.index not in whole and os.path.lexists(info.folder(folder)):
            raise _foreign(folder, info.folder(folder))
    if overwrite:
        whole = set()
    elif whole and (change := next(_changes(earlier, plan, max(whole)), None)):
        raise UserError(
            f"{folder}: holds another data set: {change}. Choose another folder with -o, or "
            "replace it with --overwrite"
        )
    return [info.index for info in plan.sequences if info.index not in whole]


def replaceable_files(folder: Path, inputs: Sequence[Path]) -> list[Path]:
    """Return the sequences' files. Raise if a sequence's folder holds any other file."""
    files = []
    for sequence in _sequence_folders(folder):
        own = regular_files(folder, [*simulation_files(sequence), sequence / SCENARIO])
        folders = {sequence, *(file.parent for file in own)}
        others = {sequence, *sequence.rglob("*")}.difference(own, folders if own else ())
        if others:
            raise _foreign(folder, max(others, key=lambda path: (len(path.parts), path)))
        files += own
    check_removable(folder, files, inputs)
    return files


def _sequence_folders(folder: Path) -> list[Path]:
    listed = read_manifest(folder).sequences if os.path.lexists(folder / MANIFEST) else ()
    return [info.folder(folder) for info in listed if info.folder(folder).is_dir()]


def _foreign(folder: Path, path: Path) -> UserError:
    return UserError(
        f"{folder}: holds {path.relative_to(folder)}, which radar-sim dataset did not write and "
        "is never overwritten; move it away, or choose another folder with -o"
    )


def _changes(earlier: Manifest, plan: Manifest, last: int) -> Iterator[str]:
    if last >= len(plan.sequences):
        yield f"it has sequence {last}, beyond the {len(plan.sequences)} asked for"
    ignored: Any = {"sequences": True, "options": {"sequences"}}
    yield from _differences(earlier.model_dump(exclude=ignored), plan.model_dump(exclude=ignored))
    for old, new in zip(earlier.sequences, plan.sequences, strict=False):
        if old != new:
            yield f"sequence {new.index} now differs, as when a file that it names has changed"


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, item in enumerate(old):
            yield from _differences(item, new[number], f"{key}[{number}]")
    elif old != new:
        yield f"{key} was {old!r:.60} and is now {new!r:.60}"


@contextmanager
def writing(folder: Path, plan: Manifest, overwrite: bool) -> Iterator[tuple[Path, list[int]]]:
    """Lock `folder` and write the manifest. Yield the scratch folder and the sequences to make."""
    with writers_lock(folder):
        missing = missing_sequences(folder, plan, overwrite)
        scratch = folder.absolute() / SCRATCH / uuid4().hex
        try:
            _clear_scratch(folder)
            if overwrite and replaceable_files(folder, ()):
                for sequence in _sequence_folders(folder):
                    _discard(sequence, folder)
            scratch.mkdir(parents=True)
            with atomic_file(folder / MANIFEST) as file:
                file.write(plan.model_dump_json(indent=1).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
            (folder / SEQUENCES).mkdir(exist_ok=True)
            yield scratch, missing
        finally:
            _clear_scratch(folder)


def _clear_scratch(folder: Path) -> None:
    for path in list(folder.glob(SCRATCH_PATTERN)):
        with suppress(OSError):
            _discard(path, folder)
    with suppress(OSError):
        (folder / SCRATCH).rmdir()


def _discard(path: Path, folder: Path) -> None:
    """Rename and then remove, as removal may be interrupted or a worker may still be writing."""
    (folder / SCRATCH).mkdir(exist_ok=True)
    shutil.rmtree(path.rename(folder / SCRATCH / uuid4().hex), ignore_errors=True)


@contextmanager
def atomic_folder(target: Path, scratch: Path) -> Iterator[Path]:
    """Yield a folder to fill, which is flushed to disk and then renamed to `target`."""
    own = scratch / uuid4().hex
    # A bag's file is named after its folder.
    partial = own / target.name
    try:
        own.mkdir()
        partial.mkdir()
        yield partial
        for path in (*partial.rglob("*"), partial):
            _flush(path)
        # A worker that Ray took for dead may already have written the same sequence.
        if not target.exists():
            partial.rename(target)
            _flush(target.parent)
    finally:
        shutil.rmtree(own, ignore_errors=True)


def _flush(path: Path) -> None:
    """Flush `path` to disk. A network file system may report a full disk only at this point."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
