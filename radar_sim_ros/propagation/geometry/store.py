"""The meshes of all links as tables on the device. Meshes are added and removed in place."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    expand,
    kernel,
    padded,
    table,
    upload,
    upload_indices,
    write,
)
from radar_sim_ros.propagation.geometry.bodywork import has_tyre
from radar_sim_ros.propagation.geometry.device_scene import Faces
from radar_sim_ros.propagation.geometry.mesh import LEVELS, PreparedMesh
from radar_sim_ros.propagation.geometry.mesh_cache import forget_old_meshes, prepared, release_pages
from radar_sim_ros.propagation.geometry.tables import length_of, named_table
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link

HEADROOM = 2**16
"""The minimum number of entries by which a table grows, as growing copies the whole table."""


class RangeAllocator:
    """Allocates ranges of indices by first fit, so that freed ranges are used again."""

    def __init__(self) -> None:
        self._allocated: list[range] = []

    def allocate(self, count: int) -> range:
        start = 0
        for run in self._allocated:
            if run.start - start >= count:
                break
            start = run.stop
        run = range(start, start + count)
        if count:
            self._allocated.insert(bisect_left(self._allocated, start, key=lambda r: r.start), run)
        return run

    def free(self, run: range) -> None:
        if run:
            self._allocated.remove(run)


@dataclass(frozen=True, eq=False)
class MeshAllocation:
    """The rows of the tables that a set of links occupies."""

    meshes: list[PreparedMesh]
    """One per link. Links with equal surfaces share a mesh."""
    face_spans: Ints
    """(links, 2) each link's first face, and one past its last."""
    first_vertex: Ints
    runs: tuple[range, ...]
    """The allocated ranges of faces, patches, vertices, panels and bulges."""


class MeshStore:
    def __init__(self) -> None:
        self.faces = Faces(**{f.name: dr.zeros(f.type, 0) for f in fields(Faces)})
        self.vertices, self.vertex_velocities = dr.zeros(mi.Float64, 0), dr.zeros(mi.Float, 0)
        self.materials: dict[str | Material, int] = {}
        self.solid_materials: set[int] = set()
        """The indices of the materials that any closed solid has been made of."""
        self.has_terrain = False
        self._deformed: tuple[object, mi.UInt32, mi.UInt32] = None, mi.UInt32(), mi.UInt32()
        """The links that were last deformed, and the rows of their vertices, with their number."""
        self._allocators = [RangeAllocator() for _ in range(5)]

    def add(self, links: Sequence[Link], owners: Sequence[int]) -> MeshAllocation:
        """Add the links. `owners` tells which belong to one object."""
        meshes, material, known = _meshes(links, owners), {}, self.materials
        for link, mesh in zip(links, meshes, strict=True):
            if mesh not in material:
                own = [known.setdefault(s.material, len(known)) for s in link.surfaces]
                material[mesh] = np.array(own, np.int32)[mesh.surface]
                self.solid_materials.update(np.unique(material[mesh][mesh.homogeneous]).tolist())
        # A link that deforms has vertices of its own.
        holders = [n if links[n].deformation else mesh for n, mesh in enumerate(meshes)]
        vertices = {holder: mesh.vertices for holder, mesh in zip(holders, meshes, strict=True)}

        face_starts = _starts([len(mesh.faces) for mesh in material])
        patch_starts = _starts([len(mesh.patches.area) for mesh in material])
        vertex_starts = _starts([len(rows) for rows in vertices.values()])
        panel_starts = _starts([len(mesh.panels.axis) for mesh in material])
        bulge_starts = _starts([len(mesh.bulges.offsets) for mesh in material])
        all_starts = face_starts, patch_starts, vertex_starts, panel_starts, bulge_starts
        # `Faces.area_before` has an entry past the last face.
        counts = face_starts[-1] + 1, *(starts[-1] for starts in all_starts[1:])
        runs = tuple(
            allocator.allocate(n) for allocator, n in zip(self._allocators, counts, strict=True)
        )
        for starts, run in zip(all_starts, runs, strict=True):
            starts += run.start
        self._write_faces(material, face_starts, patch_starts, panel_starts, bulge_starts)
        flags = {m: [s.terrain for s in n.surfaces] for n, m in zip(links, meshes, strict=True)}
        terrain = [np.array(own)[mesh.surface] for mesh, own in flags.items()]
        _write_into(self.faces, "terrain", face_starts[0], terrain)
        self.has_terrain |= any(map(any, flags.values()))
        first, positions = 4 * runs[2].start, [padded(own) for own in vertices.values()]
        _write_into(self, "vertices", first, positions)
        _write_into(self, "vertex_velocities", first, [np.zeros(4 * len(runs[2]), np.float32)])

        first_face = dict(zip(material, face_starts[:-1], strict=True))
        first_vertex = dict(zip(vertices, vertex_starts[:-1], strict=True))
        spans = [(first_face[mesh], first_face[mesh] + len(mesh.faces)) for mesh in meshes]
        first_vertices = np.array([first_vertex[holder] for holder in holders], int)
        return MeshAllocation(meshes, np.array(spans, int).reshape(-1, 2), first_vertices, runs)

    def remove(self, allocation: MeshAllocation) -> None:
        for allocator, run in zip(self._allocators, allocation.runs, strict=True):
            allocator.free(run)

    def deform(
        self, first_vertices: Ints, vertices: Sequence[Floats], velocities: Sequence[Floats]
    ) -> None:
        """Overwrite each link's vertex positions and velocities, starting at its first vertex.

        They come in batches of (links, vertices, 3).
        """
        key = first_vertices.tobytes(), [own.shape for own in vertices]
        if key != self._deformed[0]:
            counts = [own.shape[1] for own in vertices for _ in own]
            link, vertex = expand(np.array(counts))
            self._deformed = (
                key,
                upload_indices(first_vertices[link] + vertex),
                table([len(link)], mi.UInt32),
            )
        values = np.concatenate([*vertices, *velocities], axis=None)
        _write_vertices(
            *self._deformed[1:], upload(values, mi.Float64), self.vertices, self.vertex_velocities
        )

    def _write_faces(
        self,
        material: Mapping[PreparedMesh, Ints],
        faces: Ints,
        patches: Ints,
        panels: Ints,
        bulges: Ints,
    ) -> None:
        """Write the tables of `Faces`, given each mesh's first row in each kind of table."""

        def write(name: str, start: int, parts: Iterable[ArrayLike]) -> None:
            _write_into(self.faces, name, start, parts)
            for mesh in meshes:
                release_pages(mesh)

        def rows(name: str, firsts: Ints) -> Iterator[Ints]:
            """Yield the table rows of each mesh's own indices. Its -1 becomes `NO_FACE`."""
            for indices, first in zip(map(attrgetter(name), meshes), firsts.tolist(), strict=False):
                yield np.where(indices < 0, np.int32(-1), np.add(indices, first, dtype=np.int32))

        meshes, face, patch = list(material), faces[0], patches[0]
        sizes = (
            np.stack([own.radius, own.area, own.width, own.area / own.area.sum()], 1, dtype="f4")
            for own in (mesh.patches for mesh in meshes)
        )
        write("corners", 4 * face, (np.column_stack([m.faces, material[m]]) for m in meshes))
        write("outline", 4 * face, (padded(mesh.outline) for mesh in meshes))
        write("area_before", face, [np.cumsum(stacked([[0], *(m.area for m in meshes)]))])
        write("guide", face, (_guide(mesh.area) + faces[n] for n, mesh in enumerate(meshes)))
        write(
            "representative",
            LEVELS * face,
            (m.representative + np.uint32(faces[n]) for n, m in enumerate(meshes)),
        )
        write("outward", face, (mesh.outward for mesh in meshes))
        write("homogeneous", face, (mesh.homogeneous for mesh in meshes))
        write("neighbour", 3 * face, rows("neighbour", faces))
        write("patch", face, rows("patch", patches))
        write("patch_centre", 4 * patch, (padded(mesh.patches.centre) for mesh in meshes))
        write("patch_size", 4 * patch, sizes)
        write("panel", 2 * face, rows("panels.of_face", panels))
        write("panel_axis", 4 * panels[0], (mesh.panels.axis for mesh in meshes))
        write("square_share", panels[0], (mesh.panels.square_share for mesh in meshes))
        write("bulge", face, rows("bulges.of_face", bulges))
        write("bulge_offsets", 12 * bulges[0], (mesh.bulges.offsets for mesh in meshes))


@kernel
def _write_vertices(
    places: mi.UInt32,
    count: mi.UInt32,
    values: mi.Float64,
    vertices: mi.Float64,
    velocities: mi.Float,
) -> None:
    """`values` has all positions, and then all velocities."""
    lane = dr.arange(mi.UInt32, len(places))
    position = dr.gather(mi.Vector3d, values, lane)
    velocity = dr.gather(mi.Vector3d, values, dr.gather(mi.UInt32, count, mi.UInt32(0)) + lane)
    write(vertices, mi.Vector4d(*position, 0), places)
    write(velocities, mi.Vector4f(*mi.Vector3f(velocity), 0), places)


def _meshes(links: Sequence[Link], owners: Sequence[int]) -> list[PreparedMesh]:
    """Return each link's mesh. The wheels of a vehicle become panels."""
    meshes = list(map(prepared, links))
    forget_old_meshes()
    has_body = [len(mesh.panels.axis) > 0 for mesh in meshes]
    vehicles = set(compress(owners, has_body))
    return [
        mesh.as_one_panel if owner in vehicles and not body and has_tyre(link) else mesh
        for link, mesh, owner, body in zip(links, meshes, owners, has_body, strict=True)
    ]


def stacked(arrays: Sequence[ArrayLike]) -> np.ndarray:
    return np.concatenate(arrays) if len(arrays) else np.zeros(0)


def _guide(areas: Floats) -> Ints:
    marks = np.linspace(0, areas.sum(), len(areas), endpoint=False)
    return np.searchsorted(np.cumsum(areas), marks)


def _starts(counts: Sequence[int]) -> Ints:
    return np.cumsum([0, *counts])


def _write_into(owner: object, name: str, start: int, parts: Iterable[ArrayLike]) -> None:
    """Write `parts` into the owner's table from `start` on. It is enlarged if need be."""
    old = getattr(owner, name)
    dtype = type(old)
    if not len(old):
        setattr(owner, name, named_table(name, dtype, *parts))
        return
    values = stacked(list(map(np.ravel, parts)))
    # `write` does not reach the last four entries.
    if (needed := int(start + values.size)) + 4 > len(old):
        # `dr.concat` would compile a kernel for each length.
        new = dr.zeros(dtype, length_of(name, max(needed, len(old) * 9 // 8, len(old) + HEADROOM)))
        dr.scatter(new, old, dr.arange(mi.UInt32, len(old)))
        dr.eval(new)
        setattr(owner, name, new)
    if values.size:
        places = upload_indices(np.arange(start, needed))
        dr.scatter(getattr(owner, name), upload(values, dtype), places)
    dr.eval(getattr(owner, name))
