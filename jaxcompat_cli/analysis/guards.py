"""Work out, for each release, the expressions with which code asks what JAX it is running on.

Nothing of the user's is executed: only the few pure functions named here are, on constants.
"""

from __future__ import annotations

import ast
import functools
import json
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxcompat_cli.analysis.values import (
    ANYTHING,
    GATE,
    LONGEST,
    UNKNOWN,
    Function,
    Outside,
    Ref,
    Scope,
    Value,
    apply,
    either,
    just,
)
from jaxcompat_cli.files.syntax import last_word
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.spellings import FEATURES
from jaxcompat_cli.recorded.surface import EVERY, Name, Signature

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: lambda a, b: a is b if b is None or isinstance(b, bool) else UNKNOWN,
    ast.IsNot: lambda a, b: a is not b if b is None or isinstance(b, bool) else UNKNOWN,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.Add: operator.add,
    ast.Mult: lambda a, b: a * b if abs(a) + abs(b) < 10**9 else UNKNOWN,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{f.__name__}": f for f in (bool, float, int, len, str)},
    **dict.fromkeys(["builtins.list", "builtins.tuple"], tuple),
    "builtins.map": lambda f, items: tuple(map(_FUNCTIONS[f.path], items)),
    "packaging.specifiers.SpecifierSet": SpecifierSet,
    "re.findall": re.findall,
    "re.split": re.split,
    **dict.fromkeys(
        [
            "distutils.version.LooseVersion",
            "looseversion.LooseVersion",
            "packaging.version.Version",
            "packaging.version.parse",
            "pkg_resources.parse_version",
        ],
        Version,
    ),
}
_ATTRIBUTES: dict[type, set[str]] = {
    Version: {"base_version", "major", "micro", "minor", "public", "release"},
    Signature: {"parameters"},
}
_METHODS: dict[str, type] = {
    **dict.fromkeys(["isdigit", "join", "partition", "rsplit", "split", "startswith"], str),
    "contains": SpecifierSet,
    "keys": frozenset,
}
_FEATURES = {f"jaxcompat.features.{field}": row for field, row in FEATURES.items()}
AN_ARRAY = just(Ref(surface.ARRAY, None))
IMPORTERS = ("importlib.import_module", "pytest.importorskip")


class Context(Protocol):
    """What takes more than one expression to know."""

    def follow(self, imported: Outside) -> Value: ...

    def run(self, function: Function, arguments: tuple[Value, ...]) -> Value: ...


class _Listing(NamedTuple):
    """What `dir` gives for one of JAX's objects."""

    name: Name


class _Something(NamedTuple):
    """A value of which only the truth is known."""

    truth: bool

    def __bool__(self) -> bool:
        return self.truth


_IMPORTED = (Outside, Ref)
_OPAQUE = (Function, Outside, Ref, _Listing, _Something)


def is_jax(path: object) -> bool:
    return isinstance(path, str) and path.partition(".")[0] in surface.ROOTS


@functools.cache
def _recorded(path: str) -> Value | None:
    """The value of a version constant."""
    if path == "jaxcompat.jax_version":
        return apply(Version, _recorded("jax.__version__") or ANYTHING)
    if feature := _FEATURES.get(path):
        specifier, there, elsewhere = feature
        releases = surface.admitted(specifier)
        return Value(((releases, there), (EVERY & ~releases, elsewhere)), GATE)
    if not any(texts := surface.column("versions", path)):
        return None
    return apply(json.loads, Value(tuple(surface.runs(text or UNKNOWN for text in texts)), GATE))


def _if_present(name: Name, present: Any, absent: Value) -> Value:
    value = either(just(present).within(~name.missing), absent.within(name.missing))
    return value.gated(frozenset([name.path]))


def _compare(op: type, left: Any, right: Any) -> Any:
    if isinstance(right, _Listing) and op in (ast.In, ast.NotIn):
        name = right.name.child(left)
        hidden = name.missing | name.deprecated  # Only `__getattr__` has the deprecated ones.
        return Value(((EVERY & ~hidden, op is ast.In), (hidden, op is ast.NotIn)), GATE)
    if isinstance(left, Version) and isinstance(right, str) and op not in (ast.Eq, ast.NotEq):
        right = Version(right)  # LooseVersion allows this.
    opaque = (Outside, _Something) if op in (ast.Is, ast.IsNot) else _OPAQUE
    if isinstance(left, opaque) or isinstance(right, opaque):
        return UNKNOWN
    return _OPERATORS[op](left, right)


@functools.lru_cache(maxsize=256)  # A project repeats a few tests, and each has a case per release.
def _operate(op: str, left: Value, right: Value) -> Value:
    return apply(functools.partial(_compare, getattr(ast, op)), left, right)


def attribute_of(attribute: str, item: Any) -> Any:
    if isinstance(item, Ref):
        if attribute == "__dict__":
            return _Listing(item.name)
        return Ref(item.name.child(attribute), item.origin)
    if isinstance(item, Outside):
        return item.child(attribute)
    return getattr(item, attribute) if attribute in _ATTRIBUTES[type(item)] else UNKNOWN


def _method(name: str, item: Any, *arguments: Any) -> Any:
    if not isinstance(item, _METHODS[name]):
        return UNKNOWN
    return item if name == "keys" else getattr(item, name)(*arguments)


def _signature(item: Ref) -> Value:
    return Value(tuple(surface.runs(s or UNKNOWN for s in item.name.signatures)), GATE)


def _getattr(item: Ref, attribute: str, default: Value | None = None) -> Any:
    found = Ref(item.name.child(attribute), item.origin)
    return found if default is None else _if_present(found.name, found, default)


def _is_of_an_array(item: object) -> bool:
    return isinstance(item, Ref) and not item.origin and item.name.path.startswith("jax.Array")


def _is_callable(name: Name) -> Any:
    """An array's `device` was a method, and is now an attribute."""
    if not (name.raising and name.path.startswith(f"{surface.ARRAY.path}.")):
        return True
    return Value(((name.raising, False), (EVERY & ~name.raising, True)), GATE)


def _find_spec(path: str) -> Any:
    return _if_present(surface.module(path), True, just(None)) if is_jax(path) else UNKNOWN


_PROBES: dict[str, Callable[..., Any]] = {
    "builtins.dir": lambda item: _Listing(item.name),
    "builtins.vars": lambda item: _Listing(item.name),
    "builtins.callable": lambda item: False if item is None else _is_callable(item.name),
    "builtins.getattr": _getattr,
    "builtins.hasattr": lambda item, name: _if_present(item.name.child(name), True, just(False)),
    "inspect.signature": _signature,
    "importlib.util.find_spec": _find_spec,
    **dict.fromkeys(
        ["importlib.metadata.version", "importlib_metadata.version"],
        lambda path: (is_jax(path) and _recorded(f"{path}.__version__")) or UNKNOWN,
    ),
    **dict.fromkeys(
        IMPORTERS, lambda path: Ref(surface.module(path), None) if is_jax(path) else UNKNOWN
    ),
}


def by_node_type(cls: type) -> dict[type, Callable[..., Any]]:
    """The method `_Name` deals with `ast.Name`, and so on."""
    words = [word for word in dir(ast) if word[0].isupper()]
    return {getattr(ast, w): getattr(cls, f"_{w}") for w in words if hasattr(cls, f"_{w}")}


class Evaluator:
    def __init__(self, context: Context, scope: Scope) -> None:
        self.context = context
        self.scope = scope

    def value(self, node: ast.expr | None) -> Value:
        """What the expression gives. Imported names stay names, so that aliases can be followed."""
        if node is None:
            return just(None)
        method = _EVALUATORS.get(type(node))
        return method(self, node) if method else ANYTHING

    def constant(self, node: ast.expr | None) -> Value:
        """Like `value`, but an imported name gives what it holds, where that is known."""
        return self._resolved(self.value(node))

    def dotted(self, node: ast.expr) -> str:
        """The full name of a builtin or of something imported, or an empty string."""
        cases = self.value(node).cases if isinstance(node, ast.Name | ast.Attribute) else ()
        return next((item.path for _, item in cases if isinstance(item, Outside)), "")

    def _resolved(self, value: Value) -> Value:
        for _, item in value.cases:
            if isinstance(item, _IMPORTED):
                return apply(self._held, value)
        return value

    def _held(self, item: Any) -> Value:
        if _is_of_an_array(item):  # Only the names of its attributes are known.
            return ANYTHING
        if isinstance(item, Ref):
            return _recorded(item.name.path) or just(item)
        if not isinstance(item, Outside):
            return just(item)
        if item.path.endswith(".TYPE_CHECKING"):
            return just(False).gated(GATE)
        if item.importer is None:  # a builtin
            return just(item) if item.path in _FUNCTIONS else ANYTHING
        if recorded := _recorded(item.path):
            return recorded
        owner, _, attribute = item.path.rpartition(".")
        if recorded := _recorded(owner):
            return apply(functools.partial(attribute_of, attribute), recorded)
        followed = self.context.follow(item)
        return apply(lambda x: self._held(x) if isinstance(x, Ref) else x, followed)

    def _Constant(self, node: ast.Constant) -> Value:
        return just(node.value)

    def _Name(self, node: ast.Name) -> Value:
        if node.id == "TYPE_CHECKING":
            return just(False).gated(GATE)
        return self.scope.get(node.id) or just(Outside(f"builtins.{node.id}"))

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        return self.value(node.value)

    def _Attribute(self, node: ast.Attribute) -> Value:
        if (owner := self.value(node.value)) is ANYTHING:
            return ANYTHING
        return apply(functools.partial(attribute_of, node.attr), owner)

    def _Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> Value:
        if len(node.elts) > LONGEST:
            return ANYTHING
        if all(isinstance(item, ast.Constant) for item in node.elts):
            return just(tuple([item.value for item in node.elts]))  # type: ignore[attr-defined]
        return apply(lambda *items: items, *map(self.constant, node.elts))

    _List = _Set = _Tuple

    def _Subscript(self, node: ast.Subscript) -> Value:
        if (whole := self.constant(node.value)) is ANYTHING:
            return ANYTHING
        whole = apply(lambda x: x if type(x) in (str, tuple) else UNKNOWN, whole)
        if isinstance(part := node.slice, ast.Slice):
            bounds = map(self.constant, (part.lower, part.upper, part.step))
            return apply(lambda items, *ends: items[slice(*ends)], whole, *bounds)
        return apply(operator.getitem, whole, self.constant(part))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        operand = self.constant(node.operand)
        if isinstance(node.op, ast.Not):
            return apply(lambda x: UNKNOWN if isinstance(x, Outside) else not x, operand)
        return apply(operator.neg, operand) if isinstance(node.op, ast.USub) else ANYTHING

    def _BinOp(self, node: ast.BinOp) -> Value:
        if type(node.op) not in _OPERATORS or (left := self.constant(node.left)) is ANYTHING:
            return ANYTHING
        return _operate(type(node.op).__name__, left, self.constant(node.right))

    def _Compare(self, node: ast.Compare) -> Value:
        links, left = [], self.constant(node.left)
        if left is ANYTHING and len(node.ops) == 1:
            return ANYTHING
        for op, side in zip(node.ops, node.comparators, strict=True):
            links.append(_operate(type(op).__name__, left, left := self.constant(side)))
        return links[0] if len(links) == 1 else _short_circuit(links, stop_at=False)

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        operands = [self.constant(operand) for operand in node.values]
        return _short_circuit(operands, stop_at=isinstance(node.op, ast.Or))

    def _IfExp(self, node: ast.IfExp) -> Value:
        test = self.constant(node.test)
        true, false = test.truth()
        sides = self.value(node.body).within(true), self.value(node.orelse).within(false)
        return either(*sides).gated(test.gate)

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        loop, *others = node.generators
        items = self.constant(loop.iter)
        if others or items is ANYTHING or not isinstance(target := loop.target, ast.Name):
            return ANYTHING
        inner = Evaluator(self.context, self.scope.inner(node))

        def each(parts: Sequence[Any]) -> Any:
            results = []
            for part in parts:
                inner.scope.names[target.id] = just(part)
                tests = [inner.constant(test).gated(GATE).truth() for test in loop.ifs]
                if any(true and false for true, false in tests):
                    return UNKNOWN
                if all(true for true, _ in tests):
                    results.append(inner.constant(node.elt))
            return apply(lambda *values: values, *results)

        return apply(each, items)

    _GeneratorExp = _ListComp

    def jax_name(self, node: ast.expr | None) -> Name | None:
        """The one thing of JAX's that `a.b.c` is in every release. Much faster than `value`."""
        if isinstance(node, ast.Attribute):
            owner = self.jax_name(node.value)
            return owner and owner.child(node.attr)
        value = self.scope.get(node.id) if isinstance(node, ast.Name) else None
        item = value.cases[0][1] if value and len(value.cases) == 1 else None
        return item.name if isinstance(item, Ref) else None

    def _Call(self, node: ast.Call) -> Value:
        if (callee := self.jax_name(node.func)) and callee.gives_array:
            return AN_ARRAY
        if node.keywords:
            return ANYTHING
        func = node.func
        if isinstance(func, ast.Attribute) and func.attr in _METHODS:
            owner = self.value(func.value)
            if not any(isinstance(item, Outside) and item.path == "re" for _, item in owner.cases):
                if (owner := self._resolved(owner)) is ANYTHING:
                    return ANYTHING
                method = functools.partial(_method, func.attr)
                return apply(method, owner, *map(self.constant, node.args))
        # Most calls are to JAX or to a method, and those are turned away before any work.
        while isinstance(func, ast.Attribute):
            func = func.value
        root = self._Name(func) if isinstance(func, ast.Name) else ANYTHING
        if root is ANYTHING or isinstance(root.cases and root.cases[0][1], Ref):
            return ANYTHING
        arguments: list[Value] = []
        for argument in node.args:
            value = self.value(argument)
            is_probed = last_word(node.func) in ("callable", "getattr", "hasattr") and not arguments
            is_array = is_probed and any(_is_of_an_array(item) for _, item in value.cases)
            arguments.append(value if is_array else self._resolved(value))
            if arguments[-1] is ANYTHING and len(arguments) != 3:  # but for `getattr`'s default
                return ANYTHING
        return apply(lambda item: self._call(item, tuple(arguments)), self.value(node.func))

    def _call(self, callee: Any, arguments: tuple[Value, ...]) -> Value:
        path = callee.path if isinstance(callee, Outside) else ""
        if path == "builtins.getattr" and len(arguments) == 3:
            return apply(functools.partial(_getattr, default=arguments[2]), *arguments[:2])
        if function := _PROBES.get(path) or _FUNCTIONS.get(path):
            return apply(function, *arguments)
        if any(item is UNKNOWN for argument in arguments for _, item in argument.cases):
            return ANYTHING
        return apply(
            lambda f: self.context.run(f, arguments) if isinstance(f, Function) else UNKNOWN,
            self._held(callee),
        )


_EVALUATORS: dict[type, Callable[[Evaluator, Any], Value]] = by_node_type(Evaluator)


def _short_circuit(operands: list[Value], stop_at: bool) -> Value:
    """`or` stops at the first true operand, and `and` at the first false one."""
    if all(operand.gate is None for operand in operands):
        return ANYTHING
    results, going = [], EVERY
    for operand in operands[:-1]:
        true, false = operand.truth()
        decided = operand.gate is not None and not true & false
        stopped = operand if decided else just(_Something(stop_at)).gated(operand.gate)
        results.append(stopped.within(going & (true if stop_at else false)))
        going &= false if stop_at else true
    last = operands[-1]
    if last.gate is None and not any(isinstance(item, Ref) for _, item in last.cases):
        last = ANYTHING
    return either(*results, last.within(going))
