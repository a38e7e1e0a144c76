"""Matrix products that stay on the calling thread.

threadpoolctl cannot replace this. Its limit is process-wide, and products run on several threads at
once: with two threads inside a limit of 1, the first to leave restores 2 BLAS threads for the
other. The limit would also slow down the user's own NumPy code.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

SERIAL_WORK = {"c": 2**15, "f": 200_000}
"""Complex and real multiply-adds up to which OpenBLAS does not wake its threads."""
SERIAL_VECTOR_WORK = 2**12 - 1
"""The same limit, where a factor is a single row or column."""

Matrices = NDArray[Any]


def serial_matmul(a: Matrices, b: Matrices, out: Matrices | None = None) -> Matrices:
    """Return a (..., m, k) @ b (..., k, n), in tiles small enough for one BLAS thread.

    With more threads, the rounding depends on their number, and they busy-wait afterwards.
    """
    if not isinstance(a, np.ndarray):  # They are on a GPU.
        if out is None:
            return a @ b
        out[...] = a @ b
        return out
    m, k, n = *a.shape[-2:], b.shape[-1]
    area = max((SERIAL_WORK[a.dtype.kind] if min(m, n) > 1 else SERIAL_VECTOR_WORK) // k, 4)
    if m * n <= area:
        return np.asarray(np.matmul(a, b, out=out))
    if out is None:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        out = np.empty((*stack, m, n), np.result_type(a, b))
    if n > m:
        serial_matmul(b.swapaxes(-1, -2), a.swapaxes(-1, -2), out.swapaxes(-1, -2))
        return out
    height = max(area // n, math.isqrt(area) // 2)
    height = height // 8 * 8 or height
    whole = m // height * height
    left, product = (
        x[..., :whole, :].reshape(*x.shape[:-2], whole // height, height, x.shape[-1])
        for x in (a, out)
    )
    serial_matmul(left, b[..., None, :, :], product)
    if whole < m:
        serial_matmul(a[..., whole:, :], b, out[..., whole:, :])
    return out
