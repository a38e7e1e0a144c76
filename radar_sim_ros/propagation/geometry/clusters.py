"""Runs of neighbouring faces in bounding spheres, to list those in reach quickly."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from radar_sim_ros.arrays import Bools, Floats, Ints
from radar_sim_ros.propagation.device.kernels import expand
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh

RUN = 64


@dataclass(frozen=True, eq=False)
class Runs:
    """Each is up to `RUN` items of one link, numbered in a row, and a sphere that holds them."""

    slot: Ints
    first: Ints
    count: Ints
    sphere: Floats
    """(runs, 4) m: the centre in the link's frame, and the radius."""

    @classmethod
    def of(cls, sizes: Ints, firsts: Ints, spheres: Sequence[Floats], first_slot: int) -> "Runs":
        """The lists have an entry for each slot in turn."""
        slot, run = expand(-(-sizes // RUN))
        count = np.minimum(sizes[slot] - run * RUN, RUN)
        rows = np.concatenate([np.zeros((0, 4)), *spheres])
        return cls(first_slot + slot, firsts[slot] + run * RUN, count, rows)

    def __getitem__(self, which: Ints | Bools) -> "Runs":
        return Runs(self.slot[which], self.first[which], self.count[which], self.sphere[which])

    def within(self, reach: float, radar: Floats) -> Bools:
        """`radar` is (slots, 3): its place in each link's frame."""
        arm = self.sphere[:, :3] - radar[self.slot]
        return np.asarray(np.einsum("ri,ri->r", arm, arm) < (reach + self.sphere[:, 3]) ** 2)

    def items(self) -> tuple[Ints, Ints]:
        """The slot and the number of every item."""
        skipped = self.first - (np.cumsum(self.count) - self.count)
        return self.slot.repeat(self.count), skipped.repeat(self.count) + np.arange(
            self.count.sum()
        )


@dataclass(frozen=True, eq=False)
class Clusters:
    """Runs of faces, and runs of those, so that a large scene is searched as fast as a small."""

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
        """The lists have an entry for each slot in turn. A link that deforms is unbounded."""
        spheres = {mesh: _spheres(mesh) for mesh in set(meshes)}
        sizes = np.array([len(mesh.faces) for mesh in meshes], int)
        fine = Runs.of(sizes, first_faces, [spheres[mesh][0] for mesh in meshes], first_slot)
        sizes = -(-sizes // RUN)
        firsts = np.cumsum(sizes) - sizes
        coarse = Runs.of(sizes, firsts, [spheres[mesh][1] for mesh in meshes], first_slot)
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

    def within(self, reach: float, radar: Floats, present: Bools) -> Runs:
        """The runs of faces in reach of `radar`, which is (slots, 3) in each link's frame."""
        near = present[self.coarse.slot] & self.coarse.within(reach, radar)
        fine = self.fine[self.coarse[near].items()[1]]
        return fine[fine.within(reach, radar)]


def _joined(parts: Sequence[Runs]) -> Runs:
    return Runs(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Runs)))


def _spheres(mesh: PreparedMesh) -> list[Floats]:
    """Those of the fine runs, and those of the coarse."""
    low = high = mesh.vertices[mesh.faces].reshape(-1, 3)
    levels = []
    for step in (3 * RUN, RUN):
        starts = np.arange(0, len(low), step)
        low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
        levels.append(np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2]))
    return levels
