"""Make and edit equations, without naming their parameters, which differ by release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from jaxcompat._adapters.ir.building import new_var
from jaxcompat._adapters.ir.reading import closed, is_jaxpr, jaxpr_params, members, subjaxprs
from jaxcompat._adapters.probe import require, unsupported
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import Atom, DropVar, Jaxpr, JaxprEqn, Literal, Var
from jaxcompat._errors import InvalidTypeError, InvalidValueError

_InputEffect = require("Editing an equation", "jax._src.effects.JaxprInputEffect")
_copy_p = require("ir.new_eqns", "jax.lax.copy_p", "jax._src.lax.lax.copy_p")


def _check_types(what: str, given: Sequence[Any], wanted: Sequence[Any]) -> None:
    def types(atoms: Sequence[Any]) -> list[tuple[Any, ...]]:
        return [(getattr(a.aval, "shape", None), getattr(a.aval, "dtype", None)) for a in atoms]

    if types(given) != types(wanted):
        found, expected = ([atom.aval.str_short() for atom in atoms] for atoms in (given, wanted))
        raise InvalidTypeError(f"{what} have the types {found}, but must have {expected}.")


def new_eqns(
    fun: Callable[..., Any], invars: Sequence[Atom], outvars: Sequence[Var] | None = None
) -> tuple[list[JaxprEqn], list[Var]]:
    """Make the equations of a function, so that JAX fills in each primitive's parameters.

    Args:
        fun: Takes one value for each of `invars`. It may close over scalars, and not arrays.
        invars: The variables and literals that the equations read.
        outvars: The variables that they define. By default, fresh ones.

    Returns:
        The equations, and the variables of the function's results.

    Raises:
        TypeError: If the results do not have the types of `outvars`.
        ValueError: If `fun` closes over an array.

    Examples:
        >>> eqns, outvars = ir.new_eqns(lambda x: [jax.lax.neg(x)], [ir.new_var(core.typeof(1.0))])
        >>> [ir.kind(eqn) for eqn in eqns]
        ['neg']
    """
    if not all(isinstance(x, Var) or isinstance(x, Literal) for x in invars):  # noqa: SIM101
        raise InvalidTypeError("new_eqns takes variables and literals. Close `fun` over a scalar.")
    traced = trace_to_jaxpr(lambda *xs: jax.tree.leaves(fun(*xs)), [x.aval for x in invars])
    if traced.consts:
        raise InvalidValueError(
            "The function given to new_eqns closes over an array, which no equation can hold. "
            "Make it an operand: give it a variable, and list that in the consts of new_jaxpr."
        )
    results = traced.jaxpr.outvars
    if outvars is None:
        outvars = [new_var(result.aval) for result in results]
    _check_types("The function's results", results, outvars)

    renamed = dict(zip(traced.jaxpr.invars, invars, strict=True))
    copies = []  # an input, a literal or a repeated result cannot take the output's name
    for result, outvar in zip(results, outvars, strict=True):
        if isinstance(outvar, DropVar):
            continue
        if isinstance(result, Literal) or result in renamed:
            copies.append((result, outvar))
        else:
            renamed[result] = outvar

    def rename(atom: Any) -> Any:
        return renamed.get(atom, atom) if isinstance(atom, Var) else atom

    def rename_effect(effect: Any) -> Any:
        # An effect on a reference names it by its position, or in newer releases by its variable.
        if not isinstance(effect, _InputEffect) or hasattr(effect, "input_index"):
            return effect
        if not hasattr(effect, "input"):
            raise unsupported("ir.new_eqns on a reference")
        return effect.replace(rename(effect.input))

    eqns = [
        eqn.replace(
            invars=[*map(rename, eqn.invars)],
            outvars=[*map(rename, eqn.outvars)],
            effects={*map(rename_effect, eqn.effects)},
        )
        for eqn in traced.jaxpr.eqns
    ]
    for result, outvar in copies:
        eqns += new_eqns(_copy_p.bind, [rename(result)], [outvar])[0]
    return eqns, list(outvars)


def replace_subjaxprs(eqn: JaxprEqn, bodies: Iterable[Jaxpr | ClosedJaxpr]) -> JaxprEqn:
    """Give an equation other bodies. A custom derivative's rule stays as it was.

    Args:
        eqn: An equation that holds jaxprs.
        bodies: One jaxpr in place of each of `subjaxprs(eqn)`, with the same types.

    Returns:
        A new equation, with its effects worked out.

    Raises:
        TypeError: If a body's inputs or outputs have other types.
        ValueError: If the number of bodies is wrong, or one gains constants.
    """
    olds, news = subjaxprs(eqn), [closed(body) for body in bodies]
    if len(news) != len(olds):
        raise InvalidValueError(f"The equation holds {len(olds)} jaxprs, but got {len(news)}.")
    for old, new in zip(olds, news, strict=True):
        _check_types("The new body's inputs", new.jaxpr.invars, old.jaxpr.invars)
        _check_types("The new body's outputs", new.jaxpr.outvars, old.jaxpr.outvars)
        if new.consts and not old.consts:
            raise InvalidValueError(
                "A body cannot gain constants, because most primitives have no place for them. "
                "Build a new equation with new_eqns, and make the constants its operands."
            )
    pending = iter(news)

    def swap(old: Any) -> Any:
        if not is_jaxpr(old):
            return old
        new: Any = next(pending)
        if closed(old) is old:
            return new
        # The primitive holds this jaxpr open, and feeds its constants in some way of its own.
        n, inputs = len(old.constvars), new.jaxpr.invars
        if not n:
            return new.jaxpr
        return new.jaxpr.replace(constvars=inputs[:n], invars=inputs[n:], debug_info=old.debug_info)

    params = dict(eqn.params)
    for key in jaxpr_params(eqn):
        value, swapped = params[key], [*map(swap, members(params[key]))]
        if is_jaxpr(value):
            params[key] = swapped[0]
        else:
            params[key] = getattr(value, "_make", type(value))(swapped)  # or a named tuple

    # The equation may hide some of its bodies' effects, so only the difference is carried over.
    before, after = (
        {e for body in group for e in body.effects if not isinstance(e, _InputEffect)}
        for group in (olds, news)
    )
    effects = (set(eqn.effects) - (before - after)) | (after - before)
    edited: JaxprEqn = eqn.replace(params=params, effects=effects)
    return edited
