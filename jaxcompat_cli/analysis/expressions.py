"""The half of the walk that reads expressions, and judges each use of a JAX name."""

from __future__ import annotations

import ast
import functools
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from jaxcompat_cli.analysis import loading
from jaxcompat_cli.analysis.calls import objections, shape_of
from jaxcompat_cli.analysis.flow import Flow
from jaxcompat_cli.analysis.guards import Context, Evaluator, by_node_type
from jaxcompat_cli.analysis.operations import AN_ARRAY, IMPORTERS, is_jax, is_private
from jaxcompat_cli.analysis.uses import Failure, Gate, Uses
from jaxcompat_cli.analysis.values import ANYTHING, Origin, Ref, Scope, Value, apply
from jaxcompat_cli.files.blocks import NESTING_LIMIT, TOO_DEEP, Block, Unreadable
from jaxcompat_cli.files.syntax import last_word, parameters
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.surface import EVERY, Name, Shape
from jaxcompat_history.replacements import RENAMED_FUNCTIONS

_SYMBOLS = (ast.expr_context, ast.operator, ast.cmpop, ast.unaryop, ast.boolop)
_LEAVES: set[type] = {ast.Constant, type(None), str, int, bool}
_LEAVES.update(kind for symbol in _SYMBOLS for kind in symbol.__subclasses__())
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class ExpressionWalker(Flow):
    block: Block
    _visitors: ClassVar[dict[type, Callable[..., None]]]

    def __init_subclass__(cls) -> None:
        cls._visitors = by_node_type(cls)

    def __init__(self, context: Context, scope: Scope, live: int = EVERY) -> None:
        super().__init__(scope, live)
        self.context = context
        self.uses = Uses(scope)
        self.probed: frozenset[str] = frozenset()  # names whose presence the code has tested
        self.has_star_import = False
        self._patched: dict[str, int] = {}  # names that the code has put into JAX itself
        self._deferred: deque[Callable[[], None]] = deque()
        self._depth = 0

    @property
    def evaluate(self) -> Evaluator:
        return Evaluator(self.context, self.scope)

    def visit(self, node: ast.AST | None) -> None:
        self.each((node,))

    def each(self, nodes: Iterable[Any]) -> None:
        self._depth += 1
        if self._depth > NESTING_LIMIT:
            raise Unreadable(TOO_DEEP)
        for node in nodes:
            kind = type(node)
            if kind is ast.Name and type(node.ctx) is ast.Load and not self.has_star_import:
                continue
            if visitor := self._visitors.get(kind):
                visitor(self, node)
            elif kind not in _LEAVES:
                self.children(node)
        self._depth -= 1

    def children(self, node: Any) -> None:
        """Faster than `ast.iter_child_nodes`, and the hottest code here."""
        nodes = []
        for field in node._fields:
            child = getattr(node, field)
            nodes += child if type(child) is list else [child]
        self.each(nodes)

    def defer(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, live: int) -> None:
        """A body runs after the code around it, and so sees names that are bound further down."""
        state = self.scope.inner(node), live, self.probed, self.block
        plain = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
        arrays = [p.arg for p in plain if p.annotation and self._is_array_type(p.annotation)]

        def walk() -> None:
            self.scope, self.live, self.probed, self.block = state
            self.scope.names.update({p.arg: ANYTHING for p in parameters(node.args)})
            self.scope.names.update(dict.fromkeys(arrays, AN_ARRAY))
            self.each(node.body if isinstance(node.body, list) else [node.body])

        self._deferred.append(walk)

    def _is_array_type(self, annotation: ast.expr) -> bool:
        name = self.evaluate.jax_name(annotation)
        return name is not None and name.path in ("jax.Array", "jax.numpy.ndarray")

    def walk_deferred(self) -> None:
        while self._deferred:
            self._deferred.popleft()()

    def test(self, node: ast.expr) -> tuple[int, int, frozenset[str] | None]:
        """Walk a condition. Gives the live releases where it may hold, may not, and its gate."""
        self.visit(node)
        if isinstance(node, ast.Constant):
            return (self.live, 0, None) if node.value else (0, self.live, None)
        true, false, gate = self.outcome(node)
        if gate is None and (truth := self._fixed_flag(node)) is not None:
            return (true, 0, None) if truth else (0, false, None)
        return true, false, gate

    def _fixed_flag(self, node: ast.expr) -> bool | None:
        """The truth of `USE` below `USE = False`, in the same scope and with no other binding."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            truth = self._fixed_flag(node.operand)
            return None if truth is None else not truth
        value = self.scope.names.get(node.id) if isinstance(node, ast.Name) else None
        if value and len(value.cases) == 1 and type(truth := value.cases[0][1]) is bool:
            return truth if self.block.is_constant(last_word(node)) else None
        return None

    def note_gate(
        self,
        node: ast.expr | ast.stmt,
        live: int,
        variables: Iterable[str] = (),
        sides: tuple[int, int] | None = None,
    ) -> None:
        values = {variable: self.scope.get(variable) or ANYTHING for variable in variables}
        self.uses.gates.append(Gate(node, self.block, live, values, sides))

    def outcome(self, node: ast.expr) -> tuple[int, int, frozenset[str] | None]:
        value = self.evaluate.constant(node)
        true, false = value.truth()
        if value.gate is not None:
            self.probed = self.probed if value.gate <= self.probed else self.probed | value.gate
            self.uses.divisions |= {true, false}
            if self.asks_which_jax(node, true, false, value.gate):
                self.note_gate(node, self.live)
        return self.live & true, self.live & false, value.gate

    def asks_which_jax(self, node: ast.expr, true: int, false: int, gate: frozenset[str]) -> bool:
        """It divides the releases, or it is a comparison or a probe that they have outgrown."""
        if true and false:
            return true != false
        node = node.operand if isinstance(node, ast.UnaryOp) else node
        if isinstance(node, ast.Call) and last_word(node.func) == "hasattr":
            return not any(path.startswith(f"{surface.ARRAY.path}.") for path in gate)
        return not gate and isinstance(node, ast.Compare)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            for index, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    value = ANYTHING
                self.assign(part, apply(functools.partial(_item, index), value))
        else:
            self.visit(target)

    def judge(
        self,
        name: Name,
        node: ast.expr | ast.alias,
        origin: Origin | None,
        error: str = "AttributeError",
        *,
        call: Shape | None = None,
        only: int = EVERY,
    ) -> None:
        if name not in self.uses.names:
            self.uses.names[name] = set()
        if name not in self.uses.places:
            column = self.block.column(node.lineno, node.col_offset) + 1
            self.uses.places[name] = self.block.number, node.lineno, column
        if self.live != EVERY or "._" in name.path:
            where = node, self.block, self.scope, self.live, origin
            use = Failure(name, "private", self.live & only, *where, call)
            self.uses.gated[node] = use
            if is_private(name.path) and node.lineno not in self.block.ignored_lines:
                self.uses.private.append(use)
        if not (name.missing or name.deprecated or self.handlers):
            return
        only &= ~self._patched.get(name.path, 0)
        if self.handlers and self.is_handled(error, name.path, name.missing & only):
            return
        if releases := name.missing & only & self.live:
            self._fail(name, "missing", releases, node, origin, call)
        # Code that tests for a name has already provided for its going.
        if (releases := name.deprecated & only & self.live) and name.path not in self.probed:
            self._fail(name, "deprecated", releases, node, origin, call)

    def _fail(
        self,
        name: Name,
        problem: str,
        releases: int,
        node: ast.expr | ast.alias | ast.keyword,
        origin: Origin | None,
        call: Shape | None,
        also_ignored_at: int = 0,
        fault: str = "",
    ) -> None:
        lines = {node.lineno, also_ignored_at}
        if isinstance(node, ast.alias) and origin:
            lines |= {origin.statement.lineno, origin.statement.end_lineno or 0}
        elif not isinstance(node, ast.keyword):
            lines.add(node.end_lineno or 0)
        if lines.isdisjoint(self.block.ignored_lines):
            where = node, self.block, self.scope, self.live
            self.uses.failures.append(Failure(name, problem, releases, *where, origin, call, fault))

    def _chain(self, node: ast.expr, call: ast.Call | None = None, partial: bool = False) -> None:
        """Walk `root.a.b`, which `call` may call."""
        links: list[ast.Attribute] = []
        while isinstance(node, ast.Attribute):
            links.append(node)
            node = node.value
        if len(links) > NESTING_LIMIT:
            raise Unreadable(TOO_DEEP)
        if isinstance(node, ast.Name):
            value = self.scope.get(node.id)
        else:
            self.visit(node)
            callee = self.evaluate.jax_name(node.func) if isinstance(node, ast.Call) else None
            value = AN_ARRAY if callee and callee.gives_array else None
        if value is None or value is ANYTHING:
            return
        links.reverse()
        cases = value.cases
        for mask, item in cases:
            if isinstance(item, Ref) and mask & self.live:
                if (
                    self.has_star_import
                    and isinstance(node, ast.Name)
                    and not self.scope.binds(node.id)
                ):
                    self.judge(item.name, node, None)
                # With no origin a use is not rewritten, which is right if it has two meanings.
                rivals = cases[1:] and any(
                    o not in (item, None) and m & self.live for m, o in cases
                )
                self._follow(Ref(item.name, None) if rivals else item, mask, links, call, partial)

    def _follow(
        self, ref: Ref, only: int, links: list[ast.Attribute], call: ast.Call | None, partial: bool
    ) -> None:
        stored = links[-1] if links and not isinstance(links[-1].ctx, ast.Load) else None
        links = links[:-1] if stored else links
        shape = shape_of(call, partial) if call else None
        name, taken = ref.name, 0
        # The name to report ends at the first thing that is not a module.
        while taken < len(links) and (name.is_module or name.missing == EVERY):
            name = name.child(links[taken].attr)
            if name.is_module and (releases := loading.unloaded(name) & only & self.live):
                self._note_unloaded(Ref(name, ref.origin), releases, links[taken])
            taken += 1
        rest = links[taken:]
        if taken:
            self.judge(name, links[taken - 1], ref.origin, call=None if rest else shape, only=only)
        if rest or (shape and not taken):
            self.uses.later[name.path][rest[0].attr if rest else shape or ""] |= only & self.live
        if rest:
            only &= ~name.missing & ~name.deprecated
            self.judge(member := name.child(rest[0].attr), rest[0], None, only=only)
            if call and shape and not rest[1:]:
                self._judge_call(Ref(member, None), call, shape, only)
        elif stored:
            path = f"{name.path}.{stored.attr}"
            self._patched[path] = self._patched.get(path, 0) | self.live
        elif call and shape:
            self._judge_call(Ref(name, ref.origin), call, shape, only)

    def _note_unloaded(self, module: Ref, releases: int, node: ast.Attribute) -> None:
        is_guarded = any(handler.catches("AttributeError") for handler in self.handlers)
        is_guarded |= module.name.path in self.probed
        if not is_guarded and node.lineno not in self.block.ignored_lines:
            where = node, self.block, self.scope, self.live, module.origin
            self.uses.unloaded.append(Failure(module.name, "unloaded", releases, *where, None))

    def _judge_call(self, callee: Ref, call: ast.Call, shape: Shape, only: int) -> None:
        name = callee.name
        self.uses.names.setdefault(name, set()).add(shape)
        if name.path in RENAMED_FUNCTIONS:
            self.uses.calls.setdefault(name, []).append((call, self.block))
        only &= ~self._patched.get(name.path, 0)
        for node, problem, releases, error, fault in objections(name, call, shape):
            releases &= only
            is_handled = error and self.is_handled(error, name.path, releases)
            if not is_handled and (releases := releases & self.live):
                self._fail(name, problem, releases, node, callee.origin, shape, call.lineno, fault)
        if name.path in _READ_OPTIONS and call.args:
            word = getattr(call.args[0], "value", None)
            if isinstance(word, str) and (option := surface.option(word)):
                self.judge(option, call.args[0], None, only=only)

    def _Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.bind(node.id)
        elif self.has_star_import:
            self._chain(node)

    def _Attribute(self, node: ast.Attribute) -> None:
        self._chain(node)

    def _Call(self, node: ast.Call) -> None:
        self._chain(node.func, node)
        arguments = node.args
        if arguments and (spelled := last_word(node.func)) in _LOOKED_INTO:
            if spelled == "partial":
                self._chain(arguments[0], node, partial=True)
                arguments = arguments[1:]
            else:
                self._by_string(node, self.evaluate.dotted(node.func))
        self.each([*arguments, *[k.value for k in node.keywords]] if node.keywords else arguments)

    def _by_string(self, node: ast.Call, callee: str) -> None:
        """`getattr(jax, "name")` and its kin."""
        texts = [a.value if isinstance(a, ast.Constant) else None for a in node.args]
        if callee in IMPORTERS and is_jax(texts[0]):
            imported = surface.module(str(texts[0]))
            self.uses.imported_by_name.add(imported.path)
            if callee == "pytest.importorskip":
                self.live &= ~imported.missing
            self.judge(imported, node, None, "ModuleNotFoundError")
        elif callee.startswith("builtins.") and len(texts) > 1 and isinstance(texts[1], str):
            for mask, item in self.evaluate.value(node.args[0]).cases:
                if isinstance(item, Ref):
                    name = item.name.child(texts[1])
                    self.uses.names.setdefault(name, set())
                    if callee == "builtins.setattr":
                        self._patched[name.path] = self._patched.get(name.path, 0) | self.live
                    elif callee == "builtins.getattr" and len(texts) == 2:
                        self.judge(name, node, None, only=mask)
                    elif callee == "builtins.getattr" and name.missing:
                        self.note_gate(node, self.live)

    def _BoolOp(self, node: ast.BoolOp) -> None:
        stopped = 0
        for operand in node.values[:-1]:
            true, false, _ = self.test(operand)
            stops, self.live = (true, false) if isinstance(node.op, ast.Or) else (false, true)
            stopped |= stops
        self.visit(node.values[-1])
        self.live |= stopped

    def _IfExp(self, node: ast.IfExp) -> None:
        live = self.live
        self.live, false, _ = self.test(node.test)
        self.visit(node.body)
        self.live = false
        self.visit(node.orelse)
        self.live = live

    def _BinOp(self, node: ast.BinOp) -> None:
        self.each((node.left, node.right))

    def _NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        scope = next(s for s in self.scope.outwards() if not isinstance(s.node, _Comprehension))
        self.bind(node.target.id, self.evaluate.value(node.value), scope)

    def _Lambda(self, node: ast.Lambda) -> None:
        self.each([*node.args.defaults, *node.args.kw_defaults])
        self.defer(node, self.live)

    def _ListComp(self, node: _Comprehension) -> None:
        self.visit(node.generators[0].iter)
        outer, live = self.scope, self.live
        self.scope = outer.inner(node)
        for index, loop in enumerate(node.generators):
            self.visit(loop.iter if index else None)
            self.visit(loop.target)
            for condition in loop.ifs:
                self.live, _, _ = self.test(condition)
        self.each([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.scope, self.live = outer, live

    _SetComp = _GeneratorExp = _DictComp = _ListComp


_READ_OPTIONS = {"jax.config.read", "jax.config.update"}
_LOOKED_INTO = {"partial", "getattr", "hasattr", "setattr", "import_module", "importorskip"}


def _item(index: int, items: Any) -> Any:
    return items[index] if type(items) is tuple else ANYTHING
