"""The phase noise that echoes bring with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.sensor.sensor import Sensor

MIN_HIGHPASS_GAIN = 1e-3
"""An echo is taken to have kept at least this share of its power in the high-pass filter."""
WRAPPED_BINS = 3


@dataclass(frozen=True, eq=False)
class Sidebands:
    """An echo's noise mostly cancels against the oscillator's in the mixer.

    At an offset v from its beat frequency b, 4 sin^2(pi v tau) L(v) is left, where tau = b / slope.
    """

    by_bin: Any
    """(3, range bins) tau / 2; one over the high-pass filter's gain; and all the filters' gain."""
    by_offset: Any
    """(2, 2 range bins - 1) v, falling, and 4 L(v)."""

    @classmethod
    def of(cls, sensor: Sensor, device: Device = HOST) -> "Sidebands | None":
        if not ((frontend := sensor.frontend) and frontend.phase_noise):
            return None
        waveform, bins, beats = sensor.waveform, sensor.waveform.range_bins, sensor.waveform.beats
        undone = 1 / np.maximum(abs(frontend.highpass_response(beats)) ** 2, MIN_HIGHPASS_GAIN)
        # The last bins hold only window leakage that has wrapped around from the first.
        undone[-WRAPPED_BINS:] = 0
        by_bin = beats / (2 * waveform.slope), undone, abs(sensor.response(beats)) ** 2
        offset = np.arange(bins - 1, -bins, -1) / waveform.sampling_time
        by_offset = offset, 4 * frontend.phase_noise.density(offset)
        return cls(*(device.put(np.array(own, np.float32)) for own in (by_bin, by_offset)))

    def at(self, row: Value, echoes: Array) -> Any:
        """Within a kernel, return W/Hz in a range bin, given `echoes` in W in each.

        Both are after the filters.
        """
        bins, total = self.by_bin.shape[1], Variable(ops.double(0))
        for echo in ops.loop(bins):
            half_delay, undone = self.by_bin.column(echo, 2)
            offset, density = self.by_offset.column(bins - 1 - row + echo, 2)
            sine = ops.phasor(offset * half_delay).imag
            total += ops.double(echoes[echo]) * (undone * density * sine * sine)
        return total * self.by_bin[2, row]

    def __call__(self, echoes: Floats) -> Floats:
        """Return `at` for every range bin, on the host."""
        assert len(echoes) == self.by_bin.shape[1]
        HOST.run(_write, len(echoes), self, echoes, density := np.empty(len(echoes)))
        return density


def _write(row: Value, sidebands: Sidebands, echoes: Array, density: Array) -> None:
    density[row] = sidebands.at(row, echoes)
