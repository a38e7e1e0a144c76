"""Steps 1 to 3 of the transform on a CPU, with a channel in each lane of its vectors.

Only columns that hold tones are kept, and they pass through the steps a few at a time, in cache.
"""

import math
from functools import reduce
from operator import add

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.simd import Code, Memory, Value, aligned_zeros, compiled
from radar_sim_ros.synthesis.cpu_fft import places_of_modes, roots_of_unity, transform_columns
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import (
    BEFORE,
    STILL,
    TAPS,
    Channels,
    Tones,
    in_channel,
    product,
    taps,
    turn,
)

LANES = 16
NARROW = 4
"""Lanes come in multiples of this, and so many are folded at a time, within the registers."""
WIDTH = 8
"""Columns that pass through the steps together. They are half of a ring, and their tones reach
into the other half."""
BATCH = 32
"""Tones that pass through the loops of `_spread` together."""
MAX_SQUINT = 4096
"""Rows between the channels of one tone. It ends the loop for a direction that is not finite."""
OF_TRANSMITTER = "tx_x", "tx_y", "tx_z", "lag"
RUN = 4
"""Adjacent columns that are kept or skipped together, and folded with one write to each cell."""


class CpuSum:
    """Sums one group of tones. Several threads may call it at once."""

    channels_at_once = LANES

    def __init__(self, grid: Grid, tones: Tones, couplings: Floats | None) -> None:
        self._grid, self._curved = grid, couplings is not None
        self._couplings = np.zeros(0, np.float32) if couplings is None else couplings
        lowest = tones.column.min()
        column = (tones.column - lowest).astype(np.intp)
        counts = np.bincount(column)
        used = np.convolve(counts, np.ones(TAPS, int)) > 0
        used = np.logical_or.reduceat(used, range(0, len(used), RUN)).repeat(RUN)
        self._columns = (np.flatnonzero(used) + (lowest - BEFORE)).astype(np.float32)
        block_count = math.ceil(len(self._columns) / WIDTH)
        # A tone's column becomes the place of its first tap among the columns that are kept.
        place = (np.cumsum(used) - 1)[: len(counts)]
        blocks = (place // WIDTH).astype(np.min_scalar_type(block_count))
        ends = np.cumsum(np.bincount(blocks, counts, block_count), dtype=int)
        self._bounds = np.append(0, ends)
        # With so small a type, NumPy sorts by radix.
        order = np.argsort(blocks.take(column), kind="stable")
        tones = tones._replace(column=place.astype(np.float32).take(column))
        fields = [field for field in tones if field is not None]
        self._tones = np.empty((len(fields), len(order)), np.float32)
        for field, ordered in zip(fields, self._tones, strict=True):
            field.take(order, out=ordered, mode="clip")
        self._per_sample = grid.per_sample.copy()
        self._per_sample[0] = places_of_modes(grid.rows).take(grid.per_sample[0].astype(int))
        self._reach = TAPS + RUN - 1 + math.ceil((RUN - 1) * abs(grid.per_sample[1]).max() + 1e-3)

    def __call__(self, channels: Floats) -> Complexes:
        """Return (samples, period, channels), for a table with a row for each of `Channels`."""
        grid, count = self._grid, channels.shape[1]
        lanes = NARROW * math.ceil(count / NARROW)
        sizes = {"rows": grid.rows, "lanes": lanes, "reach": self._reach}
        named = Channels(*channels)
        one_tx = not np.ptp([getattr(named, name) for name in OF_TRANSMITTER], axis=1).any()
        steps = compiled(_steps, curved=self._curved, one_tx=one_tx, **sizes)
        # Spare lanes repeat a channel, so that they need no further rows.
        channels = channels.take(range(lanes), axis=1, mode="clip")
        scratch = aligned_zeros((BATCH * (3 * lanes + TAPS),), np.float32)
        cells = aligned_zeros((3 * WIDTH, grid.rows, 2, lanes), np.float32)
        # With an odd number of samples, the FFT over the period keeps its data in cache.
        shape = grid.period + self._reach - 1, grid.samples | 1, lanes
        folded = aligned_zeros(shape, np.complex64)
        tones = self._tones, self._tones.shape[1], self._couplings, self._bounds
        tables = self._columns, len(self._columns), self._per_sample, roots_of_unity(grid.rows)
        steps(
            *tones, *tables, channels, scratch, cells, folded, grid.samples, shape[1], grid.period
        )
        folded[: self._reach - 1] += folded[grid.period :]
        return folded[: grid.period, : grid.samples, :count].swapaxes(0, 1)


def _steps(
    code: Code,
    tones: Memory,
    count: Value,
    couplings: Memory,
    bounds: Memory,
    columns: Memory,
    column_count: Value,
    per_sample: Memory,
    roots: Memory,
    channels: Memory,
    scratch: Memory,
    cells: Memory,
    folded: Memory,
    samples: Value,
    pitch: Value,
    period: Value,
    *,
    rows: int,
    lanes: int,
    reach: int,
    curved: bool,
    one_tx: bool,
) -> None:
    """Fill `folded` (period and more, `pitch`, lanes). `cells` holds the ring and a block."""
    channel = Channels(*(channels.vector(n * lanes, lanes) for n in range(len(Channels._fields))))
    if one_tx:  # Its share of the path is then worked out once, and not in each lane.
        channel = channel._replace(**{name: getattr(channel, name)[0] for name in OF_TRANSMITTER})
    column = rows * 2 * lanes
    done = cells.after(2 * WIDTH * column)
    with code.loop(0, column_count, WIDTH) as start:
        first, end = (bounds.integer(start // WIDTH + n) for n in (0, 1))
        _spread(
            code, tones, count, couplings, first, end, channel, scratch, cells, rows, lanes, curved
        )
        block, width = (
            cells.after(start % (2 * WIDTH) * column),
            code.minimum(column_count - start, WIDTH),
        )
        transform_columns(code, block, done, roots, width, rows=rows, lanes=lanes)
        sizes = width, rows, samples, pitch, period, lanes, reach
        _fold(code, done, columns.after(start), per_sample, folded, *sizes)


def _spread(
    code: Code,
    tones: Memory,
    count: Value,
    couplings: Memory,
    first: Value,
    end: Value,
    channel: Channels,
    scratch: Memory,
    ring: Memory,
    rows: int,
    lanes: int,
    curved: bool,
) -> None:
    """Add the tones from `first` to `end` to the `ring` of columns.

    `in_channel` is one long chain of operations. In a short loop of its own, over a `BATCH` of
    tones, the CPU overlaps those of several tones.
    """
    fields = len(Tones._fields) - (0 if curved else len(Tones._field_defaults))
    table = Tones(*(tones.after(count * field) for field in range(fields)))
    with code.loop(first, end, BATCH) as start:
        size = code.minimum(end - start, BATCH)
        # The last vector may reach into the table's next fields.
        with code.loop(0, size, 8) as index:
            for n, weight in enumerate(taps(table.column_rest.vector(start + index, 8))):
                scratch.store(index + n * BATCH, weight)
        with code.loop(0, size) as index:
            tone = Tones(*(field[start + index] for field in table[:fields]))
            kept = scratch.after(index * (3 * lanes) + TAPS * BATCH)
            coupling = [couplings[code.integer(tone.coupling) * 9 + n] for n in range(9 * curved)]
            for n, value in enumerate(in_channel(code, tone, channel, coupling)):
                kept.store(n * lanes, value)
        with code.loop(0, size) as index:
            kept = scratch.after(index * (3 * lanes) + TAPS * BATCH)
            position, *strength = (kept.vector(n * lanes, lanes) for n in range(3))
            row, column = (code.integer(own[start + index]) for own in (table.row, table.column))
            places = ((column + n) % (2 * WIDTH) * (rows * 2 * lanes) for n in range(TAPS))
            columns = [
                (ring.after(own), scratch[index + n * BATCH]) for n, own in enumerate(places)
            ]
            _add_tone(code, row, position, strength, columns, rows)


def _add_tone(
    code: Code,
    row: Value,
    position: Value,
    strength: list[Value],
    columns: list[tuple[Memory, Value]],
    rows: int,
) -> None:
    """Add a tone that is `position` cells past `row` to the `columns`, each with its weight."""
    whole, lanes = code.floor(position), position.lanes
    low, high = code.min(whole), code.max(whole)
    down = taps(position - whole)
    # Most tones are in the same row in all lanes, and take one pass.
    with code.loop(0, 1 - code.integer(code.maximum(low - high, -MAX_SQUINT))) as shift:
        own = [code.where_equal(whole, low + shift, part) for part in strength]
        top = (row + code.integer(low) + shift - BEFORE) % rows
        for step, share in enumerate(down):
            parts = [part * share for part in own]
            place = code.wrapped(top + step, rows) * (2 * lanes)
            for column, weight in columns:
                cell = column.after(place)
                sums = [cell.vector(n * lanes, lanes) + parts[n] * weight for n in (0, 1)]
                for n, total in enumerate(sums):
                    cell.store(n * lanes, total)


def _fold(
    code: Code,
    block: Memory,
    columns: Memory,
    per_sample: Memory,
    folded: Memory,
    count: Value,
    rows: int,
    samples: Value,
    pitch: Value,
    period: Value,
    lanes: int,
    reach: int,
) -> None:
    """Add the `block`'s columns to `folded`. Those of one run together `reach` this many cells."""
    steps = range(reach - (RUN - 1))
    shifts = steps[: 1 - TAPS]
    with code.loop(0, count, RUN) as index, code.loop(0, samples) as sample:
        row, moves, turns = (per_sample[samples * n + sample] for n in range(3))
        column = columns.vector(index, RUN) - STILL
        floors = code.floor(move := column * moves - STILL)
        whole, own = code.min(floors), taps(move - floors)
        # A column that moves by a cell more than the others has its taps a step later.
        shifted = [
            [code.where_equal(floors, whole + shift, share) for share in own] for shift in shifts
        ]
        shares = [
            reduce(
                add, (shifted[shift][step - shift] for shift in shifts if 0 <= step - shift < TAPS)
            )
            for step in steps
        ]
        cosine, sine = turn(code, column * turns)
        first = (code.integer(whole + columns[index]) - BEFORE) % period
        target = folded.after((first * pitch + sample) * (2 * lanes))
        for lane in range(0, lanes, NARROW):
            values = []
            for n in range(RUN):
                source = block.after(((index + n) * rows + code.integer(row)) * (2 * lanes))
                parts = source.vector(lane, NARROW), source.vector(lanes + lane, NARROW)
                values.append(code.interleaved(*product(parts, (cosine[n], sine[n]))))
            for cell in range(reach):
                terms = [values[n] * shares[cell - n][n] for n in range(RUN) if cell - n in steps]
                place = pitch * (2 * cell * lanes) + 2 * lane
                target.store(place, sum(terms, target.vector(place, 2 * NARROW)))
