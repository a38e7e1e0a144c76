"""From a range-Doppler map to one peak for each target, or to every cell over the threshold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.processing.cfar import Cfar
from radar_sim_ros.processing.clutter import surroundings
from radar_sim_ros.processing.floor import NoiseFloor
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.spectrum import Spectrum
from radar_sim_ros.processing.windows import Window

SIDELOBE_MARGIN = 1.5
"""An amplitude factor on a steady tone's sidelobes, since range walk raises them."""
SPUR_LEVEL = 10 ** (-75 / 20)
"""The share of a peak's amplitude that numerical error may leave in its row and column."""
CELL, IN_RANGE, IN_DOPPLER, AROUND, NOISE = slice(2), slice(2, 5), slice(5, 8), slice(8, 10), 10
"""A peak's fields: its row and column, the powers of three cells across it along each axis, its
`surroundings`, and its row's noise."""
FIELDS = NOISE + 1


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


class Levels(NamedTuple):
    """Powers in W at each of some `Peaks`."""

    power: Floats
    noise: Floats
    surroundings: Floats
    """(2, peaks), with peak grouping."""


class _Found(NamedTuple):
    count: Any
    table: Any
    """(peaks, `FIELDS`), in any order."""


class _Sidelobes(NamedTuple):
    in_range: Any
    in_doppler: Any
    """See `_sidelobe_limits`."""
    real: bool
    """Whether each target has a mirror image, beyond the map, at the opposite range and speed."""

    def leaked(self, power: Array, row: Value, column: Value, level: Value) -> Any:
        """Within a kernel, return the most amplitude that may leak into a cell from those of its
        row and column, counting only what they have over a `level`."""

        def along(line: Array, limits: Array, start: Value) -> Value:
            most, shares = Variable(ops.single(0)), limits.after(start)
            for other in ops.loop(line.shape[0]):
                most.raise_to((ops.sqrt(line[other]) - level) * shares[other])
            return most

        # The map may hold only half of the range window's bins.
        samples, width, columns = self.in_range.shape[0] // 2, power.shape[1], power.transposed
        down = along(columns[column], self.in_range, samples - row)
        if self.real:
            down = down + along(columns[(width // 2 * 2 - column) % width], self.in_range, row)
        return ops.maximum(down, along(power[row], self.in_doppler, width - column))


class PeakFinder:
    """Keeps the local maxima that pass the CFAR and are not another target's sidelobes."""

    def __init__(
        self,
        settings: ProcessingSettings,
        windows: tuple[Window, Window],
        cfar: Cfar,
        floor: NoiseFloor,
        real: bool,
        device: Device,
    ) -> None:
        self._settings, self._windows, self._cfar, self._device = settings, windows, cfar, device
        self._floor, self._sidelobes = floor, None
        if settings.peak_grouping:
            in_range, in_doppler = (device.put(_sidelobe_limits(window)) for window in windows)
            self._sidelobes = _Sidelobes(in_range, in_doppler, real)

    def __call__(self, spectrum: Spectrum) -> tuple[Peaks, Levels]:
        device, power = self._device, spectrum.power
        totals, (highest, count) = device.empty(len(power), float), device.zeros((2, 1), np.int64)
        device.run(_sum_row, len(power), power, totals, highest)
        share = 10 ** (-self._settings.dynamic_range_db / 10)
        floors = highest, share, self._floor.by_row(spectrum.noise, totals)
        found = _Found(count, device.empty((power.size, FIELDS), np.float32))
        device.run(_find, power.shape, power, self._cfar, *floors, self._sidelobes, found)
        table = device.get(found.table[: device.get(count)[0]]).T
        (rows, columns), (_, own, _) = table[CELL], table[IN_RANGE]
        table = table.take(np.lexsort([columns, rows, -own]), axis=1)
        (rows, columns), (_, own, _) = table[CELL].astype(np.intp), table[IN_RANGE]
        levels = Levels(own, table[NOISE], table[AROUND])
        if self._sidelobes is None:
            return Peaks((rows, columns), rows + 0.0, columns + 0.0, np.ones(len(rows))), levels
        amplitudes = np.sqrt(table[IN_RANGE]), np.sqrt(table[IN_DOPPLER])
        return self.interpolate((rows, columns), *amplitudes), levels

    def interpolate(self, cell: tuple[Ints, Ints], in_range: Floats, in_doppler: Floats) -> Peaks:
        """Locate peaks between bins, from the amplitudes (3, peaks) across each `cell`."""
        down, range_share = self._windows[0].interpolate(*in_range)
        across, doppler_share = self._windows[1].interpolate(*in_doppler)
        return Peaks(cell, cell[0] + down, cell[1] + across, (range_share * doppler_share) ** 2)


def _sum_row(row: Value, power: Array, totals: Array, highest: Array) -> None:
    total, most = Variable(ops.double(0)), Variable(ops.single(0))
    for column in ops.loop(power.shape[1]):
        total += power[row, column]
        most.raise_to(power[row, column])
    totals[row] = total
    highest.raise_at(0, ops.bits(most))


def _find(
    row: Value,
    column: Value,
    power: Array,
    cfar: Cfar,
    highest: Array,
    least_share: Value,
    by_row: Array,
    sidelobes: _Sidelobes | None,
    found: _Found,
) -> None:
    """`highest` has the bits of the map's maximum. For `by_row`, see `NoiseFloor`."""
    (height, width), own, (noise, margin) = power.shape, power[row, column], by_row.column(row, 2)
    rows = [ops.wrapped(row - 1, height), row, ops.wrapped(row + 1, height)]
    columns = [ops.wrapped(column - 1, width), column, ops.wrapped(column + 1, width)]
    patch = [[power[down, across] for across in columns] for down in rows]
    least = ops.maximum(ops.from_bits(highest[0]) * least_share, cfar.min_threshold)
    wanted = own > ops.single(least)
    if sidelobes:
        # Of equal neighbours, the first is the maximum. Along an axis of one bin there are none.
        wanted &= (own > patch[1][0]) | (width == 1)
        for above in patch[0]:
            wanted &= (own > above) | (height == 1)
        for later in (patch[1][2], *patch[2]):
            wanted &= own >= later
    ops.skip_if(~wanted)
    threshold = cfar.threshold(power, row, column, noise, own - margin) + margin
    around: list[Any] = [0, 0]
    if sidelobes:
        # Count only amplitude above the threshold, or noise would lower the false-alarm rate.
        level = ops.sqrt(ops.single(threshold))
        ops.skip_if(ops.sqrt(own) <= level + sidelobes.leaked(power, row, column, level))
        around = surroundings(power, row, column)
    in_range = [line[1] for line in patch]
    found.table[found.count.add_at(0, 1)] = [row, column, *in_range, *patch[1], *around, noise]


def _sidelobe_limits(window: Window) -> Floats:
    """Return at size + j - i the largest share of bin j's amplitude that leaks into a peak at i."""
    leakage = np.maximum(SIDELOBE_MARGIN * window.leakage, SPUR_LEVEL).astype(np.float32)
    # A local maximum's own neighbours are its main lobe.
    leakage.put([-1, 0, 1], 0, mode="wrap")
    return np.tile(leakage, 2)
