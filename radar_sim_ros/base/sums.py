"""Sums that a kernel's items add to. No bit of them depends on the order of a GPU's threads."""

from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.device import Device

UNITS = (2.0**20, 2.0**-16, 2.0**-52)
"""A GPU adds integers: a term's multiples of each of these. So terms count from 2e-16 up, and a sum
holds 2^28 of them, up to 1e25."""


class Sums(NamedTuple):
    words: Any
    """(..., 1) float64 on a CPU, and (..., 3) int64 on a GPU."""

    @classmethod
    def zeros(cls, device: Device, *shape: int) -> "Sums":
        if device.is_gpu:
            return cls(device.zeros((*shape, len(UNITS)), np.int64))
        return cls(np.zeros((*shape, 1)))

    def add(self, index: Any, term: Any) -> None:
        """Within a kernel, add to one sum."""
        own, rest = self.words[index], ops.double(term)
        if own.dtype.kind == "f":
            own[0] += rest
            return
        for number, unit in enumerate(UNITS):
            whole = ops.rint(rest * (1 / unit))
            with ops.when(whole != 0):
                own.add_at(number, whole)
            rest -= whole * unit

    def at(self, *index: Any) -> Any:
        """Within a later kernel, read one sum."""
        own = self.words[index]
        if own.dtype.kind == "f":
            return own[0]
        return ops.double(ops.dot(own.first(len(UNITS)), UNITS))

    def fetched(self, device: Device) -> Floats:
        words = device.get(self.words)
        return np.asarray((words * UNITS).sum(axis=-1) if device.is_gpu else words[..., 0])
