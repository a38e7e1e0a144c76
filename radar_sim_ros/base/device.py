"""Where a frame's large arrays are. Code calls NumPy, which passes CuPy's arrays on to CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft

from radar_sim_ros.base.blocks import BLOCK_VALUES, blocks


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    put: Callable[[Any], Any]
    """Copies a host array to the device, and leaves one that is there as it is."""
    get: Callable[[Any], Any]
    """The reverse."""
    empty: Callable[..., Any]
    fft: Callable[..., Any]
    ifft: Callable[..., Any]
    """As in `scipy.fft`. A contiguous array gives a contiguous result."""
    block_values: int = 2**25
    """How many values to work on at a time: what fits a CPU's cache, or a GPU's memory."""

    def blocks(self, count: int, values_each: int) -> list[slice]:
        return blocks(count, values_each, self.block_values)


HOST = Device(
    "the CPU", np.asarray, np.asarray, np.empty, scipy.fft.fft, scipy.fft.ifft, BLOCK_VALUES
)
