"""The objects' bounding boxes in a radar's frame."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import ConvexHull

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.frame import LABEL, blank_records
from radar_sim_ros.scene.assets.wheels import Rolling
from radar_sim_ros.scene.model import Articulated, Link, Model, Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import AXES, POSITION, SPIN, VELOCITY, States, cross, rows_of

MAX_PLAIN_VERTICES = 1000
"""A rigid link with more vertices than this is bounded by its convex hull, which is found once."""
BATCH_VERTICES = 2**15
"""Objects of one model are posed together, up to so many vertices."""
_HULLS: WeakKeyDictionary[Link, Ints] = WeakKeyDictionary()
_CHANGING: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


class Boxes:
    """The boxes of a set of objects, with their limbs where they are.

    Wheels that roll and steer do not change a vehicle's box.
    """

    def __init__(self, models: Mapping[int, Model]) -> None:
        """`models` are by index."""
        self._models, self._at_rest = models, np.zeros((max(models, default=-1) + 1, 2, 3))
        self._at_rest[list(models)] = np.reshape([m.bounds for m in models.values()], (-1, 2, 3))
        self._planes = [index for index, model in models.items() if model.endless]
        self._changing = [index for index, model in models.items() if _changes_box(model)]
        self._known: tuple[object, Floats] = None, self._at_rest

    def labels(
        self, indices: Ints, states: States, radar: State, time: float, hidden: Collection[int] = ()
    ) -> Records:
        """Return a `LABEL` with the box of each of these objects, none of which is `hidden`.

        All states are in the world frame, at `time` in seconds.
        """
        labels, rows = blank_records(len(indices), LABEL), states.rows.take(indices, axis=0)
        low, high = self._bounds(states, time, hidden).take(indices, axis=0).swapaxes(0, 1)
        offset = ((low + high)[:, None] / 2 @ rows[:, AXES])[:, 0]
        rows[:, POSITION] -= radar.position
        for index in self._planes:  # An infinite plane has no centre: put its box under the radar.
            for row in np.flatnonzero(indices == index):
                along = self._models[index].links[0].plane.rotation[:, :2].T @ rows[row, AXES]
                offset[row] -= along @ (rows[row, POSITION] + offset[row]) @ along
        rows[:, POSITION] += offset
        rows[:, VELOCITY] += cross(rows[:, SPIN], offset) - radar.velocity
        rows = rows @ radar.rotation
        labels["center"], labels["size"] = rows[:, POSITION], high - low
        labels["heading"] = np.arctan2(rows[:, 0, 1], rows[:, 0, 0])
        labels["velocity"] = rows[:, VELOCITY]
        return labels

    def _bounds(self, states: States, time: float, hidden: Collection[int]) -> Floats:
        """Return (objects, 2, 3) corners in their own frames. Radars of one stamp share them."""
        changing = [i for i in self._changing if i not in hidden and i not in states.whole]
        key = time, changing, states.rows[changing].tobytes()
        known, bounds = self._known
        if changing and key != known:
            bounds, alike = self._at_rest.copy(), defaultdict(list)
            for index in changing:
                alike[self._models[index]].append(index)
            for model, indices in alike.items():
                step = 1 + BATCH_VERTICES // sum(len(link.vertices) for link in model.links)
                for start in range(0, len(indices), step):
                    own = indices[start : start + step]
                    bounds[own] = _posed_bounds(model, Progress.of_rows(states.rows[own], time), {})
            self._known = key, bounds
        if states.whole:
            bounds = bounds.copy()
        for index, state in states.whole.items():
            bounds[index] = posed_bounds(self._models[index], state, time)
        return bounds


def posed_bounds(model: Model, state: State, time: float) -> Floats:
    """Return the (2, 3) corners of one object's box in its own frame."""
    moves = state.moves if isinstance(state, Articulated) else {}
    if not (moves or _changes_box(model)):
        return model.bounds
    return np.asarray(_posed_bounds(model, Progress.of_rows(rows_of([state]), time), moves)[0])


def _posed_bounds(model: Model, progress: Progress, moves: Mapping[str, State]) -> Floats:
    """Return (objects, 2, 3) for the `progress` of several objects."""
    bounds = np.full((len(progress.speed), 2, 3), [[np.inf], [-np.inf]])
    for link in model.links:
        shapes = link.shapes(progress) if link.deformation else _outer_vertices(link)[None]
        if link.joint or link.name in moves:
            body = Articulated(moves=moves)
            shapes = np.broadcast_to(shapes, (len(bounds), *shapes.shape[1:]))
            pairs = zip(progress.each(), shapes, strict=True)
            shapes = np.array([link.state(body, now).to_parent(own) for now, own in pairs])
        # NumPy is slow to reduce across a short last axis.
        columns = np.ascontiguousarray(shapes.swapaxes(1, 2))
        np.minimum(bounds[:, 0], columns.min(axis=2), out=bounds[:, 0])
        np.maximum(bounds[:, 1], columns.max(axis=2), out=bounds[:, 1])
    return bounds


def _changes_box(model: Model) -> bool:
    if model not in _CHANGING:
        _CHANGING[model] = any(
            link.deformation or (link.joint and not isinstance(link.joint, Rolling))
            for link in model.links
        )
    return _CHANGING[model]


def _outer_vertices(link: Link) -> Floats:
    if len(link.vertices) <= MAX_PLAIN_VERTICES:
        return link.vertices
    if link not in _HULLS:
        # With QJ, a flat link has a hull too.
        _HULLS[link] = ConvexHull(link.vertices, qhull_options="QJ").vertices
    return link.vertices.take(_HULLS[link], axis=0)
