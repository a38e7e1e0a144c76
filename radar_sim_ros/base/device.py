"""Where a frame's large arrays are. Code calls NumPy, which passes CuPy's arrays on to CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from radar_sim_ros.base import cpu_fft
from radar_sim_ros.base.arrays import Ints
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
    dft: Callable[..., Any]
    """Takes a matrix or a stack of them, which it may overwrite, an axis, and whether the transform
    is the `inverse`. Neither way is scaled. A contiguous array gives a contiguous result."""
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

    def candidates(self, mask: Any) -> Ints:
        """Return indices that include all those at which a flat `mask` is not zero.

        A GPU gives every index, since the host would have to wait to learn how many those are.
        """
        return np.arange(len(mask), like=mask) if self.is_gpu else np.flatnonzero(mask != 0)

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
    dft=cpu_fft.dft,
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

    def dft(array: Any, axis: int, inverse: bool = False) -> Any:
        transform = partial(fft.ifft, norm="forward") if inverse else fft.fft
        # CuPy returns the transformed axis as the contiguous one.
        return cupy.ascontiguousarray(transform(array, axis=axis, overwrite_x=True))

    def load(source: Source) -> Any:
        (module := cupy.cuda.Module()).load(cuda.ptx(source))
        return cuda.launcher(module.get_function("entry"))

    def copies(arrays: list[Any]) -> list[Any]:
        copied = [cupy.from_dlpack(own).copy() for own in arrays]
        cupy.cuda.get_current_stream().synchronize()
        return copied

    target = Target(cupy.ndarray, lambda array: array.data.ptr, cuda.own_item, load, atomic=True)
    arrays = cupy.asarray, cupy.asnumpy, cupy.empty, cupy.zeros
    return Device("CUDA", *arrays, dft, target.run, copies)
