"""Prepare each distinct mesh once: per process if it is small, and per machine if it is large.

A file of the disk cache is the mesh's arrays in NumPy's format, each aligned, then their CRC. It is
never changed once it has its name, so any number of processes can map it.
"""

import fcntl
import mmap
import os
import platform
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from shutil import disk_usage
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import scipy

from radar_sim_ros.base.machine import cache_folder
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh, prepare
from radar_sim_ros.scene import shapes
from radar_sim_ros.scene.model import Link, Surface

RECENT_FACES = 200_000
"""The meshes used last stay in memory, up to this many faces."""
LARGE_MESH = 100_000
"""Triangles. A smaller mesh is prepared in a fraction of a second, and is not kept on disk."""
MAX_BYTES = 4 * 2**30
"""Of the disk cache. The files used longest ago make room."""
ALIGNMENT, CRC_BYTES = np.lib.format.ARRAY_ALIGN, 4

_digests: WeakKeyDictionary[Surface, bytes] = WeakKeyDictionary()
_in_use: WeakValueDictionary[str, PreparedMesh] = WeakValueDictionary()
_recent: OrderedDict[str, PreparedMesh] = OrderedDict()


def prepared(link: Link) -> PreparedMesh:
    """Return `prepare(link)`. Links with equal surfaces get the same object. Hold `jit_lock`."""
    key = _key(link)
    large = sum(len(surface.triangles) for surface in link.surfaces) >= LARGE_MESH
    if (mesh := _in_use.get(key)) is None:
        mesh = _in_use[key] = _by_way_of_disk(link, key) if large else prepare(link)
    if not large:
        _recent[key] = mesh
        _recent.move_to_end(key)
    return mesh


def forget_old_meshes() -> None:
    """Bring the meshes in memory down to `RECENT_FACES`, apart from those that a scene holds."""
    faces = sum(len(mesh.faces) for mesh in _recent.values())
    while faces > RECENT_FACES:
        faces -= len(_recent.popitem(last=False)[1].faces)


def release_pages(mesh: PreparedMesh) -> None:
    """Let a mapped mesh leave this process's memory until it is read again."""
    if isinstance(content := mesh.faces.base, mmap.mmap):
        content.madvise(mmap.MADV_DONTNEED)


def _key(link: Link) -> str:
    """Return a digest of all that `prepare` and the store read."""
    digest = sha256(bytes([link.deformation is None, link.endless]))
    for surface in link.surfaces:
        if surface not in _digests:
            arrays = surface.vertices, surface.triangles
            own = sha256(
                repr(
                    [surface.material, surface.terrain, *((a.shape, a.dtype.str) for a in arrays)]
                ).encode()
            )
            for array in arrays:
                own.update(np.ascontiguousarray(array).data)
            _digests[surface] = own.digest()
        digest.update(_digests[surface])
    return digest.hexdigest()


@cache
def _code_version() -> str:
    """Return a digest of the code and the libraries that prepare a mesh."""
    digest = sha256(f"{np.__version__} {scipy.__version__} {platform.machine()}".encode())
    for path in (*sorted(Path(__file__).parent.glob("*.py")), Path(shapes.__file__)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _by_way_of_disk(link: Link, key: str) -> PreparedMesh:
    """Map the mesh's file, or make it while other processes that need it wait.

    A cache that cannot be used costs only time.
    """
    mesh = None
    with suppress(OSError, RuntimeError):  # The latter is for a user with no home folder.
        path = cache_folder("meshes") / f"{key}-{_code_version()}.mesh"
        if mesh := _load(path):
            return mesh
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_name(f"{key[:2]}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (mesh := _load(path)):
                _save(mesh := prepare(link), path, path.with_name(f"{key[:2]}.partial"))
                mesh = _load(path) or mesh
    return mesh or prepare(link)


def _arrays(record: Any) -> Iterator[np.ndarray]:
    for field in fields(record):
        value = getattr(record, field.name)
        yield from _arrays(value) if is_dataclass(value) else [value]


def _record(kind: Any, arrays: Iterator[np.ndarray]) -> Any:
    """Undo `_arrays`."""
    types = (field.type for field in fields(kind))
    return kind(*[_record(own, arrays) if is_dataclass(own) else next(arrays) for own in types])


def _save(mesh: PreparedMesh, path: Path, partial: Path) -> None:
    size = sum(array.nbytes for array in _arrays(mesh))
    if size > MAX_BYTES or 2 * size > disk_usage(path.parent).free:
        return
    _make_room(path.parent, size)
    try:
        with partial.open("w+b") as file:
            for array in _arrays(mesh):
                np.lib.format.write_array(file, np.ascontiguousarray(array), (1, 0), False)
                file.write(bytes(-file.tell() % ALIGNMENT))
            file.seek(0)
            crc = 0
            while chunk := file.read(2**20):
                crc = zlib.crc32(chunk, crc)
            file.write(crc.to_bytes(CRC_BYTES, "little"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _make_room(folder: Path, needed: int) -> None:
    files = []
    for path in (*folder.glob("*.mesh"), *folder.glob("*.partial")):
        with suppress(FileNotFoundError):
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if (needed := needed + status.st_size) > MAX_BYTES:
            path.unlink(missing_ok=True)


def _load(path: Path) -> PreparedMesh | None:
    """Return the mesh, or None if its file is missing or damaged."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return None
    crc = zlib.crc32(memoryview(content)[:-CRC_BYTES]).to_bytes(CRC_BYTES, "little")
    if len(content) < ALIGNMENT or crc != content[-CRC_BYTES:]:
        return None
    with suppress(OSError):
        os.utime(path)

    def arrays() -> Iterator[np.ndarray]:
        reader: Any = content
        while np.lib.format.read_magic(reader):
            shape, _, dtype = np.lib.format.read_array_header_1_0(reader)
            array = np.ndarray(shape, dtype, content, content.tell())
            content.seek(array.nbytes + -array.nbytes % ALIGNMENT, os.SEEK_CUR)
            yield array

    mesh: PreparedMesh = _record(PreparedMesh, arrays())
    release_pages(mesh)
    return mesh
