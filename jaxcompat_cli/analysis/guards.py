"""Work out, for each release, the expressions with which code asks what JAX it is running on.

Nothing of the user's is executed: only the pure functions of `operations` are, on constants.
"""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from jaxcompat_cli.analysis.operations import (
    AN_ARRAY,
    FUNCTIONS,
    IMPORTED,
    METHODS,
    OPERATORS,
    PROBES,
    Something,
    attribute_of,
    call_method,
    is_of_an_array,
    operate,
    version_value,
    with_getattr,
)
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
from jaxcompat_cli.recorded.surface import EVERY, Name


class Context(Protocol):
    """What takes more than one expression to know."""

    def follow(self, imported: Outside) -> Value: ...

    def run(self, function: Function, arguments: tuple[Value, ...]) -> Value: ...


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
            if isinstance(item, IMPORTED):
                return apply(self._held, value)
        return value

    def _held(self, item: Any) -> Value:
        if is_of_an_array(item):  # Only the names of its attributes are known.
            return ANYTHING
        if isinstance(item, Ref):
            return version_value(item.name.path) or just(item)
        if not isinstance(item, Outside):
            return just(item)
        if item.path.endswith(".TYPE_CHECKING"):
            return just(False).gated(GATE)
        if item.importer is None:  # a builtin
            return just(item) if item.path in FUNCTIONS else ANYTHING
        if recorded := version_value(item.path):
            return recorded
        owner, _, attribute = item.path.rpartition(".")
        if recorded := version_value(owner):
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
        if type(node.op) not in OPERATORS or (left := self.constant(node.left)) is ANYTHING:
            return ANYTHING
        return operate(type(node.op).__name__, left, self.constant(node.right))

    def _Compare(self, node: ast.Compare) -> Value:
        links, left = [], self.constant(node.left)
        if left is ANYTHING and len(node.ops) == 1:
            return ANYTHING
        for op, side in zip(node.ops, node.comparators, strict=True):
            links.append(operate(type(op).__name__, left, left := self.constant(side)))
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
        if isinstance(func, ast.Attribute) and func.attr in METHODS:
            owner = self.value(func.value)
            if not any(isinstance(item, Outside) and item.path == "re" for _, item in owner.cases):
                if (owner := self._resolved(owner)) is ANYTHING:
                    return ANYTHING
                method = functools.partial(call_method, func.attr)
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
            is_array = is_probed and any(is_of_an_array(item) for _, item in value.cases)
            arguments.append(value if is_array else self._resolved(value))
            if arguments[-1] is ANYTHING and len(arguments) != 3:  # but for `getattr`'s default
                return ANYTHING
        return apply(lambda item: self._call(item, tuple(arguments)), self.value(node.func))

    def _call(self, callee: Any, arguments: tuple[Value, ...]) -> Value:
        path = callee.path if isinstance(callee, Outside) else ""
        if path == "builtins.getattr" and len(arguments) == 3:
            return apply(functools.partial(with_getattr, default=arguments[2]), *arguments[:2])
        if function := PROBES.get(path) or FUNCTIONS.get(path):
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
        stopped = operand if decided else just(Something(stop_at)).gated(operand.gate)
        results.append(stopped.within(going & (true if stop_at else false)))
        going &= false if stop_at else true
    last = operands[-1]
    if last.gate is None and not any(isinstance(item, Ref) for _, item in last.cases):
        last = ANYTHING
    return either(*results, last.within(going))
