"""The paths of a trace on the device, and the reading of their fields on the host."""

from typing import Any

import numpy as np

from radar_sim_ros.base.backend import ON_GPU, dr
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.kernels import shared_with_host
from radar_sim_ros.propagation.device.threads import Held, jit_lock
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.path_tables import PathTables
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, Paths
from radar_sim_ros.propagation.slab_vertices import SlabVertices

WAVE_TABLES = ("amplitude", "delay", "motion")
SLAB_TABLES = ("slab", "entry", "links", "face")


class TracedPaths(Held):
    """Any thread may read it. On the CPU that needs no lock, so it never waits for a trace."""

    def __init__(
        self, tables: PathTables, count: int, depth: int, crossings: Crossings | None
    ) -> None:
        """`crossings` is None if no path passes through a slab."""
        self.count, self.depth = count, depth
        self.arrays = {name: getattr(tables, name) for name in WAVE_TABLES + VERTEX_FIELDS}
        self._on_host: dict[str, np.ndarray] = {}
        if crossings:
            self.arrays["passages"] = tables.passages
            self.arrays |= {name: getattr(crossings, name) for name in SLAB_TABLES}
        self._vertices: dict[str, np.ndarray] = {}
        self._on_gpu: dict[str, Any] = {}
        if not ON_GPU:
            self._on_host = {name: shared_with_host(own) for name, own in self.arrays.items()}

    def read(self, name: str) -> np.ndarray:
        """Return a field of `Paths`."""
        if name not in VERTEX_FIELDS:
            return np.asarray(getattr(self.waves(HOST), name).T)
        self._vertices = self._vertices or self._with_transmissions()
        return self._vertices[name]

    def waves(self, device: Device) -> Waves:
        amplitude, delay, motion = (self._table(name, device) for name in WAVE_TABLES)
        motion = motion.reshape(7, self.count)
        return Waves(amplitude.view(np.complex64), delay, motion[0], motion[1:4], motion[4:])

    def bounces(self, device: Device) -> Bounces:
        kinds, objects, points = (self._table(name, device) for name in VERTEX_FIELDS)
        shape = self.depth, self.count
        objects = objects.view(np.int32).reshape(shape)
        return Bounces(kinds.reshape(shape), objects, points.reshape(3, *shape))

    def without_transmissions(self) -> dict[str, np.ndarray]:
        """Return the `VERTEX_FIELDS` of the bounces alone."""
        own = self.bounces(HOST)
        depth = max(np.count_nonzero(own.kinds.any(axis=1)), 1)
        points = np.ascontiguousarray(own.points[:, :depth])
        tables = own.kinds[:depth].astype(np.uint8).T, own.objects[:depth].T, points.T
        return dict(zip(VERTEX_FIELDS, tables, strict=True))

    def _with_transmissions(self) -> dict[str, np.ndarray]:
        bounces = self.without_transmissions()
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

    def _table(self, name: str, device: Device = HOST) -> Any:
        if device.copies:
            if not self._on_gpu:
                names = WAVE_TABLES + VERTEX_FIELDS
                with jit_lock():  # Dr.Jit's memory must not leave it.
                    dr.eval(tables := [self.arrays[own] for own in names])
                    dr.sync_thread()
                    self._on_gpu = dict(zip(names, device.copies(tables), strict=True))
            return self._on_gpu[name][:-4]
        if name not in self._on_host:
            with jit_lock():
                self._on_host.setdefault(name, shared_with_host(self.arrays[name]))
        return self._on_host[name][:-4]
