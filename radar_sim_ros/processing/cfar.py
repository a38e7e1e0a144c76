"""Ordered-statistic, cell-averaging and fixed thresholds on the mean power of all channels."""

import numpy as np
from scipy import optimize, special

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.settings import CfarSettings
from radar_sim_ros.processing.windows import Window


class Cfar:
    """Compares a cell with its training cells, which lie along Doppler if they can.

    A car fills many range bins but few Doppler bins, and a receiver's noise varies with range but
    not with Doppler. With the median, other targets may fill up to half of the training cells.
    """

    def __init__(
        self,
        settings: CfarSettings,
        windows: tuple[Window, Window],
        channels: int,
        floor: float,
        peak_grouping: bool = True,
        device: Device = HOST,
    ) -> None:
        """`floor` is a lower bound on the noise power in a cell."""
        self._fixed = settings.method == "fixed"
        self._offsets = _training_offsets(settings, windows)
        count, self._put = self._offsets.shape[1], device.put
        self._rank = count // 2 if settings.method == "os" else None
        rate = settings.false_alarm_rate
        if peak_grouping:
            # Only local maxima become detections, and it is their rate that the user sets.
            rate /= np.prod([_peak_share(window, channels, rate) for window in windows])
        if not count:
            self._factor = 0.0
        elif self._rank is None:
            self._factor = averaging_factor(rate, channels, count)
        else:
            self._factor = threshold_factor(rate, channels, count, self._rank + 1)
        self._over_known_noise = float(special.gammainccinv(channels, rate)) / channels
        self.min_threshold = floor * self._over_known_noise

    def thresholds(self, power: Floats, noise: Floats, rows: Ints, columns: Ints) -> Floats:
        """(cells,) the power that each of these cells must exceed. `noise` is (range,) W,
        and is on the host."""
        if self._fixed:
            return np.maximum(self._over_known_noise * self._put(noise)[rows], self.min_threshold)
        if not self._offsets.size:
            return np.full_like(rows, self.min_threshold, float)
        # Both axes of an FFT are periodic.
        reach = np.abs(self._offsets).max(axis=1, keepdims=True)
        padded = np.pad(power, reach.repeat(2, axis=1).tolist(), "wrap")
        row_steps, column_steps = self._offsets + reach
        width = padded.shape[1]
        cells = (rows * width + columns)[:, None] + self._put(row_steps * width + column_steps)
        training = padded.take(cells)
        level = training.mean(axis=1) if self._rank is None else np.sort(training)[:, self._rank]
        return np.maximum(self._factor * level, self.min_threshold)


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
