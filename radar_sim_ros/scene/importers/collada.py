"""COLLADA scenes: the tree of nodes, and the meshes and skins that it places."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import check_count, check_tree
from radar_sim_ros.scene.importers.collada_clips import clips_of, in_metres, node_matrices
from radar_sim_ros.scene.importers.collada_file import ColladaFile, floats, indices, integers, words
from radar_sim_ros.scene.importers.collada_geometry import primitives_of
from radar_sim_ros.scene.importers.rig import (
    Y_UP_TO_Z_UP,
    MeshPart,
    NodeTransforms,
    Rig,
    Skin,
    part_name,
)
from radar_sim_ros.scene.importers.skinning import trimmed

TO_Z_UP = {
    "Z_UP": np.eye(4),
    "Y_UP": Y_UP_TO_Z_UP,
    "X_UP": np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]),
}


@dataclass(frozen=True)
class NodeInstance:
    """One instance of a <node> in the tree. A library's node may have several."""

    element: Element
    parent: int
    ancestry: tuple[Element, ...]
    """The elements from the scene's top down to this one."""
    label: str = ""
    """Its name, or else that of the nearest <node> that encloses it in the file."""

    @property
    def name_path(self) -> list[str]:
        return [node.get("name") or node.get("id", "") for node in self.ancestry]


def collada_rig(path: Path, up_axis: bool = True, clips: bool = True) -> Rig:
    """Read a COLLADA file, in metres, with parts named `node/child/geometry/material`.

    The file's up axis is rotated to z, unless `up_axis` is false: Gazebo ignores it.
    """
    file = ColladaFile(path)
    tree = _tree(file)
    parts = list(_parts(file, tree))
    stated = file.root.findtext("asset/up_axis", "").strip().upper() or "Y_UP"
    if up_axis and stated not in TO_Z_UP:
        raise UserError(f"has the up axis '{stated:.20}'; use one of {', '.join(TO_Z_UP)}")
    elements = _needed_nodes(tree, parts)
    rest = np.tile(np.eye(4), (len(tree), 1, 1))
    rest[0] = TO_Z_UP[stated if up_axis else "Z_UP"]
    for index, element in elements.items():
        rest[index] = in_metres(node_matrices(element, {}), file.unit)
    names = ["", *(placed.name_path[-1] for placed in tree[1:])]
    parents = [placed.parent for placed in tree]
    return Rig(
        names, parents, NodeTransforms.of(rest), parts, clips_of(file, elements) if clips else {}
    )


def _tree(file: ColladaFile) -> list[NodeInstance]:
    scene = file.root.find("library_visual_scenes/visual_scene")
    if (chosen := file.root.find("scene/instance_visual_scene")) is not None:
        scene = file.get("visual_scene", chosen.get("url"))
    if scene is None:
        raise UserError("has no <visual_scene>")
    tree = [NodeInstance(scene, -1, ())]
    for index, placed in enumerate(tree):
        own = [(node, placed.label) for node in placed.element.iterfind("node")]
        urls = [item.get("url") for item in placed.element.iterfind("instance_node")]
        for child, label in (*own, *((file.get("node", url), "") for url in urls)):
            if child in placed.ancestry:
                raise UserError(f"node '{child.get('id')}' is its own ancestor")
            check_tree(len(tree), len(placed.ancestry) + 1)
            tree.append(
                NodeInstance(child, index, (*placed.ancestry, child), child.get("name", label))
            )
    return tree


def _needed_nodes(tree: Sequence[NodeInstance], parts: Sequence[MeshPart]) -> dict[int, Element]:
    """Return the nodes whose transforms matter: joints, mesh nodes and their ancestors.

    A file with only clips has no mesh, so all of its nodes may be bones.
    """
    used = {int(node) for part in parts for node in part.carriers}
    for index in reversed(range(1, len(tree))):
        if not parts or index in used or tree[index].element.get("type") == "JOINT":
            used |= {index, tree[index].parent}
    return {index: tree[index].element for index in sorted(used - {0})}


def _parts(file: ColladaFile, tree: Sequence[NodeInstance]) -> Iterator[MeshPart]:
    primitives = cache(lambda geometry: list(primitives_of(file, geometry)))
    triangles = count = 0
    for index, placed in enumerate(tree):
        node = placed.element
        submesh = placed.label or node.get("id", "")
        for instance in (
            *node.iterfind("instance_geometry"),
            *node.iterfind("instance_controller"),
        ):
            skin = influences = None
            if instance.tag == "instance_geometry":
                geometry = file.get("geometry", instance.get("url"))
            else:
                element = _skin_element(file, instance.get("url"))
                geometry = file.get("geometry", element.get("source"))
                if primitives(geometry):
                    skin, influences = _skin(file, element, _joints_by_name(tree, instance), index)
            materials = _materials(file, instance)
            for part in primitives(geometry):
                check_count(triangles := triangles + len(part.triangles))
                check_tree(count := count + 1)
                steps = geometry.get("name"), materials.get(part.name) or part.name
                name = part_name([*placed.name_path, *steps])
                part = replace(part, name=name, node=index, submesh=submesh)
                yield trimmed(replace(part, skin=skin, influences=influences))


def _materials(file: ColladaFile, instance: Element) -> dict[str | None, str | None]:
    """Return the names of the materials that an instance binds, by their symbols."""
    return {
        item.get("symbol"): material.get("name") or material.get("id")
        for item in instance.iter("instance_material")
        if (material := file.find("material", item.get("target"))) is not None
    }


def _skin_element(file: ColladaFile, url: str | None) -> Element:
    skin = file.get("controller", url).find("skin")
    if skin is not None and file.find("geometry", skin.get("source")) is None:
        url = skin.get("source")
        skin = skin if file.find("controller", url) is None else None
    if skin is None:
        raise UserError(f"has the morph controller '{url}'; export morphs as glTF")
    return skin


def _joints_by_name(tree: Sequence[NodeInstance], instance: Element) -> dict[str | None, int]:
    """Map joint names to nodes. If a name repeats, the node under the instance's skeleton wins."""
    roots = {(root.text or "").strip().removeprefix("#") for root in instance.iterfind("skeleton")}
    inside = [any(node.get("id") in roots for node in placed.ancestry) for placed in tree]
    nodes = sorted(range(1, len(tree)), key=inside.__getitem__)
    return {tree[n].element.get(key): n for n in nodes for key in ("name", "id", "sid")}


def _skin(
    file: ColladaFile, skin: Element, nodes: dict[str | None, int], own: int
) -> tuple[Skin, tuple[Ints, Floats]]:
    """Read a skin. The mesh's `own` node is appended as a joint, for vertices that no bone
    moves."""
    joints, weights = skin.find("joints"), skin.find("vertex_weights")
    if joints is None or weights is None:
        raise UserError(f"the skin of '{skin.get('source')}' lacks its joints or its weights")
    names = words(file.array(file.source(weights, "JOINT", skin)))
    bound = words(file.array(file.source(joints, "JOINT", skin)))
    matrices = _single_precision(file.array(file.source(joints, "INV_BIND_MATRIX", skin))).reshape(
        -1, 4, 4
    )
    shape = _single_precision(skin.find("bind_shape_matrix"))
    inverse = np.array([*(matrices[bound.index(name)] for name in names), np.eye(4)])
    inverse = inverse @ (shape.reshape(4, 4) if len(shape) else np.eye(4))
    influences = _influences(file, skin, weights, len(names))
    for joint in np.unique(influences[0][influences[1] > 0]):
        if joint < len(names) and names[joint] not in nodes:
            raise UserError(f"has a skin whose joint '{names[joint]}' is not in the scene")
    carriers = np.array([*(nodes.get(name, own) for name in names), own])
    return Skin(carriers, in_metres(inverse, file.unit)), influences


def _influences(
    file: ColladaFile, skin: Element, stated: Element, unbound: int
) -> tuple[Ints, Floats]:
    counts = integers(stated.find("vcount"))
    used = np.arange(counts.max(initial=1)) < counts[:, None]
    joints, weights = np.full(used.shape, unbound), np.zeros(used.shape)
    if used.any():
        (joint,), (weight,) = (
            indices(stated, s, stated.iterfind("v")) for s in ("JOINT", "WEIGHT")
        )
        joints[used] = joint
        weights[used] = _single_precision(file.array(file.source(stated, "WEIGHT", skin)))[weight]
    unweighted = weights.sum(axis=1) == 0
    joints[(joints < 0) | unweighted[:, None]], weights[unweighted, 0] = unbound, 1
    return joints, weights


def _single_precision(element: Element | None) -> Floats:
    return floats(element).astype(np.float32).astype(float)
