"""Run a function on values of the caller's own kind: the portable form of a custom `Trace`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import NotImplementedType
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.core.interception import Interception, is_plain
from jaxcompat._adapters.ir.binding import as_traced, bind
from jaxcompat._adapters.ir.reading import kind
from jaxcompat._adapters.ir.views import Call, Cond, Scan, While, view
from jaxcompat._adapters.values import types
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import AbstractValue, JaxprEqn, Literal, ShapedArray
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError, InvalidValueError

Handler = Callable[..., Sequence[Any] | NotImplementedType]

# Before 0.4.34 a custom rule takes and gives integers as the tangents of integers, while `jax.jvp`
# wants `float0`. No name shows the change.
_INTEGER_TANGENTS = jax_version.release < (0, 4, 34)


def interpret(
    fun: Callable[..., Any],
    handler: Handler,
    typeof: Callable[[Any], AbstractValue | jax.ShapeDtypeStruct] = types.typeof,
) -> Callable[..., Any]:
    """Run JAX code on values of your own kind, as a custom `Trace` would, on every release.

    Operations reach `handler` one by one while `fun` runs, so `fun` can branch on a concrete array
    that `handler` gave. `fun` may use JAX's transforms, and the result may be used under them.

    Args:
        fun: A function of flat arguments. It sees each value as an array.
        handler: `handler(eqn, *values)` gives a list, with one value for each of `eqn.outvars`.
            Constants reach it as arrays or scalars. `ir.kind`, `ir.view` and `ir.bind` work on
            `eqn`, and `ir.bind` keeps a custom derivative. It may instead give `NotImplemented`.
            A call, a loop or a branch is then entered, with your values carried as pytrees, and
            any other equation is bound, if its operands are all arrays.
        typeof: Gives the type of a value of your kind. It is not asked about arrays or scalars.

    Returns:
        A function that takes one value for each argument of `fun`, and gives what `fun` returns,
        usually a list, with values in place of the arrays.

    Raises:
        TypeError: When the result is called, if `handler` gives no list, or declines an operation
            that only it can do.
        ValueError: Likewise, if it gives the wrong number of values.

    Examples:
        >>> spell = lambda eqn, *values: [f"{ir.kind(eqn)}({', '.join(values)})"]
        >>> core.interpret(jax.lax.sin, spell, typeof=lambda _: core.typeof(1.0))("a")
        'sin(a)'
    """
    if not (callable(fun) and callable(handler)):
        raise InvalidTypeError(
            f"interpret takes a function and a handler, but got {fun!r} and {handler!r}. "
            "For a closed jaxpr, pass core.jaxpr_as_fun(jaxpr)."
        )
    interpreter = _Interpreter(handler, typeof)
    return lambda *values: interpreter.call(fun, values)


class _Interpreter:
    def __init__(self, handler: Handler, typeof: Callable[[Any], Any]) -> None:
        self.handler = handler
        self.typeof = lambda value: types.as_aval(typeof(value), "interpret's typeof")

    def call(self, fun: Callable[..., Any], values: Sequence[Any]) -> Any:
        return Interception(self.evaluate, self.typeof).call(fun, values)

    def evaluate(self, closed: ClosedJaxpr, inputs: Sequence[Any]) -> list[Any]:
        """The results of a jaxpr, from the values of its constants and then of its inputs."""
        jaxpr = closed.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [atom.val if isinstance(atom, Literal) else known[atom] for atom in atoms]

        for eqn in jaxpr.eqns:
            known.update(zip(eqn.outvars, self.apply(eqn, read(eqn.invars)), strict=True))
        return read(jaxpr.outvars)

    def run(self, body: ClosedJaxpr, *values: Any) -> list[Any]:
        return self.evaluate(body, [*body.consts, *values])

    def apply(self, eqn: JaxprEqn, values: list[Any]) -> Sequence[Any]:
        results = self.handler(eqn, *values)
        if results is NotImplemented:
            return self.declined(eqn, values)
        if type(results) not in (list, tuple):
            raise InvalidTypeError(
                f"For {kind(eqn)}, the handler gave a {type(results).__name__}. "
                "Return a list of the results, even if there is only one."
            )
        if len(results) != len(eqn.outvars):
            raise InvalidValueError(
                f"{kind(eqn)} has {len(eqn.outvars)} results, but the handler gave {len(results)}."
            )
        return results

    def declined(self, eqn: JaxprEqn, values: list[Any]) -> list[Any]:
        parts = view(eqn, values)
        if parts is None:
            if all(map(is_plain, values)):
                return bind(eqn, *values)
            foreign = next(type(x).__name__ for x in values if not is_plain(x))
            raise InvalidTypeError(
                f"The handler declined {kind(eqn)}, which JAX cannot apply to a {foreign}. "
                "Handle that kind of equation."
            )
        with as_traced(eqn):
            if isinstance(parts, Scan):
                return self.scan(parts, eqn.params["unroll"])
            if isinstance(parts, While):
                return self.while_loop(parts)
            if isinstance(parts, Cond):
                return self.cond(parts)
            return self.enter(eqn, parts)

    def scan(self, loop: Scan, unroll: Any) -> list[Any]:
        def step(carry: list[Any], x: list[Any]) -> tuple[list[Any], list[Any]]:
            out = self.run(loop.body, *loop.consts, *carry, *x)
            return out[: len(carry)], out[len(carry) :]

        carry, ys = jax.lax.scan(step, loop.carry, loop.xs, loop.length, loop.reverse, unroll)
        return [*carry, *ys]

    def while_loop(self, loop: While) -> list[Any]:
        def holds(carry: list[Any]) -> Any:
            return _array(self.run(loop.cond, *loop.cond_consts, *carry)[0], "A loop's condition")

        def step(carry: list[Any]) -> list[Any]:
            return self.run(loop.body, *loop.body_consts, *carry)

        if not types.as_aval(loop.cond.out_avals[0], "interpret").shape:
            return jax.lax.while_loop(holds, step, loop.carry)

        # `vmap` has given each lane a condition of its own. Lanes that are done keep their carry.
        def step_some(carry: list[Any]) -> Any:
            active = holds(carry)

            def select(new: Any, old: Any) -> Any:
                if jnp.shape(new)[: active.ndim] != active.shape:
                    raise InvalidTypeError(
                        "A mapped while_loop is entered only if each array of a carried value "
                        "starts with the mapped axes. Handle its equation."
                    )
                extra = range(active.ndim, jnp.ndim(new))
                return jnp.where(jnp.expand_dims(active, tuple(extra)), new, old)

            return jax.tree.map(select, step(carry), carry)

        return jax.lax.while_loop(lambda carry: holds(carry).any(), step_some, loop.carry)

    def cond(self, choice: Cond) -> list[Any]:
        branches = [lambda b=body: self.run(b, *choice.operands) for body in choice.branches]
        results: list[Any] = jax.lax.switch(_array(choice.which, "A branch's index"), branches)
        return results

    def enter(self, eqn: JaxprEqn, call: Call) -> list[Any]:
        def body(*values: Any) -> list[Any]:
            return self.run(call.body, *values)

        if kind(eqn) == "remat2":
            # A closure, so that values which are no pytrees can at least go in.
            options = {name: eqn.params[name] for name in ["policy", "prevent_cse"]}
            options["prevent_cse"] = bool(np.any(options["prevent_cse"]))
            return jax.checkpoint(lambda: body(*call.operands), **options)()  # type: ignore[no-any-return]
        if kind(eqn) in ("custom_jvp_call", "custom_vjp_call"):
            return self.with_rule(eqn, body, call.operands)
        return body(*call.operands)

    def with_rule(self, eqn: JaxprEqn, body: Callable[..., Any], values: list[Any]) -> list[Any]:
        """Enter a function with a custom derivative, and under differentiation its rule too."""
        tree: Any
        leaves, tree = jax.tree.flatten(values)
        if not all(map(is_plain, leaves)):  # JAX cannot see into these, or differentiate them
            return body(*values)  # type: ignore[no-any-return]

        def differentiate(*args: Any) -> Any:
            primals, tangents = [*args[: len(args) // 2]], [*args[len(args) // 2 :]]
            if not _INTEGER_TANGENTS:
                return jax.jvp(lambda *xs: bind(eqn, *xs), primals, tangents)
            tangents = _zero_for_integers(primals, tangents, jax.dtypes.float0)
            outs, out_tangents = jax.jvp(lambda *xs: bind(eqn, *xs), primals, tangents)
            return outs, _zero_for_integers(outs, out_tangents, None)

        def rule(primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
            if not all(map(is_plain, values)):
                _refuse_rule(eqn)
            outs, out_tangents = self.call(differentiate, [*primals, *tangents])
            if not all(map(is_plain, [*outs, *out_tangents])):
                _refuse_rule(eqn)
            return outs, out_tangents

        entered = jax.custom_jvp(lambda *xs: body(*tree.unflatten(xs)))
        entered.defjvp(rule)
        return entered(*leaves)  # type: ignore[no-any-return]


def _zero_for_integers(primals: Sequence[Any], tangents: Sequence[Any], dtype: Any) -> Any:
    """The tangents, with zeros of `dtype`, or of the primal's own, for those of integers."""

    def convert(aval: ShapedArray, tangent: Any) -> Any:
        if jnp.issubdtype(aval.dtype, jnp.inexact):
            return tangent
        return jnp.zeros(aval.shape, aval.dtype) if dtype is None else np.zeros(aval.shape, dtype)

    return [*map(convert, map(types.typeof, primals), tangents)]


def _refuse_rule(eqn: JaxprEqn) -> NoReturn:
    raise InvalidTypeError(
        f"The handler declined a {kind(eqn)} that is being differentiated, and its rule says "
        "nothing about how your values store their arrays. Handle that kind of equation: "
        "ir.bind(eqn, *arrays) keeps the rule."
    )


def _array(value: Any, what: str) -> Any:
    if not is_plain(value):
        raise InvalidTypeError(
            f"{what} must be an array, but is a {type(value).__name__}. Have the handler give "
            "arrays for comparisons and indices, or handle the loop or branch itself."
        )
    return value
