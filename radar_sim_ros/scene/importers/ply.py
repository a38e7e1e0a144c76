"""PLY files.

trimesh refuses a binary one that mixes triangles and quads, as Blender's do, and fills in the
notch of a concave face.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.importers.polygons import triangulated
from radar_sim_ros.scene.model import Link, Model, Surface

HEADER = re.compile(rb"\W*ply\s.*?^\s*end_header[ \t]*\r?\n", re.DOTALL | re.MULTILINE | re.I)
ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": ""}
TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
"""The other names, such as `uint8` and `float32`, are NumPy's too."""
PADDING = b"\0\t\n\r "
CORNERS = ("vertex_indices", "vertex_index")


@dataclass(frozen=True)
class Property:
    name: str
    kind: np.dtype
    length: np.dtype | None = None
    """For a list property, the type of its length prefix."""


def read_ply(path: Path) -> Model:
    """Read a PLY file as one part, named after the file."""
    data = path.read_bytes()
    if not (header := HEADER.match(data)):
        raise UserError("has no PLY header")
    order, elements = _header(header[0].decode(errors="replace").lower())
    check_count(elements.get("face", (0, []))[0])
    # Parse text into doubles, so that it can be read as a binary body.
    body = _ElementReader(
        data[header.end() :] if order else np.fromstring(data[header.end() :], sep=" ")
    )
    found = {name: body.element(name, *element) for name, element in elements.items()}
    if body.remaining and (not order or data[-body.remaining :].strip(PADDING)):
        raise UserError("has more numbers than its header says")
    faces = next((v for name, v in found.get("face", {}).items() if name in CORNERS), None)
    if faces is None:
        return Model(())
    vertices = np.column_stack([found["vertex"][axis] for axis in "xyz"]).astype(float)
    triangles = triangulated(vertices, *faces)
    return Model((Link((Surface(path.name, DEFAULT_MATERIAL, vertices, triangles),)),))


def _header(text: str) -> tuple[str, dict[str, tuple[int, list[Property]]]]:
    """Return the byte order (empty for text), and each element's count and properties."""
    order, elements = "", dict[str, tuple[int, list[Property]]]()
    properties: list[Property] = []

    def kind(name: str) -> np.dtype:
        return np.dtype(order + np.dtype(TYPES.get(name, name)).char if order else float)

    for line in text.split("\n"):
        match line.split():
            case ["format", name, *_] if name in ORDERS:
                order = ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements[name] = int(count), (properties := [])
            case ["property", "list", length, item, name]:
                properties.append(Property(name, kind(item), kind(length)))
            case ["property", item, *words] if words and item != "list":
                properties.append(Property(" ".join(words), kind(item)))
            case ["format" | "element" | "property", *_]:
                raise UserError(f"has the unknown line '{line.strip():.80}' in its header")
    return order, elements


class _ElementReader:
    """Reads the elements of a PLY body in order."""

    def __init__(self, data: Any) -> None:
        self._size, self._at = memoryview(data).nbytes, 0
        self._value_at_offset = cache(
            lambda kind: np.ndarray(max(self._size - kind.itemsize + 1, 0), kind, data, 0, (1,))
        )

    @property
    def remaining(self) -> int:
        return self._size - self._at

    def element(self, name: str, count: int, properties: list[Property]) -> dict[str, Any]:
        """Read an element's coordinates by name, and its vertex lists as (indices, lengths)."""
        if not (count and properties):
            return {}
        try:
            if count > self.remaining:
                raise IndexError
            starts = self._starts(count, properties)
        except IndexError:
            raise UserError(
                f"is cut short within its {count:,} {name} elements, or does not fit its header"
            ) from None
        return {
            item.name: self._values(item, offsets)
            for item, offsets in zip(properties, starts, strict=True)
            if item.name in ("x", "y", "z", *CORNERS)
        }

    def _starts(self, count: int, properties: list[Property]) -> Ints:
        """Return (properties, count) byte offsets. Rows of equal length take a fast path."""
        first = self._row(properties)
        step = self._at - first[0]
        if step * (count - 1) <= self.remaining:
            starts = np.add.outer(first, step * np.arange(count))
            lists = ((p.length, s) for p, s in zip(properties, starts, strict=True) if p.length)
            if not any(np.ptp(self._value_at_offset(kind)[offsets]) for kind, offsets in lists):
                self._at += step * (count - 1)
                return starts
        rest = (offset for _ in range(count - 1) for offset in self._row(properties))
        return np.append(first, np.fromiter(rest, int)).reshape(count, -1).T

    def _row(self, properties: list[Property]) -> list[int]:
        offsets = []
        for item in properties:
            offsets.append(self._at)
            length = int(self._value_at_offset(item.length)[self._at]) if item.length else 1
            self._at += length * item.kind.itemsize + (item.length.itemsize if item.length else 0)
            if length < 0 or self._at > self._size:
                raise IndexError
        return offsets

    def _values(self, item: Property, offsets: Ints) -> Any:
        values = self._value_at_offset(item.kind)
        if not item.length:
            return values[offsets]
        sides, size = self._value_at_offset(item.length)[offsets].astype(int), item.kind.itemsize
        firsts = offsets + item.length.itemsize - size * (np.cumsum(sides) - sides)
        return values[firsts.repeat(sides) + size * np.arange(sides.sum())].astype(int), sides
