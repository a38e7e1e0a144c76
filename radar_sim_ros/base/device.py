"""Where a frame's large arrays are. Code calls NumPy, which passes CuPy's arrays on to CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    put: Callable[[Any], Any]
    """Copies a host array to the device. `get` copies one back."""
    get: Callable[[Any], Any]
    fft: Any
    """A module like `scipy.fft`."""


HOST = Device("the CPU", np.asarray, np.asarray, scipy.fft)
