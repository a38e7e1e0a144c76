"""The triangles of a COLLADA <geometry>."""

from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.collada_file import (
    ColladaFile,
    floats,
    indices,
    input_of,
    integers,
)
from radar_sim_ros.scene.importers.polygons import triangulated, triangulated_with_holes
from radar_sim_ros.scene.importers.rig import MeshPart

FACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
ROUNDING = 1e-3
"""Metres. Positions are single-precision numbers, unless that would move one by more than this."""


def primitives_of(file: ColladaFile, geometry: Element) -> Iterator[MeshPart]:
    """Yield a geometry's parts in metres, named by material symbol and not yet bound to a node."""
    if geometry.find("brep") is not None:
        raise UserError(f"geometry '{geometry.get('id')}' is a <brep>; export it as a mesh")
    positions = cache(lambda mesh, url: _positions(file, mesh, url))
    for mesh in (*geometry.iterfind("mesh"), *geometry.iterfind("convex_mesh")):
        for primitive in mesh:
            if primitive.tag not in FACES or not any(map(str.strip, primitive.itertext())):
                continue
            points = positions(mesh, input_of(primitive, "VERTEX").get("source"))
            if len(triangles := _triangles(primitive, points)):
                yield MeshPart(primitive.get("material", ""), 0, points, triangles)


def _positions(file: ColladaFile, mesh: Element, url: str | None) -> Floats:
    # Some exporters name the source of the positions itself, and not the <vertices>.
    vertices = file.find("vertices", url, mesh)
    if vertices is None:
        source = file.get("source", url, mesh)
    else:
        source = file.source(vertices, "POSITION", mesh)
    accessor = next(source.iter("accessor"), Element("accessor"))
    params = accessor.findall("param")
    stride = max(int(accessor.get("stride", 0)), len(params), 3)
    # A parameter without a name stands for a number that is skipped.
    named = [column for column, param in enumerate(params) if param.get("name")]
    if len(params) == 2 and accessor.get("stride", "2") == "2":
        raise UserError(f"source '{source.get('id')}' has two numbers for a position, not three")
    columns = named[:3] if len(named) >= 3 else [0, 1, 2]
    numbers = floats(file.array(source))[int(accessor.get("offset", 0)) :]
    points = numbers[np.arange(0, len(numbers) - columns[-1], stride)[:, None] + columns]
    with np.errstate(over="ignore", invalid="ignore"):
        single = points.astype(np.float32).astype(float)
        return np.where(np.abs(single - points) * file.unit > ROUNDING, points, single) * file.unit


def _triangles(primitive: Element, points: Floats) -> Ints:
    def corners(lists: Iterator[Element]) -> list[Ints]:
        found = list(indices(primitive, "VERTEX", lists))
        if any(item.min() < 0 or item.max() >= len(points) for item in found):
            raise UserError(f"has a <{primitive.tag}> with a face that names a missing vertex")
        return found

    lists, none = corners(primitive.iterfind("p")), np.zeros((0, 3), int)
    if primitive.tag in ("tristrips", "trifans"):
        unrolled = _strip if primitive.tag == "tristrips" else _fan
        return np.concatenate([none, *map(unrolled, lists)])
    joined = np.concatenate([none.ravel(), *lists])
    if primitive.tag == "triangles":
        sides = np.full(len(joined) // 3, 3)
    elif primitive.tag == "polylist":
        sides = integers(primitive.find("vcount"))
    else:
        sides = np.array([len(face) for face in lists], int)
    if sides.sum() != len(joined):
        raise UserError(f"has a <{primitive.tag}> whose indices do not fit its faces")
    holed = (corners(iter(face)) for face in primitive.iterfind("ph"))
    clipped = [triangulated_with_holes(points, rings) for rings in holed if rings]
    return np.concatenate([triangulated(points, joined, sides), *clipped])


def _strip(corners: Ints) -> Ints:
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    return np.concatenate([triangles[::2], triangles[1::2][:, [1, 0, 2]]])


def _fan(corners: Ints) -> Ints:
    return np.column_stack([np.full_like(corners[2:], corners[0]), corners[1:-1], corners[2:]])
