"""STL files, text and binary.

trimesh guesses a text file's encoding, and silently drops a last solid that is cut short.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.model import Link, Model, Surface

HEADER = 84
"""The size of a binary file's header, which ends with the number of facets."""
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
SOLID = re.compile(r"^[ \t]*solid(.*)", re.IGNORECASE | re.MULTILINE)
END = re.compile(r"^[ \t]*end ?solid.*", re.IGNORECASE | re.MULTILINE)
VERTEX = re.compile(r"vertex\s+(\S+\s+\S+\s+\S+)", re.IGNORECASE)


def read_stl(path: Path) -> Model:
    """Read one part per solid of a text file, or a single part named after the file."""
    with path.open("rb") as file:
        header = file.read(HEADER)
    stated, size = int.from_bytes(header[-4:], "little"), path.stat().st_size - HEADER
    # A binary file may start with "solid" too, but text has no zero byte where the count lies.
    if size == stated * FACET.itemsize or b"\0" in header[HEADER - 4 :]:
        solids = [("", _binary(path, header, stated, size))]
    else:
        solids = list(_solids(path.read_text("utf-8-sig", errors="replace")))
    surfaces, seen = [], Counter[str]()
    for name, vertices in solids:
        name = name or path.name
        unique = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
        triangles = np.arange(len(vertices)).reshape(-1, 3)
        surfaces.append(Surface(unique, DEFAULT_MATERIAL, vertices, triangles))
    return Model((Link(tuple(surface for surface in surfaces if len(surface.triangles))),))


def _binary(path: Path, header: bytes, stated: int, size: int) -> Floats:
    # A writer that cannot go back to the header leaves the count at zero.
    count = stated or size // FACET.itemsize
    extra = size - count * FACET.itemsize
    if extra < 0 and header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError("is UTF-16 text; save it as UTF-8")
    if extra < 0:
        raise UserError(f"is cut short or damaged: it lacks {-extra:,} bytes of its facets")
    check_count(count)
    with path.open("rb") as file:
        facets = np.fromfile(file, FACET, count, offset=HEADER)
        # Extra bytes usually come from converted line ends, which corrupt the numbers after them.
        if file.read(3) not in (b"", b"\n", b"\r\n"):
            raise UserError("is damaged: its length does not fit the count of facets in its header")
    return facets["corners"].reshape(-1, 3).astype(float)


def _solids(text: str) -> Iterator[tuple[str, Floats]]:
    _, *pieces = SOLID.split(text)
    for name, body in zip(pieces[::2], pieces[1::2], strict=True):
        facets, *ended = END.split(body, maxsplit=1)
        if not ended:
            raise UserError("is cut short: a solid has no 'endsolid'")
        corners = VERTEX.findall(facets)
        check_count(len(corners) // 3)
        numbers = np.fromstring(" ".join(corners).replace(",", "."), sep=" ")
        if len(corners) % 3 or len(numbers) != 3 * len(corners):
            raise UserError("has a facet that is not three vertices of three numbers")
        yield name.strip(), numbers.reshape(-1, 3)
