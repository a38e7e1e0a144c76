"""Trees for the CPU. Mitsuba casts the rays, in scenes that Embree's own calls fill.

When anything in a scene changes, Mitsuba builds the tree of every mesh in it again, and it takes 32
uploads to move an instance. Here each mesh has its tree built once, and posing moves instances.
"""

from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.geometry import embree
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.geometry.trees import (
    PosedLinks,
    Tree,
    bounds_of,
    mitsuba_scene,
    scene_variables,
)


class CpuTrees:
    def __init__(self) -> None:
        self._first = mitsuba_scene([])

    def fixed(self, vertices: Floats, faces: Ints, face_ids: mi.UInt32) -> Tree:
        tree = Tree.of(mitsuba_scene([]), self._first, face_ids)
        if len(faces):
            _embree_scene(tree).set_mesh(vertices, faces)
        return tree

    def moving(self) -> "InstanceTree":
        return InstanceTree(self._first)


class _Shape:
    """One mesh's tree, relative to its own centre to keep float32 precise."""

    def __init__(self, parent: embree.Scene, mesh: PreparedMesh, deforms: bool) -> None:
        self.centre, self.scene = bounds_of(mesh.cast_vertices).mean(axis=0), parent.new_scene()
        self.scene.set_mesh(mesh.cast_vertices - self.centre, mesh.faces, deforms)
        self._vertices: Floats | None = None
        # NumPy is slow to broadcast along a short axis.
        self._centres = np.tile(self.centre, (len(mesh.vertices) * deforms, 1))

    def deform(self, vertices: Floats) -> None:
        if vertices is not self._vertices:
            self.scene.deform(vertices - self._centres)
            self._vertices = vertices


_rigid_shapes: WeakKeyDictionary[PreparedMesh, _Shape] = WeakKeyDictionary()


class InstanceTree:
    """An instance of each link's shape. Its number is the link's slot, so that the tree does not
    depend on the order in which links came and went."""

    def __init__(self, first: mi.Scene) -> None:
        self._first = first
        self._tree = Tree.of(
            mitsuba_scene([]), self._first, named_table("moving faces", mi.UInt32), instanced=True
        )
        self._scene = _embree_scene(self._tree)
        self._members: dict[int, tuple[PreparedMesh, _Shape]] = {}
        self._layout: object = None
        self._centres = np.zeros((0, 1, 3))
        self._first_faces = np.zeros(0, int)
        """By slot, as the device has them."""

    def pose(self, links: PosedLinks, scene: DeviceScene) -> Tree:
        dr.sync_thread()
        slots = links.slots.tolist()
        if (layout := (slots, links.first_faces.tolist(), links.meshes)) != self._layout:
            self._layout = None
            self._set_members(links)
            self._layout = layout
        for slot, vertices in links.shapes.items():
            self._members[slot][1].deform(vertices)
        poses = links.poses.copy()
        poses[:, 3:] += self._centres @ poses[:, :3]
        self._scene.place(poses)
        return self._tree

    def _set_members(self, links: PosedLinks) -> None:
        wanted = dict(zip(links.slots.tolist(), links.meshes, strict=True))
        for slot, (mesh, _) in list(self._members.items()):
            if wanted.get(slot) is not mesh:
                del self._members[slot]
                self._scene.remove(slot)
        for slot, mesh in wanted.items():
            if slot not in self._members:
                shape = self._shape(mesh, slot in links.shapes)
                self._scene.add_instance(slot, shape.scene)
                self._members[slot] = mesh, shape
        self._centres = np.reshape([self._members[slot][1].centre for slot in wanted], (-1, 1, 3))
        self._scene.choose_instances(list(wanted))
        if (count := max(wanted, default=0) + 1) > len(self._first_faces):
            self._first_faces = np.full(2 * count, -1)
        elif np.array_equal(self._first_faces[links.slots], links.first_faces):
            return
        first_faces, self._first_faces = self._first_faces, np.zeros(0, int)
        first_faces[links.slots], slots = links.first_faces, np.arange(len(first_faces))

        # Mitsuba gives a hit instance as its entry in the scene's table of shape ids.
        ids, scene = named_table("instances", mi.UInt32, slots), self._tree.scene
        variables = scene_variables(scene)
        variables[len(self._tree.handles) - 1] = ids.index
        with dr.scoped_set_flag(dr.JitFlag.EnableObjectTraversal):
            dr.detail.update_indices(scene, variables)
        face_ids = named_table("moving faces", mi.UInt32, np.column_stack([slots, first_faces]))
        self._tree = Tree.of(scene, self._first, face_ids, instanced=True)
        self._first_faces = first_faces

    def _shape(self, mesh: PreparedMesh, deforms: bool) -> _Shape:
        if deforms:
            return _Shape(self._scene, mesh, deforms)
        if mesh not in _rigid_shapes:
            _rigid_shapes[mesh] = _Shape(self._scene, mesh, deforms)
        return _rigid_shapes[mesh]


def _embree_scene(tree: Tree) -> embree.Scene:
    """Return the scene that Mitsuba casts in. Its address is that of the first handle's data."""
    return embree.Scene(tree.handles[0].numpy().ctypes.data)
