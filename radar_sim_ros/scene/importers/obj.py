"""Wavefront OBJ text.

trimesh counts a negative index from the end of the file, not from the face, skips indented
lines, and names a part by its material only if it finds the .mtl file.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.importers.polygons import triangulated
from radar_sim_ros.scene.importers.rig import MeshPart, part_name
from radar_sim_ros.scene.importers.skinning import trimmed
from radar_sim_ros.scene.model import Link, Model, Surface

BATCH = 1000
"""The number of faces parsed at once. Parsing takes many times the text's size in memory."""


def read_obj(path: Path) -> Model:
    return model_of(obj_parts(path))


def model_of(parts: list[MeshPart]) -> Model:
    surfaces = (Surface(p.name, DEFAULT_MATERIAL, p.vertices, p.triangles) for p in parts)
    return Model((Link(tuple(surfaces)),))


def obj_parts(path: Path) -> list[MeshPart]:
    """Read a part per `<object>/<group>/<material>`. The latest `o` or `g` names its submesh."""
    text = path.read_text("utf-8-sig", errors="replace").replace("\\\n", " ").replace("\t", " ")
    check_count(text.count("\nf "))
    names = {"o": "", "g": "", "usemtl": ""}
    points: list[str] = []
    groups: dict[tuple[str, str], tuple[list[str], list[int]]] = defaultdict(lambda: ([], []))
    submesh = ""
    faces, vertex_counts = groups[part_name(()), submesh]
    for line in re.sub("#.*", "", text).split("\n"):
        keyword, _, rest = line.lstrip().partition(" ")
        if keyword == "f":
            faces.append(rest)
            vertex_counts.append(len(points))
        elif keyword == "v":
            points.append(rest)
        elif keyword in names:
            names[keyword] = " ".join(rest.split())
            submesh = submesh if keyword == "usemtl" else names[keyword]
            faces, vertex_counts = groups[part_name(names.values()), submesh]
    vertices = _vertices(points)
    return [
        trimmed(MeshPart(name, 0, vertices, _triangles(vertices, *group), submesh=submesh))
        for (name, submesh), group in groups.items()
        if group[0]
    ]


def _vertices(lines: list[str]) -> Floats:
    for line in lines:
        if len(line.split(None, 2)) < 3:
            raise UserError(f"the line 'v {line.strip()}' needs three numbers")
    return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2) if lines else np.zeros((0, 3))


def _triangles(vertices: Floats, lines: list[str], vertex_counts: list[int]) -> Ints:
    """Triangulate faces. `vertex_counts` gives the number of vertices that precede each."""
    sides = np.array([len(line.split()) for line in lines])
    if sides.min() < 3:
        raise UserError(f"the line 'f {lines[sides.argmin()].strip()}' needs three numbers")
    batches = (" ".join(lines[start : start + BATCH]) for start in range(0, len(lines), BATCH))
    corners = np.hstack([np.loadtxt([re.sub(r"/[^ ]*", "", text)], int) for text in batches])
    face = np.repeat(np.arange(len(lines)), sides)
    before = np.array(vertex_counts)[face]
    corners = np.where(corners < 0, corners + before, corners - 1)
    if (wrong := (corners < 0) | (corners >= len(vertices))).any():
        line = lines[face[wrong.argmax()]].strip()
        raise UserError(f"the line 'f {line}' names a missing vertex")
    return triangulated(vertices, corners, sides)
