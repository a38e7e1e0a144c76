"""Ordered-statistic, cell-averaging and fixed thresholds on the mean power of all channels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.processing.settings import MAX_TRAINING_CELLS, CfarSettings
from radar_sim_ros.processing.windows import Window


@dataclass(frozen=True, eq=False)
class Cfar:
    """Compares a cell with its training cells, which lie along Doppler if they can.

    A car fills many range bins but few Doppler bins, and a receiver's noise varies with range but
    not with Doppler. With the median, other targets may fill up to half of the training cells.
    """

    offsets: Any
    """(2, cells) from a cell to its training cells, or None if the noise is taken as known."""
    median: bool
    factor: Any
    """The threshold over the noise, or over the training cells' level."""
    min_threshold: Any

    @classmethod
    def of(
        cls,
        settings: CfarSettings,
        windows: tuple[Window, Window],
        channels: int,
        floor: float,
        peak_grouping: bool,
        device: Device,
    ) -> "Cfar":
        """`floor` is a lower bound on the noise power in a cell."""
        offsets, rate = _training_offsets(settings, windows), settings.false_alarm_rate
        if peak_grouping:
            # Only local maxima become detections, and it is their rate that the user sets.
            rate /= np.prod([_peak_share(window, channels, rate) for window in windows])
        over_known_noise = float(special.gammainccinv(channels, rate)) / channels
        fixed, count, least = settings.method == "fixed", offsets.shape[1], floor * over_known_noise
        if fixed or not count:
            return cls(None, False, over_known_noise * fixed, least)
        if median := settings.method == "os":
            factor = threshold_factor(rate, channels, count, count // 2 + 1)
        else:
            factor = averaging_factor(rate, channels, count)
        return cls(device.put(np.ascontiguousarray(offsets)), median, factor, least)

    def threshold(self, power: Array, row: Value, column: Value, noise: Value, most: Value) -> Any:
        """Within a kernel, return a cell's threshold, or end the item unless it is below `most`."""
        level = noise
        if self.offsets is not None:
            count, training = self.offsets.shape[1], ops.local(np.float32, MAX_TRAINING_CELLS)
            total, higher, limit = Variable(ops.single(0)), Variable(0), most * (1 / self.factor)
            for number in ops.loop(count):
                # Both axes of an FFT are periodic.
                down, across = self.offsets.column(number, 2)
                line = power[ops.wrapped(row + down, power.shape[0])]
                training[number] = own = line[ops.wrapped(column + across, power.shape[1])]
                total += own
                higher += own >= limit
            if self.median:
                ops.skip_if(higher >= count - count // 2)
            level = median(training, count) if self.median else total / count
        threshold = ops.maximum(self.factor * level, self.min_threshold)
        ops.skip_if(~(threshold < most))
        return threshold


def median(values: Array, count: Any) -> Value:
    """Within a kernel, return the median of the first `count` values; of two, the upper.

    Each pass tries the next value that may yet be the median, and so halves those on average.
    """
    low, high = Variable(ops.single(-np.inf)), Variable(ops.single(np.inf))
    for index in ops.loop(count):
        own, below = values[index], Variable(ops.single(0))
        ops.skip_if((own <= low) | (own >= high))
        for other in ops.loop(count):
            below += values[other] < own
        low.set(ops.where(below <= count // 2, own, low))
        high.set(ops.where(below <= count // 2, high, own))
    return low


def averaging_factor(false_alarm_rate: float, channels: int, cells: int) -> float:
    """Return the CA-CFAR factor a: noise exceeds a times the mean of `cells` cells at that rate.

    With C channels, the training cells' share of the total is Beta(N C, C).
    """
    share = special.betaincinv(cells * channels, channels, false_alarm_rate)
    return float(cells * (1 / share - 1))


def threshold_factor(false_alarm_rate: float, channels: int, cells: int, rank: int) -> float:
    """Return the OS-CFAR factor a, by which the rank-th smallest of `cells` cells is multiplied.

    Noise summed over C channels is Gamma(C) with distribution F, and F of the k-th smallest of N
    is Beta(k, N - k + 1), so (Rohling, IEEE Trans. AES 19, 1983, for C = 1)
    Pfa = integral over u of (1 - F(a F^-1(u))) Beta(u; k, N - k + 1) du.
    """
    # Integrate over the log-odds of u, as a low rate comes from the rare draws of a tiny u.
    u = special.expit(np.linspace(-50, 20, 2000))
    weights = np.exp(rank * np.log(u) + (cells - rank + 1) * np.log1p(-u))
    levels = special.gammaincinv(channels, u)

    def excess(log_factor: float) -> float:
        rates = special.gammaincc(channels, np.exp(log_factor) * levels)
        return float(np.average(rates, weights=weights)) - false_alarm_rate

    return float(np.exp(optimize.brentq(excess, -5, 50)))


def _peak_share(window: Window, channels: int, rate: float) -> float:
    """The share of noise cells at the threshold t that exceed both neighbours along one axis.

    With correlation r, a neighbour is (1 - r) / 2 times a non-central chi-square of 2 C degrees
    of freedom and non-centrality 2 r t / (1 - r). It is rare for both to be higher.
    """
    if window.size < 3:
        return 1.0
    r = window.correlation[1]
    level = 2 * special.gammainccinv(channels, rate) / (1 - r)
    return float(2 * special.chndtr(level, 2 * channels, r * level) - 1)


def _training_offsets(settings: CfarSettings, windows: tuple[Window, Window]) -> Ints:
    """(2, cells) steps in range and Doppler, spaced so that the cells' noise is independent."""
    axes = []
    for window in windows:
        lag = window.independent_lag
        reach = min((window.size - lag) // 2, settings.guard_cells + lag * settings.training_cells)
        axes.append(lag * np.arange(-(reach // lag), reach // lag + 1))
    offsets = np.reshape(np.meshgrid(*axes), (2, -1))
    offsets = offsets[:, np.abs(offsets).max(axis=0) > settings.guard_cells]
    nearest_rows_first = np.lexsort(np.abs(offsets[::-1]))
    return offsets[:, nearest_rows_first[: settings.training_cells]]
