"""The half of the walk that reads statements: imports, scopes and control flow."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jaxcompat_cli.analysis.expressions import ExpressionWalker
from jaxcompat_cli.analysis.flow import Handler
from jaxcompat_cli.analysis.guards import Context
from jaxcompat_cli.analysis.operations import is_jax
from jaxcompat_cli.analysis.values import (
    ANYTHING,
    Function,
    Origin,
    Outside,
    Ref,
    Scope,
    Value,
    joint_gate,
    just,
)
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.syntax import last_word, module_of, parameters, variable_of
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.surface import EVERY, Name

_NEVER_RETURN = {"builtins.exit", "builtins.quit", "pytest.skip", "pytest.xfail", "sys.exit"}
_SWALLOW = {"assertRaises", "assertRaisesRegex", "raises", "suppress"}
_ONLY_ASK = {"Version", "dir", "getattr", "hasattr", "parse", "parse_version"}
_SKIPS_WHEN = {"skipif": True, "skipIf": True, "skipUnless": False}


class Walker(ExpressionWalker):
    def __init__(self, context: Context, scope: Scope, live: int = EVERY) -> None:
        super().__init__(context, scope, live)
        self.returned: list[Value] = []
        self._postponed = False  # whether annotations go unevaluated

    def module(self, block: Block) -> None:
        """A cell that raises does not stop the next one."""
        self.block, self.live = block, EVERY
        self.each(block.tree.body)

    def _origin(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Origin:
        origin = Origin(node, alias, self.block, self.scope, self.live)
        self.uses.imports.append(origin)
        return origin

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            root = alias.name.partition(".")[0]
            path = alias.name if alias.asname else root
            origin = self._origin(node, alias)
            if is_jax(path):
                self.judge(surface.module(alias.name), alias, origin, "ModuleNotFoundError")
                self.bind(alias.asname or root, just(Ref(surface.module(path), origin)))
            else:
                self.bind(alias.asname or root, just(Outside(path, self.scope.file)))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        path = "." * node.level + (node.module or "")
        if path == "__future__":
            self._postponed |= any(alias.name == "annotations" for alias in node.names)
        for alias in node.names:
            variable = alias.asname or alias.name
            if not is_jax(path):
                self.bind(variable, just(Outside(path, self.scope.file).child(alias.name)))
                continue
            module, origin = surface.module(path), self._origin(node, alias)
            if alias.name == "*":
                self.judge(module, alias, origin, "ModuleNotFoundError")
                self.scope.stars.append(Ref(module, origin))
                self.has_star_import = True
                continue
            name = module.child(alias.name)
            if module.missing:
                self.is_handled("ModuleNotFoundError", name.path, module.missing)
            self.judge(name, alias, origin, "ImportError")
            self.bind(variable, just(Ref(name, origin)))

    def _Assign(self, node: ast.Assign) -> None:
        live, count = self.live, len(self.uses.gates)
        self._assign(node.targets, node.value)
        if len(self.uses.gates) > count and type(node.value) in (ast.IfExp, ast.BoolOp, ast.Call):
            self._note_choice(node, live)

    def _note_choice(self, node: ast.stmt, live: int, sides: tuple[int, int] | None = None) -> None:
        is_elif = self.block.text.startswith("elif", self.block.span(node)[0])
        stands_alone = not is_elif and not isinstance(self.scope.node, ast.ClassDef)
        variables = _only_binds(node) if stands_alone and not self._does_without(node) else None
        self.note_gate(node, live, sorted(variables or ()), None if is_elif else sides)

    def _does_without(self, node: ast.stmt) -> bool:
        """Whether a handler has a stand-in of its own, which may be for when JAX is absent."""
        clauses = (part for part in ast.walk(node) if isinstance(part, ast.ExceptHandler))
        sources = (s.value for clause in clauses for s in clause.body if isinstance(s, ast.Assign))
        cases = (case for source in sources for case in self.evaluate.value(source).cases)
        return not all(isinstance(item, Ref) for _, item in cases)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self._assign([node.target], node.value)
        if not self._postponed and isinstance(self.scope.node, ast.ClassDef | None):
            self.visit(node.annotation)

    def _assign(self, targets: Sequence[ast.expr], source: ast.expr) -> None:
        self.visit(source)
        value = ANYTHING
        kinds = set(map(type, targets))
        if ast.Tuple in kinds or ast.List in kinds:
            value = self.evaluate.constant(source)
        elif ast.Name in kinds:
            value = self.evaluate.value(source)
        if type(source) in (ast.List, ast.Set) and value.gate is None:
            value = ANYTHING  # It may yet be appended to.
        for target in targets:
            self.assign(target, value)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self.each([node.value, node.target])

    def _TypeAlias(self, node: Any) -> None:
        self.visit(node.name)  # Python evaluates the rest only on request.

    def _Global(self, node: ast.Global | ast.Nonlocal) -> None:
        _, *outer = self.scope.outwards()
        for name in node.names if outer else ():
            holders = (s for s in outer if name in s.names and isinstance(node, ast.Nonlocal))
            self.scope.declared[name] = next(holders, outer[-1])

    _Nonlocal = _Global

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        live = self._decorated(node.decorator_list)
        self.each([*node.args.defaults, *node.args.kw_defaults])
        if not self._postponed:
            self.each([*(p.annotation for p in parameters(node.args)), node.returns])
        self.defer(node, live)
        if isinstance(node, ast.FunctionDef) and all(map(_is_cache, node.decorator_list)):
            self.bind(node.name, just(Function(node, self.scope, self.block)))
        else:
            self.bind(node.name)

    _AsyncFunctionDef = _FunctionDef

    def _decorated(self, decorators: list[ast.expr]) -> int:
        """The releases in which a test is not skipped."""
        live = self.live
        for node in decorators:
            self.visit(node)
            if isinstance(node, ast.Call) and node.args and last_word(node.func) in _SKIPS_WHEN:
                true, false, _ = self.outcome(node.args[0])
                live &= false if _SKIPS_WHEN[last_word(node.func)] else true
        return live

    def _ClassDef(self, node: ast.ClassDef) -> None:
        unskipped = self._decorated(node.decorator_list)
        self.each([*node.bases, *node.keywords])
        outer, live = self.scope, self.live
        self.scope, self.live = outer.inner(node), live & unskipped
        self.each(node.body)
        self.scope, self.live = outer, self.live | live & ~unskipped
        self.bind(node.name)

    def _Return(self, node: ast.Return) -> None:
        self.visit(node.value)
        self.returns(node)
        self.live = 0

    def returns(self, node: ast.Return) -> None:
        """Told of each `return`, while its releases are still live."""

    def _Raise(self, node: ast.stmt) -> None:
        self.children(node)
        self.live = 0

    _Break = _Continue = _Raise

    def _Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)
        if isinstance(node.value, ast.Call):
            word = last_word(callee := node.value.func)
            ends = word in ("exit", "quit", "skip", "xfail")
            if word == "skipTest" or (ends and self.evaluate.dotted(callee) in _NEVER_RETURN):
                self.live = 0

    def _Assert(self, node: ast.Assert) -> None:
        true, self.live, _ = self.test(node.test)
        self.visit(node.msg)
        self.live = true

    def _If(self, node: ast.If) -> None:
        live, count = self.live, len(self.uses.gates)
        true, false, gate = self.test(node.test)
        is_decided_by_jax = len(self.uses.gates) > count and not true & false
        sides = (true, lambda: self.each(node.body)), (false, lambda: self.each(node.orelse))
        self.fork(sides, lambda: gate)
        if is_decided_by_jax:
            self._note_choice(node, live, (true, false) if _only_asks(node.test) else None)

    def _While(self, node: ast.While) -> None:
        true, false, _ = self.test(node.test)
        self._loop(true, true | false, node.body, node.orelse)

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit(node.iter)
        self._loop(self.live, self.live, [node.target, *node.body], node.orelse)

    _AsyncFor = _For

    def _loop(
        self, inside: int, after: int, body: Sequence[ast.AST], orelse: list[ast.stmt]
    ) -> None:
        def once() -> None:
            self.each(body)
            self.live = inside

        self.fork([(inside, once), (after, _nothing)])
        self.fork([(after, lambda: self.each(orelse)), (after, _nothing)])

    def _Match(self, node: ast.Match) -> None:
        def case(clause: ast.match_case) -> None:
            self.visit(clause.pattern)
            if clause.guard:
                self.live, _, _ = self.test(clause.guard)
            self.each(clause.body)

        self.visit(node.subject)
        cases = [(self.live, functools.partial(case, clause)) for clause in node.cases]
        self.fork([*cases, (self.live, _nothing)])

    def _MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.children(node)
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self.bind(name)

    _MatchStar = _MatchMapping = _MatchAs

    def _With(self, node: ast.With | ast.AsyncWith) -> None:
        self.each(node.items)
        calls = [item.context_expr for item in node.items]
        handlers = [
            Handler({name for argument in call.args for name in _classes(argument)})
            for call in calls
            if isinstance(call, ast.Call) and last_word(call.func) in _SWALLOW
        ]
        entry = self.live

        def body() -> None:
            self._guarded(node.body, handlers)
            # Any context manager may swallow a `raise`.
            self.live = entry if handlers or not self.live else self.live

        self.fork([(entry, body)], lambda: _gate(handlers))
        suppresses = any(last_word(getattr(call, "func", call)) == "suppress" for call in calls)
        if suppresses and any(handler.caught for handler in handlers):
            self.note_gate(node, entry)

    _AsyncWith = _With

    def _guarded(self, body: list[ast.stmt], handlers: list[Handler]) -> None:
        self.handlers += reversed(handlers)
        self.each(body)
        del self.handlers[len(self.handlers) - len(handlers) :]

    def _Try(self, node: ast.Try) -> None:
        entry = self.live
        # A clause that ends by raising leaves the code broken there, so it guards nothing.
        handlers = [
            Handler(
                set() if isinstance(clause.body[-1], ast.Raise) else _classes(clause.type),
                self._is_for_absence(node, clause),
            )
            for clause in node.handlers
        ]

        def handle(clause: ast.ExceptHandler) -> None:
            self.visit(clause.type)
            if clause.name:
                self.bind(clause.name)
            self.each(clause.body)

        def whole() -> None:
            self._guarded(node.body, handlers)
            only_jax_raises = _gate(handlers) is not None and all(map(_only_names, node.body))
            branches = [(self.live, functools.partial(self.each, node.orelse))]
            for clause, handler in zip(node.handlers, handlers, strict=True):
                idle = handler.tried and only_jax_raises and not handler.is_for_absence
                decided = handler.caught or idle
                live = handler.caught if decided else entry
                branches.append((live, functools.partial(handle, clause)))
            self.fork(branches)

        self.fork([(entry, whole)], lambda: _gate(handlers))
        after, self.live = self.live, entry
        self.each(node.finalbody)
        self.live &= after
        if any(handler.caught for handler in handlers):
            self._note_choice(node, entry)

    _TryStar = _Try

    def _is_for_absence(self, node: ast.Try, clause: ast.ExceptHandler) -> bool:
        """The `try` has the file's first import of JAX, and the clause does without JAX."""
        if not Handler(_classes(clause.type)).catches("ModuleNotFoundError"):
            return False
        if not any(not name.missing for name in _jax_imports(node.body)):
            return False
        has_jax = any(is_jax(module_of(o.statement, o.alias)) for o in self.uses.imports)
        return not has_jax and not any(_jax_imports(ast.walk(clause)))


def _nothing() -> None:
    pass


def _gate(handlers: list[Handler]) -> frozenset[str] | None:
    return joint_gate(frozenset(handler.tried) for handler in handlers if handler.tried)


def _classes(node: ast.expr | None) -> set[str]:
    if node is None:
        return {"BaseException"}
    return set(map(last_word, node.elts if isinstance(node, ast.Tuple) else [node]))


def _only_names(node: ast.stmt) -> bool:
    """Whether the statement can fail only for want of a JAX name."""
    if isinstance(node, ast.Import):
        return all(is_jax(alias.name) for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        return not node.level and is_jax(node.module)
    value = (
        node.value if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return) else node
    )
    while isinstance(value, ast.Attribute):
        value = value.value
    return isinstance(value, ast.Name | ast.Constant)


def _jax_imports(nodes: Iterable[ast.AST]) -> Iterator[Name]:
    for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
        for alias in node.names:
            if is_jax(path := module_of(node, alias)):
                module = surface.module(path)
                yield module if isinstance(node, ast.Import) else module.child(alias.name)


def _only_binds(node: ast.stmt) -> set[str] | None:
    """The variables of a statement that does nothing but choose what they are to be."""
    if isinstance(node, ast.ImportFrom):
        return set(map(variable_of, node.names)) if is_jax(module_of(node, node.names[0])) else None
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = {target.id for target in targets if isinstance(target, ast.Name)}
        return names if _only_asks(node.value) and len(names) == len(targets) else None
    if isinstance(node, ast.ClassDef):  # a stand-in, which may never be needed
        is_empty = all(isinstance(part, ast.Pass | ast.Expr) for part in node.body)
        return {node.name} if is_empty and _only_asks(node) and not node.decorator_list else None
    if isinstance(node, ast.If) and not _assigns(node.test):
        parts = [*node.body, *node.orelse]
    elif isinstance(node, ast.Try) and not node.finalbody:
        parts = [*node.body, *(s for clause in node.handlers for s in clause.body), *node.orelse]
    else:
        return None
    found = list(map(_only_binds, parts))
    return None if None in found else set().union(*filter(None, found))


def _only_asks(node: ast.AST) -> bool:
    """Whether evaluating it does nothing but look at versions and names."""
    calls = {last_word(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)}
    return calls <= _ONLY_ASK and not _assigns(node)


def _assigns(node: ast.AST) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))


def _is_cache(decorator: ast.expr) -> bool:
    return last_word(getattr(decorator, "func", decorator)) in ("cache", "lru_cache")
