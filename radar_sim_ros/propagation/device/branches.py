"""Branches within kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import map_arrays, narrow_literal

T = TypeVar("T")


def condition(mask: mi.Bool) -> mi.Bool:
    """Return `mask` as the result of a comparison, which every branch and loop needs.

    On Arm, LLVM 15 and 16 can take any other mask for all false when it is not (their issue 62211),
    and so skip a branch or end a loop. The square root keeps the comparison from being removed.
    """
    return dr.sqrt(dr.select(mask, mi.Float(4), mi.Float(0))) > 1


def when(active: mi.Bool, function: Callable[[], T]) -> T:
    """Return `function()` in the active lanes, and zeros in the others, which skip its work."""
    results: list[T] = []

    def taken() -> T:
        results.append(function())
        return results[-1]

    def skipped() -> T:
        # If `active` is a constant, Dr.Jit calls only this, and `function` must give the types.
        return map_arrays(lambda array: type(array)(0), results[0] if results else function())

    return _branch(active, taken, skipped)


def otherwise(active: mi.Bool, function: Callable[[], T], value: T) -> T:
    """Return `function()` in the active lanes, and `value` in the others."""
    # Dr.Jit writes the result into the arrays that a branch returns.
    return _branch(active, function, partial(dr.copy, value))


def _branch(active: mi.Bool, taken: Callable[[], T], skipped: Callable[[], T]) -> T:
    result: T = dr.if_stmt((), condition(active), taken, skipped, mode="symbolic")
    # A constant that both branches return is defined within one, where later code cannot use it.
    return map_arrays(narrow_literal, result)


def by_case(case: mi.UInt32, *functions: Callable[[], T]) -> T:
    """Return what function number `case` returns. A constant that they all return stays one."""
    if len(functions) == 1:
        return functions[0]()
    results: list[T] = []

    def call(number: int) -> T:
        results.append(functions[number]())
        return results[-1]

    def constant_if_alike(array: Any, *own: Any) -> Any:
        alike = all(part.state == dr.VarState.Literal and part[0] == own[0][0] for part in own)
        return type(array)(own[0][0]) if alike else array

    result = when(case == 0, partial(call, 0))
    for number in range(1, len(functions)):
        result = otherwise(case == number, partial(call, number), result)
    return cast(T, map_arrays(constant_if_alike, result, *results))
