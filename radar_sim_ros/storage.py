"""Files that appear whole or not at all, and NumPy archives and JSON that say what they hold."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from radar_sim_ros.errors import UserError
from radar_sim_ros.user_files import read_bytes

ZIP_MAGIC = b"PK"
DEFLATE_LEVEL = 1
"""Noise has no repeats to look for: NumPy's own level takes 3 to 9 times as long over a cube."""
MAX_ARCHIVE_BYTES = 8 * 2**30
"""Once unpacked."""
MAX_JSON_BYTES = 512 * 2**20


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, Any], compress: bool = False) -> None:
    """As `np.savez` does, which takes no level of compression."""
    method = ZIP_DEFLATED if compress else ZIP_STORED
    with whole_file(path) as file, ZipFile(file, "w", method, compresslevel=DEFLATE_LEVEL) as npz:
        for name, array in arrays.items():
            with npz.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[NpzFile]:
    """An npz file, whose arrays are read when they are asked for."""
    with reading(path), path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip
        size = sum(member.file_size for member in archive.zip.infolist())
        check_unpacked_size(path, size, MAX_ARCHIVE_BYTES)
        yield archive


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_bytes(path, MAX_JSON_BYTES))


def save_archive(path: Path, name: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` as an npz file, under the name and version of their format."""
    if path.is_dir():
        raise UserError(f"{path}: is a folder; give the name of a file")
    try:
        write_arrays(path, {"format": name, "format_version": version, **arrays})
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def load_archive(path: Path, name: str, version: int) -> dict[str, np.ndarray]:
    """The arrays of a file that `save_archive` wrote in this format, at this version or before."""
    foreign = UserError(f"{path}: is not a file in the format {name}")
    with reading(path), path.open("rb") as file:
        if not ZIP_MAGIC.startswith(file.read(len(ZIP_MAGIC))):
            raise foreign
    with open_arrays(path) as archive:
        if str(archive.get("format")) != name:
            raise foreign
        check_version(path, int(archive["format_version"]), version)
        return {key: np.asarray(archive[key]) for key in archive.files}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames `path` for what goes wrong while its contents are taken apart."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except KeyError as error:
        key = str(error.args[0]).removesuffix(" is not a file in the archive")
        raise UserError(f"{path}: {key}: is missing") from None
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}") from None
    except (BadZipFile, EOFError, RuntimeError, TypeError, ValueError, zlib.error):
        raise UserError(f"{path}: is truncated or damaged") from None


def check_unpacked_size(what: str | Path, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{what}: unpacks to {size >> 20:,} MiB, over the limit of {limit >> 20:,} MiB"
        )


def check_version(path: Path, found: int, known: int, kind: str = "format") -> None:
    if found > known:
        raise too_new(path, f"has {kind} version {found}, and {known} is the last known")


def too_new(path: Path, evidence: str) -> UserError:
    return UserError(f"{path}: {evidence}; newer software wrote it, so upgrade radar_sim_ros")
