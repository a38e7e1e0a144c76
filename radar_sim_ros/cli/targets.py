"""Names for what a command writes, which never fall on an existing file unasked."""

import os
from itertools import count
from pathlib import Path

from radar_sim_ros.errors import UserError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def unused_path(stem: str, suffix: str = "") -> Path:
    """The first of `stem`, `stem_2`, `stem_3`... that does not exist."""
    names = (f"{stem}{f'_{number}' * (number > 1)}{suffix}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def check_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise UserError(f"{path}: is a folder; give -o the name of a file")
    if os.path.lexists(path) and not overwrite:
        raise UserError(f"{path}: exists; choose another with -o, or replace it with --overwrite")


def picture_path(asked: Path | None, stem: str, overwrite: bool) -> Path:
    """`asked` if it may be written; by default a PNG named after `stem`."""
    path = asked or (Path(f"{stem}.png") if overwrite else unused_path(stem, ".png"))
    check_file(path, overwrite)
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise UserError(f"{path}: a picture's name ends in one of {', '.join(PICTURE_SUFFIXES)}")
    return path
