"""Swerling's models of a target whose RCS fluctuates."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.propagation.geometry.world import Instant


@dataclass(frozen=True)
class Fluctuation:
    seed: int
    chirps: int
    """The number that one trace serves."""
    max_velocity: float

    def draw(self, case: int, owner: int, instant: Instant) -> tuple[Complexes, Floats]:
        """Return the factors on a target's field, and the range rate in m/s that each adds.

        Cases 1 and 3 have one factor a frame. Cases 2 and 4 have a value for each chirp, and the
        factors are the lines of its Doppler spectrum. The power is chi-squared, with two degrees of
        freedom in cases 1 and 2, and otherwise four.
        """
        fast, shape = case in (2, 4), 1 if case in (1, 2) else 2
        key = self.seed, owner, instant.radar, instant.stamp, instant.elapsed * fast
        random = np.random.default_rng(np.array(key, np.int64).view(np.uint32))
        count = self.chirps if fast else 1
        power, phase = random.gamma(shape, 1 / shape, count), 2 * np.pi * random.random(count)
        lines = np.fft.fft(np.sqrt(power) * np.exp(1j * phase)) / count
        cycles = np.fft.fftfreq(count)
        # A trace is at the middle of its chirps, while the transform counts from the first.
        return lines * np.exp(1j * np.pi * cycles * (count - 1)), 2 * self.max_velocity * cycles
