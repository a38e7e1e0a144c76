"""The device that synthesis runs on. Synthesis calls NumPy, which passes CuPy arrays to CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import finufft
import numpy as np
import scipy.fft

from radar_sim_ros.errors import UserError


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    put: Callable[[Any], Any]
    """Copies a host array to the device. `get` copies one back."""
    get: Callable[[Any], Any]
    fft: Any
    """A module like `scipy.fft`."""
    spreader: Callable[..., Any]
    """Takes the arguments of `finufft.Plan`. Its plan only spreads points onto a grid."""
    threaded: bool
    """Whether the channels are shared out among threads."""


# A task has one thread and its own samples, or the bytes would change with the machine's load.
CPU = Engine(
    name="the CPU",
    put=np.asarray,
    get=np.asarray,
    fft=scipy.fft,
    spreader=partial(finufft.Plan, nthreads=1, spreadinterponly=1, spread_sort=0),
    threaded=True,
)


@cache
def engine_for(gpu: bool) -> Engine:
    """Return the GPU engine if `gpu` is set and the gpu extra is installed, else the CPU's."""
    if not (gpu and find_spec("cupy") and find_spec("cufinufft")):
        return CPU
    try:
        import cupy
        import cupyx.scipy.fft

        # This loads CUDA's libraries from pip's folders, where cuFINUFFT would not look for them.
        cupyx.scipy.fft.fft(cupy.zeros(2, np.complex64))
        import cufinufft
    except (ImportError, RuntimeError) as error:
        raise UserError(
            f"synthesis cannot start on the GPU: {error}. Install the gpu extra again, or "
            "uninstall cufinufft to synthesise on the CPU"
        ) from None
    spreader = partial(cufinufft.Plan, gpu_spreadinterponly=1)
    return Engine("CUDA", cupy.asarray, cupy.asnumpy, cupyx.scipy.fft, spreader, threaded=False)
