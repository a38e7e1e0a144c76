"""Helpers for Dr.Jit kernels and records of arrays. A lane is one entry: one ray or one path."""

from collections.abc import Callable
from ctypes import addressof, c_char
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import dataclass_transform

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.layouts import Unchanging as Unchanging
from radar_sim_ros.propagation.device.layouts import layout_of, list_arrays, number_of, unpacked
from radar_sim_ros.propagation.device.threads import Held

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MAX_RECORDINGS = 100
"""The maximum number of recordings kept for one kernel. Each new scene may add some."""
ALIGNMENT = 128
"""Bytes. Dr.Jit reads NumPy's memory in place, and compiles a slower kernel if it is unaligned."""
_calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
"""The arguments of the kernel that is being called, if any."""
_views: list[tuple[int, Any]] = []
"""Each table's index, and a view from `in_place`. Dr.Jit drops the writes to a view that is freed.
"""


def kernel(function: F) -> F:
    """Trace `function` once and replay it after: tracing takes longer than a frame's arithmetic.

    Arguments that are not Dr.Jit arrays select the recording, so they must not vary by frame. The
    result is made of arrays, tuples, records and None. Call it within `jit_lock`.
    """

    def traced(_: object) -> tuple[Any, ...]:
        arguments, keywords = _calls[-1]
        named = {name: unpacked(value) for name, value in keywords.items()}
        arrays: list[Any] = []
        layout = layout_of(function(*unpacked(arguments), **named), arrays)
        return layout, tuple(arrays)

    # `dr.freeze` wraps this, and at each call also reads the globals that the function names.
    frozen = dr.detail.FrozenFunction(traced, MAX_RECORDINGS, 10**6, dr.JitBackend.Invalid, False)

    @wraps(function)
    def recorded(*arguments: Any, **keywords: Any) -> Any:
        layout: list[Any] = [*keywords]
        arrays: list[Any] = []
        list_arrays((*arguments, *keywords.values()), layout, arrays)
        _calls.append((arguments, keywords))
        try:
            result, found = frozen({number_of(tuple(layout)): arrays})
        finally:
            _calls.pop()
        return result.build(found)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if _calls:  # It is part of the kernel that is being traced.
            return map_arrays(narrow_literal, function(*arguments, **keywords))
        return replay(recorded, arguments, keywords)

    return cast(F, call)


def replay(frozen: Callable[..., T], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> T:
    try:
        return frozen(*arguments, **keywords)
    except RuntimeError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__
        if cause:  # Dr.Jit wraps a Ctrl-C that comes while it reads the arguments.
            raise cause from None
        raise
    finally:
        if _views:
            _views[:] = [entry for entry in _views if entry[1].state == dr.VarState.Dirty]


@dataclass_transform()
def struct(record: type[T]) -> type[T]:
    """Make a dataclass for kernel arguments and results, and for the state of loops."""
    cls: Any = dataclass(record)
    cls.DRJIT_STRUCT = dict(record.__annotations__)
    # Dr.Jit calls the constructor without arguments, and then sets the fields.
    cls.__init__.__defaults__ = (None,) * len(cls.DRJIT_STRUCT)
    return record


def narrow_literal(array: Any) -> Any:
    """Reduce a constant to one lane. Otherwise a recording would keep its first width for ever."""
    return type(array)(array[0]) if array.state == dr.VarState.Literal else array


@cache
def _host_type(dtype: Any) -> np.dtype:
    return dr.zeros(dtype).numpy().dtype


def upload(values: Any, dtype: Any, padding: int = 0) -> Any:
    """Copy `values` to a flat, opaque Dr.Jit array, so that new values do not need a new kernel."""
    values, kind = np.asarray(values).ravel(), _host_type(dtype)
    buffer = bytearray((len(values) + padding) * kind.itemsize + ALIGNMENT)
    offset = -addressof(c_char.from_buffer(buffer)) % ALIGNMENT
    host = np.frombuffer(buffer, kind, len(values) + padding, offset)
    host[: len(values)] = values
    return copy_to_device(host, dtype)


def copy_to_device(host: np.ndarray, dtype: Any) -> Any:
    array = dtype(host)
    dr.make_opaque(array)
    return array


def table(values: Any, dtype: Any) -> Any:
    """Upload a table to gather from. It is padded, as an array of one entry gets its own kernel."""
    return upload(values, dtype, 4)


def blank(dtype: Any, size: int, value: float | None = None) -> Any:
    """Allocate a table for kernels to `write` to, padded like `table`, and filled with `value`."""
    if value is not None:
        return dr.opaque(dtype, value, size + 4)
    array = dr.empty(dtype, size + 4)
    dr.make_opaque(array)
    return array


def unpadded(array: Any, size: int) -> Any:
    """Return the first `size` entries of a `blank` table as lanes, without a copy."""
    return dr.reshape(type(array), array, size, shrink=True) if size else type(array)()


def in_place(array: Any) -> Any:
    """Return a view through which a kernel can change a padded table that is its argument.

    Dr.Jit would copy the table itself before a scatter, and end the kernel before a second one. It
    does not know that the view is the table, so nothing may read the entries in the same kernel.
    """
    view = unpadded(array, len(array) - 4 or 1)
    _views.append((array.index, view))
    return view


def is_being_written(array: Any) -> bool:
    """Return whether a kernel that has yet to be launched changes the table `in_place`."""
    return any(index == array.index and view.state == dr.VarState.Dirty for index, view in _views)


def write(array: Any, value: Any, index: Any, active: Any = True) -> None:
    """Scatter to a padded table `in_place`."""
    dr.scatter(in_place(array), value, index, active)


def padded(vectors: Any) -> Any:
    """Pad (..., 3) to (..., 4). A kernel gathers a row of four in under half the time of three."""
    rows = np.zeros((*vectors.shape[:-1], 4), vectors.dtype)
    rows[..., :3] = vectors
    return rows


def map_arrays(function: Callable[..., Any], *records: Any) -> Any:
    first = records[0]
    if first is None:
        return None
    if hasattr(first, "__dataclass_fields__"):
        names = first.__dataclass_fields__
        return type(first)(
            *[map_arrays(function, *[getattr(r, n) for r in records]) for n in names]
        )
    if isinstance(first, tuple):
        return tuple(map_arrays(function, *parts) for parts in zip(*records, strict=True))
    if dr.depth_v(first) > 1:
        return type(first)(*map_arrays(function, *map(tuple, records)))
    return function(*records)


def width(record: Any) -> int:
    """Return the number of lanes. An array that is the same in all lanes may hold just one."""
    if hasattr(record, "DRJIT_STRUCT"):
        record = tuple(vars(record).values())
    if isinstance(record, tuple):
        return next((lanes for lanes in map(width, record) if lanes != 1), 1)
    return int(dr.width(record))


def take(record: T, index: Any) -> T:
    """Gather the lanes `index` from every array in `record`."""

    def gathered(array: Any) -> Any:
        constant = array.state == dr.VarState.Literal
        return narrow_literal(array if constant else dr.gather(type(array), array, index))

    return map_arrays(gathered, record)


def choose(mask: Any, where_true: T, where_false: T) -> T:
    return map_arrays(lambda a, b: dr.select(mask, a, b), where_true, where_false)


def join(*records: T) -> T:
    """Concatenate the lanes of the records."""
    if len(records) == 1:
        return records[0]
    half = len(records) // 2
    first, second = join(*records[:half]), join(*records[half:])
    # `dr.concat` would compile a new kernel for each width of the first record.
    split = width(first)
    return _join_two(
        first, second, dr.arange(mi.UInt32, split + width(second)), upload_indices([split])
    )


@kernel
def _join_two(first: T, second: T, lane: Any, split: Any) -> T:
    early = take(first, dr.minimum(lane, split - 1))
    return choose(lane < split, early, take(second, dr.maximum(lane, split) - split))


def on_host(array: Any) -> np.ndarray:
    """Copy to NumPy as (components, lanes), or complex (lanes,).

    A nested array's own `numpy()` would compile a kernel for each width.
    """
    dr.eval(array)
    if dr.depth_v(array) == 1:
        return _downloaded(array) if ON_GPU else np.asarray(array.numpy())
    rows = np.stack(np.broadcast_arrays(*(component.numpy() for component in array)))
    return rows[0] + np.complex64(1j) * rows[1] if dr.is_complex_v(array) else rows


def _downloaded(array: Any) -> np.ndarray:
    """Copy from a GPU to NumPy's own memory.

    `numpy()` gives page-locked memory. Dr.Jit leaks that unless the thread that frees it has used
    CUDA, and waits for it again later.
    """
    values = np.array(array.numpy())
    dr.sync_thread()
    return values


class _HostMemory(Held):
    def __init__(self, array: Any) -> None:
        self._values = array.numpy()
        layout = self._values.__array_interface__
        self.__array_interface__ = layout | {"data": (layout["data"][0], False)}


def shared_with_host(array: Any) -> np.ndarray:
    """Return a flat array for any thread to keep and change. On the CPU it is not copied."""
    return _downloaded(array) if ON_GPU else np.asarray(_HostMemory(array))


def upload_indices(lanes: ArrayLike) -> Any:
    return upload(lanes, mi.UInt32)


def hash_combine(key: Any, *values: Any) -> Any:
    """Combine `values` into the 64-bit hash `key`, which must be zero or itself a hash."""
    key = mi.UInt64(key)
    for value in values:
        key = (key ^ mi.UInt64(value)) * 0x9E3779B97F4A7C15 + 0x632BE59BD9B4E019
        key ^= key >> 29
    return key * 0x3C79AC492BA7B653


def uniform(key: Any) -> Any:
    """Convert a hash to a number in [0, 1)."""
    return mi.Float(mi.UInt32(key >> 40)) * 2.0**-24


def expand(counts: Ints) -> tuple[Ints, Ints]:
    """Given `counts[i]` items in group `i`, return each item's group and its index in the group."""
    parent = np.repeat(np.arange(len(counts)), counts)
    return parent, np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
