"""What a radar's snapshot holds. It changes far more seldom than the poses do."""

from collections.abc import Collection, Sequence

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.geometry.links import Links
from radar_sim_ros.propagation.geometry.posing import Posing
from radar_sim_ros.propagation.geometry.tables import KeptTables
from radar_sim_ros.propagation.geometry.trees import PosedLinks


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
