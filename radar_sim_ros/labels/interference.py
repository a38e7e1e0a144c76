"""The paths of a smooth surface add coherently, so it gives a specular peak, or almost nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Complex, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.hash_table import place_of
from radar_sim_ros.base.sums import Sums
from radar_sim_ros.propagation.path_arrays import Waves
from radar_sim_ros.sensor import Sensor

PROBES = np.array([[0.1, -0.17, 0.05], [0.4, 0.05, 0.17], [0.6, -0.05, -0.17], [0.9, 0.17, -0.05]])
"""Where in the cube interfering paths are added up. Each row has a place among the channels, from
0 to 1, and in the frame and the sweep, from -0.5 to 0.5. They have the spread of a Hann window."""


@dataclass(frozen=True, eq=False)
class Interference:
    """Sums the paths of each group, which is an object's range bin at one instant.

    One kernel `add`s or `exclude`s each path, and a later one reads its `gain`.
    """

    probes: Any
    """(probes, 9) cycles per unit of departure, arrival, range rate, range bin and delay."""
    keys: Any
    """A hash table of the groups, with zero in its free places."""
    sums: Sums
    """(places, 1 + 2 probes) each group's power, and its wave at each probe."""
    place: Any
    """(paths,) in the table, or -1."""

    @staticmethod
    def probes_of(sensor: Sensor, device: Device) -> Any:
        waveform = sensor.waveform
        tx, rx = np.array(sensor.antennas.tx), np.array(sensor.antennas.rx)
        channel = (PROBES[:, 0] * len(tx) * len(rx)).astype(int)
        columns = [
            -tx[channel // len(rx)] / waveform.wavelength,
            -rx[channel % len(rx)] / waveform.wavelength,
            PROBES[:, 1] * 2 * sensor.frame_duration / waveform.wavelength,
            PROBES[:, 2],
            np.full(len(PROBES), waveform.centre_frequency),
        ]
        return device.put(np.column_stack(columns))

    @classmethod
    def blank(cls, probes: Any, waves: Waves, groups: int, device: Device) -> "Interference":
        """There are at most so many `groups` at one instant."""
        size = (min(groups, len(waves)) if waves.span is None else len(waves)) * 5 // 4 + 1
        sums = Sums.zeros(device, size, 1 + 2 * len(PROBES))
        return cls(probes, device.zeros(size, np.int64), sums, device.empty(len(waves), np.int32))

    def exclude(self, path: Value) -> None:
        self.place[path] = -1

    def add(self, path: Value, waves: Waves, owner: Value, row: Value, amplitude: Complex) -> None:
        key = ops.mixed(((owner + 2) << 32) | ops.integer(row))
        if waves.span is not None:
            key = ops.mixed(key + ops.bits(waves.span[0, path]))
        start = ((key >> 32) * self.keys.shape[0]) >> 32
        self.place[path] = place = place_of(self.keys, key | 1, start)
        terms = [*waves.departure.column(path, 3), *waves.arrival.column(path, 3)]
        terms += waves.range_rate[path], row, waves.delay[path]
        self.sums.add((place, 0), amplitude.power)
        for probe in ops.loop(len(PROBES)):
            wave = amplitude * ops.phasor(ops.dot(self.probes[probe].first(len(terms)), terms))
            self.sums.add((place, 2 * probe + 1), wave.real)
            self.sums.add((place, 2 * probe + 2), wave.imag)

    def gain(self, path: Value) -> Value:
        """Return the power of a path's group over the sum of its paths' powers."""
        gain = Variable(ops.single(1))
        with ops.when((place := self.place[path]) >= 0):
            power, *parts = (self.sums.at(place, n) for n in range(1 + 2 * len(PROBES)))
            gain.set(ops.where(power > 0, ops.dot(parts, parts) / (power * len(PROBES)), 1))
        return gain
