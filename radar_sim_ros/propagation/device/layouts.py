"""Pass records into and out of kernels as flat tuples of arrays.

Dr.Jit takes far longer to read or build a nested record than such a tuple, and most records only go
from one kernel to the next. So a kernel returns its records *packed*. A packed record behaves like
any other, but builds its fields only when one that is not a flat array is used.
"""

from collections.abc import Sequence
from copy import copy
from functools import cache, cached_property
from typing import Any

from radar_sim_ros.base.backend import dr

_roles: dict[type, str] = dict.fromkeys((bool, int, float, str, type(None)), "plain")
"""How `list_arrays` treats each type."""
_roles[tuple] = "tuple"
_own_attribute = object.__getattribute__


class Unchanging:
    """A large `struct` that many kernels take, and whose fields are never set again.

    Its arrays are listed once.
    """

    @cached_property
    def listed(self) -> tuple[int, tuple[Any, ...]]:
        """The number of its layout, and its arrays."""
        layout: list[Any] = [type(self)]
        arrays: list[Any] = []
        list_arrays(_fields(self), layout, arrays)
        # Of an object that it has met before, Dr.Jit notes only that, and not which one it is.
        distinct = {id(array): array for array in arrays}
        if len(distinct) < len(arrays):
            layout += map(list(distinct).index, map(id, arrays))
        return number_of(tuple(layout)), tuple(distinct.values())


class Layout:
    """How to build a value from its flat arrays. Equal layouts are the same object."""

    def __init__(
        self,
        kind: Any,
        parts: "Sequence[tuple[Layout, int]]" = (),
        size: int = 0,
        value: Any = None,
    ) -> None:
        """`parts` has the layout of each item or field, and the index of its first array. `size` is
        the number of arrays. A constant has none, but a `value`."""
        self.kind, self.parts, self.size, self.value = kind, parts, size, value

    @cached_property
    def fields(self) -> "dict[str, tuple[Layout, int]]":
        """A record's `parts` by name."""
        return dict(zip(self.kind.__dataclass_fields__, self.parts, strict=True))

    @cached_property
    def packed_type(self) -> Any:
        return _packed_type(self.kind) if hasattr(self.kind, "__dataclass_fields__") else None

    def build(self, arrays: tuple[Any, ...], first: int = 0) -> Any:
        if self is FLAT_ARRAY:
            return arrays[first]
        if packed_type := self.packed_type:
            record = object.__new__(packed_type)
            object.__setattr__(record, "_packed", (self, arrays[first : first + self.size]))
            return record
        if self.kind is tuple:
            return tuple(self.items(arrays, first))
        if self.parts:
            return self.kind(*self.items(arrays, first))
        return self.kind and self.kind(self.value)

    def items(self, arrays: tuple[Any, ...], first: int = 0) -> list[Any]:
        return [part.build(arrays, first + start) for part, start in self.parts]


FLAT_ARRAY, NOTHING = Layout(dr.ArrayBase, size=1), Layout(None)
_layouts: dict[Any, Layout] = {}
_numbers: dict[tuple[Any, ...], int] = {}


def layout_of(result: Any, arrays: list[Any]) -> Layout:
    """Return the layout of a kernel's result, and append its flat arrays to `arrays`.

    A constant stays in the layout, with one lane. The next kernel is compiled for its value.
    """
    if result is None:
        return NOTHING
    if hasattr(result, "__dataclass_fields__"):
        items = _fields(result)
    elif isinstance(result, tuple) or dr.depth_v(result) > 1:
        items = list(result)
    elif result.state == dr.VarState.Literal:
        constant = Layout(type(result), value=result[0])
        return _layouts.setdefault((constant.kind, repr(constant.value)), constant)
    else:
        arrays.append(result)
        return FLAT_ARRAY
    kind, parts, size = tuple if isinstance(result, tuple) else type(result), [], 0
    for item in items:
        parts.append((part := layout_of(item, arrays), size))
        size += part.size
    return _layouts.setdefault((kind, *parts), Layout(kind, parts, size))


def list_arrays(values: Any, layout: list[Any], arrays: list[Any]) -> None:
    """Append the values' arrays to `arrays`, and all else that selects a recording to `layout`."""
    for value in values:
        kind = type(value)
        role = _roles.get(kind) or _role_of(kind)
        if role == "array":
            layout.append(role)
            arrays.append(value)
        elif role in ("packed", "unchanging"):
            own, found = _own_attribute(value, "_packed" if role == "packed" else "listed")
            layout.append((own,))
            arrays += found
        elif role == "plain":
            layout.append((kind, value))
        elif role == "tuple":
            layout.append(len(value))
            list_arrays(value, layout, arrays)
        else:
            layout.append(kind)
            list_arrays(_fields(value), layout, arrays)


def number_of(layout: tuple[Any, ...]) -> int:
    """Return a number that only this `layout` of `list_arrays` has."""
    return _numbers.setdefault(layout, len(_numbers))


def unpacked(value: Any) -> Any:
    """Return `value` with whole copies of its packed records, which themselves stay packed."""
    role = _role_of(type(value))
    if role == "tuple":
        return tuple(map(unpacked, value))
    if role == "packed":
        layout, arrays = _own_attribute(value, "_packed")
        value = layout.build(arrays)
    elif role == "record":
        value = copy(value)
    else:
        return value
    vars(value).update(
        {name: unpacked(getattr(value, name)) for name in value.__dataclass_fields__}
    )
    return value


def length_of_field(record: Any, name: str) -> int:
    """Return the number of items in a record's tuple, and leave the record packed."""
    if _role_of(type(record)) != "packed":
        return len(getattr(record, name))
    return len(_own_attribute(record, "_packed")[0].fields[name][0].parts)


def _fields(record: Any) -> list[Any]:
    return [getattr(record, name) for name in record.__dataclass_fields__]


@cache
def _packed_type(kind: type) -> type:
    """Return the subclass that a record has until its fields are built."""
    methods: dict[str, Any] = {
        "__new__": lambda _, *values, **named: kind(*values, **named),
        "__getattribute__": _packed_attribute,
        "__setattr__": lambda record, name, value: setattr(_unpack(record), name, value),
    }
    packed = type(kind.__name__, (kind,), methods)
    _roles[packed] = "packed"
    return packed


def _packed_attribute(record: Any, name: str) -> Any:
    layout, arrays = _own_attribute(record, "_packed")
    part, first = layout.fields.get(name, (None, 0))
    if part is FLAT_ARRAY or part is NOTHING:
        return part.build(arrays, first)
    return getattr(_unpack(record), name)


def _unpack(record: Any) -> Any:
    fields = _own_attribute(record, "__dict__")
    layout, arrays = fields.pop("_packed")
    fields.update(zip(layout.fields, layout.items(arrays), strict=True))
    object.__setattr__(record, "__class__", layout.kind)
    return record


def _role_of(kind: type) -> str:
    """A value of any type that is not known here goes to Dr.Jit, as an array does."""
    if kind not in _roles:
        role = "record" if hasattr(kind, "__dataclass_fields__") else "array"
        _roles[kind] = "unchanging" if issubclass(kind, Unchanging) else role
    return _roles[kind]
