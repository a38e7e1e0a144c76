"""The BVH trees in which rays are cast, as kernels take them, and what their builders share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.kernels import struct
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.tables import named_table

REGION_GAP = 1000.0
"""Metres of empty space that separate static objects into different trees."""
HANDLES = (mi.UInt64,) * 2 if ON_GPU else (*(mi.UInt64,) * 3, mi.UInt32)
"""The first variables of a Mitsuba scene, which are all that a cast reads. For OptiX they are the
tree and the shader binding table. For Embree they are the tree, two functions and the shapes' ids.
"""
SHARED_HANDLES = slice(1, 2 if ON_GPU else 3)
"""Those that have one address in all scenes. Dr.Jit would merge them, and then record again."""


@struct
class Tree:
    """A Mitsuba scene as a kernel's argument.

    It passes only the scene's `HANDLES`. Given the scene itself, Dr.Jit would read every shape in
    the process at each call, and record the kernel again whenever their number changed.
    """

    handles: tuple[Any, ...]
    face_ids: mi.UInt32
    """Two per triangle: its slot, and its index in `Faces`. Or two per instance, for its first."""
    instanced: bool

    @classmethod
    def of(
        cls, scene: mi.Scene, first: mi.Scene, face_ids: mi.UInt32, instanced: bool = False
    ) -> "Tree":
        """`first` is the builder's own scene, whose `SHARED_HANDLES` stand for those of all."""
        indices = scene_variables(scene)[: len(HANDLES)]
        indices[SHARED_HANDLES] = scene_variables(first)[SHARED_HANDLES]
        handles = dr.detail.update_indices(tuple(kind() for kind in HANDLES), indices)
        if not ON_GPU:
            # A kernel is recorded for each alignment of its arrays. Bytes need the least.
            handles = dr.llvm.UInt8(handles[0].numpy().view(np.uint8)), *handles[1:]
        tree = cls(handles, face_ids, instanced)
        tree.scene = scene
        return tree

    if TYPE_CHECKING:
        scene: mi.Scene = None

    def face_id(self, hit: mi.PreliminaryIntersection3f, found: mi.Bool) -> mi.Vector2u:
        """Return the slot and the index of the face that was hit."""
        if not self.instanced:
            return dr.gather(mi.Vector2u, self.face_ids, hit.prim_index, found)
        number = dr.reinterpret_array(mi.UInt32, hit.instance)
        slot, first_face = dr.gather(mi.Vector2u, self.face_ids, number, found)
        return mi.Vector2u(slot, first_face + hit.prim_index)


@dataclass(frozen=True, eq=False)
class PosedLinks:
    """Moving links at one instant."""

    slots: Ints
    meshes: Sequence[PreparedMesh]
    first_faces: Ints
    first_vertices: Ints
    poses: Floats
    """(links, 4, 3) each one's axes and origin in the radar's frame."""
    shapes: Mapping[int, Floats]
    """The vertices of those that deform, by slot."""


class MovingTree(Protocol):
    def pose(self, links: PosedLinks, scene: DeviceScene) -> Tree:
        """Make the tree hold just these links. Trees that it returned before are then invalid."""


class TreeBuilder(Protocol):
    """Builds trees that one kernel can cast rays in."""

    def fixed(self, vertices: Floats, faces: Ints, face_ids: mi.UInt32) -> Tree: ...

    def moving(self) -> MovingTree: ...


@dataclass(frozen=True, eq=False)
class StaticTree:
    """Static triangles as one mesh, relative to its own centre to keep float32 precise."""

    tree: Tree
    centre: Floats
    radius: float

    @classmethod
    def of(cls, builder: TreeBuilder, vertices: Floats, faces: Ints, ids: Ints) -> "StaticTree":
        low, high = bounds_of(vertices) if len(vertices) else np.zeros((2, 3))
        centre = (low + high) / 2
        tree = builder.fixed(vertices - centre, faces, named_table("static faces", mi.UInt32, ids))
        return cls(tree, centre, float((high - centre).max()))

    def is_within(self, reach: float, position: Floats) -> bool:
        return bool(np.abs(position - self.centre).max() < self.radius + reach)


def bounds_of(vertices: Floats) -> Floats:
    """Return the (2, 3) corners of the box. NumPy is far quicker with one column at a time."""
    return np.array([(column.min(), column.max()) for column in vertices.T]).T


def merged_faces(
    meshes: Sequence[PreparedMesh], slots: Ints, first_faces: Ints
) -> tuple[Ints, Ints]:
    """Return the links' faces, which index their concatenated vertices, and `Tree.face_ids`."""
    total, row, first_vertex = sum(len(mesh.faces) for mesh in meshes), 0, 0
    faces, ids = np.empty((total, 3), np.uint32), np.empty((total, 2), np.uint32)
    for mesh, slot, first in zip(meshes, slots.tolist(), first_faces.tolist(), strict=True):
        own = slice(row, row + len(mesh.faces))
        np.add(mesh.faces, first_vertex, out=faces[own], casting="unsafe")
        ids[own, 0], ids[own, 1] = slot, np.arange(first, first + len(mesh.faces))
        row, first_vertex = own.stop, first_vertex + len(mesh.vertices)
    return faces, ids


def mitsuba_mesh(vertices: Floats, faces: Ints) -> mi.Mesh:
    mesh = mi.Mesh("mesh", len(vertices), len(faces))
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = vertices.astype(np.float32).ravel()
    buffers["faces"] = faces.astype(np.uint32, copy=False).ravel()
    buffers.update()
    return mesh


def mitsuba_scene(children: Iterable[mi.Object]) -> mi.Scene:
    properties = mi.Properties("scene")
    for number, child in enumerate(children):
        properties[str(number)] = child
    return mi.Scene(properties)


def scene_variables(scene: mi.Scene) -> list[int]:
    """Return the indices of the scene's Dr.Jit variables."""
    with dr.scoped_set_flag(dr.JitFlag.EnableObjectTraversal):
        return list(dr.detail.collect_indices(scene))


def regions(boxes: Floats) -> list[Ints]:
    """Split boxes (boxes, 2, 3) into groups over `REGION_GAP` apart, and return their indices.

    In a single tree, float32 would be too coarse for places that are many kilometres apart.
    """
    for low, high in boxes.transpose(2, 1, 0):
        order = np.argsort(low, kind="stable")
        gaps = low[order][1:] - np.maximum.accumulate(high[order])[:-1]
        if len(cuts := np.flatnonzero(gaps > REGION_GAP) + 1):
            groups = map(np.sort, np.split(order, cuts))
            return [group[part] for group in groups for part in regions(boxes[group])]
    return [np.arange(len(boxes))]
