"""Where a frame's large arrays are. Code calls NumPy, which passes CuPy's arrays on to CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.fft

from radar_sim_ros.base.blocks import BLOCK_VALUES, blocks
from radar_sim_ros.base.compiler import cpu, cuda
from radar_sim_ros.base.compiler.launch import Source, Target
from radar_sim_ros.errors import UserError


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    put: Callable[[Any], Any]
    """Copies a host array to the device, and leaves one that is there as it is."""
    get: Callable[[Any], Any]
    """The reverse."""
    empty: Callable[..., Any]
    zeros: Callable[..., Any]
    fft: Callable[..., Any]
    ifft: Callable[..., Any]
    """As in `scipy.fft`. A contiguous array gives a contiguous result."""
    run: Callable[..., None]
    """Runs a kernel: see `Target.run`."""
    copies: Callable[[list[Any]], list[Any]] | None = None
    """On a GPU, copies Dr.Jit's finished arrays, which may then be freed."""
    block_values: int = 2**25
    """How many values to work on at a time: what fits a CPU's cache, or a GPU's memory."""

    @property
    def is_gpu(self) -> bool:
        return self.copies is not None

    def blocks(self, count: int, values_each: int) -> list[slice]:
        return blocks(count, values_each, self.block_values)

    def scratch(self, items: int, shape: tuple[int, ...], dtype: type) -> Any:
        """Return (items, *shape): working memory for each item of a kernel.

        A CPU runs one item at a time, so there they all share it.
        """
        if self.is_gpu:
            return self.empty((items, *shape), dtype)
        one: np.ndarray = np.empty(shape, dtype)
        return np.ndarray((items, *shape), dtype, one, strides=(0, *one.strides))


def _run_on_cpu(kernel: Any, shape: Any, /, *arguments: Any, **constants: Any) -> None:
    """Unlike the target's own method, this can be pickled, and with it a `Processor`."""
    cpu.CPU.run(kernel, shape, *arguments, **constants)


HOST = Device(
    "the CPU",
    put=np.asarray,
    get=np.asarray,
    empty=np.empty,
    zeros=np.zeros,
    fft=scipy.fft.fft,
    ifft=scipy.fft.ifft,
    run=_run_on_cpu,
    block_values=BLOCK_VALUES,
)


@cache
def device_for(gpu: bool) -> Device:
    """Return CuPy's device if `gpu` is set and the gpu extra is installed, else the CPU."""
    if not (gpu and find_spec("cupy")):
        return HOST
    try:
        import cupy
        from cupyx.scipy import fft

        # These load cuFFT, cuBLAS and the compiler, so that a missing one is reported here.
        probe = fft.fft(cupy.zeros((2, 2), np.complex64))
        abs(probe @ probe)
    except (ImportError, RuntimeError) as error:
        raise UserError(
            f"CuPy cannot start: {error}. Install the gpu extra for your CUDA version, or "
            "uninstall CuPy to synthesise and process on the CPU"
        ) from None

    def contiguous(transform: Callable[..., Any]) -> Callable[..., Any]:
        # CuPy returns the transformed axis as the contiguous one.
        return lambda array, **options: cupy.ascontiguousarray(transform(array, **options))

    def load(source: Source) -> Any:
        (module := cupy.cuda.Module()).load(cuda.ptx(source))
        return cuda.launcher(module.get_function("entry"))

    def copies(arrays: list[Any]) -> list[Any]:
        copied = [cupy.from_dlpack(own).copy() for own in arrays]
        cupy.cuda.get_current_stream().synchronize()
        return copied

    target = Target(cupy.ndarray, lambda array: array.data.ptr, cuda.own_item, load, atomic=True)
    arrays = cupy.asarray, cupy.asnumpy, cupy.empty, cupy.zeros
    return Device("CUDA", *arrays, contiguous(fft.fft), contiguous(fft.ifft), target.run, copies)
