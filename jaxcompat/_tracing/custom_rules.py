"""Give the rules of custom derivatives the States that they read.

JAX keeps a rule as Python, and runs it when the jaxpr is differentiated: after our frame has
ended, and only once. So a rule that can reach a State is traced here to a program of its own, and
the call is rebuilt with the State's value as one more argument. The rule then sees the value that
the State had at the call, on every call.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import tree_leaves

from jaxcompat._adapters.ir.binding import bind
from jaxcompat._adapters.ir.python_in_jaxprs import (
    closed_over,
    functions_of,
    outermost_rules,
    rule_kind,
)
from jaxcompat._adapters.ir.reading import subjaxprs
from jaxcompat._adapters.ir.same_jaxpr import same_jaxpr
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.values.types import JaxprEqn, Literal, eval_jaxpr
from jaxcompat._errors import TraceContextError
from jaxcompat._graph.held import holds_users_code, may_read_state
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import late_use
from jaxcompat._tracing.program import Program

RuleTracer = Callable[..., Program]
"""Takes a function and its arguments."""

ORDERS = 2  # A rule often calls its own function, so there is no end to the rules inside rules.


class _Rule(NamedTuple):
    forward: Program  # The JVP, or the forward pass of a VJP.
    backward: Program | None

    @property
    def programs(self) -> list[Program]:
        return [program for program in self if program is not None]


def _may_read_state(eqns: Sequence[JaxprEqn]) -> list[Any]:
    if not may_read_state([f for eqn in eqns for f in functions_of(eqn)]):
        return []
    return [eqn for eqn in eqns if len(eqns) == 1 or may_read_state(functions_of(eqn))]


def _is_inexact(atom: Any) -> bool:
    return bool(jnp.issubdtype(getattr(atom.aval, "dtype", bool), jnp.inexact))


def _places(eqn: JaxprEqn) -> tuple[list[int], list[int]]:
    """Which operands, and which results, have derivatives."""
    operands = [i for i, x in enumerate(eqn.invars) if i >= closed_over(eqn) and _is_inexact(x)]
    return operands, [i for i, x in enumerate(eqn.outvars) if _is_inexact(x)]


def _trace_rule(eqn: JaxprEqn, trace: RuleTracer) -> _Rule:
    operands, results = _places(eqn)
    avals = [atom.aval for atom in eqn.invars]

    def call(args: Sequence[Any], *varied: Any) -> tuple[list[Any], list[Any]]:
        given = dict(zip(operands, varied, strict=True))
        outs = bind(eqn, *(given.get(i, arg) for i, arg in enumerate(args)))
        return [outs[i] for i in results], outs

    def jvp(args: Sequence[Any], tangents: list[Any]) -> Any:
        varied = [args[i] for i in operands]
        return jax.jvp(lambda *xs: call(args, *xs), varied, tangents, has_aux=True)[1:]

    def vjp(args: Sequence[Any]) -> Any:
        return jax.vjp(lambda *xs: call(args, *xs), *(args[i] for i in operands), has_aux=True)[1:]

    if rule_kind(eqn) == "jvp":
        return _Rule(trace(jvp, avals, [avals[i] for i in operands]), None)
    forward = trace(vjp, avals)
    pullback, outs = forward.result_avals()[1]
    return _Rule(forward, trace(lambda f, x: f(x), pullback, [outs[i] for i in results]))


def lift_rules(program: Program, trace: RuleTracer, orders: int = ORDERS) -> None:
    """Rebuild the program's jaxpr, if one of its rules reads a State."""
    rules: dict[int, _Rule] = {}
    eqns = [eqn for eqn in program.jaxpr.eqns if rule_kind(eqn)]
    for eqn in _may_read_state(eqns) if eqns else ():
        try:
            rule = _trace_rule(eqn, trace)
        except Exception:  # It may never be differentiated. If it is, JAX runs the rule again.
            continue
        for part in rule.programs if orders > 1 else ():
            lift_rules(part, trace, orders - 1)
        if any(part.before for part in rule.programs):
            rules[id(eqn)] = rule
    if not rules:
        return
    closed, traced_cells = program.jaxpr, list(program.before)
    for rule in rules.values():
        for part in rule.programs:
            program.before.update({c: t for c, t in part.before.items() if c not in program.before})
        program.read_backward |= frozenset(rule.backward.before if rule.backward else ())
    more = [a for c, (_, avals) in program.before.items() if c not in traced_cells for a in avals]

    def rebuilt(*inputs: Any) -> list[Any]:
        count = sum(len(avals) for _, avals in program.before.values())
        leaves = iter(inputs[len(inputs) - count :])
        values = {c: [next(leaves) for _ in avals] for c, (_, avals) in program.before.items()}
        jaxpr = closed.jaxpr
        env = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *inputs], strict=False))
        get = lambda atom: atom.val if isinstance(atom, Literal) else env[atom]
        for eqn in jaxpr.eqns:
            args = list(map(get, eqn.invars))
            rule = rules.get(id(eqn))
            outs = bind(eqn, *args) if rule is None else _call(eqn, rule, program, values, args)
            env.update(zip(eqn.outvars, outs, strict=True))
        return [*map(get, jaxpr.outvars), *inputs[len(jaxpr.invars) :]]

    program.trace.jaxpr = trace_to_jaxpr(rebuilt, [*closed.in_avals, *more])


def _call(
    eqn: JaxprEqn, rule: _Rule, outer: Program, leaves: Mapping[Cell, list[Any]], args: list[Any]
) -> list[Any]:
    """The equation, as a function that takes the values of the States that its rule reads."""
    cells = list(dict.fromkeys(cell for part in rule.programs for cell in part.before))
    spoiled = [c for c in cells if c in outer.written or any(c in p.written for p in rule.programs)]
    operands, results = _places(eqn)
    (body,) = subjaxprs(eqn)
    out_avals: list[Any] = [var.aval for var in eqn.outvars]

    def run(part: Program, values: Sequence[Any], *inputs: Any) -> Any:
        for cell in spoiled:
            raise late_use(cell)
        return part.apply(dict(zip(cells, values, strict=True)), tree_leaves(inputs))[1]

    def primal(values: Any, args: Any) -> list[Any]:
        return list(eval_jaxpr(body.jaxpr, body.consts, *args))

    def jvp(primals: Any, tangents: Any) -> tuple[Any, Any]:
        known, outs = run(rule.forward, *primals, [tangents[1][i] for i in operands])
        by_place = dict(zip(results, known, strict=True))
        for i, aval in enumerate(out_avals):
            if i not in by_place:
                by_place[i] = np.zeros(aval.shape, jax.dtypes.float0)
        return outs, [by_place[i] for i in range(len(outs))]

    def forward(values: Any, args: Any) -> tuple[Any, Any]:
        pullback, outs = run(rule.forward, values, args)
        return outs, (values, tree_leaves(pullback))

    def backward(saved: Any, cotangents: Any) -> tuple[None, list[Any]]:
        assert rule.backward is not None
        found = run(rule.backward, *saved, [cotangents[i] for i in results])
        by_place = dict(zip(operands, found, strict=True))
        return None, [by_place.get(i) for i in range(count)]

    count = len(args)
    function: Any = (jax.custom_vjp if rule.backward else jax.custom_jvp)(primal)
    function.defvjp(forward, backward) if rule.backward else function.defjvp(jvp)
    owners = {id(leaf): cell for cell in cells for leaf in leaves[cell]}
    for i, arg in enumerate(args[: closed_over(eqn)]):
        if id(arg) in owners:
            args[i] = _without_gradient(owners[id(arg)], arg)
    return list(function([leaves[cell] for cell in cells], args))


def no_gradient_in_rule(cell: Cell) -> TraceContextError:
    return TraceContextError(
        f"{cell.label} is being differentiated, and is read inside a function with a custom "
        "derivative, whose rule cannot give a gradient for it. Read the State outside, and pass "
        "its value as an argument of that function, or leave it out of wrt."
    )


def _without_gradient(cell: Cell, leaf: Any) -> Any:
    """A rule gives no derivative for a value that its function closes over."""

    def refuse(primals: Any, tangents: Any) -> Any:
        if isinstance(tangents[0], jax.custom_derivatives.SymbolicZero):
            return primals[0], tangents[0]
        raise no_gradient_in_rule(cell)

    identity: Any = jax.custom_jvp(lambda x: x)
    identity.defjvp(refuse, symbolic_zeros=True)
    return identity(leaf)


def run_rules(eqns: Sequence[JaxprEqn], trace: RuleTracer, orders: int = ORDERS) -> None:
    """Have JAX trace these rules now, and those inside them, where it would wait for a `grad`."""
    for eqn in eqns if orders else ():
        with contextlib.suppress(Exception):  # It may never be differentiated.
            for part in _trace_rule(eqn, trace).programs:
                run_rules(outermost_rules(part.jaxpr), trace, orders - 1)


def same_jaxprs(one: Any, other: Any, trace: RuleTracer, orders: int | None) -> bool:
    """Whether the two compute the same, and so do all their derivatives.

    Rules are traced to this order. With None they do not count.
    """

    def same_rules(*eqns: Any) -> bool:
        if orders is None:
            return True
        if not orders:  # A user's rule may do anything at the next order. JAX's own only repeat.
            return not holds_users_code([f for eqn in eqns for f in functions_of(eqn)])
        if _may_read_state(eqns):  # JAX would remember what it read here.
            return False
        try:
            rules = [_trace_rule(eqn, trace).programs for eqn in eqns]
        except Exception:
            return False
        pairs = zip(*rules, strict=True)
        return all(same_jaxprs(a.jaxpr, b.jaxpr, trace, orders - 1) for a, b in pairs)

    return same_jaxpr(one, other, same_rules)
