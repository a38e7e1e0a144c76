"""Read COLLADA's node transforms, and its animation channels as keyframe tracks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.collada_file import ColladaFile, floats, words
from radar_sim_ros.scene.importers.keyframes import KeyframeTrack
from radar_sim_ros.scene.importers.rig import NodeTransforms

TRANSFORMS = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9, "skew": 7}
"""The number of values in each kind of transform."""
MEMBERS = {".X": 0, ".Y": 1, ".Z": 2, ".ANGLE": 3}
TARGET = re.compile(r"([^/]+)/([^.(]+)(.*)")
CURVE_STEPS = 16
"""The number of linear segments between two keys of a Bezier curve."""
MAX_KEY_ANGLE = 10.0
"""The most degrees between keys, since quaternions interpolate the short way round."""


@dataclass(frozen=True, eq=False)
class ChannelCurve:
    """The keyframes of some of the values in one of a node's transforms."""

    sid: str
    member: slice
    times: Floats
    values: Floats
    """(keys, numbers), interpolated linearly unless `stepped`."""
    stepped: bool

    def at(self, times: Floats) -> Floats:
        if self.stepped:
            return self.values[np.maximum(np.searchsorted(self.times, times, "right") - 1, 0)]
        return np.column_stack([np.interp(times, self.times, column) for column in self.values.T])


def in_metres(matrices: Floats, unit: float) -> Floats:
    scale = np.array([unit, unit, unit, 1.0])
    return matrices * scale[:, None] / scale


def node_matrices(node: Element, animated: Mapping[str, Floats]) -> Floats:
    """Return the (..., 4, 4) product of a node's transforms. `animated` overrides values by sid."""
    product = np.eye(4)
    for element in node:
        if (kind := element.tag) not in TRANSFORMS:
            continue
        numbers = animated.get(element.get("sid", ""), floats(element))
        if numbers.shape[-1] != TRANSFORMS[kind]:
            raise UserError(f"has a <{kind}> that is not {TRANSFORMS[kind]} numbers")
        matrix: Floats = np.tile(np.eye(4), (*numbers.shape[:-1], 1, 1))
        if kind == "matrix":
            matrix = numbers.reshape(matrix.shape)
        elif kind == "translate":
            matrix[..., :3, 3] = numbers
        elif kind == "scale":
            matrix[..., :3, :3] *= numbers[..., None]
        elif kind == "rotate":
            length = np.maximum(np.linalg.norm(numbers[..., :3], axis=-1, keepdims=True), 1e-30)
            turn = numbers[..., :3] / length * numbers[..., 3:]
            matrix[..., :3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
        elif kind == "lookat":
            eye, target, up = np.split(numbers, 3, axis=-1)
            right = np.cross(up, eye - target)
            axes = np.stack([right, np.cross(eye - target, right), eye - target], axis=-1)
            matrix[..., :3, :3] = axes / np.linalg.norm(axes, axis=-2, keepdims=True)
            matrix[..., :3, 3] = eye
        elif numbers[..., 0].any():
            raise UserError(f"places a mesh by <{kind}>, which is not supported; bake it")
        product = product @ matrix
    return product


def clips_of(file: ColladaFile, nodes: Mapping[int, Element]) -> dict[str, list[KeyframeTrack]]:
    """Return each <animation_clip> by name, or else all the channels as the clip `0`.

    A clip or a channel that moves none of `nodes` is left out.
    """
    listed = {}
    for number, clip in enumerate(file.root.iter("animation_clip")):
        urls = (item.get("url") for item in clip.iterfind("instance_animation"))
        groups = [group for url in urls if (group := file.find("animation", url)) is not None]
        window = float(clip.get("start", 0)), float(clip.get("end", "inf"))
        if tracks := list(_clip(file, groups, nodes, window)):
            listed[clip.get("name") or clip.get("id") or str(number)] = tracks
    if not listed and (tracks := list(_clip(file, [file.root], nodes, (0.0, np.inf)))):
        return {"0": tracks}
    return listed


def _clip(
    file: ColladaFile,
    groups: Sequence[Element],
    nodes: Mapping[int, Element],
    window: tuple[float, float],
) -> Iterator[KeyframeTrack]:
    by_id = {node.get("id"): node for node in nodes.values()}
    curves: dict[str | None, list[ChannelCurve]] = defaultdict(list)
    for animation in (item for group in groups for item in group.iter("animation")):
        for channel in animation.iterfind("channel"):
            target = TARGET.fullmatch(channel.get("target", ""))
            if not target or _transform(by_id.get(target[1], ()), target[2]) is None:
                continue
            arrays = _sampler_arrays(file, animation, channel)
            if words(arrays.get("INPUT")) and words(arrays.get("OUTPUT")):
                curves[target[1]].append(_curve(arrays, target[2], target[3]))
    for index, node in nodes.items():
        if node.get("id") in curves:
            yield from _tracks(index, node, curves[node.get("id")], window, file.unit)


def _transform(node: Iterable[Element], sid: str) -> Element | None:
    return next((e for e in node if e.tag in TRANSFORMS and e.get("sid") == sid), None)


def _sampler_arrays(
    file: ColladaFile, animation: Element, channel: Element
) -> dict[str, Element | None]:
    """Return the arrays of a channel's sampler, by their semantics."""
    sampler = file.find("sampler", channel.get("source"), animation)
    return {
        item.get("semantic", ""): file.array(source)
        for item in (() if sampler is None else sampler.iterfind("input"))
        if (source := file.find("source", item.get("source"), animation)) is not None
    }


def _curve(stated: Mapping[str, Element | None], sid: str, member: str) -> ChannelCurve:
    kinds = set(words(stated.get("INTERPOLATION")))
    keys = ("INPUT", "OUTPUT", *(("IN_TANGENT", "OUT_TANGENT") if "BEZIER" in kinds else ()))
    arrays = {key: floats(stated.get(key)) for key in keys}
    times = arrays["INPUT"]
    values = arrays["OUTPUT"].reshape(len(times), -1)
    if "BEZIER" in kinds and len(arrays.get("IN_TANGENT", ())) == 2 * values.size:
        times, values = _bezier(times, values, arrays["IN_TANGENT"], arrays["OUT_TANGENT"])
    # A matrix's (i)(j) is column i and row j.
    indices = [int(index) for index in re.findall(r"\((\d+)\)", member)]
    first = MEMBERS.get(member, sum(index * 4**place for place, index in enumerate(indices)))
    return ChannelCurve(
        sid, slice(first, first + values.shape[1]), times, values, kinds == {"STEP"}
    )


def _bezier(times: Floats, values: Floats, into: Floats, out: Floats) -> tuple[Floats, Floats]:
    """Sample Bezier curves, whose handles are (time, value), as linear segments."""
    keys = np.stack(np.broadcast_arrays(times[:, None], values), axis=-1)
    into, out = into.reshape(keys.shape), out.reshape(keys.shape)
    u = np.arange(CURVE_STEPS) / CURVE_STEPS
    basis = [(1 - u) ** 3, 3 * u * (1 - u) ** 2, 3 * u**2 * (1 - u), u**3]
    points = np.einsum("cu,cknp->kunp", basis, [keys[:-1], out[:-1], into[1:], keys[1:]])
    points = np.concatenate([points.reshape(-1, *keys.shape[1:]), keys[-1:]])
    fine = np.sort(points[:, 0, 0])
    return fine, np.column_stack([np.interp(fine, *curve.T) for curve in points.swapaxes(0, 1)])


def _tracks(
    index: int,
    node: Element,
    curves: Sequence[ChannelCurve],
    window: tuple[float, float],
    unit: float,
) -> Iterator[KeyframeTrack]:
    stepped = all(curve.stepped for curve in curves)
    times = np.unique(np.concatenate([curve.times for curve in curves]).clip(*window))
    rotation_sids = {element.get("sid") for element in node.iterfind("rotate")}
    angles = [curve.at(times)[:, -1] for curve in curves if curve.sid in rotation_sids]
    if angles and not stepped:
        turn = np.abs(np.diff(angles)).sum(axis=0)
        pieces = np.clip(np.ceil(turn / MAX_KEY_ANGLE), 1, 10_000).astype(int)
        ends = np.cumsum([0, *pieces])
        times = np.interp(np.arange(ends[-1] + 1), ends, times)
    animated = {c.sid: np.tile(floats(_transform(node, c.sid)), (len(times), 1)) for c in curves}
    for curve in curves:
        animated[curve.sid][:, curve.member] = curve.at(times)
    pose = NodeTransforms.of(in_metres(node_matrices(node, animated), unit))
    sampler = "STEP" if stepped else "LINEAR"
    for channel in ("translation", "rotation", "stretch"):
        yield KeyframeTrack(index, channel, times - window[0], getattr(pose, channel), sampler)
