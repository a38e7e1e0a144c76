"""What a kernel calls: loops, branches and mathematical functions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from radar_sim_ros.base.compiler.arrays import Array
from radar_sim_ros.base.compiler.symbols import (
    BOOL,
    DOUBLE,
    INT,
    SINGLE,
    WEAK,
    Complex,
    Value,
    Variable,
    alike,
    call,
    converted,
    emit,
    suffix,
    vector_of,
    writing,
)

COSINE = (0.99999921, -19.73898, 64.928657, -85.271622, 58.790492, -21.071106)
SINE = (6.2831828, -41.341419, 81.596139, -76.579688, 41.203744, -12.26886)
"""cos(2 pi x) and sin(2 pi x) / x as powers of x^2, within 1e-6 for half a cycle either way."""


def loop(start: Any, end: Any = None, step: Any = 1) -> Iterator[Value]:
    """As `range`, in a `for` statement."""
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = (converted(own, INT) for own in bounds)
    code = writing[0]
    before, (head, again, after, following) = code.block, (code.name() for _ in range(4))
    code.enter(head)
    counter = emit(INT, f"phi i64 [{start.name}, %{before}], [%{following}, %{again}]")
    code.leave_if(counter >= end, after)
    code.loops.append((again, after))
    yield counter
    code.loops.pop()
    code.enter(again)
    code.lines += f"%{following} = add nsw i64 {counter.name}, {step.name}", f"br label %{head}"
    code.lines.append(f"{after}:")
    code.block = after


def skip_if(condition: Value) -> None:
    """`continue` the innermost loop. Outside all loops, this ends the item."""
    writing[0].leave_if(condition, writing[0].loops[-1][0])


def break_if(condition: Value) -> None:
    writing[0].leave_if(condition, writing[0].loops[-1][1])


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """As `if`. Only a `Variable` or an array carries a result out of it."""
    after = writing[0].name()
    writing[0].leave_if(~condition, after)
    yield
    writing[0].enter(after)


def local(dtype: Any, *shape: int) -> Array:
    """Return an array of the item's own, whose entries are undefined."""
    example, name = np.empty(shape, dtype), "%" + writing[0].name()
    writing[0].storage.append(f"{name} = alloca [{example.nbytes} x i8], align 16")
    return Array(name, example.dtype, shape, example.strides)


def where(condition: Value, a: Any, b: Any) -> Any:
    test, (a, b) = condition.get(), alike(a, b, least=BOOL)
    return emit(a.kind, f"select {test.kind} {test.name}, {a.kind} {a.name}, {b.kind} {b.name}")


def integer(value: Any) -> Any:
    """Drop the fraction. NaN gives zero."""
    return converted(value, INT)


def single(value: Any) -> Any:
    return converted(value, SINGLE)


def double(value: Any) -> Any:
    return converted(value, DOUBLE)


def complex_sum(kind: str = DOUBLE) -> Complex:
    """Return a complex `Variable` that is zero."""
    return Complex(*(Variable(converted(0, kind)) for _ in range(2)))


def _function(on_floats: str, on_integers: str = "") -> Any:
    def function(*arguments: Any) -> Value:
        values = alike(*arguments, least=INT if on_integers else WEAK)
        name = on_integers if (kind := values[0].kind) == INT else on_floats
        return call(f"{name}.{suffix(kind)}", kind, *values)

    return function


sqrt, floor, ceil, rint = map(_function, ("sqrt", "floor", "ceil", "rint"))
minimum, maximum = _function("minnum", "smin"), _function("maxnum", "smax")
"""If one float is NaN, they return the other."""


def clip(value: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(value, low), high)


def wrapped(index: Value, size: Any) -> Any:
    """A quicker `index % size`, for an index from `-size` up to twice the size."""
    return index + where(index < 0, size, 0) - where(index >= size, size, 0)


def dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return sum((x * y for x, y in zip(a[1:], b[1:], strict=True)), a[0] * b[0])


def polynomial(x: Any, terms: Sequence[float]) -> Any:
    """`terms` are those of the powers from zero up."""
    total = terms[-1]
    for term in terms[-2::-1]:
        total = total * x + term
    return total


def phasor(cycles: Value) -> Complex:
    """Return exp(j 2 pi cycles) in float32. Whole cycles are removed at full precision."""
    rest = cycles - rint(cycles)
    rest = rest if rest.lanes > 1 else single(rest)
    square = rest * rest
    return Complex(polynomial(square, COSINE), polynomial(square, SINE) * rest)


def bits(value: Value) -> Any:
    """Return a number's bits as a float64. Those of positive numbers are in their order."""
    return emit(INT, f"bitcast double {value.text(DOUBLE)} to i64")


def from_bits(value: Value) -> Any:
    return emit(DOUBLE, f"bitcast i64 {value.text(INT)} to double")


def exp(value: Value) -> Any:
    """In float32, by Taylor's series of what is left beside a power of two; at least 1e-38."""
    twos = clip(single(value) * math.log2(math.e), -126, 127)
    whole = rint(twos)
    rest = polynomial(twos - whole, [math.log(2) ** n / math.factorial(n) for n in range(8)])
    exponent = emit("i32", f"fptosi float {((whole + 127) * 2.0**23).name} to i32")
    return rest * emit(SINGLE, f"bitcast i32 {exponent.name} to float")


def log(value: Value) -> Any:
    """In float32, by ln x = 2 artanh((x - 1) / (x + 1)) beside a power of two; at least -88."""
    value = maximum(single(value), 2.0**-126)
    own, scaled = (emit("i32", f"bitcast float {x.name} to i32") for x in (value, value * 2**0.5))
    exponent = emit("i32", f"and i32 {scaled.name}, {0xFF << 23}")
    exponent = emit("i32", f"sub i32 {exponent.name}, {127 << 23}")
    rest = emit("i32", f"sub i32 {own.name}, {exponent.name}")
    rest = emit(SINGLE, f"bitcast i32 {rest.name} to float")
    ratio, twos = (rest - 1) / (rest + 1), emit(SINGLE, f"sitofp i32 {exponent.name} to float")
    series = polynomial(ratio * ratio, [2 / n for n in range(1, 10, 2)]) * ratio
    return series + twos * (math.log(2) / 2**23)


def mixed(key: Value) -> Any:
    """Return a hash of an int64: the output function of SplitMix64 (Steele and others, 2014)."""
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9
    key = (key ^ key >> 27) * 0x94D049BB133111EB
    return key ^ key >> 31


def zeros(lanes: int) -> Value:
    return converted(0, vector_of(lanes))


def lowest(vector: Value) -> Any:
    return call(f"vector.reduce.fmin.{suffix(vector.kind)}", SINGLE, vector, flags="nnan")


def highest(vector: Value) -> Any:
    return call(f"vector.reduce.fmax.{suffix(vector.kind)}", SINGLE, vector, flags="nnan")


def interleaved(value: Complex) -> Value:
    """Return a vector of twice the lanes, laid out as complex numbers are."""
    lanes = value.real.lanes
    order = [lane + half for lane in range(lanes) for half in (0, lanes)]
    return _shuffled(value.real, value.imag, order)


def deinterleaved(vector: Value) -> Complex:
    return Complex(*(_shuffled(vector, vector, range(part, vector.lanes, 2)) for part in (0, 1)))


def _shuffled(a: Value, b: Value, lanes: Sequence[int]) -> Value:
    order, both = ", ".join(f"i32 {n}" for n in lanes), f"{a.kind} {a.name}, {b.kind} {b.name}"
    return emit(vector_of(len(lanes)), f"shufflevector {both}, <{len(lanes)} x i32> <{order}>")
