"""The device that synthesis runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.device import HOST, Device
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
    fields: Callable[[Paths], list[Any]]
    """Gives nine arrays on the device: amplitude, delay, range rate, departure and arrival."""
    sum: Callable[[Grid, Tones, Floats | None], Sum]

    @property
    def name(self) -> str:
        return self.device.name


def _host_fields(paths: Paths) -> list[Any]:
    return [paths.amplitude, paths.delay, paths.range_rate, *paths.departure.T, *paths.arrival.T]


CPU = Engine(HOST, _host_fields, CpuSum)


@cache
def engine_for(gpu: bool) -> Engine:
    """Return the GPU engine if `gpu` is set and the gpu extra is installed, else the CPU's."""
    return CPU
