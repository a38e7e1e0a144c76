"""Give the scene's tables lengths that never coincide.

Dr.Jit records a kernel again whenever a different set of its arrays is equally long. With lengths
that follow the scene, each new scene would do that to some kernels.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import upload

STEP = 1024
HOST_TYPES = {mi.UInt32: np.uint32, mi.Float: np.float32, mi.Float64: np.float64, mi.Bool: np.bool_}

_remainders: dict[str, int] = {}


def length_of(name: str, entries: int) -> int:
    """Return a length, of whole `padded` rows, that only tables of this name can have."""
    remainder = _remainders.setdefault(name, 12 + 4 * len(_remainders))
    return -(-max(entries, 1) // STEP) * STEP + remainder


def named_table(name: str, dtype: Any, *parts: ArrayLike) -> Any:
    """Upload the parts as one table, filled with zeros to its `length_of`."""
    flat = [np.ravel(part) for part in parts]
    entries, kind = sum(map(len, flat)), HOST_TYPES[dtype]
    flat.append(np.zeros(length_of(name, entries) - entries, kind))
    return upload(np.concatenate(flat, dtype=kind, casting="unsafe"), dtype)
