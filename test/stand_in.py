"""A GPU as far as a CPU can play one: arrays that behave as CuPy's do, and the GPU's own kernels.

Those run a thread at a time, from the last to the first, and check every index.
"""

import math
import re
import time
from collections import Counter
from functools import partial

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from radar_sim_ros.base.compiler import cpu, cuda, ops
from radar_sim_ros.base.compiler.launch import Target
from radar_sim_ros.base.device import HOST, Device

CHECKED = frozenset(
    re.findall(
        r"\w+",
        """add arange argmax argmin argpartition argsort astype broadcast_to concatenate conj cos
        divide empty_like equal exp flatnonzero floor_divide matmul max maximum mean min multiply
        negative partition power ravel remainder reshape rint sin subtract sum swapaxes take
        transpose unique view""",
    )
)
KEYWORDS = {"axis", "copy", "keepdims", "kind", "order", "out"}
"""The functions and methods that were looked up in CuPy 14's source, and their keywords."""
WAITING = {"flatnonzero", "unique", "__float__"}
counts = Counter()
"""Calls that launch a kernel, uploads, downloads, their bytes, waits, and seconds in kernels.

A read is a wait if a kernel was launched since the last one."""


def _wait():
    counts["waits"] += counts["launches"] != counts["finished"]
    counts["finished"] = counts["launches"]


def _bare(value):
    if isinstance(value, np.ndarray):
        raise TypeError("an array of the host's was given to the device")
    if isinstance(value, tuple | list):
        return type(value)(map(_bare, value))
    return value.inner if isinstance(value, Apart) else value


def _apart(value):
    """A result stays on the device even if it is one number. A new array is in C's order."""
    if isinstance(value, tuple):
        return tuple(map(_apart, value))
    if isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value)
        return Apart(value if value.base is not None else np.asarray(value, order="C"))
    return value


def _across(function, *arguments, **keywords):
    name = function.__name__
    if not (name.startswith("_") or (name in CHECKED and keywords.keys() <= KEYWORDS)):
        raise NotImplementedError(f"check {name}({', '.join(keywords)}) in CuPy's source")
    arguments, keywords = _bare(arguments), {key: _bare(own) for key, own in keywords.items()}
    start = time.thread_time()
    value = function(*arguments, **keywords)
    result = _apart(value)
    counts["seconds"] += time.thread_time() - start
    inputs = (getattr(function, "__self__", None), *arguments)
    is_view = (
        isinstance(value, np.ndarray)
        and not isinstance(function, np.ufunc)
        and any(isinstance(own, np.ndarray) and np.may_share_memory(own, value) for own in inputs)
    )
    counts.update(launches=not is_view and "empty" not in name)
    if name in WAITING:
        _wait()
    return result


class Apart(NDArrayOperatorsMixin):
    """An array that refuses to mix with the host's."""

    def __init__(self, inner):
        layout = ("dtype", "shape", "strides", "ndim", "size", "itemsize")
        vars(self).update({name: getattr(inner, name) for name in layout}, inner=inner)

    def __array__(self, *_, **__):
        raise TypeError("an array of the device's was given to the host")

    def __bool__(self):
        raise TypeError("the host waited for one of the device's values")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        assert method == "__call__"
        return _across(ufunc, *arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        if function is np.array:
            return _put(np.array(*arguments, **keywords))
        return _across(function, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.inner, name)
        return (lambda *a, **k: _across(value, *a, **k)) if callable(value) else _apart(value)

    def __setattr__(self, name, value):
        _across(self.inner.__setattr__, name, value)

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(own, Apart) and own.dtype == bool for own in parts):
            counts.update(launches=1, waits=1)
        return _across(self.inner.__getitem__, key)

    def __setitem__(self, key, value):
        _across(self.inner.__setitem__, key, value)

    def __len__(self):
        return len(self.inner)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __float__(self):
        return _across(self.inner.__float__)


def _put(array):
    if isinstance(array, Apart):
        return array
    counts.update(uploads=1, bytes_up=np.asarray(array).nbytes)
    return Apart(np.array(array))


def _get(array):
    if not isinstance(array, Apart):
        return np.asarray(array)
    counts.update(downloads=1, bytes_down=array.nbytes)
    _wait()
    return np.array(array.inner, order="C")


def _dft(array, axis, inverse=False):
    """CuPy transforms a copy of any view, so nothing may count on its being overwritten."""
    return HOST.dft(array.copy(), axis, inverse)


def _threads(shape):
    count = math.prod(shape, start=1)
    for thread in ops.loop(count + 1):
        yield from cuda.item_of_thread(count - thread, shape)


def _load(source):
    kernel = cpu.CpuKernel(source)

    def launch(shape, words):
        start = time.thread_time()
        kernel(shape, words)
        counts.update(launches=1, seconds=time.thread_time() - start)

    return launch


def _copies(arrays):
    counts.update(launches=len(arrays))
    _wait()
    return [Apart(np.array(array.numpy())) for array in arrays]


def _empty(shape, dtype):
    """Entries that spoil a result, or an index, if they are read before they are written."""
    kind = np.dtype(dtype).kind
    return np.full(shape, np.iinfo(dtype).max // 2 if kind in "iu" else np.nan, dtype)


def _zeros(shape, dtype):
    return np.zeros(shape, dtype)


DEVICE = Device(
    "a stand-in",
    _put,
    _get,
    partial(_across, _empty),
    partial(_across, _zeros),
    partial(_across, _dft),
    Target(
        Apart, lambda array: cpu.address(array.inner), _threads, _load, atomic=True, checked=True
    ).run,
    _copies,
    block_values=2**22,
)
