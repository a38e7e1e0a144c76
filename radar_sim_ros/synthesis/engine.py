"""The device that synthesis runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.errors import UserError
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.synthesis.cpu import CpuSum
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import Tones


class Sum(Protocol):
    """Steps 1 to 3 of the transform, for one group of tones."""

    channels_at_once: int

    def __call__(self, channels: Floats) -> Complexes: ...


@dataclass(frozen=True, eq=False)
class Engine:
    device: Device
    paths: Callable[[Paths, bool], Paths]
    """Gives paths whose fields, except `span`, are on the device. If their vertices are wanted
    too, those are without the transmissions."""
    sum: Callable[[Grid, Tones, Floats | None], Sum]

    @property
    def name(self) -> str:
        return self.device.name


def _on_host(paths: Paths, vertices: bool) -> Paths:
    return paths.without_transmissions() if vertices else paths


CPU = Engine(HOST, _on_host, CpuSum)


def gpu_engine(
    device: Device, view: Callable[[Any], Any], finished: Callable[[Any], Any]
) -> Engine:
    """Return the engine of Dr.Jit's kernels, which loads Dr.Jit. The arguments are `Gpu`'s."""
    from radar_sim_ros.synthesis.gpu import Gpu, GpuSum

    gpu = Gpu(device, view, finished)
    return Engine(device, gpu.paths, partial(GpuSum, gpu))


@cache
def engine_for(gpu: bool) -> Engine:
    """Return CuPy's engine if `gpu` is set and the gpu extra is installed, else the CPU's."""
    if not (gpu and find_spec("cupy")):
        return CPU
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

    def finished(array: Any) -> Any:
        cupy.cuda.get_current_stream().synchronize()
        return array

    device = Device(
        "CUDA", cupy.asarray, cupy.asnumpy, cupy.empty, contiguous(fft.fft), contiguous(fft.ifft)
    )
    return gpu_engine(device, cupy.from_dlpack, finished)
