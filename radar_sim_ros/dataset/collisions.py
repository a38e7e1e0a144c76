"""Test whether a new object would collide with any other, at any time in a sequence.

Each object is a prism: a convex outline seen from above, between two heights. An outline moves in a
straight line between instants, and a swept separating-axis test prevents tunnelling.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.dataset.cache import SequenceCache
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.giving_way import is_hollow
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State, nanoseconds
from radar_sim_ros.scene.objects import SceneObject

STEP = 0.1
MAX_STEPS = 2000
KERB = 0.2
"""Metres. An obstacle that reaches less far above an object's underside is driven over."""
RADAR_BOUNDS = np.array([[-0.05] * 3, [0.05] * 3])
CORNERS = np.array(list(product((0, 1), repeat=3)))
RING = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True, eq=False)
class Prisms:
    outline: Floats
    """(prisms, instants, 4, 2). A static prism has one instant, and an absent one is NaN."""
    heights: Floats
    """(prisms, instants, 2)."""
    low: Floats
    high: Floats
    """(prisms, 2): `low` and `high` are the corners of each prism's bounding rectangle."""

    @classmethod
    def of(cls, outline: Floats, heights: Floats) -> "Prisms":
        ends = (end.reduce(outline, axis=(1, 2)) for end in (np.fmin, np.fmax))
        return cls(outline, heights, *ends)


class Occupancy:
    """The space that a scenario's objects, radars and added copies occupy over `duration`."""

    def __init__(
        self, scenario: Scenario, models: Sequence[Model], duration: float, cache: SequenceCache
    ) -> None:
        self._times = np.linspace(0, duration, min(math.ceil(duration / STEP), MAX_STEPS) + 1)
        poses = [scenario.scripted_poses(nanoseconds(time)) for time in self._times]
        self._occupied: list[Prisms] = []
        self._rectangles = np.zeros((0, 2, 2))
        """The low and high corners of the bounding rectangle of each entry in `_occupied`."""
        bounds, states = [], []
        for index, item in enumerate((*scenario.objects, *scenario.radars)):
            model = models[index] if index < len(models) else None
            box = model.bounds if model else RADAR_BOUNDS
            state = scenario.locate(item.name, poses[0])
            moves = scenario.placements[scenario.carrier(item.name)].scripted
            if isinstance(item, SceneObject) and model and not moves and is_hollow(item, model):
                key = "triangles", model, state.position.tobytes(), state.rotation.tobytes()
                if len((prisms := cache.get(key, _triangles, model, state)).low):
                    self._add(prisms)
            elif moves or index in scenario.lifetimes:
                trajectory = [scenario.locate(item.name, pose) for pose in poses]
                start, end = scenario.lifetimes.get(index, (0, math.inf))
                self._add(_swept_box(box, trajectory, self._absent(start / 1e9, end / 1e9)))
            else:
                bounds.append(box)
                states.append(state)
        if states:
            outline, heights = _boxes(np.array(bounds), states)
            self._add(Prisms.of(outline[:, None], heights[:, None]))

    def try_add(self, item: SceneObject, model: Model, clearance: float) -> bool:
        """Add `item` and return True, if it stays `clearance` metres from everything else."""
        trajectory = [item.scripted_state(t) if item.scripted else item.start for t in self._times]
        gone = self._absent(item.appear or 0, item.vanish or math.inf)
        margin = np.array([[-clearance, -clearance, 0], [clearance, clearance, 0]])
        wide = _swept_box(model.bounds + margin, trajectory, gone)
        near = _overlapping_rectangles(wide, *self._rectangles.swapaxes(0, 1))
        if any(_collide(wide, self._occupied[number]) for number in near):
            return False
        self._add(_swept_box(model.bounds, trajectory, gone))
        return True

    def _add(self, prisms: Prisms) -> None:
        self._occupied.append(prisms)
        corners = np.fmin.reduce(prisms.low), np.fmax.reduce(prisms.high)
        self._rectangles = np.concatenate([self._rectangles, [corners]])

    def _absent(self, appear: float, vanish: float) -> Bools:
        """Mark the instants outside an object's lifetime, with a margin of one step at each end."""
        step = self._times[1]
        return np.asarray((self._times + step <= appear) | (self._times - step >= vanish))


def _triangles(model: Model, state: State) -> Prisms:
    placed = zip(model.posed(state, 0.0), model.links, strict=True)
    corners = np.concatenate([vertices[link.triangles] for vertices, link in placed])
    # A sloping road's triangle reaches higher than what stands on it, but is no obstacle.
    surfaces = [surface for link in model.links for surface in link.surfaces]
    terrain = np.repeat([own.terrain for own in surfaces], [len(own.triangles) for own in surfaces])
    corners = corners[~terrain, None]
    heights = np.stack([corners[..., 2].min(-1), corners[..., 2].max(-1)], -1)
    return Prisms.of(corners[:, :, [0, 1, 2, 2], :2], heights)


def _boxes(bounds: Floats, states: Sequence[State]) -> tuple[Floats, Floats]:
    """The outlines (boxes, 4, 2) and heights (boxes, 2) of boxes (boxes or 1, 2, 3)."""
    rotation = np.array([state.rotation for state in states])
    position = np.array([state.position for state in states])
    corners = bounds[:, CORNERS, [0, 1, 2]] @ rotation.swapaxes(1, 2)
    # The upright box at the same heading that holds a tilted one.
    yaw = np.arctan2(rotation[:, 1, 0], rotation[:, 0, 0])
    axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]).transpose(2, 0, 1)
    flat = corners[..., :2] @ axes.swapaxes(1, 2)
    ends = np.stack([flat.min(1), flat.max(1)], 1)
    heights = np.stack([corners[..., 2].min(1), corners[..., 2].max(1)], 1)
    return ends[:, RING, [0, 1]] @ axes + position[:, None, :2], heights + position[:, 2:]


def _swept_box(bounds: Floats, states: Sequence[State], absent: Bools) -> Prisms:
    outline, heights = _boxes(bounds[None], states)
    outline[absent] = np.nan
    return Prisms.of(outline[None], heights[None])


def _overlapping_rectangles(one: Prisms, low: Floats, high: Floats) -> Ints:
    """Return the indices of the rectangles (`low`, `high`) that overlap that of `one`."""
    return np.flatnonzero(((low <= one.high) & (one.low <= high)).all(1))


def _collide(one: Prisms, others: Prisms) -> bool:
    near = _overlapping_rectangles(one, others.low, others.high)
    if not len(near):
        return False
    own, (bottom, top) = one.outline[0], one.heights[0].T
    outline, heights = others.outline[near], others.heights[near]
    # A low object, such as a reflector on the ground, collides with lower obstacles.
    floor = bottom + np.minimum(KERB, (top - bottom) / 2)
    outline = np.broadcast_to(outline, (len(near), *own.shape))
    level = (heights[..., 1] > floor) & (heights[..., 0] < top)
    which, step = np.nonzero(level[:, :-1] | level[:, 1:])
    travel = np.diff(own.mean(1), axis=0)[step]
    if others.outline.shape[1] > 1:
        travel = travel - np.diff(outline.mean(2), axis=1)[which, step]
    return _overlap(own[step], outline[which, step], np.nan_to_num(travel))


def _overlap(first: Floats, second: Floats, travel: Floats) -> bool:
    """Whether any of the outlines `first` (pairs, 4, 2) meets its `second` during its `travel`."""
    edges = np.concatenate([np.roll(each, -1, 1) - each for each in (first, second)], 1)
    normals = edges[..., ::-1] * (1, -1)
    own, other = (normals @ each.swapaxes(1, 2) for each in (first, second))
    gaps = np.stack([other.min(2) - own.max(2), other.max(2) - own.min(2)])
    rate = (normals @ travel[..., None])[..., 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        times = gaps / rate
    # Along an axis with no motion, they overlap always or never.
    always = (gaps[0] <= 0) & (gaps[1] >= 0)
    enter = np.where(rate == 0, np.where(always, 0, np.inf), times.min(0)).max(1, initial=0)
    leave = np.where(rate == 0, 1, times.max(0)).min(1, initial=1)
    return bool((enter <= leave).any())
