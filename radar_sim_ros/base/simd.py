"""Compile a loop over short vectors to the CPU's SIMD instructions, with llvmlite.

As in Dr.Jit, a Python function is run once on symbols, and what it did to them becomes machine
code. Dr.Jit itself cannot serve here: its lanes are independent, so it would update a grid with one
atomic addition for each number, where these loops add a whole vector to a cell at once.

Compiled code releases the GIL, and checks no index.
"""

import ctypes
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

FLOAT, INT, INDEX = ir.FloatType(), ir.IntType(64), ir.IntType(32)
CACHE_LINE = 64
_compiling = Lock()


class Value:
    """An int64, a float32 or a vector of float32. In arithmetic, a scalar fills every lane."""

    def __init__(self, code: "Code", inner: Any) -> None:
        self.code, self.inner = code, inner

    @property
    def lanes(self) -> int:
        return int(self.inner.type.count)

    def __add__(self, other: "Value | float") -> "Value":
        return self.code.binary("add", self, other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.code.binary("sub", self, other)

    def __rsub__(self, other: float) -> "Value":
        return self.code.binary("sub", other, self)

    def __mul__(self, other: "Value | float") -> "Value":
        return self.code.binary("mul", self, other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.code.binary("div", self, other)

    def __floordiv__(self, other: int) -> "Value":
        """For an integer that is not negative."""
        return Value(self.code, self.code.emit.udiv(self.inner, INT(other)))

    def __mod__(self, other: "Value | int") -> "Value":
        """The remainder of an integer, which is never negative."""
        emit, divisor = self.code.emit, other.inner if isinstance(other, Value) else INT(other)
        if isinstance(other, int) and other.bit_count() == 1:
            return Value(self.code, emit.and_(self.inner, INT(other - 1)))
        rest = emit.srem(self.inner, divisor)
        return Value(self.code, emit.add(rest, emit.and_(emit.ashr(rest, INT(63)), divisor)))

    def __getitem__(self, lane: int) -> "Value":
        return Value(self.code, self.code.emit.extract_element(self.inner, INDEX(lane)))

    __radd__, __rmul__ = __add__, __mul__


class Memory:
    """An array of float32 or complex64, which is indexed as a flat one of float32."""

    def __init__(self, code: "Code", start: Any) -> None:
        self._code, self._start = code, start

    def __getitem__(self, index: Value | int) -> Value:
        return Value(self._code, self._code.emit.load(self._at(index, FLOAT)))

    def integer(self, index: Value) -> Value:
        """Read an array of int64 instead."""
        return Value(self._code, self._code.emit.load(self._at(index * 2, INT)))

    def vector(self, index: Value | int, lanes: int) -> Value:
        address = self._at(index, ir.VectorType(FLOAT, lanes))
        return Value(self._code, self._code.emit.load(address, align=4))

    def store(self, index: Value | int, vector: Value) -> None:
        self._code.emit.store(vector.inner, self._at(index, vector.inner.type), align=4)

    def add(self, index: Value | int, vector: Value) -> None:
        self.store(index, self.vector(index, vector.lanes) + vector)

    def after(self, index: Value | int) -> "Memory":
        """Return the part that begins at `index`."""
        return Memory(self._code, self._at(index, FLOAT))

    def _at(self, index: Value | int, kind: Any) -> Any:
        emit, offset = self._code.emit, index.inner if isinstance(index, Value) else INT(index)
        return emit.bitcast(emit.gep(self._start, [offset]), kind.as_pointer())


class Code:
    """The function that is being compiled. Its mathematical methods are named as Dr.Jit's are."""

    def __init__(self, emit: Any) -> None:
        self.emit = emit

    @contextmanager
    def loop(self, first: Value | int, end: Value | int, step: int = 1) -> Iterator[Value]:
        """Repeat the body for each number of a range."""
        emit, before = self.emit, self.emit.block
        head, body, after = (emit.append_basic_block() for _ in range(3))
        emit.branch(head)
        emit.position_at_end(head)
        counter = emit.phi(INT)
        counter.add_incoming(self._as(first, INT), before)
        emit.cbranch(emit.icmp_signed("<", counter, self._as(end, INT)), body, after)
        emit.position_at_end(body)
        yield Value(self, counter)
        counter.add_incoming(emit.add(counter, INT(step)), emit.block)
        emit.branch(head)
        emit.position_at_end(after)

    def binary(self, name: str, a: Value | float, b: Value | float) -> Value:
        x, y = self._alike(a, b)
        if x.type == INT:
            return Value(self, getattr(self.emit, name)(x, y))
        return Value(self, getattr(self.emit, f"f{name}")(x, y, flags=["contract"]))

    def maximum(self, a: Value, b: Value | float) -> Value:
        return self._call("maxnum", *self._alike(a, b))

    def minimum(self, a: Value, b: int) -> Value:
        """The lesser of two integers."""
        less = self.emit.icmp_signed("<", a.inner, INT(b))
        return Value(self, self.emit.select(less, a.inner, INT(b)))

    def wrapped(self, index: Value, size: int) -> Value:
        """A quicker `index % size`, for an index from 0 up to twice the size."""
        inside = self.emit.icmp_signed("<", index.inner, INT(size))
        return Value(self, self.emit.select(inside, index.inner, (index - size).inner))

    def where_equal(self, a: Value, b: Value, value: Value) -> Value:
        """Return `value` in the lanes where `a` equals `b`, and zero in the others."""
        x, y, kept, zero = self._alike(a, b, value, 0)
        return Value(self, self.emit.select(self.emit.fcmp_ordered("==", x, y), kept, zero))

    def sqrt(self, value: Value) -> Value:
        return self._call("sqrt", value.inner)

    def round(self, value: Value) -> Value:
        return self._call("rint", value.inner)

    def floor(self, value: Value) -> Value:
        return self._call("floor", value.inner)

    def min(self, vector: Value) -> Value:
        return self._call("vector.reduce.fmin", vector.inner, result=FLOAT)

    def max(self, vector: Value) -> Value:
        return self._call("vector.reduce.fmax", vector.inner, result=FLOAT)

    def integer(self, value: Value) -> Value:
        return Value(self, self.emit.fptosi(value.inner, INT))

    def interleaved(self, even: Value, odd: Value) -> Value:
        """Return a vector of twice the lanes, laid out as complex numbers are."""
        lanes = even.lanes
        order = [lane + half for lane in range(lanes) for half in (0, lanes)]
        return Value(self, self._shuffled(even.inner, odd.inner, order))

    def constant(self, values: Sequence[float]) -> Value:
        return Value(self, ir.VectorType(FLOAT, len(values))([float(v) for v in values]))

    def _alike(self, *values: Value | float) -> list[Any]:
        kinds = [value.inner.type for value in values if isinstance(value, Value)]
        widest = max(kinds, key=lambda kind: (isinstance(kind, ir.VectorType), kind == FLOAT))
        return [self._as(value, widest) for value in values]

    def _as(self, value: Value | float, kind: Any) -> Any:
        if isinstance(value, Value) and value.inner.type == kind:
            return value.inner
        if isinstance(kind, ir.VectorType):
            one = self.emit.insert_element(kind(ir.Undefined), self._as(value, FLOAT), INDEX(0))
            return self._shuffled(one, one, [0] * kind.count)
        return self.emit.sitofp(value.inner, kind) if isinstance(value, Value) else kind(value)

    def _shuffled(self, a: Any, b: Any, order: list[int]) -> Any:
        return self.emit.shuffle_vector(a, b, ir.VectorType(INDEX, len(order))(order))

    def _call(self, name: str, *arguments: Any, result: Any = None) -> Value:
        kind, module = arguments[0].type, self.emit.module
        name = f"llvm.{name}.{f'v{kind.count}' if isinstance(kind, ir.VectorType) else ''}f32"
        signature = ir.FunctionType(result or kind, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return Value(self, self.emit.call(function, arguments, fastmath=["nnan"]))


def compiled(body: Callable[..., None], **constants: Any) -> Callable[..., None]:
    """Return `body(code, ...)` as machine code. It is compiled once for each set of `constants`.

    Each further positional parameter is annotated as `Memory`, and takes a C-contiguous array, or
    as `Value`, and takes an integer. `constants` are passed to it by keyword.
    """
    with _compiling:
        return _once(body, **constants)


class Compiled:
    def __init__(self, body: Callable[..., None], **constants: Any) -> None:
        parameters = list(inspect.signature(body).parameters.values())[1:]
        kinds = [p.annotation for p in parameters if p.name not in constants]
        module, types = ir.Module(), [INT if k is Value else FLOAT.as_pointer() for k in kinds]
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), types), "body")
        code = Code(ir.IRBuilder(function.append_basic_block()))
        arguments = (kind(code, own) for kind, own in zip(kinds, function.args, strict=True))
        body(code, *arguments, **constants)
        code.emit.ret_void()

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        machine = llvm.Target.from_default_triple().create_target_machine(*cpu, jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        signature = [ctypes.c_int64 if kind is Value else ctypes.c_void_p for kind in kinds]
        address = self._engine.get_function_address("body")
        self._function = ctypes.CFUNCTYPE(None, *signature)(address)

    def __call__(self, *arguments: Any) -> None:
        self._function(*(_address(a) if isinstance(a, np.ndarray) else a for a in arguments))


_once = cache(Compiled)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that begin at a cache line, so that no vector lies across two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def _address(array: np.ndarray) -> int:
    assert array.flags.c_contiguous and array.dtype in (np.float32, np.complex64, np.int64)
    return array.ctypes.data
