"""The numbers and arrays within a kernel. Each operation on them adds a line of LLVM's IR."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

BOOL, INT, SINGLE, DOUBLE = "i1", "i64", "float", "double"
WEAK = " double"
"""The type of a Python float, which LLVM reads as `DOUBLE`. As in NumPy, it takes the precision of
the other operand."""
RANKS = {BOOL: 0, INT: 1, WEAK: 2, SINGLE: 3, DOUBLE: 4}
"""A vector of float32 ranks above all of these."""


@dataclass
class Code:
    """The function that is being written."""

    atomic: bool
    """Whether its items may run at the same time."""
    checked: bool
    """Whether it returns true on an index that is out of bounds."""
    lines: list[str] = field(default_factory=list)
    storage: list[str] = field(default_factory=list)
    declarations: dict[str, None] = field(default_factory=dict)
    loops: list[tuple[str, str]] = field(default_factory=list)
    """The labels at which each enclosing loop continues and ends."""
    block: str = "start"
    numbers: Iterator[int] = field(default_factory=count)

    def name(self) -> str:
        return f"v{next(self.numbers)}"

    def enter(self, block: str) -> None:
        """End the present block by going on to `block`, and continue there."""
        self.lines += f"br label %{block}", f"{block}:"
        self.block = block

    def leave_if(self, condition: "Value", block: str) -> None:
        test, self.block = condition.text(BOOL), self.name()
        self.lines += f"br i1 {test}, label %{block}, label %{self.block}", f"{self.block}:"


writing: list[Code] = []
"""The one function that is being written, if any."""


def emit(kind: str, instruction: str) -> "Value":
    name = "%" + writing[0].name()
    writing[0].lines.append(f"{name} = {instruction}")
    return Value(kind, name)


def call(function: str, kind: str, *arguments: "Value", flags: str = "") -> "Value":
    """Call one of LLVM's intrinsic functions."""
    types = ", ".join(own.kind.strip() for own in arguments)
    writing[0].declarations[f"declare {kind.strip()} @llvm.{function}({types})"] = None
    listed = ", ".join(f"{own.kind} {own.name}" for own in arguments)
    return emit(kind, f"call {flags} {kind} @llvm.{function}({listed})")


def suffix(kind: str) -> str:
    """Return how the name of an intrinsic function spells a type."""
    if kind[0] == "<":
        return f"v{lanes_of(kind)}f32"
    return {INT: "i64", SINGLE: "f32"}.get(kind, "f64")


def vector_of(lanes: int) -> str:
    return f"<{lanes} x float>"


def lanes_of(kind: str) -> int:
    return int(kind[1:].partition(" ")[0]) if kind[0] == "<" else 1


def kind_of(value: Any) -> str:
    if isinstance(value, Value):
        return value.kind
    return BOOL if isinstance(value, bool) else INT if isinstance(value, int) else WEAK


def alike(*values: Any, least: str = INT) -> list["Value"]:
    """Convert the values to the highest of their types."""
    kind = max(least, *map(kind_of, values), key=lambda own: RANKS.get(own, len(RANKS)))
    return [converted(value, kind) for value in values]


def converted(value: Any, kind: str) -> "Value":
    """A float becomes an integer by dropping its fraction. NaN becomes zero."""
    if kind[0] == "<" and kind_of(value) != kind:
        one = f"insertelement {kind} poison, float {converted(value, SINGLE).name}, i32 0"
        mask = f"<{lanes_of(kind)} x i32> zeroinitializer"
        return emit(kind, f"shufflevector {kind} {emit(kind, one).name}, {kind} poison, {mask}")
    if not isinstance(value, Value):
        if kind in (BOOL, INT):
            return Value(kind, str((int(value) + 2**63) % 2**64 - 2**63))
        exact = float(np.float32(value)) if kind == SINGLE else value
        return Value(kind, "0x" + struct.pack(">d", exact).hex())
    source, value = value.kind.strip(), value.get()
    if source == kind.strip():
        return Value(kind, value.name)
    if kind == INT and source != BOOL:
        return call(f"fptosi.sat.i64.{suffix(source)}", INT, value)
    if source == BOOL:
        change = "zext" if kind == INT else "uitofp"
    else:
        change = {INT: "sitofp", SINGLE: "fpext", DOUBLE: "fptrunc"}[source]
    return emit(kind, f"{change} {source} {value.name} to {kind}")


def _operator(on_integers: str, on_floats: str = "", least: str = INT, swap: bool = False) -> Any:
    def operate(self: "Value", other: Any) -> Any:
        if isinstance(other, Complex):
            return NotImplemented
        a, b = alike(*((other, self) if swap else (self, other)), least=least)
        operation, kind = on_integers if a.kind in (BOOL, INT) else on_floats, a.kind
        if "cmp" in operation:
            kind = f"<{a.lanes} x i1>" if kind[0] == "<" else BOOL
        return emit(kind, f"{operation} {a.kind} {a.name}, {b.name}")

    return operate


def _sum(first: Any, second: Any, negate: bool = False) -> Any:
    """Add or subtract, and fuse with a product here. Left to LLVM, the rounding would depend on the
    number of lanes."""
    if isinstance(second, Complex):
        return NotImplemented
    a, b = alike(first, second)
    if a.kind == INT:
        return emit(INT, f"{'sub' if negate else 'add'} i64 {a.name}, {b.name}")
    precision = SINGLE if a.lanes > 1 else a.kind
    for product, other, signs in ((second, a, (negate, False)), (first, b, (False, negate))):
        if isinstance(product, _Product) and product.kind in (a.kind, precision):
            x, y = (converted(own, a.kind) for own in product.factors)
            x, other = (-own if sign else own for own, sign in zip((x, other), signs, strict=True))
            return call(f"fmuladd.{suffix(a.kind)}", a.kind, x, y, other)
    return emit(a.kind, f"{'fsub' if negate else 'fadd'} {a.kind} {a.name}, {b.name}")


class Value:
    """A bool, an int64, a float32, a float64 or a vector of float32.

    Integers wrap round. `//` and `>>` are for those that are not negative.
    """

    __array_ufunc__ = None

    def __init__(self, kind: str, name: str) -> None:
        self.kind, self.name = kind, name

    def get(self) -> "Value":
        """Return the present value, which later changes to a `Variable` do not affect."""
        return self

    def text(self, kind: str) -> str:
        return converted(self, kind).name

    @property
    def lanes(self) -> int:
        return lanes_of(self.kind)

    def __add__(self, other: Any) -> Any:
        return _sum(self, other)

    def __sub__(self, other: Any) -> Any:
        return _sum(self, other, negate=True)

    def __rsub__(self, other: Any) -> Any:
        return _sum(other, self, negate=True)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Complex):
            return NotImplemented
        factors = alike(self, other)
        return _Product(factors[0]._times(factors[1]), factors)

    __radd__, __rmul__, _times = __add__, __mul__, _operator("mul", "fmul contract")
    __truediv__ = _operator("", "fdiv", WEAK)
    __rtruediv__ = _operator("", "fdiv", WEAK, swap=True)
    __floordiv__, __rshift__, __lshift__ = _operator("udiv"), _operator("lshr"), _operator("shl")
    __and__, __or__, __xor__ = (_operator(name, least=BOOL) for name in ("and", "or", "xor"))
    __rand__, __ror__ = __and__, __or__
    __lt__, __le__ = _operator("icmp slt", "fcmp olt"), _operator("icmp sle", "fcmp ole")
    __gt__, __ge__ = _operator("icmp sgt", "fcmp ogt"), _operator("icmp sge", "fcmp oge")
    __eq__, __ne__ = _operator("icmp eq", "fcmp oeq"), _operator("icmp ne", "fcmp une")
    _remainder, _signed_shift = _operator("srem"), _operator("ashr")

    def __mod__(self, other: "Value | int") -> Any:
        """The remainder of an integer, which is never negative."""
        if isinstance(other, int) and other.bit_count() == 1:
            return self & other - 1
        rest = self._remainder(other)
        return rest + (rest._signed_shift(63) & other)

    def __neg__(self) -> Any:
        return (
            0 - self if self.kind == INT else emit(self.kind, f"fneg {self.kind} {self.get().name}")
        )

    def __abs__(self) -> Any:
        if self.kind == INT:
            return call("smax.i64", INT, self.get(), -self)
        return call(f"fabs.{suffix(self.kind)}", self.kind, self.get())

    def __invert__(self) -> Any:
        return self ^ True

    def __getitem__(self, lane: int) -> "Value":
        return emit(SINGLE, f"extractelement {self.kind} {self.name}, i32 {lane}")

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no truth value; use ops.when or ops.where")


class _Product(Value):
    def __init__(self, value: Value, factors: list[Value]) -> None:
        super().__init__(value.kind, value.name)
        self.factors = factors


class Variable(Value):
    """A value that loops and branches can change, by `set` and `+=`."""

    def __init__(self, start: Any) -> None:
        super().__init__(kind_of(start), "%" + writing[0].name())
        writing[0].storage.append(f"{self.name} = alloca {self.kind}")
        self.set(start)

    def get(self) -> Value:
        return emit(self.kind, f"load {self.kind}, ptr {self.name}")

    def set(self, value: Any) -> None:
        own = converted(value, self.kind)
        writing[0].lines.append(f"store {self.kind} {own.name}, ptr {self.name}")

    def __iadd__(self, other: Any) -> "Variable":
        """The terms of a sum may be regrouped, to fill the CPU's vectors."""
        self.set(_operator("add", "fadd reassoc contract")(self, converted(other, self.kind)))
        return self

    def raise_to(self, other: Value) -> None:
        """Keep the larger float. Neither may be NaN."""
        values = self.get(), converted(other, self.kind)
        self.set(call(f"maxnum.{suffix(self.kind)}", self.kind, *values, flags="nnan nsz"))


@dataclass(eq=False)
class Complex:
    """If its parts are `Variable`s, `+=` changes them."""

    real: Any
    imag: Any

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __iadd__(self, other: "Complex") -> "Complex":
        real, imag = self.real, self.imag
        real += other.real
        imag += other.imag
        return Complex(real, imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return Complex(a * c - b * d, a * d + b * c)

    __rmul__ = __mul__

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    @property
    def power(self) -> Any:
        """The square of its magnitude."""
        return self.real * self.real + self.imag * self.imag
