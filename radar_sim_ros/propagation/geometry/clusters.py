"""Bounding spheres around runs of neighbouring faces, to list the faces in range quickly."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.propagation.device.kernels import expand
from radar_sim_ros.propagation.geometry.mesh import RUN, PreparedMesh


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of up to `RUN` consecutive items of one link, each with a bounding sphere."""

    slot: Ints
    first: Ints
    count: Ints
    sphere: Floats
    """(runs, 4) m: the centre in the link's frame, and the radius."""

    @classmethod
    def of(cls, sizes: Ints, firsts: Ints, spheres: Sequence[Floats], first_slot: int) -> "Runs":
        """Split each link's items into runs. The sequences have one entry per slot."""
        slot, run = expand(-(-sizes // RUN))
        count = np.minimum(sizes[slot] - run * RUN, RUN)
        rows = np.concatenate([np.zeros((0, 4)), *spheres])
        return cls(first_slot + slot, firsts[slot] + run * RUN, count, rows)

    def __getitem__(self, which: Ints) -> "Runs":
        sphere = self.sphere.take(which, axis=0)
        return Runs(self.slot.take(which), self.first.take(which), self.count.take(which), sphere)

    def within(self, max_range: float, radar: Floats) -> Bools:
        """Return which runs are in range of `radar`, which is (slots, 3) in each link's frame."""
        offset = self.sphere[:, :3] - radar.take(self.slot, axis=0)
        return np.asarray(
            np.einsum("ri,ri->r", offset, offset) < (max_range + self.sphere[:, 3]) ** 2
        )

    def items(self) -> tuple[Ints, Ints]:
        """Return the slot and the index of every item."""
        skipped = self.first - (np.cumsum(self.count) - self.count)
        index = skipped.repeat(self.count) + np.arange(self.count.sum())
        return self.slot.repeat(self.count), index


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
            runs.sphere[np.array(deforms, bool)[runs.slot - first_slot], 3] = np.inf
        return cls(fine, coarse)

    @classmethod
    def joined(cls, parts: Sequence["Clusters"]) -> "Clusters":
        starts = np.cumsum([0, *(len(part.fine.slot) for part in parts[:-1])])
        coarse = [
            replace(part.coarse, first=part.coarse.first + start)
            for part, start in zip(parts, starts, strict=True)
        ]
        return cls(_joined([part.fine for part in parts]), _joined(coarse))

    def within(self, max_range: float, radar: Floats, present: Bools) -> Runs:
        """Return the face runs in range of `radar`, which is (slots, 3) in each link's frame."""
        near = present[self.coarse.slot] & self.coarse.within(max_range, radar)
        fine = self.fine[self.coarse[near.nonzero()[0]].items()[1]]
        return fine[fine.within(max_range, radar).nonzero()[0]]


def _joined(parts: Sequence[Runs]) -> Runs:
    return Runs(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Runs)))
