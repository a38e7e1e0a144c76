"""Where each object is from a radar, and how many rays are aimed at it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST
from radar_sim_ros.propagation.geometry.boxes import Boxes
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE
from radar_sim_ros.propagation.geometry.links import Links
from radar_sim_ros.propagation.geometry.poses import radar_position
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import POSITION

BODY_SIZE = 30.0
"""An object under this many metres across, seen from outside, is a body; the rest is scenery."""
BODY_CELLS = 16
BODY_CELL_LIMIT = 0.2
"""At any distance a body is at least `BODY_CELLS` cells across, each at most this many metres."""
AIMED_PER_CELL = 2
MAX_AIMED_RAYS = 2**15
"""A body so near that it would need more aimed rays than this is sampled by the lattice instead."""
MARGIN = 0.2
"""Limbs and joints may move outside the bounding box at rest, by this share of its size."""
RIGID_MARGIN = 0.05
"""The same for an object whose only moving parts are wheels."""
ANYWHERE = 1e9
"""Metres. Any other joint could take a link this far."""
AWAY, SCENERY, BODY = range(3)


@dataclass(frozen=True, eq=False)
class Ranging:
    """A kernel's tables, by object unless stated. They hold until objects come or go."""

    bodies: Any
    """`Links.bodies`, into which the states of the `movable` are copied."""
    movable: Any
    bounds: Any
    sizes: Any
    """Zero for an unused index."""
    half_sizes: Any
    """As in `Boxes`."""
    widest_cells: Any
    """Zero if it cannot be a body."""
    slot_spans: Any
    owners: Any
    face_spans: Any
    areas: Any
    """These three are by slot."""
    radar: Any
    """(4, 3) its axes and position in the world."""
    hidden: Any
    poses: Any
    """This and the rest are the results of `update`, which `Snapshot` describes."""
    distances: Any
    centres: Any
    kinds: Any
    aimed_rays: Any

    @classmethod
    def of(cls, links: Links, movable: Collection[int]) -> "Ranging":
        objects, slots, count = links.objects, links.slots, len(links.objects)
        sizes = np.linalg.norm(np.ptp(objects["bounds"], axis=1), axis=1)
        small = ~objects["scenery"] & (sizes < BODY_SIZE)
        moves = np.zeros(count, bool)
        moves[list(movable)] = True
        margins = RIGID_MARGIN * sizes
        deforming = slots["owner"][slots["deforms"]]
        margins[deforming] = MARGIN * sizes[deforming]
        margins[slots["owner"][slots["jointed"]]] = ANYWHERE
        return cls(
            bodies=links.bodies,
            movable=moves,
            bounds=objects["bounds"].copy(),
            sizes=sizes,
            half_sizes=np.ptp(objects["bounds"], axis=1) / 2 + margins[:, None],
            widest_cells=np.minimum(sizes / BODY_CELLS, BODY_CELL_LIMIT) * small,
            slot_spans=objects["slots"].copy(),
            owners=slots["owner"].copy(),
            face_spans=slots["faces"].copy(),
            areas=slots["area"].copy(),
            radar=np.zeros((4, 3)),
            hidden=np.zeros(count, bool),
            poses=np.zeros((count, 4, 3)),
            distances=np.zeros(count),
            centres=np.zeros((count, 3)),
            kinds=np.zeros(count, np.uint8),
            aimed_rays=np.zeros(len(slots), int),
        )

    def update(self, rows: Floats, radar: State, max_range: float, hidden: list[int]) -> None:
        """`rows` are those of the objects' world states."""
        self.radar[:3], self.radar[POSITION] = radar.rotation.T, radar.position
        self.hidden.fill(False)
        if hidden:
            self.hidden[hidden] = True
        HOST.run(_range, len(self.sizes), self, rows, float(max_range))

    @property
    def near(self) -> Bools:
        return np.asarray(self.kinds != AWAY)

    @property
    def boxes(self) -> Boxes:
        return Boxes(self.poses[:, :3], self.centres, self.half_sizes)

    @property
    def cells(self) -> Floats:
        """Each object's `LinkTable.cell`."""
        return np.asarray(self.widest_cells * (self.kinds == BODY))


def _range(index: Value, own: Ranging, rows: Array, max_range: Value) -> None:
    state, pose, size = own.bodies[index], own.poses[index], own.sizes[index]
    with ops.when(own.movable[index] & (index < rows.shape[0])):
        for row in ops.loop(state.shape[0]):
            state[row] = rows[index, row].first(3)
    *axes, origin = (own.radar[row].first(3) for row in range(4))
    for part in range(4):
        vector = state[part].first(3)
        if part == POSITION:
            vector = [a - b for a, b in zip(vector, origin, strict=True)]
        pose[part] = [ops.dot(vector, axis) for axis in axes]

    low, high = (own.bounds[index, end].first(3) for end in (0, 1))
    gap = [x - ops.clip(x, a, b) for x, a, b in zip(radar_position(pose), low, high, strict=True)]
    own.distances[index] = distance = ops.sqrt(ops.dot(gap, gap))
    middle = [*((a + b) / 2 for a, b in zip(low, high, strict=True)), 1]
    own.centres[index] = [ops.dot(pose.column(axis, 4), middle) for axis in range(3)]

    near = (distance - MARGIN * size < max_range) & (size > 0) & ~own.hidden[index]
    body = near & (own.widest_cells[index] > 0) & (distance > 0)
    own.kinds[index] = ops.where(body, BODY, ops.where(near, SCENERY, AWAY))
    cell = ops.minimum(own.widest_cells[index], BODY_CELL_ANGLE * distance)
    slots, total = own.slot_spans[index].first(2), Variable(0.0)

    def rays(slot: Value) -> Any:
        return ops.ceil(AIMED_PER_CELL * own.areas[slot] / (cell * cell))

    for slot in ops.loop(*slots):
        total += rays(slot)
    for slot in ops.loop(*slots):
        own.aimed_rays[slot] = ops.where(body & (total <= MAX_AIMED_RAYS), rays(slot), 0)
