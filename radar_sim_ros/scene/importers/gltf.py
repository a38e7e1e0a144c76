"""glTF 2.0 scenes. trimesh is not used, as it drops skins, morph targets and clips."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.checks import check_count, check_tree
from radar_sim_ros.scene.importers.gltf_file import GltfFile
from radar_sim_ros.scene.importers.keyframes import Channel, KeyframeTrack
from radar_sim_ros.scene.importers.rig import (
    Y_UP_TO_Z_UP,
    MeshPart,
    NodeTransforms,
    Rig,
    Skin,
    part_name,
)
from radar_sim_ros.scene.importers.skinning import trimmed

TRIANGLES, STRIP, FAN = 4, 5, 6
CHANNELS: Mapping[str, Channel] = {
    "translation": "translation",
    "rotation": "rotation",
    "scale": "stretch",
    "weights": "weights",
}
IDENTITY = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0,) * 3}
DIAGONAL = np.eye(9)[::4]
"""Maps scales (..., 3) to stretches (..., 9)."""


def gltf_rig(path: Path, clips: bool = True) -> Rig:
    """Read a glTF file's default scene, rotated from y up to z up."""
    file = GltfFile(path)
    nodes, parents, tree_index = _tree(file.json)
    skin = cache(lambda index: _skin(file, index, tree_index))
    materials = dict(enumerate(file.json.get("materials") or ()))
    mesh = cache(lambda index: list(_primitives(file, index, materials)))
    name_paths: list[tuple[str, ...]] = [()]
    parts: list[MeshPart] = []
    weights, count = {}, 0
    file_index = {place: index for index, place in tree_index.items()}
    for index, node in enumerate(nodes[1:], 1):
        name_paths.append((*name_paths[parents[index]], node.get("name")))
        check_tree(index, len(name_paths[index]))
        if "mesh" not in node:
            continue
        stated = file.json["meshes"][node["mesh"]]
        instancing = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes")
        copies = (
            max(file.json["accessors"][n]["count"] for n in instancing.values())
            if instancing
            else 1
        )
        for part in mesh(node["mesh"]):
            check_count(count := count + len(part.triangles) * copies)
            check_tree(len(parts) + 1)
            name = part_name([*name_paths[index], stated.get("name"), part.name])
            bound = skin(node["skin"]) if "skin" in node and part.influences else None
            submesh = node.get("name") or f"nodes[{file_index[index]}]"
            part = replace(part, name=name, node=index, skin=bound, submesh=submesh)
            parts.append(_instanced(part, _instances(file, instancing)) if instancing else part)
            if part.targets:
                given = node.get("weights") or stated.get("weights") or [0] * len(part.targets)
                weights[index] = np.array(given, float)

    names = [node.get("name") or "" for node in nodes]
    return Rig(
        names, parents, _rest(nodes), parts, _clips(file, tree_index) if clips else {}, weights
    )


def _tree(document: Any) -> tuple[list[Any], list[int], dict[int, int]]:
    """Return the scene's nodes under a new root, their parents, and a map from file indices."""
    listed = document.get("nodes", [])
    if scenes := document.get("scenes"):
        roots = scenes[document.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted({*range(len(listed))} - {c for n in listed for c in n.get("children", ())})
    nodes: list[Any] = [{"matrix": Y_UP_TO_Z_UP.T.ravel(), "children": roots}]
    parents = [-1]
    tree_index: dict[int, int] = {}
    for parent, node in enumerate(nodes):
        for child in node.get("children", ()):
            if child in tree_index:
                raise UserError(f"node {child} is in the scene twice, or is its own ancestor")
            tree_index[child] = len(nodes)
            nodes.append(listed[child])
            parents.append(parent)
    return nodes, parents, tree_index


def _rest(nodes: list[Any]) -> NodeTransforms:
    translation, rotation, scale = (
        np.array([node.get(key, default) for node in nodes], float)
        for key, default in IDENTITY.items()
    )
    pose = NodeTransforms(translation, rotation, scale @ DIAGONAL)
    with_matrix = [index for index, node in enumerate(nodes) if "matrix" in node]
    matrices = np.array([nodes[index]["matrix"] for index in with_matrix], float).reshape(-1, 4, 4)
    for channel, values in vars(NodeTransforms.of(matrices.transpose(0, 2, 1))).items():
        getattr(pose, channel)[with_matrix] = values
    return pose


def _primitives(file: GltfFile, mesh: int, materials: Mapping[int, Any]) -> Iterator[MeshPart]:
    """Yield a mesh's parts, named by material and not yet bound to a node. Skip points and
    lines."""
    for primitive in file.json["meshes"][mesh]["primitives"]:
        attributes, mode = primitive["attributes"], primitive.get("mode", TRIANGLES)
        if mode < TRIANGLES or "POSITION" not in attributes:
            continue
        attribute, faces = file.primitive(primitive)
        vertices = attribute("POSITION").astype(float)
        if faces is not None:
            corners, mode = faces.ravel(), TRIANGLES
        elif "indices" in primitive:
            corners = file.array(primitive["indices"])[:, 0]
        else:
            corners = np.arange(len(vertices))
        if len(corners) < 3:
            continue
        sets = range(sum(key.startswith("JOINTS_") for key in attributes))
        joints = [attribute(f"JOINTS_{n}") for n in sets]
        weights = [attribute(f"WEIGHTS_{n}").astype(float) for n in sets]
        targets = [
            file.floats(target["POSITION"]) if "POSITION" in target else np.zeros_like(vertices)
            for target in primitive.get("targets", ())
        ]
        material = materials.get(primitive.get("material")) or {}
        influences = (np.hstack(joints), np.hstack(weights)) if sets else None
        triangles = _triangles(corners.astype(np.int64), mode)
        yield trimmed(
            MeshPart(material.get("name", ""), 0, vertices, triangles, None, influences, targets)
        )


def _triangles(corners: Ints, mode: int) -> Ints:
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    first = np.arange(len(corners) - 2)
    odd = first % 2
    order = {STRIP: [first, first + 1 + odd, first + 2 - odd], FAN: [first + 1, first + 2, 0 * odd]}
    return corners[np.column_stack(order[mode])]


def _instances(file: GltfFile, given: Mapping[str, int]) -> Floats:
    """Return the (copies, 4, 4) transforms of a node's GPU instances, in the node's frame."""
    arrays = {key.lower(): file.floats(accessor) for key, accessor in given.items()}
    count = len(next(iter(arrays.values())))
    translation, rotation, scale = (
        arrays.get(key, np.tile(default, (count, 1))) for key, default in IDENTITY.items()
    )
    return NodeTransforms(translation, rotation, scale @ DIAGONAL).matrices()


def _instanced(part: MeshPart, copies: Floats) -> MeshPart:
    linear = copies[:, :3, :3].transpose(0, 2, 1)
    starts = len(part.vertices) * np.arange(len(copies))[:, None, None]
    return MeshPart(
        part.name,
        part.node,
        (part.vertices @ linear + copies[:, None, :3, 3]).reshape(-1, 3),
        (part.triangles + starts).reshape(-1, 3),
        targets=[(target @ linear).reshape(-1, 3) for target in part.targets],
        submesh=part.submesh,
    )


def _skin(file: GltfFile, index: int, tree_index: Mapping[int, int]) -> Skin:
    skin = file.json["skins"][index]
    if not tree_index.keys() >= set(skin["joints"]):
        raise UserError(f"skin {index} has a joint that is not in the scene")
    joints = np.array([tree_index[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return Skin(joints, np.tile(np.eye(4), (len(joints), 1, 1)))
    matrices = file.floats(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
    return Skin(joints, matrices[: len(joints)].transpose(0, 2, 1))


def _clips(file: GltfFile, tree_index: Mapping[int, int]) -> dict[str, list[KeyframeTrack]]:
    """Return the clips by name. Empty ones come last, because an actor plays the first."""
    clips: dict[str, list[KeyframeTrack]] = {}
    for index, animation in enumerate(file.json.get("animations", ())):
        name = animation.get("name") or str(index)
        clips[f"{name}.{index}" if name in clips else name] = list(
            _tracks(file, animation, tree_index)
        )
    return dict(sorted(clips.items(), key=lambda clip: not clip[1]))


def _tracks(
    file: GltfFile, animation: Any, tree_index: Mapping[int, int]
) -> Iterator[KeyframeTrack]:
    for entry in animation.get("channels", ()):
        target = entry["target"]
        pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
        node, path = target.get("node"), target["path"]
        if pointer.startswith("/nodes/"):
            node, _, path = pointer.removeprefix("/nodes/").partition("/")
            node = int(node)
        if node not in tree_index or path not in CHANNELS:
            continue
        sampler = animation["samplers"][entry["sampler"]]
        if not all(file.json["accessors"][sampler[key]]["count"] for key in ("input", "output")):
            continue
        times, kind = file.floats(sampler["input"])[:, 0], sampler.get("interpolation", "LINEAR")
        cubic = kind == "CUBICSPLINE"
        keys = file.floats(sampler["output"]).reshape(len(times), 3 if cubic else 1, -1)
        if path == "scale":
            keys = keys @ DIAGONAL
        if cubic:
            values, tangents = keys[:, 1], np.stack([keys[:, 0], keys[:, 2]])
        else:
            values, tangents = keys[:, 0], None
        yield KeyframeTrack(tree_index[node], CHANNELS[path], times, values, kind, tangents)
