"""Cache-friendly passes over large arrays."""

import math

import numpy as np

BLOCK_VALUES = 2**16
CACHE_LINE = 64


def blocks(count: int, values_each: int, size: int = BLOCK_VALUES) -> list[slice]:
    """Split `count` items into at least one slice. By default each fits the CPU's cache."""
    step = max(size // values_each, 1)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def keep_freed_memory() -> None:
    """Let each frame reuse the last one's memory, where fresh pages would slow it down.

    glibc returns freed memory to the system once it has twice the largest block that it has seen
    freed, and counts blocks of up to 32 MiB. This block is never touched.
    """
    np.empty(31 * 2**20, np.uint8)


def padded_width(columns: int) -> int:
    """Pad `columns` so that complex64 rows lie an odd number of cache lines apart.

    With a large power of two as the stride, an FFT down the columns takes three times as long.
    """
    return columns + (8 - columns) % 16


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that begin at a cache line, so that no vector lies across two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % CACHE_LINE)
