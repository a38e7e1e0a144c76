"""Steps 1 to 3 of the transform on a GPU.

Tones are added to the grid as 64-bit integers, so the order of the threads changes no bit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value
from radar_sim_ros.base.device import Device
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import (
    BEFORE,
    STILL,
    TAPS,
    Channels,
    Tone,
    Tones,
    in_channel,
    tap,
    taps,
)

FULL_SCALE = 2.0**61
"""What a cell would hold if every tone were as strong as the strongest, and in that cell. Among a
million tones, one that is 160 dB weaker than the strongest still has 14 bits."""
MAX_CELLS = 2**25
"""The most cells times channels in one pass. Each takes 24 bytes."""
COLUMN_STEP = 64
"""The grid's width is a multiple of this, since each new width needs a new FFT plan."""


class _Scale(NamedTuple):
    strongest: Any
    """(1,) the bits of the largest magnitude of a tone."""
    most: Any
    """The number of tones times the largest gain of a channel."""

    @property
    def unit(self) -> Any:
        return ops.maximum(ops.from_bits(self.strongest[0]) * self.most / FULL_SCALE, 1e-300)


class GpuSum:
    """Sums one group of tones."""

    def __init__(self, grid: Grid, tones: Tones, device: Device) -> None:
        self._grid, self._tones, self._device = grid, tones, device
        self._columns = math.ceil((tones.columns + TAPS - 1) / COLUMN_STEP) * COLUMN_STEP
        self.channels_at_once = max(MAX_CELLS // (grid.rows * max(self._columns, grid.period)), 1)
        self._strongest, self._per_sample = device.zeros(1, np.int64), device.put(grid.per_sample)
        device.run(_find_strongest, len(tones.table), tones, self._strongest)

    def __call__(self, channels: Floats) -> Complexes:
        device, grid, tones, count = self._device, self._grid, self._tones, channels.shape[1]
        named = Channels(*channels)
        scale = _Scale(self._strongest, len(tones.table) * np.hypot(named.real, named.imag).max())
        sums = device.zeros((self._columns, grid.rows, 2, count), np.int64)
        device.run(_spread, (len(tones.table), count), tones, device.put(channels), scale, sums)
        cells = device.empty((self._columns, count, grid.rows), np.complex64)
        device.run(_to_floats, cells.shape, sums, scale, cells)
        cells = device.dft(cells, 2, inverse=True)
        folded = device.empty((count, grid.period, grid.samples), np.complex64)
        first = tones.first_column - BEFORE
        device.run(_fold, folded.shape, cells, first, self._per_sample, folded)
        return folded.transpose(2, 1, 0)


def _find_strongest(index: Value, tones: Tones, strongest: Array) -> None:
    tone = Tone.read(tones.table[index], False)
    size = ops.sqrt(Complex(ops.double(tone.real), ops.double(tone.imag)).power)
    strongest.raise_at(0, ops.bits(size))


def _spread(
    index: Value, number: Value, tones: Tones, channels: Array, scale: _Scale, sums: Array
) -> None:
    """Add a tone in one channel to `sums` (columns, rows, real or imaginary, channels)."""
    tone = Tone.read(tones.table[index], tones.curved)
    ops.skip_if(tone.is_silent)
    position, strength = in_channel(tone, Channels(*channels.column(number, len(Channels._fields))))
    parts = [ops.single(ops.double(part) / scale.unit) for part in (strength.real, strength.imag)]
    across, corner = taps(tone.column_rest), ops.integer(tone.column) - tones.first_column
    top = ops.floor(position) - BEFORE
    for step in ops.loop(TAPS):
        down = tap(position - (top + step))
        row = (ops.integer(tone.row + top) + step) % sums.shape[1]
        for column, weight in enumerate(across):
            for imaginary, part in enumerate(parts):
                sums.add_at((corner + column, row, imaginary, number), part * down * weight)


def _to_floats(
    column: Value, channel: Value, row: Value, sums: Array, scale: _Scale, cells: Array
) -> None:
    cells[column, channel, row] = Complex(*sums[column, row].column(channel, 2)) * scale.unit


def _fold(
    channel: Value,
    own: Value,
    sample: Value,
    cells: Array,
    first: Value,
    per_sample: Array,
    folded: Array,
) -> None:
    """Gather `folded` (channels, period, samples) from `cells` (columns, channels, rows).

    The grid begins at the column `first`, and may reach over several Doppler periods.
    """
    (row, moves, turns), period = per_sample.column(sample, 3), folded.shape[1]
    end, total = first + cells.shape[0], ops.complex_sum(ops.SINGLE)
    low, high = ((ops.double(edge) - STILL) * (1 + moves) - own for edge in (first, end))
    aliases = ops.ceil((low - TAPS / 2) / period), ops.floor((high + TAPS / 2) / period) + 1
    for alias in ops.loop(*aliases):
        cell = ops.single(own + alias * period)
        start, stop = (ops.ceil((cell + side * TAPS / 2) / (1 + moves) + STILL) for side in (-1, 1))
        for index in ops.loop(ops.maximum(start, first), ops.minimum(stop, end)):
            column = ops.single(index)
            share = tap((column - cell) + (moves * (column - STILL) - STILL))
            value = cells[index - first, channel, ops.integer(row)]
            total += value * ops.phasor(turns * (column - STILL)) * share
    folded[channel, own, sample] = total
