"""Choose and lock a command's output file. An existing file is replaced only on request."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from radar_sim_ros.base.locks import created_folder, locked_file
from radar_sim_ros.errors import UserError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")

_replaced: list[Path] = []
"""The existing pictures that a command is about to replace."""


def unused_path(stem: str, suffix: str = "") -> Path:
    """Return the first of `stem`, `stem_2`, `stem_3`... that does not exist."""
    names = (f"{stem}_{n}{suffix}" if n > 1 else f"{stem}{suffix}" for n in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _check_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise UserError(f"{path}: is a folder; give -o the name of a file")
    if os.path.lexists(path) and not overwrite:
        raise UserError(f"{path}: exists; choose another with -o, or replace it with --overwrite")


@contextmanager
def claimed_file(path: Path, overwrite: bool, inputs: Sequence[Path]) -> Iterator[Path]:
    """Check that `path` may be written, and lock it until the block ends."""
    _check_file(path, overwrite)
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise UserError(f"{path}: is the input {source}; choose another file with -o")
    with created_folder(path.parent), locked_file(path.with_name(f".{path.name}.lock"), path):
        _check_file(path, overwrite)  # Another command may have finished it just now.
        yield path


@contextmanager
def claimed_picture(
    asked: Path | None, stem: str, overwrite: bool, inputs: Sequence[Path]
) -> Iterator[Path]:
    """Claim a picture as `claimed_file` does. The default is a PNG named after `stem`."""
    path = asked or (Path(f"{stem}.png") if overwrite else unused_path(stem, ".png"))
    _check_file(path, overwrite)
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise UserError(f"{path}: a picture's name ends in one of {', '.join(PICTURE_SUFFIXES)}")
    with claimed_file(path, overwrite, inputs):
        if path.exists():
            _watch_opened_files()
            _replaced.append(path)
        try:
            yield path
        finally:
            _replaced.clear()


@cache
def _watch_opened_files() -> None:
    """Raise if the picture that is about to be replaced is opened as an input.

    Any file that a scene includes can name a picture as a heightmap, so this uses an audit hook.
    """

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if _replaced and event == "open":
            with suppress(OSError, ValueError):
                if os.path.samefile(_replaced[0], arguments[0]):  # noqa: PTH121 (also a descriptor)
                    raise UserError(f"{_replaced[0]}: is an input; choose another file with -o")

    sys.addaudithook(refuse)
