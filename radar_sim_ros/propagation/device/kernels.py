"""Working with records of Dr.Jit arrays, in which each lane is one ray or path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import dataclass_transform

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

RECORDINGS = 100
"""The most that are kept of one kernel. Each new scene may bring some."""
ALIGNMENT = 128
"""Bytes. Dr.Jit reads NumPy's memory in place, and compiles a slower kernel if it is unaligned."""


def kernel(function: F) -> F:
    """Trace `function` once and replay it after: tracing takes longer than a frame's arithmetic.

    Arguments that are not Dr.Jit arrays select the recording, so they must not vary by frame.
    Call it within `jit_lock`.
    """

    def traced(*arguments: Any, **keywords: Any) -> Any:
        return _each(_narrowed, function(*arguments, **keywords))

    frozen = dr.freeze(traced, limit=RECORDINGS, warn_after=10**6, auto_opaque=False)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return frozen(*arguments, **keywords)
        except RuntimeError as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, KeyboardInterrupt):
                cause = cause.__cause__
            if cause:  # Dr.Jit wraps a Ctrl-C that comes while it reads the arguments.
                raise cause from None
            raise

    return cast(F, call)


@dataclass_transform()
def struct(record: type[T]) -> type[T]:
    """A dataclass that kernels take or give. Declared so, Dr.Jit reads it twice as fast."""
    made: Any = dataclass(record)
    made.DRJIT_STRUCT = dict(record.__annotations__)
    # Dr.Jit makes an empty one, and then fills it.
    made.__init__.__defaults__ = (None,) * len(made.DRJIT_STRUCT)
    return record


def _narrowed(array: Any) -> Any:
    """A constant as one lane. With more, a recording would keep that count for good."""
    return type(array)(array[0]) if array.state == dr.VarState.Literal else array


@cache
def _host_type(dtype: Any) -> np.dtype:
    return dr.zeros(dtype).numpy().dtype


def upload(values: Any, dtype: Any) -> Any:
    """A flat Dr.Jit array that kernels read as data, so that new values need no new kernel."""
    values, kind = np.asarray(values), _host_type(dtype)
    room = np.empty(values.size * kind.itemsize + ALIGNMENT, np.uint8)
    host = np.frombuffer(room, kind, values.size, -room.ctypes.data % ALIGNMENT)
    host[:] = values.ravel()
    array = dtype(host)
    dr.make_opaque(array)
    return array


def table(values: Any, dtype: Any) -> Any:
    """As `upload`, for gathering from. Padded, as Dr.Jit compiles apart for arrays of one entry."""
    return upload(np.append(values, np.zeros(4, bool)), dtype)


def padded(vectors: Any) -> Any:
    """(..., 3) as (..., 4). A kernel gathers a row of four in under half the time of three."""
    rows = np.zeros((*vectors.shape[:-1], 4), vectors.dtype)
    rows[..., :3] = vectors
    return rows


def _each(function: Callable[..., Any], *records: Any) -> Any:
    first = records[0]
    if first is None:
        return None
    if hasattr(first, "__dataclass_fields__"):
        names = first.__dataclass_fields__
        return type(first)(*[_each(function, *[getattr(r, n) for r in records]) for n in names])
    if isinstance(first, tuple):
        return tuple(_each(function, *parts) for parts in zip(*records, strict=True))
    if dr.depth_v(first) > 1:
        return type(first)(*_each(function, *map(tuple, records)))
    return function(*records)


def width(record: Any) -> int:
    """The number of lanes. An array that is the same in all of them may hold just one."""
    if hasattr(record, "DRJIT_STRUCT"):
        record = tuple(vars(record).values())
    if isinstance(record, tuple):
        return next((lanes for lanes in map(width, record) if lanes != 1), 1)
    return int(dr.width(record))


def take(record: T, index: Any) -> T:
    """The lanes `index` of every array in `record`."""
    return _each(lambda array: _narrowed(dr.gather(type(array), array, index)), record)


def take_frozen(record: T, index: Any) -> T:
    """As `take`, worked out at once. For a large record that is quicker."""
    # A recording that only spreads one lane never reads the index, and would keep its first width.
    return take(record, index) if width(record) == 1 else _taken(record, index)


_taken = kernel(take)


def choose(mask: Any, where_true: T, where_false: T) -> T:
    return _each(lambda a, b: dr.select(mask, a, b), where_true, where_false)


def join(*records: T) -> T:
    """The lanes of each record in turn."""
    if len(records) == 1:
        return records[0]
    half = len(records) // 2
    first, second = join(*records[:half]), join(*records[half:])
    # Not `dr.concat`, which would write the first count into a new kernel each time.
    split = width(first)
    return _joined(
        first, second, dr.arange(mi.UInt32, split + width(second)), upload_indices([split])
    )


@kernel
def _joined(first: T, second: T, lane: Any, split: Any) -> T:
    early = take(first, dr.minimum(lane, split - 1))
    return choose(lane < split, early, take(second, dr.maximum(lane, split) - split))


def on_host(array: Any) -> np.ndarray:
    """(components, lanes), or complex (lanes,). `numpy()` would compile a kernel for each width."""
    dr.eval(array)
    if dr.depth_v(array) == 1:
        return np.asarray(array.numpy())
    rows = np.stack(np.broadcast_arrays(*(component.numpy() for component in array)))
    return rows[0] + np.complex64(1j) * rows[1] if dr.is_complex_v(array) else rows


def _settled(mask: Any) -> Any:
    # Waiting this way lets go of the GIL.
    dr.eval(mask)
    dr.sync_thread()
    return mask


def where_on_host(mask: Any) -> Ints:
    """On the host."""
    return np.flatnonzero(_settled(mask).numpy())


def where(mask: Any) -> Any:
    """As `where_on_host`, on the device."""
    return dr.compress(_settled(mask))


def upload_indices(lanes: ArrayLike) -> Any:
    return upload(lanes, mi.UInt32)


def hash_combine(key: Any, *values: Any) -> Any:
    """A 64-bit hash of `values`, going on from `key`, which must be zero or itself a hash."""
    key = mi.UInt64(key)
    for value in values:
        key = (key ^ mi.UInt64(value)) * 0x9E3779B97F4A7C15 + 0x632BE59BD9B4E019
        key ^= key >> 29
    return key * 0x3C79AC492BA7B653


def uniform(key: Any) -> Any:
    """A number in [0, 1) from a hash."""
    return mi.Float(mi.UInt32(key >> 40)) * 2.0**-24


def expand(counts: Ints) -> tuple[Ints, Ints]:
    """For `counts[i]` children of each `i`: every child's `i`, and its place among its siblings."""
    parent = np.repeat(np.arange(len(counts)), counts)
    return parent, np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
