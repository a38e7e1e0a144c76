"""Steps 1 to 3 of the transform as Dr.Jit kernels, for a GPU.

Tones are added to the grid as 64-bit integers, so the order of the threads changes no bit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.base.device import Device
from radar_sim_ros.propagation.device.kernels import blank, in_place, kernel, table
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, WAVE_FIELDS, Paths
from radar_sim_ros.synthesis.grid import Grid
from radar_sim_ros.synthesis.tones import (
    BEFORE,
    STILL,
    TAPS,
    Channels,
    Tones,
    in_channel,
    tap,
    turn,
)

TABLES = ("amplitude", "delay", "motion", *VERTEX_FIELDS)
FULL_SCALE = 2.0**61
"""What a cell would hold if every tone were as strong as the strongest, and in that cell. Among a
million tones, one that is 160 dB weaker than the strongest still has 14 bits."""
MAX_LANES = 2**25
"""The most cells, or tones, times channels in one pass. A cell takes 24 bytes."""
COLUMN_STEP = 64
"""The grid's width is a multiple of this, since each new width needs a new FFT plan."""


@dataclass(frozen=True, eq=False)
class Gpu:
    """A device whose memory Dr.Jit shares."""

    device: Device
    view: Callable[[Any], Any]
    """Returns an evaluated Dr.Jit array as one of the device's, without a copy."""
    finished: Callable[[Any], Any]
    """Waits until the device has written an array, and returns it in a form that Dr.Jit reads."""

    def paths(self, paths: Paths, _vertices: bool = True) -> Paths:
        """See `Engine.paths`."""
        names = WAVE_FIELDS + VERTEX_FIELDS
        if not (traced := paths.unread_on_device(names)):
            paths = paths.without_transmissions()
            return replace(paths, **{name: self.device.put(getattr(paths, name)) for name in names})
        with jit_lock():
            tables = self.copied(np.copy, *(traced.arrays[name] for name in TABLES))
        amplitude, delay, motion, kinds, objects, points = tables
        motion, shape = motion.reshape(7, traced.count), (traced.depth, traced.count)
        return Paths(
            amplitude=amplitude.view(np.complex64),
            delay=delay,
            range_rate=motion[0],
            departure=motion[1:4].T,
            arrival=motion[4:].T,
            kinds=kinds.reshape(shape).T,
            objects=objects.view(np.int32).reshape(shape).T,
            points=points.reshape(3, *shape).T,
        )

    def copied(self, copy: Callable[[Any], Any], *tables: Any) -> list[Any]:
        """Return what `copy` makes of padded tables. Dr.Jit's memory must not leave `jit_lock`."""
        dr.eval(tables)
        dr.sync_thread()
        views = [self.view(own) for own in tables]
        copies = [copy(view[:-4]) for view in views]
        self.finished(copies[-1])
        return copies

    def lent(self, array: Any) -> mi.Float:
        """Return a contiguous array of float32 or complex64 as a flat one of Dr.Jit's."""
        return mi.Float(self.finished(array.reshape(-1).view(np.float32)))


class GpuSum:
    """Sums one group of tones."""

    def __init__(self, gpu: Gpu, grid: Grid, tones: Tones, couplings: Floats | None) -> None:
        self._gpu, self._grid, self._couplings = gpu, grid, couplings
        self._tones = np.stack([field for field in tones if field is not None])
        self._count, size = len(tones.row), np.hypot(tones.real, tones.imag)
        extremes = np.stack([tones.column.min(), tones.column.max(), size.max()])
        low, high, self._strongest = gpu.device.get(extremes).tolist()
        self._first = int(low) - BEFORE
        self._columns = -(-(int(high - low) + TAPS) // COLUMN_STEP) * COLUMN_STEP
        cells = grid.rows * max(self._columns, grid.period)
        self.channels_at_once = max(MAX_LANES // max(cells, self._count), 1)

    def __call__(self, channels: Floats) -> Complexes:
        """Return (samples, period, channels), for a table with a row for each of `Channels`."""
        with jit_lock():
            return self._summed(channels)

    def _summed(self, channels: Floats) -> Complexes:
        gpu, grid, columns, count = self._gpu, self._grid, self._columns, channels.shape[1]
        channel = Channels(*channels)
        most = self._count * self._strongest * float(np.hypot(channel.real, channel.imag).max())
        scale = FULL_SCALE / (most or 1)
        stretch = 1 + grid.per_sample[1, [0, -1]]
        reached = np.outer(np.array([self._first, self._first + columns]) - STILL, stretch)
        low, high = (int(np.floor(edge / grid.period)) for edge in _widened(reached))
        sizes = [self._count, count, grid.rows, grid.samples, grid.period, self._first, columns]
        sizes += [low, high - low + 1, np.ceil(TAPS / stretch[0]) + 1, scale]
        numbers = table(np.array(sizes, float), mi.Float64)
        couplings = None if self._couplings is None else table(self._couplings, mi.Float)

        sums = blank(mi.UInt64, 2 * columns * grid.rows * count, 0)
        lanes = dr.arange(mi.UInt32, self._count * count)
        _spread(lanes, numbers, gpu.lent(self._tones), table(channels, mi.Float), couplings, sums)

        def by_channel(flat: Any) -> Complexes:
            parts = flat.view(np.int64).reshape(columns, grid.rows, 2, count).transpose(0, 3, 1, 2)
            return parts.astype(np.float32, order="C").view(np.complex64)[..., 0]

        cells = gpu.device.ifft(gpu.copied(by_channel, sums)[0], norm="forward", overwrite_x=True)
        lanes = dr.arange(mi.UInt32, count * grid.period * grid.samples)
        folded = blank(mi.Float, 2 * len(lanes))
        _fold(lanes, numbers, gpu.lent(cells), table(grid.per_sample, mi.Float), folded)
        whole = gpu.copied(np.copy, folded)[0].view(np.complex64)
        return whole.reshape(count, grid.period, grid.samples).transpose(2, 1, 0)


def _widened(cells: Floats) -> tuple[float, float]:
    return cells.min() - TAPS / 2, cells.max() + TAPS / 2


class _Sizes:
    """The numbers that vary from call to call, read inside a kernel."""

    def __init__(self, numbers: mi.Float64) -> None:
        *whole, self.scale = (dr.gather(mi.Float64, numbers, mi.UInt32(n)) for n in range(11))
        self.tones, self.channels, self.rows, self.samples, self.period = map(mi.Int32, whole[:5])
        self.first, self.columns = map(mi.Int32, whole[5:7])
        """The grid's first column, and how many it has."""
        self.first_alias, self.aliases = map(mi.Int32, whole[7:9])
        """The same of the Doppler periods that it reaches."""
        self.reach = mi.Int32(whole[9])
        """The most columns that fold onto one cell from one period."""


def _read(array: mi.Float, index: mi.Int32, active: Any = True) -> mi.Float:
    return dr.gather(mi.Float, array, mi.UInt32(index), active)


@kernel
def _spread(
    lane: mi.UInt32,
    numbers: mi.Float64,
    tones: mi.Float,
    channels: mi.Float,
    couplings: mi.Float | None,
    sums: mi.UInt64,
) -> None:
    """Add each tone in each channel to `sums` (columns, rows, real or imaginary, channels)."""
    size = _Sizes(numbers)
    index, number = mi.Int32(lane) // size.channels, mi.Int32(lane) % size.channels
    fields = len(Tones._fields) - (len(Tones._field_defaults) if couplings is None else 0)
    tone = Tones(*(_read(tones, size.tones * field + index) for field in range(fields)))
    own = (_read(channels, size.channels * n + number) for n in range(len(Channels._fields)))
    terms = () if couplings is None else range(9)
    coupling = [_read(couplings, mi.Int32(tone.coupling) * 9 + n) for n in terms]
    position, *parts = in_channel(dr, tone, Channels(*own), coupling)
    parts = [mi.Float(mi.Float64(part) * size.scale) for part in parts]
    across = [tap(dr, tone.column_rest - (step - BEFORE)) for step in range(TAPS)]
    top, corner = dr.floor(position) - BEFORE, mi.Int32(tone.column) - BEFORE - size.first
    target = in_place(sums)
    for step in range(TAPS):
        down = tap(dr, position - (top + step))
        row = (mi.Int32(tone.row + top + step) % size.rows + size.rows) % size.rows
        for column in range(TAPS):
            cell = ((corner + column) * size.rows + row) * 2
            for imaginary, part in enumerate(parts):
                place = mi.UInt32((cell + imaginary) * size.channels + number)
                value = dr.reinterpret_array(mi.UInt64, mi.Int64(part * down * across[column]))
                dr.scatter_add(target, value, place, mode=dr.ReduceMode.Direct)


@kernel
def _fold(
    lane: mi.UInt32, numbers: mi.Float64, cells: mi.Float, per_sample: mi.Float, folded: mi.Float
) -> None:
    """Gather `folded` (channels, period, samples) from `cells` (columns, channels, rows)."""
    size = _Sizes(numbers)
    sample, rest = mi.Int32(lane) % size.samples, mi.Int32(lane) // size.samples
    own, channel = rest % size.period, rest // size.period
    row, moves, turns = (_read(per_sample, size.samples * n + sample) for n in range(3))

    def add(step: mi.Int32, real: mi.Float, imag: mi.Float) -> tuple[Any, ...]:
        cell = mi.Float(own + (size.first_alias + step // size.reach) * size.period)
        column = dr.ceil((cell - TAPS / 2) / (1 + moves) + STILL) + mi.Float(step % size.reach)
        index = mi.Int32(column) - size.first
        inside = (index >= 0) & (index < size.columns)
        place = 2 * ((index * size.channels + channel) * size.rows + mi.Int32(row))
        x, y = _read(cells, place, inside), _read(cells, place + 1, inside)
        share = tap(dr, (column - cell) + (moves * (column - STILL) - STILL))
        cosine, sine = turn(dr, turns * (column - STILL))
        return (
            step + 1,
            real + share * (x * cosine - y * sine),
            imag + share * (x * sine + y * cosine),
        )

    start = dr.zeros(mi.Int32, len(lane)), mi.Float(0), mi.Float(0)
    _, *parts = dr.while_loop(start, lambda step, *_: step < size.aliases * size.reach, add)
    target = in_place(folded)
    for imaginary, part in enumerate(parts):
        dr.scatter(target, mi.Float(mi.Float64(part) / size.scale), 2 * lane + imaginary)
