"""Give the scene's tables lengths that never coincide.

Dr.Jit records a kernel again whenever a different set of its arrays is equally long. With lengths
that follow the scene, each new scene would do that to some kernels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import table, upload

STEP = 1024
HOST_TYPES = {mi.UInt32: np.uint32, mi.Float: np.float32, mi.Float64: np.float64, mi.Bool: np.bool_}

_remainders: dict[str, int] = {}


def length_of(name: str, entries: int) -> int:
    """Return a length, of whole `padded` rows, that only tables of this name can have."""
    remainder = _remainders.setdefault(name, 12 + 4 * len(_remainders))
    return -(-max(entries, 1) // STEP) * STEP + remainder


class KeptTables:
    """Uploads a `table` only if its values differ from the last of that name."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[bytes, Any]] = {}

    def __call__(self, name: str, values: np.ndarray, dtype: Any) -> Any:
        if self._known.get(name, (None,))[0] != (content := values.tobytes()):
            self._known[name] = content, table(values, dtype)
        return self._known[name][1]


def named_table(name: str, dtype: Any, *parts: ArrayLike) -> Any:
    """Upload the parts as one table, filled with zeros to its `length_of`."""
    values = np.asarray(parts[0]) if len(parts) == 1 else _joined(parts, HOST_TYPES[dtype])
    return upload(values, dtype, length_of(name, values.size) - values.size)


def _joined(parts: Sequence[ArrayLike], kind: Any) -> np.ndarray:
    return np.concatenate([np.zeros(0, kind), *map(np.ravel, parts)], dtype=kind, casting="unsafe")
