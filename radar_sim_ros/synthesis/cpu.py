"""Steps 1 to 3 of the transform on a CPU, with a channel in each lane of its vectors.

Only columns that hold tones are kept, and they pass through the steps a few at a time, in cache.
"""

import math
from functools import lru_cache, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import aligned_zeros
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value
from radar_sim_ros.base.cpu_fft import places_of_modes, roots_of_unity, transform_columns
from radar_sim_ros.base.device import HOST
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import (
    BEFORE,
    STILL,
    TAPS,
    Channels,
    Tone,
    Tones,
    in_channel,
    taps,
)

LANES = 16
NARROW = 4
"""Lanes come in multiples of this, and so many are folded at a time, within the registers."""
WIDTH = 8
"""Columns that pass through the steps together. They are half of a ring, and their tones reach
into the other half."""
BATCH = 32
"""Tones that pass through the loops of `_spread` together."""
TAP_LANES = 8
"""Tones whose taps across the columns are worked out together."""
MAX_SQUINT = 4096
"""Rows between the channels of one tone. It ends the loop for a direction that is not finite."""
OF_TRANSMITTER = Channels._fields[:4]
RUN = 4
"""Adjacent columns that are kept or skipped together, and folded with one write to each cell."""


class _Sorted(NamedTuple):
    """Tones in the order of their columns."""

    table: Any
    """As in `Tones`, but a `column` is the place of the first tap among `columns`."""
    rests: Any
    """Each one's `column_rest`, side by side."""
    bounds: Any
    """The first tone of each `WIDTH` of columns."""
    columns: Any
    """Those of the grid that are kept."""


class CpuSum:
    """Sums one group of tones. Several threads may call it at once."""

    channels_at_once = LANES

    def __init__(self, grid: Grid, tones: Tones) -> None:
        self._grid, self._curved, count = grid, tones.curved, len(tones.table)
        counts = np.zeros(tones.columns, np.int64)
        HOST.run(_count, count, tones, counts)
        used = np.convolve(counts, np.ones(TAPS, int)) > 0
        used = np.logical_or.reduceat(used, np.arange(0, len(used), RUN)).repeat(RUN)
        columns = (used.nonzero()[0] + (tones.first_column - BEFORE)).astype(np.float32)
        place, starts = used.cumsum()[: len(counts)] - 1, np.append(0, counts.cumsum())
        bounds = starts[place.searchsorted(np.arange(0, len(columns) + WIDTH, WIDTH))]
        rests = np.zeros(count + TAP_LANES, np.float32)
        self._tones = _Sorted(np.empty_like(tones.table), rests, bounds, columns)
        HOST.run(_sort, count, tones, place, starts, self._tones)

    def __call__(self, channels: Floats) -> Complexes:
        grid, count = self._grid, channels.shape[1]
        (per_sample, reach), lanes = _folding(grid), NARROW * math.ceil(count / NARROW)
        of_transmitter = channels[: len(OF_TRANSMITTER)]
        one_tx = bool((of_transmitter == of_transmitter[:, :1]).all())
        # Spare lanes repeat a channel, so that they need no further rows.
        channels = channels.take(np.arange(lanes), axis=1, mode="clip")
        scratch = aligned_zeros((BATCH * (3 * lanes + TAPS),), np.float32)
        cells = aligned_zeros((3 * WIDTH * grid.rows * 2 * lanes,), np.float32)
        # With an odd number of samples, the FFT over the period keeps its data in cache.
        folded = aligned_zeros((grid.period + reach - 1, grid.samples | 1, lanes), np.complex64)
        tones, tables = self._tones, (channels, roots_of_unity(grid.rows), per_sample)
        memory = scratch, cells, folded.view(np.float32)
        sizes = {"rows": grid.rows, "lanes": lanes, "reach": reach}
        HOST.run(_steps, (), tones, *tables, *memory, **sizes, curved=self._curved, one_tx=one_tx)
        folded[: reach - 1] += folded[grid.period :]
        return folded[: grid.period, : grid.samples, :count].swapaxes(0, 1)


@lru_cache(maxsize=8)
def _folding(grid: Grid) -> tuple[Floats, int]:
    """Return `grid.per_sample` with the rows as the FFT leaves them, and the cells that a run of
    columns reaches."""
    per_sample = grid.per_sample.copy()
    per_sample[0] = places_of_modes(grid.rows).take(per_sample[0].astype(int))
    return per_sample, TAPS + RUN - 1 + math.ceil((RUN - 1) * abs(per_sample[1]).max() + 1e-3)


def _count(index: Value, tones: Tones, counts: Array) -> None:
    tone = Tone.read(tones.table[index], False)
    ops.skip_if(tone.is_silent)
    counts[_column(tone, tones)] += 1


def _sort(index: Value, tones: Tones, place: Array, starts: Array, ordered: _Sorted) -> None:
    """Copy the tones in the order of their columns. `starts` counts up."""
    tone = Tone.read(tones.table[index], tones.curved)
    ops.skip_if(tone.is_silent)
    own = starts.add_at(column := _column(tone, tones), 1)
    tone._replace(column=place[column]).write(ordered.table[own])
    ordered.rests[own] = tone.column_rest


def _column(tone: Tone, tones: Tones) -> Value:
    return ops.clip(ops.integer(tone.column) - tones.first_column, 0, tones.columns - 1)


def _steps(
    tones: _Sorted,
    channels: Array,
    roots: Array,
    per_sample: Array,
    scratch: Array,
    cells: Array,
    folded: Array,
    *,
    rows: int,
    lanes: int,
    reach: int,
    curved: bool,
    one_tx: bool,
) -> None:
    """Fill `folded` (period and more, samples, lanes). `cells` holds the ring and a block."""
    channel = Channels(*(channels[n].vector(0, lanes) for n in range(len(Channels._fields))))
    if one_tx:  # Its share of the path is then worked out once, and not in each lane.
        channel = channel._replace(**{name: getattr(channel, name)[0] for name in OF_TRANSMITTER})
    column, columns = rows * 2 * lanes, tones.columns
    done = cells.after(2 * WIDTH * column)
    for start in ops.loop(0, columns.shape[0], WIDTH):
        first, end = tones.bounds.after(start // WIDTH).first(2)
        _spread(tones, first, end, channel, scratch, cells, rows, lanes, curved)
        block = cells.after(start % (2 * WIDTH) * column)
        width = ops.minimum(columns.shape[0] - start, WIDTH)
        transform_columns(block, done, roots, width, rows=rows, lanes=lanes)
        _fold(done, columns.after(start), per_sample, folded, width, rows, lanes, reach)


def _spread(
    tones: _Sorted,
    first: Value,
    end: Value,
    channel: Channels,
    scratch: Array,
    ring: Array,
    rows: int,
    lanes: int,
    curved: bool,
) -> None:
    """Add the tones from `first` to `end` to the `ring` of columns.

    `in_channel` is one long chain of operations. In a short loop of its own, over a `BATCH` of
    tones, the CPU overlaps those of several tones.
    """
    for start in ops.loop(first, end, BATCH):
        size = ops.minimum(end - start, BATCH)
        for index in ops.loop(0, size, TAP_LANES):
            for n, weight in enumerate(taps(tones.rests.vector(start + index, TAP_LANES))):
                scratch.store(index + n * BATCH, weight)
        for index in ops.loop(size):
            position, strength = in_channel(Tone.read(tones.table[start + index], curved), channel)
            kept = scratch.after(index * (3 * lanes) + TAPS * BATCH)
            for n, value in enumerate((position, strength.real, strength.imag)):
                kept.store(n * lanes, value)
        for index in ops.loop(size):
            kept = scratch.after(index * (3 * lanes) + TAPS * BATCH)
            position, *parts = (kept.vector(n * lanes, lanes) for n in range(3))
            tone = Tone.read(tones.table[start + index], False)
            row, column = ops.integer(tone.row), ops.integer(tone.column)
            places = ((column + n) % (2 * WIDTH) * (rows * 2 * lanes) for n in range(TAPS))
            columns = [
                (ring.after(own), scratch[index + n * BATCH]) for n, own in enumerate(places)
            ]
            _add_tone(row, position, parts, columns, rows)


def _add_tone(
    row: Value,
    position: Value,
    strength: list[Value],
    columns: list[tuple[Array, Value]],
    rows: int,
) -> None:
    """Add a tone that is `position` cells past `row` to the `columns`, each with its weight."""
    whole, lanes = ops.floor(position), position.lanes
    low, high = ops.lowest(whole), ops.highest(whole)
    down = taps(position - whole)
    # Most tones are in the same row in all lanes, and take one pass.
    for shift in ops.loop(1 - ops.integer(ops.maximum(low - high, -MAX_SQUINT))):
        own = [ops.where(whole == low + shift, part, 0) for part in strength]
        top = (row + ops.integer(low) + shift - BEFORE) % rows
        for step, share in enumerate(down):
            parts = [part * share for part in own]
            place = (top + ops.where(top >= rows - step, step - rows, step)) * (2 * lanes)
            for column, weight in columns:
                cell = column.after(place)
                sums = [cell.vector(n * lanes, lanes) + parts[n] * weight for n in (0, 1)]
                for n, total in enumerate(sums):
                    cell.store(n * lanes, total)


def _fold(
    block: Array,
    columns: Array,
    per_sample: Array,
    folded: Array,
    count: Value,
    rows: int,
    lanes: int,
    reach: int,
) -> None:
    """Add the `block`'s columns to `folded`. Those of one run together `reach` this many cells."""
    steps, period = range(reach - (RUN - 1)), folded.shape[0] - (reach - 1)
    shifts = steps[: 1 - TAPS]
    for index in ops.loop(0, count, RUN):
        for sample in ops.loop(per_sample.shape[1]):
            row, moves, turns = per_sample.column(sample, 3)
            column = columns.vector(index, RUN) - STILL
            floors = ops.floor(move := column * moves - STILL)
            whole, own = ops.lowest(floors), taps(move - floors)
            # A column that moves by a cell more than the others has its taps a step later.
            shifted = [
                [ops.where(floors == whole + by, share, 0) for share in own] for by in shifts
            ]
            shares = [
                reduce(add, (shifted[by][step - by] for by in shifts if 0 <= step - by < TAPS))
                for step in steps
            ]
            turn = ops.phasor(column * turns)
            first = (ops.integer(whole + columns[index]) - BEFORE) % period
            for lane in range(0, lanes, NARROW):
                values = []
                for n in range(RUN):
                    source = block.after(((index + n) * rows + ops.integer(row)) * (2 * lanes))
                    value = Complex(*(source.vector(lane + half, NARROW) for half in (0, lanes)))
                    values.append(ops.interleaved(value * Complex(turn.real[n], turn.imag[n])))
                for cell in range(reach):
                    terms = [
                        values[n] * shares[cell - n][n] for n in range(RUN) if cell - n in steps
                    ]
                    target = folded[first + cell, sample]
                    target.store(2 * lane, sum(terms, target.vector(2 * lane, 2 * NARROW)))
