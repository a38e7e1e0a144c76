"""What a radar's snapshot holds. It changes far more seldom than the poses do."""

from collections.abc import Collection, Sequence

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE
from radar_sim_ros.propagation.geometry.links import Links
from radar_sim_ros.propagation.geometry.poses import radar_positions
from radar_sim_ros.propagation.geometry.posing import Posing
from radar_sim_ros.propagation.geometry.tables import KeptTables
from radar_sim_ros.propagation.geometry.trees import PosedLinks
from radar_sim_ros.scene.states import AXES, POSITION

BODY_SIZE = 30.0
"""An object under this many metres across, seen from outside, is a body; the rest is scenery."""
BODY_CELLS = 16
BODY_CELL_LIMIT = 0.2
"""At any distance a body is at least `BODY_CELLS` cells across, each at most this many metres."""
AIMED_PER_CELL = 2
MAX_AIMED_RAYS = 2**15
"""A body so near that it would need more aimed rays than this is sampled by the lattice instead."""


class Sizes:
    """The objects' sizes, from which their rays follow. It holds until objects come or go."""

    def __init__(self, links: Links) -> None:
        self._low, self._high = np.ascontiguousarray(links.objects["bounds"].swapaxes(0, 1))
        size = np.linalg.norm(self._high - self._low, axis=1)
        # Limbs and joints may move outside the bounding box at rest. An unused index has size zero.
        self._margin = np.where(size > 0, size / 5, -np.inf)
        self._spheres = np.column_stack([(self._low + self._high) / 2, size / 2 + size / 5])
        self._small = ~links.objects["scenery"] & (size < BODY_SIZE)
        self.cell = np.minimum(size / BODY_CELLS, BODY_CELL_LIMIT)
        """Each object's `LinkTable.cell`, if it is a body."""
        self.owners, self.face_spans = np.array(links.slots["owner"]), links.slots["faces"].copy()
        self._cells_of_area = AIMED_PER_CELL * links.slots["area"]

    def distances(self, poses: Floats) -> Floats:
        """Return the distance to each object's box, given its pose in the radar's frame."""
        radar = radar_positions(poses)
        gap = radar - np.minimum(np.maximum(radar, self._low), self._high)
        return np.asarray(np.sqrt((gap * gap).sum(axis=1)))

    def spheres(self, poses: Floats) -> Floats:
        spheres = self._spheres.copy()
        spheres[:, :3] = (spheres[:, None, :3] @ poses[:, AXES])[:, 0] + poses[:, POSITION]
        return spheres

    def plan_rays(
        self, distance: Floats, max_range: float, hidden: list[int]
    ) -> tuple[Bools, Bools, Ints]:
        """Return which objects are in range, which are bodies, and each link's aimed rays."""
        near = distance - self._margin < max_range
        near[hidden] = False
        body = near & self._small & (distance > 0)
        finest = np.where(body, np.minimum(self.cell, BODY_CELL_ANGLE * distance), np.inf)
        rays = np.ceil(self._cells_of_area / (finest * finest)[self.owners])
        affordable = np.bincount(self.owners, rays, len(body)) <= MAX_AIMED_RAYS
        return near, body, np.where(affordable[self.owners], rays, 0).astype(int)


class Members:
    """The moving links of one tree."""

    def __init__(self, links: Links, slots: Ints) -> None:
        self.slots, self._links, records = slots, links, links.slots
        self._meshes = list(map(links.meshes.__getitem__, slots.tolist()))
        self._rows = records["faces"][slots, 0], records["first_vertex"][slots]
        self._deforming = slots[records["deforms"][slots]].tolist()

    def posed(self, poses: Floats) -> PosedLinks:
        """`poses` has every slot's, in the radar's frame."""
        shapes = {slot: self._links.shapes[slot][1] for slot in self._deforming}
        return PosedLinks(self.slots, self._meshes, *self._rows, poses[self.slots, :4], shapes)


class Selection:
    def __init__(
        self,
        links: Links,
        near: Bools,
        cell: Floats,
        hidden: Collection[int],
        carriers: Sequence[int],
        kept: KeptTables,
    ) -> None:
        """`near` and `cell` are by object."""
        slots, has_faces = links.slots, links.has_faces()
        owner, static = slots["owner"], slots["static"]
        self.present = near[owner] & has_faces
        points = near[owner] & slots["has_points"]
        endless = slots["endless"] & ~_among(len(near), hidden)[owner]
        carrying = has_faces & _among(len(near), carriers)[owner]
        needed = self.present | points | endless | carrying
        self.pose = Posing(links, np.flatnonzero(needed & ~static))
        self.planes = {slot: links.links[slot].plane for slot in np.flatnonzero(endless).tolist()}
        self.points = links.points_of(np.flatnonzero(points))
        self.moving = Members(links, moving := np.flatnonzero(self.present & ~static))
        self.may_spin = moving[slots["may_spin"][moving]]
        own = {index: np.flatnonzero(carrying & (owner == index)) for index in carriers}
        self.carriers = {index: Members(links, s) for index, s in own.items() if len(s)}
        self.columns = {
            name: kept(name, values, dtype)
            for name, values, dtype in (
                ("owner", owner, mi.UInt32),
                ("first_vertex", slots["first_vertex"], mi.UInt32),
                ("cell", cell[owner] * ~slots["endless"], mi.Float),
                ("endless", slots["endless"], mi.Bool),
            )
        }
        """The fields of `LinkTable` that do not follow the poses."""


def _among(count: int, indices: Collection[int]) -> Bools:
    mask = np.zeros(count, bool)
    mask[list(indices)] = True
    return mask
