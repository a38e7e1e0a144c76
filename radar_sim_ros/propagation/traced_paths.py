"""The paths of a trace on the device, and the reading of their fields on the host."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from radar_sim_ros.base.backend import ON_GPU, mi
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.kernels import shared_with_host, table
from radar_sim_ros.propagation.device.threads import Held, jit_lock
from radar_sim_ros.propagation.device_paths import Waves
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
        self.waves, self.count, self._depth = tables.waves, count, depth
        self._arrays = vars(tables.waves) | {name: getattr(tables, name) for name in VERTEX_FIELDS}
        if crossings:
            self._arrays["passages"] = tables.passages
            self._arrays |= {name: getattr(crossings, name) for name in SLAB_TABLES}
        self._on_host: dict[str, np.ndarray] = {}
        if not ON_GPU:
            self._on_host = {name: shared_with_host(own) for name, own in self._arrays.items()}

    def read(self, name: str) -> np.ndarray:
        """Return a field of `Paths`."""
        if name == "amplitude":
            return self._table(name).view(np.complex64)
        if name == "delay":
            return self._table(name)
        if name in VERTEX_FIELDS:
            return self._vertices[name]
        motion = self._table("motion").reshape(7, self.count)
        return {"range_rate": motion[0], "departure": motion[1:4].T, "arrival": motion[4:].T}[name]

    def bounces(self) -> dict[str, np.ndarray]:
        """Return the `VERTEX_FIELDS` without the transmissions."""
        shape = self._depth, self.count
        kinds, objects = self._table("kinds").reshape(shape), self._table("objects").reshape(shape)
        depth = max(np.count_nonzero(kinds.any(axis=1)), 1)
        points = np.ascontiguousarray(self._table("points").reshape(3, *shape)[:, :depth])
        tables = kinds[:depth].T, objects[:depth].view(np.int32).T, points.T
        return dict(zip(VERTEX_FIELDS, tables, strict=True))

    @cached_property
    def _vertices(self) -> dict[str, np.ndarray]:
        bounces = self.bounces()
        if "passages" not in self._arrays:
            return bounces
        depth = bounces["kinds"].shape[1]
        passages = self._table("passages").reshape(self._depth + 1, self.count)[: depth + 1]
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
                self._on_host.setdefault(name, shared_with_host(self._arrays[name]))
        return self._on_host[name][:-4]


def uploaded(paths: Paths) -> Waves:
    columns: Sequence[np.ndarray] = paths.range_rate, *paths.departure.T, *paths.arrival.T
    return Waves(
        table(np.ascontiguousarray(paths.amplitude, np.complex64).view(np.float32), mi.Float),
        table(paths.delay, mi.Float64),
        table(np.stack(columns), mi.Float),
    )
