"""Steps 1 to 3 of the transform on a CPU, with a channel in each lane of its vectors.

Only columns that hold tones are kept, and they pass through the steps a few at a time, in cache.
"""

import math

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.simd import Code, Memory, Value, compiled
from radar_sim_ros.synthesis.cpu_fft import roots_of_unity, transform_columns
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import (
    BEFORE,
    STILL,
    TAPS,
    Channels,
    Tones,
    in_channel,
    product,
    tap,
    turn,
)

LANES = 8
BLOCK_CELLS = 2**14
MIN_BLOCK_COLUMNS = 32
OVERLAP = TAPS - 1
MAX_SQUINT = 4096
"""Rows between the channels of one tone. It ends the loop for a direction that is not finite."""
RUN = 4
"""Adjacent columns that are kept or skipped together, and folded with one write to each cell."""


class CpuSum:
    """Sums one group of tones. Several threads may call it at once."""

    channels_at_once = LANES

    def __init__(self, grid: Grid, tones: Tones, couplings: Floats | None) -> None:
        self._grid, self._curved = grid, couplings is not None
        self._couplings = np.zeros(0, np.float32) if couplings is None else couplings
        self._width = width = max(BLOCK_CELLS // grid.rows, MIN_BLOCK_COLUMNS) // RUN * RUN
        lowest = tones.column.min()
        column = (tones.column - lowest).astype(np.intp)
        counts = np.bincount(column)
        used = np.convolve(counts, np.ones(TAPS, int)) > 0
        used = np.logical_or.reduceat(used, range(0, len(used), RUN)).repeat(RUN)
        self._columns = (np.flatnonzero(used) + (lowest - BEFORE)).astype(np.float32)
        self._starts = range(0, len(self._columns), width)
        # A tone's column becomes the place of its first tap among the columns that are kept.
        place = (np.cumsum(used) - 1)[: len(counts)]
        blocks = (place // width).astype(np.min_scalar_type(len(self._starts)))
        ends = np.cumsum(np.bincount(blocks, counts, len(self._starts)), dtype=int)
        self._bounds = [0, *ends.tolist()]
        # With so small a type, NumPy sorts by radix.
        order = np.argsort(blocks.take(column), kind="stable")
        tones = tones._replace(column=place.astype(np.float32).take(column))
        fields = [field for field in tones if field is not None]
        self._tones = np.empty((len(fields), len(order)), np.float32)
        for field, ordered in zip(fields, self._tones, strict=True):
            field.take(order, out=ordered, mode="clip")
        self._reach = TAPS + RUN - 1 + math.ceil((RUN - 1) * abs(grid.per_sample[1]).max() + 1e-3)

    def __call__(self, channels: Floats) -> Complexes:
        """Return (samples, period, channels), for a table with a row for each of `Channels`."""
        grid, width, count = self._grid, self._width, channels.shape[1]
        lanes = LANES if count > LANES // 2 else LANES // 2
        spread = compiled(_spread, lanes=lanes, curved=self._curved)
        fold = compiled(_fold, lanes=lanes, reach=self._reach)
        transform = compiled(transform_columns, rows=grid.rows, lanes=lanes)
        # Spare lanes repeat a channel, so that they need no further rows.
        channels, samples = channels.take(range(lanes), axis=1, mode="clip"), grid.samples
        block, done = np.zeros((2, width + OVERLAP, grid.rows, 2, lanes), np.float32)
        folded = np.zeros((samples, grid.period + self._reach - 1, lanes), np.complex64)
        tones = self._tones, self._tones.shape[1], self._couplings
        for start, first, end in zip(self._starts, self._bounds, self._bounds[1:], strict=False):
            spread(*tones, first, end, channels, block, start, grid.rows)
            columns = self._columns[start : start + width]
            transform(block, done, done[-1], roots_of_unity(grid.rows), len(columns))
            sizes = len(columns), grid.rows, samples, grid.period
            fold(done, columns, grid.per_sample, folded, *sizes)
            block[:OVERLAP], block[width:] = block[width:], 0
        folded[:, : self._reach - 1] += folded[:, grid.period :]
        return folded[:, : grid.period, :count]


def _spread(
    code: Code,
    tones: Memory,
    count: Value,
    couplings: Memory,
    first: Value,
    end: Value,
    channels: Memory,
    block: Memory,
    start: Value,
    rows: Value,
    *,
    lanes: int,
    curved: bool,
) -> None:
    """Add the tones from `first` to `end` to the `block` of columns that begins at `start`."""
    channel = Channels(*(channels.vector(n * lanes, lanes) for n in range(len(Channels._fields))))
    fields = len(Tones._fields) - (0 if curved else len(Tones._field_defaults))
    with code.loop(first, end) as index:
        tone = Tones(*(tones[count * field + index] for field in range(fields)))
        coupling = [couplings[code.integer(tone.coupling) * 9 + n] for n in range(9 * curved)]
        position, real, imag = in_channel(code, tone, channel, coupling)
        across = tap(code, code.constant(range(-BEFORE, LANES - BEFORE)) - tone.column_rest)
        corner, row = (code.integer(tone.column) - start) * rows, code.integer(tone.row)
        low, high = (code.floor(edge(position)) for edge in (code.min, code.max))

        def add(step: Value, down: Value) -> None:
            parts, first_cell = (real * down, imag * down), corner + (row + step) % rows
            for column in range(TAPS):
                cell = block.after((first_cell + rows * column) * (2 * lanes))
                sums = [cell.vector(n * lanes, lanes) + parts[n] * across[column] for n in (0, 1)]
                for n, total in enumerate(sums):
                    cell.store(n * lanes, total)

        # Computed side by side, the taps take a quarter less time than in a loop.
        distance = position - (top := code.integer(low) - BEFORE)
        for step, down in enumerate([tap(code, distance - step) for step in range(TAPS)]):
            add(top + step, down)
        with code.loop(TAPS, TAPS - code.integer(code.maximum(low - high, -MAX_SQUINT))) as further:
            add(top + further, tap(code, distance - further))


def _fold(
    code: Code,
    block: Memory,
    columns: Memory,
    per_sample: Memory,
    folded: Memory,
    count: Value,
    rows: Value,
    samples: Value,
    period: Value,
    *,
    lanes: int,
    reach: int,
) -> None:
    """Add the `block`'s columns to `folded`. Those of one run together `reach` this many cells."""
    steps = range(reach - (RUN - 1))
    with code.loop(0, count, RUN) as index, code.loop(0, samples) as sample:
        row, moves, turns = (per_sample[samples * n + sample] for n in range(3))
        column = columns.vector(index, RUN) - STILL
        whole = code.floor(code.min(move := column * moves - STILL))
        taps = [tap(code, move - whole - (step - BEFORE)) for step in steps]
        cosine, sine = turn(code, column * turns)
        values = []
        for n in range(RUN):
            source = block.after(((index + n) * rows + code.integer(row)) * (2 * lanes))
            parts = source.vector(0, lanes), source.vector(lanes, lanes)
            values.append(code.interleaved(*product(parts, (cosine[n], sine[n]))))
        first = (code.integer(whole + columns[index]) - BEFORE) % period
        target = folded.after((sample * (period + (reach - 1)) + first) * (2 * lanes))
        for cell in range(reach):
            terms = [values[n] * taps[cell - n][n] for n in range(RUN) if cell - n in steps]
            target.store(cell * 2 * lanes, sum(terms, target.vector(cell * 2 * lanes, 2 * lanes)))
