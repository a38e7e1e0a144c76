"""The arrays within a kernel, which are indexed as NumPy's are, but by integers alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.compiler.symbols import (
    BOOL,
    DOUBLE,
    INT,
    SINGLE,
    Complex,
    Value,
    converted,
    emit,
    vector_of,
    writing,
)

OUT_OF_BOUNDS = "out_of_bounds"
"""The label at which a checked kernel fails."""


@dataclass(frozen=True, eq=False)
class Array:
    """No index is checked, and none may be negative. Fewer indices than axes give an `Array`."""

    start: str
    dtype: np.dtype
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]

    def __getitem__(self, index: Any) -> Any:
        own = self._part(index)
        if own.shape:
            return own
        if self.dtype.kind == "c":
            return Complex(*(part[()] for part in own._parts()))
        stored = self._stored
        value = emit(stored, f"load {stored}, ptr {own.start}")
        if self.dtype.kind == "b":
            return emit(BOOL, f"trunc i8 {value.name} to i1")
        if stored in (INT, SINGLE, DOUBLE):
            return value
        return emit(
            INT, f"{'sext' if self.dtype.kind == 'i' else 'zext'} {stored} {value.name} to i64"
        )

    def __setitem__(self, index: Any, value: Any) -> None:
        """A tuple or a list fills the first entries of the next axis."""
        own, stored = self._part(index), self._stored
        if isinstance(value, tuple | list):
            for number, entry in enumerate(value):
                own[number] = entry
            return
        assert not own.shape
        if self.dtype.kind == "c":
            real, imag = own._parts()
            real[()], imag[()] = value.real, value.imag
            return
        value = converted(value, stored if self.dtype.kind == "f" else INT)
        if value.kind != stored:
            value = emit(stored, f"trunc i64 {value.name} to {stored}")
        writing[0].lines.append(f"store {stored} {value.name}, ptr {own.start}")

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("an array's length is a symbol; use `first`")

    def first(self, count: int) -> list[Any]:
        return [self[number] for number in range(count)]

    def column(self, index: Any, count: int) -> list[Any]:
        """Return `self[:count, index]`."""
        return [self[number][index] for number in range(count)]

    def add_at(self, index: Any, value: Any) -> Value:
        """Add to an int64 entry that other items may add to as well, and return its old value."""
        if writing[0].atomic:
            return self._atomic("add", index, value)
        old: Value = self[index]
        self[index] = old + converted(value, INT)
        return old

    def raise_at(self, index: Any, value: Value) -> None:
        """Raise an int64 entry to `value`, as other items may."""
        done = writing[0].name()
        if writing[0].atomic:
            # A plain load comes in two halves, between which another item may raise the entry.
            held = emit(INT, f"load atomic i64, ptr {self._part(index).start} monotonic, align 8")
            writing[0].leave_if(value <= held, done)
            self._atomic("max", index, value)
        else:
            writing[0].leave_if(value <= self[index], done)
            self[index] = value
        writing[0].enter(done)

    def claim(self, index: Any, key: Value) -> Value:
        """Write `key` to an int64 entry that is still zero. Return whether it now holds `key`."""
        if writing[0].atomic:
            swap = f"cmpxchg ptr {self._part(index).start}, i64 0, i64 {key.text(INT)}"
            both = emit("", f"{swap} monotonic monotonic")
            old = emit(INT, f"extractvalue {{i64, i1}} {both.name}, 0")
        else:
            old = self[index]
            self[index] = old + key * (old == 0)
        return (old == 0) | (old == key)

    def vector(self, index: Any, lanes: int) -> Value:
        """Read adjacent entries of a flat array of float32."""
        kind = vector_of(lanes)
        return emit(kind, f"load {kind}, ptr {self.between(index, index + lanes).start}, align 4")

    def store(self, index: Any, vector: Value) -> None:
        place = self.between(index, index + vector.lanes).start
        writing[0].lines.append(f"store {vector.kind} {vector.name}, ptr {place}, align 4")

    def between(self, start: Any, end: Any) -> "Array":
        """Return `self[start:end]`."""
        self._check(start, end)
        shape = end - start, *self.shape[1:]
        return Array(self._moved(start * self.strides[0]), self.dtype, shape, self.strides)

    def after(self, start: Any) -> "Array":
        return self.between(start, self.shape[0])

    @property
    def transposed(self) -> "Array":
        """With its first two axes swapped, if it has two."""
        shape, strides = ((*own[:2][::-1], *own[2:]) for own in (self.shape, self.strides))
        return Array(self.start, self.dtype, shape, strides)

    @property
    def _stored(self) -> str:
        size = self.dtype.itemsize
        return {4: SINGLE, 8: DOUBLE}[size] if self.dtype.kind == "f" else f"i{8 * size}"

    def _part(self, index: Any) -> "Array":
        own = self
        for step in index if isinstance(index, tuple) else (index,):
            own._check(step)
            start = own._moved(step * own.strides[0])
            own = Array(start, own.dtype, own.shape[1:], own.strides[1:])
        return own

    def _check(self, start: Any, end: Any = None) -> None:
        """In a checked kernel, fail unless an index or a slice is within the first axis."""
        if writing[0].checked:
            start = converted(start, INT)
            end = start + 1 if end is None else converted(end, INT)
            writing[0].leave_if((start < 0) | (end > self.shape[0]), OUT_OF_BOUNDS)

    def _parts(self) -> list["Array"]:
        half = self.dtype.itemsize // 2
        return [Array(self._moved(offset), np.dtype(f"f{half}"), (), ()) for offset in (0, half)]

    def _moved(self, offset: Any) -> str:
        if isinstance(offset, int) and not offset:
            return self.start
        bytes_ = offset if isinstance(offset, int) else offset.name
        return emit("ptr", f"getelementptr i8, ptr {self.start}, i64 {bytes_}").name

    def _atomic(self, operation: str, index: Any, value: Any) -> Value:
        assert self.dtype == np.int64
        place, own = self._part(index).start, converted(value, INT).name
        return emit(INT, f"atomicrmw {operation} ptr {place}, i64 {own} monotonic")
