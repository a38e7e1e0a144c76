"""Lua's values, operators and pure library functions, for working out a script's constants."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

LONGEST_STRING = 1000


@dataclass(frozen=True)
class Unknown:
    """A value that only a run of the script would give."""

    origin: str


class LuaTable:
    """Equal only to itself, as in Lua."""

    def __init__(self, fields: dict[Any, Any] | None = None) -> None:
        self.fields = fields or {}

    def listed(self) -> list[Any]:
        """The values at 1, 2, 3... up to the first nil."""
        values: list[Any] = []
        while (value := self.fields.get(len(values) + 1)) is not None:
            values.append(value)
        return values


def is_true(value: Any) -> bool:
    return value is not None and value is not False


def number(value: Any) -> float:
    if isinstance(value, str) and value.strip().lower().startswith("0x"):
        return float(int(value, 16))
    return float(value)


def _concatenate(left: Any, right: Any) -> str:
    parts = (part if isinstance(part, str) else f"{part:.14g}" for part in (left, right))
    return "".join(parts)[:LONGEST_STRING]


def _numeric(function: Callable[..., Any]) -> Callable[..., float]:
    return lambda *values: float(function(*map(number, values)))


def _length(value: Any) -> float:
    return float(len(value if isinstance(value, str) else value.listed()))


BINARY: dict[str, Callable[..., Any]] = {
    "+": _numeric(operator.add),
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "//": _numeric(operator.floordiv),
    "%": _numeric(operator.mod),
    "^": _numeric(math.pow),
    "==": operator.eq,
    "~=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "..": _concatenate,
}
UNARY: dict[str, Callable[..., Any]] = {
    "-": _numeric(operator.neg),
    "not": lambda value: not is_true(value),
    "#": _length,
}
LIBRARY: dict[str, Callable[..., Any]] = {
    **{
        f"math.{name}": _numeric(getattr(math, name))
        for name in ("floor", "ceil", "sqrt", "pow", "fmod", "log", "log10", "exp", "sin", "cos")
    },
    "math.abs": _numeric(abs),
    "math.min": _numeric(min),
    "math.max": _numeric(max),
    "tonumber": number,
    "tostring": lambda value: _concatenate(value, ""),
    "table.getn": _length,
    "unpack": LuaTable.listed,
    "table.unpack": LuaTable.listed,
    "ipairs": lambda table: LuaTable({float(n): v for n, v in enumerate(table.listed(), start=1)}),
    "pairs": lambda table: LuaTable(dict(table.fields)),
}
"""`pairs` and `ipairs` give the table that a loop goes through. A list is several results."""


def apply(function: Callable[..., Any] | None, values: list[Any], origin: str) -> Any:
    """The result, which is unknown if a value is, or if Lua would stop with an error."""
    for value in values:
        if isinstance(value, Unknown):
            return value
    try:
        return function(*values) if function else Unknown(origin)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return Unknown(origin)
