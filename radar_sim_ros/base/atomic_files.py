"""Atomic file writes, and NumPy archives and JSON with a format name and version."""

import json
import lzma
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from radar_sim_ros.base.locks import locked_file
from radar_sim_ros.base.user_files import read_bytes
from radar_sim_ros.errors import UserError

ZIP_MAGIC = b"PK"
DEFLATE_LEVEL = 1
"""Noise barely compresses, and NumPy's own level takes 3 to 9 times as long on a cube."""
MAX_ARCHIVE_BYTES = 8 * 2**30
"""The limit on an archive's uncompressed size."""
MAX_JSON_BYTES = 512 * 2**20
DAMAGE = (
    *(BadZipFile, lzma.LZMAError, zlib.error, struct.error, TokenError),
    *(EOFError, OverflowError, RuntimeError, SyntaxError, TypeError, ValueError),
)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that is renamed to `path` once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    with locked_file(partial, path) as lock:
        lock.truncate(0)  # A killed run may have left it.
        with partial.open("r+b") as file:
            yield file
        partial.replace(path)


def write_arrays(path: Path, arrays: Mapping[str, Any], compress: bool = False) -> None:
    """Write an npz file. Unlike `np.savez_compressed`, this sets the compression level."""
    method = ZIP_DEFLATED if compress else ZIP_STORED
    with atomic_file(path) as file, ZipFile(file, "w", method, compresslevel=DEFLATE_LEVEL) as npz:
        for name, array in arrays.items():
            with npz.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


class _CheckedArchive(NpzFile):
    def __getitem__(self, key: str) -> Any:
        """Read a member to its end, where zipfile verifies its CRC.

        NumPy stops early if the array's header is damaged.
        """
        assert self.zip
        if key not in self.files:
            raise KeyError(key)
        with self.zip.open(f"{key}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):
                raise BadZipFile
        return array


@contextmanager
def open_arrays(path: Path) -> Iterator[NpzFile]:
    """Open an npz file. Each array is read and verified when it is accessed."""
    with reading(path), path.open("rb") as file, _CheckedArchive(file) as archive:
        assert archive.zip
        members = archive.zip.infolist()
        check_unpacked_size(path, sum(member.file_size for member in members), MAX_ARCHIVE_BYTES)
        # A damaged directory could hide an array. Opening a member checks its name against its
        # local header. After a damaged length, the later entries are read as a comment.
        for member in members:
            archive.zip.open(member).close()
            if member.comment:
                raise BadZipFile
        yield archive


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_bytes(path, MAX_JSON_BYTES))


def save_archive(path: Path, name: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` as an npz file, under the name and version of their format."""
    if path.is_dir():
        raise UserError(f"{path}: is a folder; give the name of a file")
    if path.exists() and path.stat().st_size and _format_of(path) != name:
        raise UserError(f"{path}: exists, and is not in the format {name}; choose another name")
    try:
        write_arrays(path, {"format": name, "format_version": version, **arrays})
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _format_of(path: Path) -> str:
    with suppress(UserError), open_arrays(path) as archive:
        return str(archive["format"])
    return ""


def load_archive(path: Path, name: str, version: int) -> dict[str, np.ndarray]:
    """Read a file that `save_archive` wrote in format `name`, at `version` or earlier."""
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
    """Turn errors raised while parsing `path` into a `UserError` that names it."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or 'is damaged'}") from None
    except KeyError as error:
        key = str(error.args[0]).removesuffix(" is not a file in the archive")
        raise UserError(f"{path}: {key}: is missing") from None
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}") from None
    except DAMAGE:
        raise UserError(f"{path}: is truncated or damaged") from None


def check_unpacked_size(what: str | Path, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{what}: unpacks to {size >> 20:,} MiB, over the limit of {limit >> 20:,} MiB"
        )


def check_version(path: Path, found: int, known: int, kind: str = "format") -> None:
    if found > known:
        raise newer_format_error(path, f"has {kind} version {found}, and {known} is the last known")


def newer_format_error(path: Path, evidence: str) -> UserError:
    return UserError(f"{path}: {evidence}; newer software wrote it, so upgrade radar_sim_ros")
