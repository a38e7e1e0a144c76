"""Finding the `ar1` calls that a Lua script would make, and their arguments, without running it.

Variables, tables, arithmetic, branches, loops and the script's own functions are followed through
its syntax tree. Anything that would reach a file, the system or the device gives an `Unknown`.
"""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import tree_sitter_lua
from tree_sitter import Language, Node, Parser

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.ti.lua_values import (
    BINARY,
    LIBRARY,
    UNARY,
    LuaTable,
    Unknown,
    apply,
    is_true,
    number,
)

MAX_STEPS = 300_000
QUERIES = ("Read", "Get", "Is")
"""How the names of the `ar1` calls that return data start. The others return 0 for success."""
CONSTANTS = {"nil": None, "true": True, "false": False}

Scope = ChainMap[Any, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[Any, ...]
    line: int = field(compare=False)


@dataclass(frozen=True, eq=False)
class _Function:
    node: Node
    scope: Scope


class _Break(Exception):
    pass


class _Return(Exception):
    """Its arguments are the values returned."""


class _FrameStarted(Exception):
    pass


def find_calls(
    text: str, path: Path, wanted: re.Pattern[str], assumed: Mapping[str, float]
) -> list[Call]:
    """The `wanted` calls before the first frame starts. `assumed` stands in for unknown values."""
    root = Parser(Language(tree_sitter_lua.language())).parse(text.encode()).root_node
    _check_syntax(root, path)
    reader = _Reader(path, wanted, assumed)
    try:
        with suppress(_Return, _Break, _FrameStarted):
            reader.block(root, ChainMap())
    except RecursionError:
        raise UserError(f"{path}: its functions or expressions are nested too deeply") from None
    return reader.calls


def _check_syntax(root: Node, path: Path) -> None:
    """Studio's Lua 5.1 accepts any escape in a string, as in a Windows path."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            raise UserError(f"{path}: line {_line(node)}: not valid Lua")
        pending += [c for c in reversed(node.children) if c.has_error and c.type != "string"]


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def _field(node: Node, name: str) -> Node:
    return node.children_by_field_name(name)[0]


class _Reader:
    def __init__(self, path: Path, wanted: re.Pattern[str], assumed: Mapping[str, float]) -> None:
        self.calls: list[Call] = []
        self._path, self._wanted, self._assumed = path, wanted, assumed
        self._steps = 0
        self._unknown_conditions = 0
        self._included = False
        """Whether the script has loaded another, which may define any variable."""
        self._stores: list[tuple[Any, Any, Any]] = []
        """The mapping, key and earlier value of each assignment, so that it can be undone."""

    def block(self, node: Node | None, outer: Scope) -> Scope:
        self._step()
        scope = outer.new_child()
        for statement in _parts(node):
            self._statement(statement, scope)
        return scope

    def _step(self, *handled: Any) -> None:
        """Count one step, and more for any tables that it has to go through."""
        self._steps += 1 + sum(len(t.fields) // 16 for t in handled if isinstance(t, LuaTable))
        if self._steps > MAX_STEPS:
            raise UserError(f"{self._path}: is not configured within {MAX_STEPS:,} steps")

    def _statement(self, node: Node, scope: Scope) -> None:
        body = node.child_by_field_name("body")
        match node.type:
            case "variable_declaration":
                (inner,) = _parts(node)
                names, *values = _parts(inner) if inner.type == "assignment_statement" else [inner]
                self._bind(_parts(names), self._values(values[0], scope) if values else [], scope)
            case "assignment_statement":
                targets, expressions = _parts(node)
                found = self._values(expressions, scope)
                for target, value in zip(_parts(targets), _padded(found), strict=False):
                    self._assign(target, value, scope)
            case "function_declaration":
                if node.children[0].type == "local":
                    scope[_text(_field(node, "name"))] = None
                self._assign(_field(node, "name"), _Function(node, scope), scope)
            case "function_call":
                self._call(node, scope)
            case "do_statement":
                self.block(body, scope)
            case "if_statement":
                self._branch([node, *node.children_by_field_name("alternative")], scope)
            case "for_statement" | "while_statement" | "repeat_statement":
                with suppress(_Break):
                    self._loop(node, body, scope)
            case "break_statement":
                raise _Break
            case "return_statement":
                raise _Return(*(v for part in _parts(node) for v in self._values(part, scope)))
            case "goto_statement":
                raise UserError(f"{self._path}: line {_line(node)}: goto is not supported")

    def _bind(self, names: list[Node], values: list[Any], scope: Scope) -> None:
        scope.update(zip(map(_text, names), _padded(values), strict=False))

    def _assign(self, target: Node, value: Any, scope: Scope) -> None:
        if target.type == "identifier":
            name = _text(target)
            self._store(next((m for m in scope.maps if name in m), scope.maps[-1]), name, value)
            return
        table, key = self._table_and_key(target, scope)
        if isinstance(table, LuaTable) and isinstance(key, Unknown):
            for known in table.fields:
                self._store(table.fields, known, key)
        elif isinstance(table, LuaTable):
            self._store(table.fields, key, value)

    def _store(self, mapping: Any, key: Any, value: Any) -> None:
        self._stores.append((mapping, key, mapping.get(key)))
        mapping[key] = value

    def _branch(self, clauses: list[Node], scope: Scope) -> None:
        if not clauses:
            return
        clause, *later = clauses
        if clause.type == "else_statement":
            self.block(clause.child_by_field_name("body"), scope)
            return
        condition = self._value(_field(clause, "condition"), scope)
        branches = (
            lambda: self.block(clause.child_by_field_name("consequence"), scope),
            lambda: self._branch(later, scope),
        )
        if isinstance(condition, Unknown):
            self._follow_both(clause, condition, *branches)
        else:
            branches[not is_true(condition)]()

    def _follow_both(self, node: Node, cause: Unknown, *branches: Callable[[], object]) -> None:
        """Follow both branches of an unknown condition. Values that differ become unknown.

        If only one of them configures the device, the script is assumed to take that branch.
        """
        self._unknown_conditions += 1
        outcomes = [self._try_branch(branch) for branch in branches]
        configuring = [outcome for outcome in outcomes if outcome[0]]
        if any(calls != configuring[0][0] for calls, _, _ in configuring):
            raise UserError(
                f"{self._path}: line {_line(node)}: the configuration depends on {cause.origin}, "
                "which is known only when the script runs; give `board` or --board if that is "
                "the chip's number, or else keep one branch"
            )
        # A branch that exits early without configuring anything handles an error.
        taken = configuring or [outcome for outcome in outcomes if not outcome[2]] or outcomes
        self.calls += taken[0][0]
        changed = {place: change for _, changes, _ in taken for place, change in changes.items()}
        for place, (mapping, key, _) in changed.items():
            first, *others = (c[place][2] if place in c else mapping.get(key) for _, c, _ in taken)
            self._store(mapping, key, first if all(first == v for v in others) else cause)
        if all(exits := [leaving for _, _, leaving in taken]):
            same = all(leaving.args == exits[0].args for leaving in exits)
            raise exits[0] if same else _Return(cause)

    def _try_branch(self, branch: Callable[[], object]) -> tuple[list[Call], dict[Any, Any], Any]:
        """Run a branch and undo it. Return its calls, its assignments and how it exits."""
        calls, stores, leaving = len(self.calls), len(self._stores), None
        try:
            branch()
        except (_Return, _Break, _FrameStarted) as error:
            leaving = error
        changes = {(id(m), key): (m, key, m[key]) for m, key, _ in self._stores[stores:]}
        while len(self._stores) > stores:
            mapping, key, earlier = self._stores.pop()
            mapping[key] = earlier
        made, self.calls = self.calls[calls:], self.calls[:calls]
        return made, changes, leaving

    def _loop(self, node: Node, body: Node | None, scope: Scope) -> None:
        """A loop whose end is unknown is followed once."""
        if node.type == "for_statement":
            clause = _field(node, "clause")
            numeric = clause.type == "for_numeric_clause"
            names = [_field(clause, "name")] if numeric else _parts(_parts(clause)[0])
            for values in self._iterations(clause, numeric, scope):
                self._bind(names, values, inner := scope.new_child())
                self.block(body, inner)
            return
        condition, repeats = _field(node, "condition"), node.type == "repeat_statement"
        while True:
            unknown_before = self._unknown_conditions
            value = self._value(condition, self.block(body, scope) if repeats else scope)
            if isinstance(value, Unknown):
                self._follow_both(node, value, lambda: self.block(body, scope), lambda: None)
                return
            if is_true(value) == repeats:
                return
            if not repeats:
                self.block(body, scope)
            if self._unknown_conditions > unknown_before and _text(condition).strip("() ") in (
                "true",
                "false",
                "1",
            ):
                return

    def _iterations(self, clause: Node, numeric: bool, scope: Scope) -> Iterator[list[Any]]:
        if numeric:
            start, end, step = [*(self._value(n, scope) for n in _parts(clause)[1:]), 1.0][:3]
            if all(isinstance(value, float) for value in (start, end, step)):
                return ([n] for n in takewhile(lambda n: (end - n) * step >= 0, count(start, step)))
        elif isinstance(table := self._value(_parts(_parts(clause)[1])[0], scope), LuaTable):
            return ([key, value] for key, value in list(table.fields.items()) if value is not None)
        return iter([[Unknown(f"the loop at line {_line(clause)}")]])

    def _values(self, node: Node, scope: Scope) -> list[Any]:
        """Evaluate a list of expressions, the last of which may give several values."""
        parts = _parts(node)
        values = [self._value(part, scope) for part in parts[:-1]]
        return values + (self._results(parts[-1], scope) if parts else [])

    def _results(self, node: Node, scope: Scope) -> list[Any]:
        if node.type == "vararg_expression":
            return list(scope.get("...", ()))
        if node.type == "function_call":
            return self._call(node, scope)
        return [self._value(node, scope)]

    def _value(self, node: Node, scope: Scope) -> Any:
        self._step()
        where = f"the expression at line {_line(node)}"
        match node.type:
            case "number":
                return apply(number, [_text(node)], where)
            case "string":
                return "".join(map(_text, node.children_by_field_name("content")))
            case "identifier":
                name = _text(node)
                value = scope.get(name, Unknown(name) if self._included else None)
                return self._assumed.get(name, value) if isinstance(value, Unknown) else value
            case "parenthesized_expression":
                return self._value(_parts(node)[0], scope)
            case "function_call" | "vararg_expression":
                return next(_padded(self._results(node, scope)))
            case "function_definition":
                return _Function(node, scope)
            case "table_constructor":
                return self._table(node, scope)
            case "dot_index_expression" | "bracket_index_expression" | "method_index_expression":
                place = self._table_and_key(node, scope)
                return apply(lambda table, key: table.fields.get(key), place, _text(node)[:40])
            case "unary_expression":
                operand = self._value(_field(node, "operand"), scope)
                self._step(operand)
                return apply(UNARY.get(node.children[0].type), [operand], where)
            case "binary_expression":
                return self._binary(node, scope, where)
        return CONSTANTS.get(node.type, Unknown(where))

    def _binary(self, node: Node, scope: Scope, where: str) -> Any:
        sign = next(child.type for child in node.children if not child.is_named)
        left = self._value(_field(node, "left"), scope)
        if sign in ("and", "or") and not isinstance(left, Unknown):
            decided = is_true(left) == (sign == "or")
            return left if decided else self._value(_field(node, "right"), scope)
        return apply(BINARY.get(sign), [left, self._value(_field(node, "right"), scope)], where)

    def _table_and_key(self, node: Node, scope: Scope) -> list[Any]:
        """The table and the key of an index expression."""
        table, key = _parts(node)
        computed = node.type == "bracket_index_expression"
        return [self._value(table, scope), self._value(key, scope) if computed else _text(key)]

    def _table(self, node: Node, scope: Scope) -> LuaTable:
        table, listed, entries = LuaTable(), [], _parts(node)
        for entry in entries:
            key, value = entry.child_by_field_name("name"), _field(entry, "value")
            if key is not None:
                name = self._value(key, scope) if entry.children[0].type == "[" else _text(key)
                table.fields[name] = self._value(value, scope)
            elif entry == entries[-1]:
                listed += self._results(value, scope)
            else:
                listed.append(self._value(value, scope))
        table.fields |= {float(n): value for n, value in enumerate(listed, start=1)}
        return table

    def _call(self, node: Node, scope: Scope) -> list[Any]:
        callee = _field(node, "name")
        name, arguments = _text(callee), self._values(_field(node, "arguments"), scope)
        self._step(*arguments)
        if name.startswith("ar1."):
            return self._device_call(Call(name[4:], tuple(arguments), _line(node)))
        function = self._value(callee, scope)
        if name == "pcall" and arguments and isinstance(arguments[0], _Function):
            return [True, *self._script_call(arguments[0], arguments[1:])]
        if isinstance(function, _Function):
            if callee.type == "method_index_expression":
                arguments.insert(0, self._table_and_key(callee, scope)[0])
            return self._script_call(function, arguments)
        if name == "table.insert" and len(arguments) == 2 and isinstance(arguments[0], LuaTable):
            self._store(arguments[0].fields, len(arguments[0].listed()) + 1.0, arguments[1])
        if name in ("error", "os.exit"):
            raise _Return
        self._included |= name in ("dofile", "require", "loadfile")
        result = apply(LIBRARY.get(name), arguments, f"{name:.40}() at line {_line(node)}")
        return result if isinstance(result, list) else [result]

    def _device_call(self, call: Call) -> list[Any]:
        if call.name.startswith("StartFrame") and self.calls:
            raise _FrameStarted
        if self._wanted.fullmatch(call.name):
            self.calls.append(call)
        if call.name.startswith(QUERIES):
            return [Unknown(f"ar1.{call.name}() at line {call.line}")]
        return [0.0]

    def _script_call(self, function: _Function, arguments: list[Any]) -> list[Any]:
        node, scope = function.node, function.scope.new_child()
        if (name := node.child_by_field_name("name")) and name.type == "method_index_expression":
            scope["self"], *arguments = arguments or [None]
        names = [part for part in _parts(_field(node, "parameters")) if part.type == "identifier"]
        self._bind(names, arguments, scope)
        scope["..."] = arguments[len(names) :]
        try:
            self.block(node.child_by_field_name("body"), scope)
        except _Return as returned:
            return list(returned.args)
        return []


def _padded(values: list[Any]) -> Iterator[Any]:
    """The values and then nil for ever. After an unknown result, further ones are unknown too."""
    yield from values
    rest = values[-1] if values and isinstance(values[-1], Unknown) else None
    while True:
        yield rest
