"""Pass a kernel its arguments, and write its IR the first time that it meets their types.

Arrays, integers and floats become symbols, also within tuples and frozen dataclasses. None, bools
and keyword arguments stay as they are, so each of their values gives other machine code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, is_dataclass
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.compiler.arrays import OUT_OF_BOUNDS, Array
from radar_sim_ros.base.compiler.symbols import INT, WEAK, Code, Value, writing

Words = list[Any]
"""The numbers that a launch passes: the items along each axis, and then the arguments."""
_compiling = Lock()


@dataclass(frozen=True)
class Source:
    """The IR of a function `@items`, which returns whether an index was out of bounds."""

    text: str
    types: tuple[str, ...]
    """Of its parameters, one for each of the `Words`."""


@dataclass(frozen=True, eq=False)
class Target:
    """A kind of processor that runs kernels."""

    array_type: type
    address: Callable[[Any], int]
    """Of an array's first entry."""
    items: Callable[[list[Value]], Iterator[list[Value]]]
    """Given the items along each axis, loops over the indices of those that one call runs."""
    load: Callable[[Source], Callable[[tuple[int, ...], Words], None]]
    atomic: bool = False
    checked: bool = False
    """See `Code`."""
    _kernels: dict[Any, Any] = field(default_factory=dict)
    _layouts: dict[Any, object] = field(default_factory=dict)
    """A token for each layout of a dataclass, which is quicker to look up."""
    _records: WeakKeyDictionary[Any, tuple[object, Words]] = field(
        default_factory=WeakKeyDictionary
    )

    def run(self, kernel: Any, shape: Any, /, *arguments: Any, **constants: Any) -> None:
        """Call `kernel(*index, *arguments, **constants)` for each index within `shape`.

        An array that the kernel changes must not overlap another argument.
        """
        shape = shape if isinstance(shape, tuple) else (shape,)
        if 0 in shape:
            return
        layout, words = [kernel, len(shape), *constants.items()], list(shape)
        self._flatten(arguments, layout, words)
        if (launch := self._kernels.get(key := tuple(layout))) is None:
            with _compiling:
                if key not in self._kernels:
                    source = self._source(kernel, shape, arguments, constants)
                    self._kernels[key] = self.load(source)
            launch = self._kernels[key]
        launch(shape, words)

    def _flatten(self, values: Any, layout: list[Any], words: Words) -> None:
        for value in values:
            kind = type(value)
            if kind is self.array_type:
                shape, strides = value.shape, value.strides
                layout += value.dtype, len(shape), strides[-1] == value.itemsize or shape[-1] < 2
                words.append(self.address(value))
                words += shape + strides
            elif kind is int or kind is float:
                layout.append(kind)
                words.append(value)
            elif value is None or kind is bool:
                layout.append(value)
            elif isinstance(value, tuple):
                layout += kind, len(value)
                self._flatten(value, layout, words)
            elif isinstance(value, np.generic):
                self._flatten([value.item()], layout, words)
            elif hasattr(kind, "__dataclass_fields__"):
                token, own = self._records.get(value) or self._record(value)
                layout += kind, token
                words += own
            else:
                raise TypeError(f"a kernel cannot take a {kind.__name__} on this device")

    def _record(self, record: Any) -> tuple[object, Words]:
        """A dataclass is frozen, so it is read once."""
        layout, words = list[Any](), Words()
        self._flatten(vars(record).values(), layout, words)
        token = self._layouts.setdefault(tuple(layout), object())
        return self._records.setdefault(record, (token, words))

    def _source(self, kernel: Any, shape: Any, arguments: Any, constants: Any) -> Source:
        code, parameters = Code(self.atomic, self.checked), list[Value]()
        writing.append(code)
        try:
            sizes, symbols = _symbols((shape, arguments), parameters)
            for index in self.items(list(sizes)):
                kernel(*index, *symbols, **constants)
        finally:
            writing.clear()
        listed = ", ".join(f"{p.kind} {'noalias ' * (p.kind == 'ptr')}{p.name}" for p in parameters)
        lines = [*code.declarations, f"define internal i1 @items({listed}) alwaysinline {{"]
        lines += ["start:", *code.storage, *code.lines, "ret i1 false"]
        lines += [f"{OUT_OF_BOUNDS}:", "ret i1 true", "}"]
        return Source("\n".join(lines), tuple(own.kind.strip() for own in parameters))


def _symbols(value: Any, parameters: list[Value]) -> Any:
    """Return `value` as the kernel sees it, and add its `parameters` in the order of its words."""

    def parameter(kind: str) -> Value:
        parameters.append(Value(kind, f"%p{len(parameters)}"))
        return parameters[-1]

    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return parameter(INT if isinstance(value, int) else WEAK)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_symbols(own, parameters) for own in value])
    if is_dataclass(type(value)):
        record = object.__new__(type(value))
        vars(record).update({name: _symbols(own, parameters) for name, own in vars(value).items()})
        return record
    start, (shape, strides) = parameter("ptr"), _symbols((value.shape, value.strides), parameters)
    if value.strides[-1] == value.itemsize or value.shape[-1] < 2:
        strides = *strides[:-1], value.itemsize  # The last axis can then fill vectors.
    return Array(start.name, value.dtype, shape, strides)
