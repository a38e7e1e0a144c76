"""The meshes of all links as tables on the device, which take more in and let them go in place."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.arrays import Floats, Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import padded, table, upload, upload_indices
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, Faces
from radar_sim_ros.propagation.geometry.mesh import LEVELS, PreparedMesh, prepare
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link, Surface

HEADROOM = 2**16
"""Entries that a table grows by at the least, as growing copies all of it."""


class RangeAllocator:
    """Hands out runs of numbers, and the lowest that were given back before any new ones."""

    def __init__(self) -> None:
        self._taken: list[range] = []

    def take(self, count: int) -> range:
        start = 0
        for run in self._taken:
            if run.start - start >= count:
                break
            start = run.stop
        run = range(start, start + count)
        if count:
            self._taken.insert(bisect_left(self._taken, start, key=lambda r: r.start), run)
        return run

    def give_back(self, run: range) -> None:
        if run:
            self._taken.remove(run)


@dataclass(frozen=True, eq=False)
class Block:
    """Where some links lie in the tables."""

    meshes: list[PreparedMesh]
    """Each link's; links with equal surfaces share one."""
    face_spans: Ints
    """(links, 2) each link's first face, and one past its last."""
    first_vertex: Ints
    runs: tuple[range, ...]
    """The faces, patches and vertices that they take up."""


class MeshStore:
    def __init__(self) -> None:
        self.faces = Faces(**{f.name: dr.zeros(f.type, 0) for f in fields(Faces)})
        self.vertices, self.vertex_velocities = dr.zeros(mi.Float64, 0), dr.zeros(mi.Float, 0)
        self.materials: dict[str | Material, int] = {}
        self.solid_materials: set[int] = set()
        """The numbers of those that a closed solid has been made of."""
        self._shelves = RangeAllocator(), RangeAllocator(), RangeAllocator()
        self._prepared: WeakKeyDictionary[Link, PreparedMesh] = WeakKeyDictionary()

    def add(self, links: Sequence[Link]) -> Block:
        shared: dict[object, PreparedMesh] = {}
        meshes, material, shape_of = [], {}, cache(_shape)
        for link in links:
            key = shape_of(link.surfaces), link.deformation is None, link.endless
            if key not in shared:
                mesh = shared[key] = self._prepared.get(link) or prepare(link)
                self._prepared[link], known = mesh, self.materials
                own = [known.setdefault(s.material, len(known)) for s in link.surfaces]
                material[mesh] = np.array(own)[mesh.surface]
                self.solid_materials.update(np.unique(material[mesh][mesh.homogeneous]).tolist())
            meshes.append(shared[key])
        # A link that deforms has vertices of its own.
        holders = [n if links[n].deformation else mesh for n, mesh in enumerate(meshes)]
        vertices = {holder: mesh.vertices for holder, mesh in zip(holders, meshes, strict=True)}

        face_starts = _starts([len(mesh.faces) for mesh in material])
        patch_starts = _starts([len(mesh.patches.area) for mesh in material])
        vertex_starts = _starts([len(rows) for rows in vertices.values()])
        # `Faces.area_before` has an entry past the last face.
        counts = face_starts[-1] + 1, patch_starts[-1], vertex_starts[-1]
        runs = tuple(shelf.take(n) for shelf, n in zip(self._shelves, counts, strict=True))
        for starts, run in zip((face_starts, patch_starts, vertex_starts), runs, strict=True):
            starts += run.start
        self._write_faces(material, face_starts, patch_starts)
        first, places = 4 * runs[2].start, [padded(own) for own in vertices.values()]
        self.vertices = _written(self.vertices, first, places)
        self.vertex_velocities = _written(
            self.vertex_velocities, first, [np.zeros(4 * len(runs[2]))]
        )

        first_face = dict(zip(material, face_starts[:-1], strict=True))
        first_vertex = dict(zip(vertices, vertex_starts[:-1], strict=True))
        spans = [(first_face[mesh], first_face[mesh] + len(mesh.faces)) for mesh in meshes]
        firsts = np.array([first_vertex[holder] for holder in holders], int)
        return Block(meshes, np.array(spans, int).reshape(-1, 2), firsts, runs)

    def remove(self, block: Block) -> None:
        for shelf, run in zip(self._shelves, block.runs, strict=True):
            shelf.give_back(run)

    def deform(
        self, firsts: Ints, vertices: Sequence[Floats], velocities: Sequence[Floats]
    ) -> None:
        """For each link: its first vertex, and its vertices' places and velocities."""
        if not vertices:
            return
        spans = zip(firsts, vertices, strict=True)
        index = upload_indices(
            stacked([np.arange(first, first + len(own)) for first, own in spans])
        )
        places = dr.unravel(mi.Vector3d, upload(stacked(vertices), mi.Float64))
        rates = dr.unravel(mi.Vector3f, upload(stacked(velocities), mi.Float))
        dr.scatter(self.vertices, mi.Vector4d(*places, 0), index)
        dr.scatter(self.vertex_velocities, mi.Vector4f(*rates, 0), index)
        dr.eval(self.vertices, self.vertex_velocities)

    def _write_faces(self, material: dict[PreparedMesh, Ints], faces: Ints, patches: Ints) -> None:
        """`faces` and `patches` say where each mesh's begin."""

        def write(name: str, start: int, parts: Sequence[ArrayLike]) -> None:
            setattr(self.faces, name, _written(getattr(self.faces, name), start, parts))

        meshes, face, patch = list(material), faces[0], patches[0]
        areas = [mesh.outline[:, 0] * mesh.outline[:, 2] / 2 for mesh in meshes]
        neighbours = [
            np.where(mesh.neighbour < 0, NO_FACE, mesh.neighbour + faces[n])
            for n, mesh in enumerate(meshes)
        ]
        sizes = [
            np.stack([own.radius, own.area, own.width, own.area / own.area.sum()], 1)
            for own in (mesh.patches for mesh in meshes)
        ]
        write("corners", 4 * face, [np.column_stack([m.faces, material[m]]) for m in meshes])
        write("outline", 4 * face, [padded(mesh.outline) for mesh in meshes])
        write("area_before", face, [np.cumsum(stacked([[0], *areas]))])
        write("guide", face, [_guide(own) + faces[n] for n, own in enumerate(areas)])
        write(
            "delegate",
            LEVELS * face,
            [m.delegate + np.uint32(faces[n]) for n, m in enumerate(meshes)],
        )
        write("outward", face, [mesh.outward for mesh in meshes])
        write("homogeneous", face, [mesh.homogeneous for mesh in meshes])
        write("neighbour", 3 * face, neighbours)
        write("patch", face, [mesh.patch + patches[n] for n, mesh in enumerate(meshes)])
        write("patch_centre", 4 * patch, [padded(mesh.patches.centre) for mesh in meshes])
        write("patch_size", 4 * patch, sizes)


def _shape(surfaces: tuple[Surface, ...]) -> tuple[object, ...]:
    """Equal for equal surfaces, such as those of a model that a world includes many times."""
    return tuple(
        (own.material, *(sha256(rows.tobytes()).digest() for rows in (own.vertices, own.triangles)))
        for own in surfaces
    )


def stacked(arrays: Sequence[ArrayLike]) -> np.ndarray:
    return np.concatenate(arrays) if len(arrays) else np.zeros(0)


def _guide(areas: Floats) -> Ints:
    marks = np.linspace(0, areas.sum(), len(areas), endpoint=False)
    return np.searchsorted(np.cumsum(areas), marks)


def _starts(counts: Sequence[int]) -> Ints:
    return np.cumsum([0, *counts])


def _written(old: Any, start: int, parts: Sequence[ArrayLike]) -> Any:
    """The table `old` with `parts` from `start` on; a longer one if they do not fit.

    It grows by whole `padded` rows, as gathering them requires.
    """
    values, dtype = stacked(parts), type(old)
    if not len(old):
        return table(values, dtype)
    if (lack := int(start + values.size - len(old))) > 0:
        old = dr.concat([old, dr.zeros(dtype, max(lack, len(old) // 32 * 4, HEADROOM))])
    if values.size:
        dr.scatter(old, upload(values, dtype), upload_indices(start + np.arange(values.size)))
        dr.eval(old)
    return old
