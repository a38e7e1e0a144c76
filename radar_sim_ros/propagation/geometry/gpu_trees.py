"""Trees for the GPU. Each is a Mitsuba scene of one mesh, and a kernel poses the moving one.

A GPU builds the tree of all moving triangles in less time than Mitsuba takes to move instances.
"""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import expand, kernel, padded, table, upload_indices
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.geometry.trees import (
    PosedLinks,
    Tree,
    merged_faces,
    mitsuba_mesh,
    mitsuba_scene,
)

NOTHING = np.zeros((3, 3)), np.array([[0, 1, 2]])
"""A triangle of no area, which no ray hits. OptiX needs at least one."""


class GpuTrees:
    """One OptiX kernel can cast in several scenes only if they share a shader binding table. A
    scene shares that of the scene which it is given as a child."""

    def __init__(self) -> None:
        self._first = mitsuba_scene([mitsuba_mesh(*NOTHING)])

    def fixed(self, vertices: Floats, faces: Ints, face_ids: mi.UInt32) -> Tree:
        mesh = mitsuba_mesh(vertices, faces) if len(faces) else mitsuba_mesh(*NOTHING)
        return Tree.of(mitsuba_scene([mesh, self._first]), self._first, face_ids)

    def moving(self) -> "MeshTree":
        return MeshTree(self._first)


class MeshTree:
    """All the links as one mesh in the radar's frame."""

    def __init__(self, first: mi.Scene) -> None:
        self._first, self._mesh = first, mitsuba_mesh(*NOTHING)
        self._scene, self._buffers = mitsuba_scene([self._mesh, first]), mi.traverse(self._mesh)
        self._face_ids = named_table("moving faces", mi.UInt32)
        self._layout: object = None

    def pose(self, links: PosedLinks, scene: DeviceScene) -> Tree:
        rows = links.slots, links.first_faces, links.first_vertices
        layout = [own.tolist() for own in rows], links.meshes
        if layout != self._layout:
            self._layout = None
            self._set_members(links)
            self._place(links, scene)
            self._buffers.update()
            self._layout = layout
        elif len(links.slots):
            self._place(links, scene)
            # `update` would also wait for the mesh's bounding box, which no tree uses.
            self._mesh.initialize()
        self._scene.parameters_changed([])
        return Tree.of(self._scene, self._first, self._face_ids)

    def _set_members(self, links: PosedLinks) -> None:
        if not len(links.slots):
            self._buffers["vertex_positions"] = dr.zeros(mi.Float, NOTHING[0].size)
            self._buffers["faces"] = upload_indices(NOTHING[1])
            return
        faces, face_ids = merged_faces(links.meshes, links.slots, links.first_faces)
        self._buffers["faces"], self._face_ids = (
            upload_indices(faces),
            named_table("moving faces", mi.UInt32, face_ids),
        )
        link, vertex = expand(np.array([len(mesh.vertices) for mesh in links.meshes]))
        insets = [
            (mesh.cast_vertices - mesh.vertices) * (slot not in links.shapes)
            for slot, mesh in zip(links.slots.tolist(), links.meshes, strict=True)
        ]
        self._rows = (
            upload_indices(links.slots[link]),
            upload_indices(links.first_vertices[link] + vertex),
            table(padded(np.concatenate(insets)), mi.Float),
        )

    def _place(self, links: PosedLinks, scene: DeviceScene) -> None:
        if len(links.slots):
            positions = dr.empty(mi.Float, 3 * len(self._rows[0]))
            _write_positions(scene, *self._rows, positions)
            self._buffers["vertex_positions"] = positions


@kernel
def _write_positions(
    scene: DeviceScene, slot: mi.UInt32, row: mi.UInt32, insets: mi.Float, positions: mi.Float
) -> None:
    lane = dr.arange(mi.UInt32, dr.width(slot))
    inset = mi.Vector3d(dr.gather(mi.Vector4f, insets, lane).xyz)
    point = scene.placed(slot, dr.gather(mi.Vector4d, scene.vertices, row).xyz + inset)
    dr.scatter(positions, mi.Vector3f(point), lane)
