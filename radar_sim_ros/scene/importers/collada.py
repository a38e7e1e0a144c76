"""COLLADA files. pycollada is called directly, as trimesh drops node names and skinned meshes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import check_count, check_tree
from radar_sim_ros.scene.importers.collada_clips import clips_of, in_metres, node_matrices
from radar_sim_ros.scene.importers.polygons import triangulated
from radar_sim_ros.scene.importers.rig import Y_UP_TO_Z_UP, Part, Pose, Rig, Skin, part_name
from radar_sim_ros.scene.importers.skinning import trimmed

TO_Z_UP = {
    "Z_UP": np.eye(4),
    "Y_UP": Y_UP_TO_Z_UP,
    "X_UP": np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]),
}


@dataclass(frozen=True)
class Placed:
    """A <node> at one place in the tree; a library's node may be at several."""

    element: Any
    parent: int
    ancestry: tuple[Any, ...]
    """The elements from the scene's top down to this one."""

    @property
    def trail(self) -> list[str]:
        return [node.get("name") or node.get("id", "") for node in self.ancestry]


def collada_rig(path: Path, up_axis: bool = True) -> Rig:
    """In metres, with parts named `node/child/geometry/material`.

    The up axis that the file states is turned to z, unless `up_axis` is false: Gazebo ignores it.
    """
    import collada

    # Exporters often leave references to textures and effects dangling. pycollada then drops
    # the meshes that use them from its scene, so the tree is taken from the XML.
    tolerated = [collada.common.DaeBrokenRefError, collada.common.DaeUnsupportedError]
    document = collada.Collada(str(path), ignore=tolerated)
    unit = document.assetInfo.unitmeter or 1.0
    by_id = {element.get("id"): element for element in document.xmlnode.iterfind(".//*[@id]")}
    tree = _tree(document.xmlnode, by_id)

    parts: list[Part] = []
    count = 0
    primitives = cache(lambda geometry: list(_primitives(geometry, unit)))
    for index, placed in enumerate(tree):
        for instance, geometry, binding in _instances(document, tree, index, unit):
            bound = instance.iterfind(".//{*}instance_material")
            looks = {item.get("symbol"): by_id.get(item.get("target")[1:], {}) for item in bound}
            for part in primitives(geometry):
                check_count(count := count + len(part.triangles))
                check_tree(len(parts) + 1)
                look = looks.get(part.name, {})
                steps = geometry.name, look.get("name") or look.get("id") or part.name
                name = part_name([*placed.trail, *steps])
                parts.append(trimmed(replace(part, name=name, node=index, **binding)))

    stated = document.xmlnode.findtext("{*}asset/{*}up_axis", "").strip().upper() or "Y_UP"
    elements = {index: placed.element for index, placed in enumerate(tree) if index}
    rest = [in_metres(node_matrices(element, {}), unit) for element in elements.values()]
    pose = Pose.of(np.array([TO_Z_UP[stated if up_axis else "Z_UP"], *rest]))
    names = ["", *(placed.trail[-1] for placed in tree[1:])]
    clips = clips_of(document.xmlnode.getroot(), by_id, elements, unit)
    return Rig(names, [placed.parent for placed in tree], pose, parts, clips)


def _found(instance: Any, library: Any) -> Any:
    url = instance.get("url", "")
    if not url.startswith("#") or url[1:] not in library:
        raise UserError(f"needs '{url}', which is not in the file or is of a kind not supported")
    return library[url[1:]]


def _tree(root: Any, by_id: Any) -> list[Placed]:
    chosen = root.find("{*}scene/{*}instance_visual_scene")
    scene = root.find(".//{*}visual_scene") if chosen is None else _found(chosen, by_id)
    if scene is None:
        raise UserError("has no <visual_scene>")
    tree = [Placed(scene, -1, ())]
    for index, placed in enumerate(tree):
        borrowed = [_found(item, by_id) for item in placed.element.iterfind("{*}instance_node")]
        for child in (*placed.element.iterfind("{*}node"), *borrowed):
            if child in placed.ancestry:
                raise UserError(f"node '{child.get('id')}' is its own ancestor")
            check_tree(len(tree), len(placed.ancestry) + 1)
            tree.append(Placed(child, index, (*placed.ancestry, child)))
    return tree


def _primitives(geometry: Any, unit: float) -> Iterator[Part]:
    """Named by their material's symbol alone, and on no node yet."""
    vertices = cache(lambda source: geometry.sourceById[source].data.astype(float) * unit)
    for primitive in geometry.primitives:
        if not len(primitive):
            continue
        points = vertices(primitive.sources["VERTEX"][0][4].id)
        faces = primitive.vertex_index.astype(int)
        if hasattr(primitive, "vcounts"):
            faces = triangulated(points, faces, primitive.vcounts)
        if len(faces) and faces.shape[1] == 3:
            yield Part(primitive.material, 0, points, faces)


def _instances(document: Any, tree: Sequence[Placed], node: int, unit: float) -> Iterator[Any]:
    """A node's instances, their geometry, and the fields of a `Part` that tie it to a skeleton."""
    for instance in tree[node].element.iterfind("{*}instance_geometry"):
        yield instance, _found(instance, document.geometries), {}
    for instance in tree[node].element.iterfind("{*}instance_controller"):
        skin = _found(instance, document.controllers)
        if not hasattr(skin, "joint_matrices"):
            raise UserError(f"has the morph controller '{skin.id}'; export morphs as glTF")
        roots = {root.text.strip()[1:] for root in instance.iterfind("{*}skeleton")}
        nodes = _joints_by_name(tree, roots)
        names = [str(name) for name in skin.weight_joints.data.ravel()]
        if missing := [name for name in names if name not in nodes]:
            raise UserError(f"skin '{skin.id}' needs the joint '{missing[0]}', not in the scene")
        # The last joint is the mesh's own node, for the vertices that no bone moves.
        joints = np.array([*(nodes[name] for name in names), node])
        inverse = np.array([*(skin.joint_matrices[name] for name in names), np.eye(4)], float)
        bound = Skin(joints, in_metres(inverse @ skin.bind_shape_matrix, unit))
        yield instance, skin.geometry, {"skin": bound, "influences": _influences(skin, len(names))}


def _joints_by_name(tree: Sequence[Placed], roots: set[str]) -> dict[str, int]:
    """Two skeletons may use the same names, so those under `roots` win."""
    inside = [any(node.get("id") in roots for node in placed.ancestry) for placed in tree]
    nodes = sorted(range(1, len(tree)), key=inside.__getitem__)
    return {tree[n].element.get(key): n for n in nodes for key in ("name", "id", "sid")}


def _influences(skin: Any, unbound: int) -> tuple[Ints, Floats]:
    counts = np.asarray(skin.vcounts)
    used = np.arange(max(counts.max(), 1)) < counts[:, None]
    joints, weights = np.full(used.shape, unbound), np.zeros(used.shape)
    joints[used] = np.concatenate(skin.joint_index)
    weights[used] = skin.weights.data.ravel()[np.concatenate(skin.weight_index)]
    loose = weights.sum(axis=1) == 0
    joints[(joints < 0) | loose[:, None]], weights[loose, 0] = unbound, 1
    return joints, weights
