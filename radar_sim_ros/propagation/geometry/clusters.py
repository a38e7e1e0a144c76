"""Bounding spheres around runs of neighbouring faces, to list the faces in range quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST
from radar_sim_ros.propagation.device.kernels import expand
from radar_sim_ros.propagation.geometry.mesh import RUN, PreparedMesh
from radar_sim_ros.propagation.geometry.poses import radar_position

SLOT, FIRST, COUNT, SPHERE = 0, 1, 2, 4
ROUNDING = 1e-6
"""A sphere grows by this share of its centre's distance from the origin, as it is in float32."""


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of up to `RUN` consecutive items of one link, each with a bounding sphere."""

    rows: Ints
    """(runs, 8) uint32: the slot, the first item, their count, a zero, and the bits of the sphere's
    centre in the link's frame and of its radius."""

    @classmethod
    def of(cls, sizes: Ints, firsts: Ints, spheres: Sequence[Floats], first_slot: int) -> "Runs":
        """Split each link's items into runs. The sequences have one entry per slot. Without
        `spheres`, all are infinite."""
        slot, run = expand(-(-sizes // RUN))
        runs = cls(rows := np.zeros((len(slot), 8), np.uint32))
        rows[:, SLOT], rows[:, FIRST] = first_slot + slot, firsts[slot] + run * RUN
        rows[:, COUNT] = np.minimum(sizes[slot] - run * RUN, RUN)
        runs.spheres[:] = np.concatenate(spheres) if len(spheres) else (0, 0, 0, np.inf)
        runs.spheres[:, 3] += ROUNDING * np.linalg.norm(runs.spheres[:, :3], axis=1)
        return runs

    @property
    def slot(self) -> Ints:
        return self.rows[:, SLOT]

    @property
    def spheres(self) -> Floats:
        return self.rows.view(np.float32)[:, SPHERE:]

    def items(self) -> tuple[Ints, Ints]:
        """Return the slot and the index of every item."""
        run, place = expand(self.rows[:, COUNT].astype(int))
        return self.slot[run], self.rows[run, FIRST] + place


@dataclass(frozen=True, eq=False)
class Clusters:
    """Two levels of runs, of faces and of those runs, so that a large scene is searched quickly."""

    fine: Runs
    coarse: Runs

    @classmethod
    def of(
        cls,
        first_slot: int,
        meshes: Sequence[PreparedMesh],
        first_faces: Ints,
        deforms: Sequence[bool],
    ) -> "Clusters":
        """Cluster the meshes, one per slot. A link that deforms gets spheres of infinite radius."""
        sizes = np.array([len(mesh.faces) for mesh in meshes], int)
        fine = Runs.of(sizes, first_faces, [mesh.spheres for mesh in meshes], first_slot)
        sizes = -(-sizes // RUN)
        firsts = np.cumsum(sizes) - sizes
        coarse = Runs.of(sizes, firsts, [mesh.coarse_spheres for mesh in meshes], first_slot)
        for runs in (fine, coarse):
            runs.spheres[np.array(deforms, bool)[runs.slot - first_slot], 3] = np.inf
        return cls(fine, coarse)

    @classmethod
    def joined(cls, parts: Sequence["Clusters"]) -> "Clusters":
        starts = np.cumsum([0, *(len(part.fine.rows) for part in parts[:-1])], dtype=np.uint32)
        coarse = np.concatenate([part.coarse.rows for part in parts])
        coarse[:, FIRST] += starts.repeat([len(part.coarse.rows) for part in parts])
        return cls(Runs(np.concatenate([part.fine.rows for part in parts])), Runs(coarse))

    def within(self, max_range: float, poses: Floats, present: Bools) -> Runs:
        """Return the face runs in range, given each slot's pose in the radar's frame."""
        search = self._search
        HOST.run(_list_near, 1, search, float(max_range), poses, present)
        return Runs(self.fine.rows.take(search.found[1 : 1 + search.found[0]], axis=0))

    @cached_property
    def _search(self) -> "_Search":
        spheres = self.coarse.spheres, self.fine.spheres
        return _Search(self.coarse.rows, *spheres, np.zeros(1 + len(self.fine.rows), int))


@dataclass(frozen=True, eq=False)
class _Search:
    coarse: Any
    coarse_spheres: Any
    fine_spheres: Any
    found: Any
    """The number of fine runs in range, and then their indices."""


def _list_near(_: Value, search: _Search, max_range: Value, poses: Array, present: Array) -> None:
    count = Variable(0)
    for group in ops.loop(search.coarse.shape[0]):
        slot, first, size = search.coarse[group].first(3)
        ops.skip_if(~present[slot])
        radar = radar_position(poses[slot])
        ops.skip_if(~_reaches(radar, max_range, search.coarse_spheres[group]))
        for run in ops.loop(first, first + size):
            ops.skip_if(~_reaches(radar, max_range, search.fine_spheres[run]))
            count += 1
            search.found[count.get()] = run
    search.found[0] = count


def _reaches(radar: list[Value], max_range: Value, sphere: Array) -> Any:
    *centre, radius = sphere.first(4)
    offset = [own - other for own, other in zip(centre, radar, strict=True)]
    return ops.sqrt(ops.dot(offset, offset)) < max_range + radius
