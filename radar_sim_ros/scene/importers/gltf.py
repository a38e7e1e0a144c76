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
from radar_sim_ros.scene.importers.keyframes import Channel, Track
from radar_sim_ros.scene.importers.rig import Y_UP_TO_Z_UP, Part, Pose, Rig, Skin, part_name
from radar_sim_ros.scene.importers.skinning import trimmed

TRIANGLES, STRIP, FAN = 4, 5, 6
CHANNELS: Mapping[str, Channel] = {
    "translation": "translation",
    "rotation": "rotation",
    "scale": "stretch",
    "weights": "weights",
}
UNMOVED = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0,) * 3}
DIAGONAL = np.eye(9)[::4]
"""Takes scales (..., 3) to stretches (..., 9)."""


def gltf_rig(path: Path, clips: bool = True) -> Rig:
    """The default scene, turned from y up to z up."""
    file = GltfFile(path)
    nodes, parents, number = _tree(file.json)
    skin = cache(lambda index: _skin(file, index, number))
    looks = dict(enumerate(file.json.get("materials") or ()))
    mesh = cache(lambda index: list(_primitives(file, index, looks)))
    trails: list[tuple[str, ...]] = [()]
    parts: list[Part] = []
    weights, count = {}, 0
    listed_as = {place: index for index, place in number.items()}
    for index, node in enumerate(nodes[1:], 1):
        trails.append((*trails[parents[index]], node.get("name")))
        check_tree(index, len(trails[index]))
        if "mesh" not in node:
            continue
        stated = file.json["meshes"][node["mesh"]]
        scatter = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes")
        copies = max(file.json["accessors"][n]["count"] for n in scatter.values()) if scatter else 1
        for part in mesh(node["mesh"]):
            check_count(count := count + len(part.triangles) * copies)
            check_tree(len(parts) + 1)
            name = part_name([*trails[index], stated.get("name"), part.name])
            bound = skin(node["skin"]) if "skin" in node and part.influences else None
            submesh = node.get("name") or f"nodes[{listed_as[index]}]"
            part = replace(part, name=name, node=index, skin=bound, submesh=submesh)
            parts.append(_copied(part, _instances(file, scatter)) if scatter else part)
            if part.targets:
                given = node.get("weights") or stated.get("weights") or [0] * len(part.targets)
                weights[index] = np.array(given, float)

    names = [node.get("name") or "" for node in nodes]
    return Rig(names, parents, _rest(nodes), parts, _clips(file, number) if clips else {}, weights)


def _tree(document: Any) -> tuple[list[Any], list[int], dict[int, int]]:
    """The scene's nodes under one of ours, their parents, and their places by the file's index."""
    listed = document.get("nodes", [])
    if scenes := document.get("scenes"):
        roots = scenes[document.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted({*range(len(listed))} - {c for n in listed for c in n.get("children", ())})
    nodes: list[Any] = [{"matrix": Y_UP_TO_Z_UP.T.ravel(), "children": roots}]
    parents = [-1]
    number: dict[int, int] = {}
    for parent, node in enumerate(nodes):
        for child in node.get("children", ()):
            if child in number:
                raise UserError(f"node {child} is in the scene twice, or is its own ancestor")
            number[child] = len(nodes)
            nodes.append(listed[child])
            parents.append(parent)
    return nodes, parents, number


def _rest(nodes: list[Any]) -> Pose:
    translation, rotation, scale = (
        np.array([node.get(key, default) for node in nodes], float)
        for key, default in UNMOVED.items()
    )
    pose = Pose(translation, rotation, scale @ DIAGONAL)
    whole = [index for index, node in enumerate(nodes) if "matrix" in node]
    matrices = np.array([nodes[index]["matrix"] for index in whole], float).reshape(-1, 4, 4)
    for channel, values in vars(Pose.of(matrices.transpose(0, 2, 1))).items():
        getattr(pose, channel)[whole] = values
    return pose


def _primitives(file: GltfFile, mesh: int, looks: Mapping[int, Any]) -> Iterator[Part]:
    """Named by their material alone, and on no node yet. Points and lines reflect nothing."""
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
        look = looks.get(primitive.get("material")) or {}
        influences = (np.hstack(joints), np.hstack(weights)) if sets else None
        triangles = _triangles(corners.astype(np.int64), mode)
        yield trimmed(Part(look.get("name", ""), 0, vertices, triangles, None, influences, targets))


def _triangles(corners: Ints, mode: int) -> Ints:
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    first = np.arange(len(corners) - 2)
    odd = first % 2
    order = {STRIP: [first, first + 1 + odd, first + 2 - odd], FAN: [first + 1, first + 2, 0 * odd]}
    return corners[np.column_stack(order[mode])]


def _instances(file: GltfFile, given: Mapping[str, int]) -> Floats:
    """(copies, 4, 4) in the frame of a node that scatters its mesh."""
    arrays = {key.lower(): file.floats(accessor) for key, accessor in given.items()}
    count = len(next(iter(arrays.values())))
    translation, rotation, scale = (
        arrays.get(key, np.tile(default, (count, 1))) for key, default in UNMOVED.items()
    )
    return Pose(translation, rotation, scale @ DIAGONAL).matrices()


def _copied(part: Part, copies: Floats) -> Part:
    linear = copies[:, :3, :3].transpose(0, 2, 1)
    starts = len(part.vertices) * np.arange(len(copies))[:, None, None]
    return Part(
        part.name,
        part.node,
        (part.vertices @ linear + copies[:, None, :3, 3]).reshape(-1, 3),
        (part.triangles + starts).reshape(-1, 3),
        targets=[(target @ linear).reshape(-1, 3) for target in part.targets],
        submesh=part.submesh,
    )


def _skin(file: GltfFile, index: int, number: Mapping[int, int]) -> Skin:
    skin = file.json["skins"][index]
    if not number.keys() >= set(skin["joints"]):
        raise UserError(f"skin {index} has a joint that is not in the scene")
    joints = np.array([number[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return Skin(joints, np.tile(np.eye(4), (len(joints), 1, 1)))
    matrices = file.floats(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
    return Skin(joints, matrices[: len(joints)].transpose(0, 2, 1))


def _clips(file: GltfFile, number: Mapping[int, int]) -> dict[str, list[Track]]:
    """Those that move no node come last, as an actor plays the first."""
    clips: dict[str, list[Track]] = {}
    for index, animation in enumerate(file.json.get("animations", ())):
        name = animation.get("name") or str(index)
        clips[f"{name}.{index}" if name in clips else name] = list(_tracks(file, animation, number))
    return dict(sorted(clips.items(), key=lambda clip: not clip[1]))


def _tracks(file: GltfFile, animation: Any, number: Mapping[int, int]) -> Iterator[Track]:
    for entry in animation.get("channels", ()):
        target = entry["target"]
        pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
        node, path = target.get("node"), target["path"]
        if pointer.startswith("/nodes/"):
            node, _, path = pointer.removeprefix("/nodes/").partition("/")
            node = int(node)
        if node not in number or path not in CHANNELS:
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
        yield Track(number[node], CHANNELS[path], times, values, kind, tangents)
