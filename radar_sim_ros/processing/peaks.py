"""From a range-Doppler map to one peak for each target, or to every cell over the threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.cfar import Cfar
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window

SIDELOBE_MARGIN = 1.5
"""An amplitude factor on a steady tone's sidelobes, since range walk raises them."""
SPUR_LEVEL = 10 ** (-75 / 20)
"""The share of a peak's amplitude that numerical error may leave in its row and column."""


@dataclass(frozen=True, eq=False)
class Peaks:
    """Peaks of a range-Doppler map, strongest first."""

    cell: tuple[Ints, Ints]
    """(peaks,) row and column."""
    row: Floats
    """(peaks,) interpolated."""
    column: Floats
    """(peaks,) interpolated."""
    straddle: Floats
    """(peaks,) the straddle loss: the cell's power over the target's."""

    def __getitem__(self, which: Bools | Ints | slice) -> "Peaks":
        cell = self.cell[0][which], self.cell[1][which]
        return Peaks(cell, self.row[which], self.column[which], self.straddle[which])


class PeakFinder:
    """Keeps the local maxima that pass the CFAR and are not another target's sidelobes."""

    def __init__(
        self,
        settings: ProcessingSettings,
        windows: tuple[Window, Window],
        cfar: Cfar,
        device: Device = HOST,
    ) -> None:
        self._settings, self._windows, self._cfar, self._device = settings, windows, cfar, device
        self._sidelobe_limits = [_sidelobe_limits(window, device) for window in windows]

    def __call__(
        self, power: Floats, on_host: Floats, noise: Floats, threshold_margin: Floats
    ) -> Peaks:
        """`power` is on the device, and `on_host` is a copy of it.

        `noise` is (range,) W, and so is `threshold_margin`, which is added to the CFAR's.
        """
        device, grouping = self._device, self._settings.peak_grouping
        minimum = on_host.max() * 10 ** (-self._settings.dynamic_range_db / 10)
        minimum = max(minimum, self._cfar.min_threshold)
        rows, columns = _local_maxima(power, minimum) if grouping else np.nonzero(power > minimum)
        thresholds = self._cfar.thresholds(power, noise, rows, columns)
        thresholds = thresholds + device.put(threshold_margin)[rows]
        cells = np.stack([rows, columns])
        cells = cells[:, passed := np.flatnonzero(power[rows, columns] > thresholds)]
        if grouping:
            clear = self._is_clear(power, cells[0], cells[1], thresholds[passed])
            cells = cells[:, np.flatnonzero(clear)]
        cells = device.get(cells)
        rows, columns = cells[:, np.argsort(-on_host[tuple(cells)], kind="stable")]
        if not grouping:
            return Peaks((rows, columns), rows + 0.0, columns + 0.0, np.ones(len(rows)))
        steps, (height, width) = np.array([[-1], [0], [1]]), on_host.shape
        return self.interpolate(
            (rows, columns),
            np.sqrt(on_host[(rows + steps) % height, columns]),
            np.sqrt(on_host[rows, (columns + steps) % width]),
        )

    def _is_clear(self, power: Floats, rows: Ints, columns: Ints, thresholds: Floats) -> Bools:
        """Return whether each cell exceeds its threshold by more than any sidelobe can."""
        amplitude, noise = np.sqrt(power), np.sqrt(thresholds)
        peak = amplitude[rows, columns]
        leaked = np.zeros_like(peak)
        lines = amplitude.T[columns], amplitude[rows]
        for line, limits, bins in zip(lines, self._sidelobe_limits, (rows, columns), strict=True):
            # Count only amplitude above the threshold, or noise would lower the false-alarm rate.
            line -= noise[:, None]
            line *= limits[:, : line.shape[1]][bins]
            leaked = np.maximum(leaked, line.max(axis=1))
        return peak > noise + leaked

    def interpolate(self, cell: tuple[Ints, Ints], in_range: Floats, in_doppler: Floats) -> Peaks:
        """Locate peaks between bins, from the amplitudes (3, peaks) across each `cell`."""
        down, range_share = self._windows[0].interpolate(*in_range)
        across, doppler_share = self._windows[1].interpolate(*in_doppler)
        return Peaks(cell, cell[0] + down, cell[1] + across, (range_share * doppler_share) ** 2)


def _local_maxima(power: Floats, minimum: float) -> tuple[Ints, Ints]:
    """Return the cells above `minimum` that exceed their eight neighbours; in a tie, the first."""
    height, width = power.shape
    padded = np.pad(power, 1, "wrap")
    is_maximum = power > minimum
    for down in (0, 1, 2) if height > 1 else (1,):
        for across in (0, 1, 2) if width > 1 else (1,):
            neighbour = padded[down : down + height, across : across + width]
            is_maximum &= power > neighbour if (down, across) < (1, 1) else power >= neighbour
    return np.divmod(np.flatnonzero(is_maximum), width)


def _sidelobe_limits(window: Window, device: Device) -> Floats:
    """Return (size, size): the largest share of bin j's amplitude that leaks into a peak at i."""
    leakage = np.maximum(SIDELOBE_MARGIN * window.leakage, SPUR_LEVEL).astype(np.float32)
    # A local maximum's own neighbours are its main lobe.
    leakage.put([-1, 0, 1], 0, mode="wrap")
    return sliding_window_view(device.put(np.tile(leakage, 2)), window.size)[:0:-1]
