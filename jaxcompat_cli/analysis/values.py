"""What a variable may hold in each release, and the scopes that hold the variables."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.recorded.surface import EVERY, RELEASES, Name

UNKNOWN: Any = object()
_MOST_CASES = 2 * len(RELEASES)
LONGEST = 64  # items of a tuple or characters of a string; a version is shorter


@dataclass(eq=False)
class Origin:
    """One name of one import statement."""

    statement: ast.Import | ast.ImportFrom
    alias: ast.alias
    block: Block
    scope: Scope
    live: int  # the releases that run the statement


class Ref(NamedTuple):
    """An object of JAX's, and the import that it was reached through."""

    name: Name
    origin: Origin | None


class Outside(NamedTuple):
    """Something imported from elsewhere, by the file at `importer`. Dots lead a relative path."""

    path: str
    importer: Path | None = None

    def child(self, attribute: str) -> Outside:
        return Outside(f"{self.path}{'.' * (self.path[-1] != '.')}{attribute}", self.importer)


class Function(NamedTuple):
    node: ast.FunctionDef
    scope: Scope
    block: Block


class Value(NamedTuple):
    """Each case gives some releases and what they may hold. Cases may overlap.

    `gate` is None unless the value follows from which JAX is installed. Only then does a test of
    it rule code out: `DEBUG = False` may be changed from anywhere. It holds the names probed.
    """

    cases: tuple[tuple[int, Any], ...]
    gate: frozenset[str] | None = None

    def within(self, releases: int) -> Value:
        if releases == EVERY:
            return self
        cases = [(mask & releases, item) for mask, item in self.cases if mask & releases]
        return Value(tuple(cases), self.gate)

    def gated(self, gate: frozenset[str] | None) -> Value:
        if gate is None or gate == self.gate:
            return self
        return Value(self.cases, gate | self.gate if self.gate else gate)

    def truth(self) -> tuple[int, int]:
        """The releases where it may be true, and those where it may be false."""
        if self.gate is None:
            return EVERY, EVERY
        true = false = 0
        for mask, item in self.cases:
            undecided = item is UNKNOWN or isinstance(item, Outside)
            true |= mask if undecided or item else 0
            false |= mask if undecided or not item else 0
        unbound = EVERY & ~(true | false)
        return true | unbound, false | unbound


def just(item: Any) -> Value:
    return Value(((EVERY, item),))


ANYTHING = just(UNKNOWN)
GATE = frozenset[str]()


def joint_gate(gates: Iterable[frozenset[str] | None]) -> frozenset[str] | None:
    present = [gate for gate in gates if gate is not None]
    return GATE.union(*present) if present else None


def either(*values: Value) -> Value:
    if len(values) == 1:
        return values[0]
    merged: dict[tuple[type, Any], int] = {}
    for value in values:
        for mask, item in value.cases:
            merged[type(item), item] = merged.get((type(item), item), 0) | mask
    if len(merged) > _MOST_CASES:  # Keeps time linear. JAX's objects are the last to be dropped.
        kept = [key for key in merged if key[0] is Ref][: len(RELEASES)]
        merged = {**{key: merged[key] for key in kept}, (object, UNKNOWN): EVERY}
    cases = tuple([(mask, item) for (_, item), mask in merged.items()])
    value = Value(cases, joint_gate([value.gate for value in values]))
    return ANYTHING if value == ANYTHING else value


def apply(function: Callable[..., Any], *values: Value) -> Value:
    """Call `function` on each combination of cases that some release has."""
    combinations: list[tuple[int, tuple[Any, ...]]] = [(EVERY, ())]
    for value in values:
        if value is ANYTHING:
            return ANYTHING
        combinations = [
            (mask & other, (*items, item))
            for mask, items in combinations
            for other, item in value.cases
            if mask & other
        ]
        if len(combinations) > _MOST_CASES:
            return ANYTHING
    outcome = either(*[_call(function, items).within(mask) for mask, items in combinations])
    for value in values:
        outcome = outcome.gated(value.gate)
    return outcome


def _call(function: Callable[..., Any], items: tuple[Any, ...]) -> Value:
    try:
        result = UNKNOWN if UNKNOWN in items else function(*items)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error):
        return ANYTHING
    if isinstance(result, Value):
        return result
    result = tuple(result) if type(result) is list else result
    too_long = type(result) in (str, tuple) and _size(result) > LONGEST
    return ANYTHING if too_long or result is UNKNOWN else just(result)


def _size(item: Any) -> int:
    if type(item) is tuple:
        return 1 + sum([_size(part) if type(part) is tuple else 1 for part in item])
    return len(item)


@dataclass(eq=False)
class Scope:
    node: ast.AST | None  # None for a module
    file: Path
    parent: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)
    declared: dict[str, Scope] = field(default_factory=dict)  # by `global` and `nonlocal`
    stars: list[Ref] = field(default_factory=list)  # the modules of `from jax... import *`

    def inner(self, node: ast.AST) -> Scope:
        """Code nested in a class body does not see the class's variables."""
        visible = self.parent if isinstance(self.node, ast.ClassDef) else self
        return Scope(node, self.file, visible)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def binds(self, name: str) -> bool:
        return any(name in scope.names for scope in self.outwards())

    def get(self, name: str) -> Value | None:
        scope = self.declared.get(name, self)
        while name not in scope.names:
            if scope.parent is None:
                return scope._starred(name) if scope.stars else None
            scope = scope.parent
        return scope.names[name]

    def _starred(self, name: str) -> Value | None:
        for star in reversed(self.stars):
            if (child := star.name.child(name)).missing != EVERY and not name.startswith("_"):
                return just(Ref(child, star.origin))
        return None
