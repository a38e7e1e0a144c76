"""Mitsuba scenes (BVH trees) for ray casting, and the mapping from their hits to a link's faces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import expand, table
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh

REGION_GAP = 1000.0
"""Metres of empty space that separate static objects into different trees."""


def mitsuba_mesh(vertices: Floats, faces: Ints) -> mi.Mesh:
    mesh = mi.Mesh("mesh", len(vertices), len(faces))
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = vertices.astype(np.float32).ravel()
    buffers["faces"] = faces.astype(np.uint32, copy=False).ravel()
    buffers.update()
    return mesh


def _plugin(kind: str, children: Iterable[mi.Object], **values: object) -> mi.Object:
    """Create a Mitsuba object. `mi.load_dict` takes over twice as long for a scene of instances."""
    properties = mi.Properties(kind)
    for number, child in enumerate(children):
        properties[str(number)] = child
    for name, value in values.items():
        properties[name] = value
    if kind == "scene":
        return mi.Scene(properties)
    return mi.PluginManager.instance().create_object(properties)


class Shape:
    """One rigid mesh, which any number of moving links can share."""

    def __init__(self, vertices: Floats, faces: Ints) -> None:
        self.centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        self.mesh = mitsuba_mesh(vertices - self.centre, faces)


@dataclass(frozen=True, eq=False)
class Instances:
    """The rigid links that move."""

    shapes: Sequence[Shape]
    poses: Floats
    """(links, 4, 3) each one's axes and origin in the radar's frame."""
    slots: Ints
    first_faces: Ints

    def mitsuba_shapes(self) -> list[mi.Object]:
        """Return a shape group for each shape, followed by the instances.

        The groups are always new: on CUDA, only the first scene that is given a group builds its
        tree.
        """
        groups = {
            shape: _plugin("shapegroup", [shape.mesh]) for shape in dict.fromkeys(self.shapes)
        }
        matrices = np.zeros((len(self.shapes), 4, 4))
        matrices[:, :3], matrices[:, 3, 3] = self.poses.swapaxes(1, 2), 1
        centres = np.reshape([shape.centre for shape in self.shapes], (-1, 3))
        matrices[:, :3, 3] += np.einsum("la,lai->li", centres, self.poses[:, :3])
        return list(groups.values()) + [
            _plugin("instance", [groups[shape]], to_world=mi.ScalarTransform4f(matrix))
            for shape, matrix in zip(self.shapes, matrices.tolist(), strict=True)
        ]


class MergedMesh:
    """The faces of several links as one mesh, indexing their concatenated vertices."""

    def __init__(self, meshes: Sequence[PreparedMesh], slots: Ints, first_faces: Ints) -> None:
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
        faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
        self.faces = np.concatenate(faces).astype(np.uint32)
        link, face = expand(np.array([len(mesh.faces) for mesh in meshes]))
        self.face_ids = table(np.column_stack([slots[link], first_faces[link] + face]), mi.UInt32)
        """Two values per face: its slot, and its index in `Faces`."""


class StaticTree:
    """Static triangles as one mesh, relative to its own centre to keep float32 precise."""

    def __init__(self, vertices: Floats, merged: MergedMesh) -> None:
        self.centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        self.radius = float(np.abs(vertices - self.centre).max())
        self.scene = _plugin("scene", [mitsuba_mesh(vertices - self.centre, merged.faces)])
        self.face_ids = merged.face_ids

    def is_within(self, reach: float, position: Floats) -> bool:
        return bool(np.abs(position - self.centre).max() < self.radius + reach)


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


class MovingTree:
    """All moving links at one instant. Those that deform are one mesh in the radar's frame."""

    def __init__(self, rigid: Instances, deformed: tuple[Floats, MergedMesh] | None) -> None:
        children, face_ids = (
            rigid.mitsuba_shapes(),
            np.column_stack([rigid.slots, rigid.first_faces]),
        )
        self._deformed = None
        if deformed:
            vertices, self._deformed = deformed
            # Wrap the mesh in a group: Mitsuba takes four times as long over a top-level mesh.
            group = _plugin("shapegroup", [mitsuba_mesh(vertices, self._deformed.faces)])
            children += [group, _plugin("instance", [group])]
            face_ids = np.vstack([face_ids, (0, NO_FACE)])
        self.scene = _plugin("scene", children)
        # A hit identifies its instance by the instance's index in Dr.Jit's registry.
        numbers = dr.reinterpret_array(mi.UInt32, self.scene.shapes_dr()).numpy()
        rows = np.zeros((numbers.max() + 1, 2), np.uint32)
        rows[numbers] = face_ids
        self._face_ids = table(rows, mi.UInt32)

    def face_id(self, hit: mi.PreliminaryIntersection3f, found: mi.Bool) -> mi.Vector2u:
        """Return the slot and the index of the face that was hit."""
        number = dr.reinterpret_array(mi.UInt32, hit.instance)
        slot, first_face = dr.gather(mi.Vector2u, self._face_ids, number, found)
        rigid = mi.Vector2u(slot, first_face + hit.prim_index)
        if not self._deformed:
            return rigid
        deforms = first_face == NO_FACE
        deformed = dr.gather(mi.Vector2u, self._deformed.face_ids, hit.prim_index, deforms)
        return dr.select(deforms, deformed, rigid)
