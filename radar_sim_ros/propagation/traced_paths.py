"""The paths of a trace on the device, and the reading of their fields on the host."""

import numpy as np

from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.kernels import shared_with_host
from radar_sim_ros.propagation.device.threads import Held, jit_lock
from radar_sim_ros.propagation.path_tables import PathTables
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, Paths
from radar_sim_ros.propagation.slab_vertices import SlabVertices

SLAB_TABLES = ("slab", "entry", "links", "face")


class TracedPaths(Held):
    """Any thread may read it. On the CPU that needs no lock, so it never waits for a trace."""

    def __init__(
        self, tables: PathTables, count: int, depth: int, crossings: Crossings | None
    ) -> None:
        """`crossings` is None if no path passes through a slab."""
        self.count, self.depth = count, depth
        self.arrays = {
            name: getattr(tables, name) for name in ("amplitude", "delay", "motion", *VERTEX_FIELDS)
        }
        if crossings:
            self.arrays["passages"] = tables.passages
            self.arrays |= {name: getattr(crossings, name) for name in SLAB_TABLES}
        self._vertices: dict[str, np.ndarray] = {}
        self._on_host: dict[str, np.ndarray] = {}
        if not ON_GPU:
            self._on_host = {name: shared_with_host(own) for name, own in self.arrays.items()}

    def read(self, name: str) -> np.ndarray:
        """Return a field of `Paths`."""
        if name == "amplitude":
            return self._table(name).view(np.complex64)
        if name == "delay":
            return self._table(name)
        if name in VERTEX_FIELDS:
            self._vertices = self._vertices or self._with_transmissions()
            return self._vertices[name]
        motion = self._table("motion").reshape(7, self.count)
        return {"range_rate": motion[0], "departure": motion[1:4].T, "arrival": motion[4:].T}[name]

    def bounces(self) -> dict[str, np.ndarray]:
        """Return the `VERTEX_FIELDS` without the transmissions."""
        shape = self.depth, self.count
        kinds, objects = self._table("kinds").reshape(shape), self._table("objects").reshape(shape)
        depth = max(np.count_nonzero(kinds.any(axis=1)), 1)
        points = np.ascontiguousarray(self._table("points").reshape(3, *shape)[:, :depth])
        tables = kinds[:depth].astype(np.uint8).T, objects[:depth].view(np.int32).T, points.T
        return dict(zip(VERTEX_FIELDS, tables, strict=True))

    def _with_transmissions(self) -> dict[str, np.ndarray]:
        bounces = self.bounces()
        if "passages" not in self.arrays:
            return bounces
        depth = bounces["kinds"].shape[1]
        passages = self._table("passages").reshape(self.depth + 1, self.count)[: depth + 1]
        if not (slabs := SlabVertices.of({n: self._table(n) for n in SLAB_TABLES}, passages)):
            return bounces
        whole = Paths.blank(self.count, depth + slabs.most)
        for name, values in bounces.items():
            getattr(whole, name)[:, :depth] = values
        slabs.insert(whole)
        return {name: getattr(whole, name) for name in VERTEX_FIELDS}

    def _table(self, name: str) -> np.ndarray:
        if name not in self._on_host:
            with jit_lock():
                self._on_host.setdefault(name, shared_with_host(self.arrays[name]))
        return self._on_host[name][:-4]
