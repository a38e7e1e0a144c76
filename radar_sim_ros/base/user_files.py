"""Finding and reading the files that users name."""

import os
from pathlib import Path

from radar_sim_ros.errors import UserError


def path_in(folder: Path, name: str | Path) -> Path:
    """Resolve `name` relative to `folder`. It may start with `~`."""
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on an unknown user)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path's raises on a closed folder or a long name)


def size_fault(path: Path, limit: int) -> str:
    """Return the reason why a file is too large to read, or an empty string."""
    size = path.stat().st_size
    if size <= limit:
        return ""
    return f"is {size / 2**20:,.1f} MiB, over the limit of {limit >> 20:,} MiB"


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if fault := size_fault(path, limit):
            raise UserError(f"{path}: {fault}")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', error)}") from None


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8 text, and convert every kind of line end to a newline."""
    text = read_bytes(path, limit).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise UserError(f"{path}: is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
