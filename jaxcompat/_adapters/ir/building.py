"""Build and edit jaxprs. All that goes in or comes out is closed, so constants stay constants."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.core.reexports import DebugInfo
from jaxcompat._adapters.core.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.core.types import DropVar, Jaxpr, Literal, Var
from jaxcompat._adapters.ir.reading import closed, is_jaxpr, jaxpr_params, members, subjaxprs
from jaxcompat._adapters.probe import accepts, is_available, native, require
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError, InvalidValueError

_dce_jaxpr = native("ir.dce_jaxpr")
_wrap_init = native("ir.wrap_init")
_effects_of = require("Building a jaxpr", "jax._src.interpreters.partial_eval.make_jaxpr_effects")
_InputEffect = require("Editing an equation", "jax._src.effects.JaxprInputEffect")

_SUFFIX = ("",) if accepts(Var, "suffix") else ()  # through 0.6.1
_WANTS_DEBUG_INFO = jax_version.release >= (0, 5, 1)  # from then on JAX warns without it
_WRAP_TAKES_DEBUG_INFO = accepts(_wrap_init, "debug_info")
_UNKNOWN_NAMES = (
    None if is_available(DebugInfo) and hasattr(DebugInfo, "with_unknown_names") else ()
)


def new_var(aval: Any) -> Any:
    """A fresh variable of this type."""
    if isinstance(aval, (jax.Array, jax.ShapeDtypeStruct)) or not hasattr(aval, "str_short"):
        raise InvalidTypeError(
            f"new_var takes an abstract value, such as typeof(x), not a {type(aval).__name__}."
        )
    return Var(*_SUFFIX, aval)


def gensym() -> Callable[[Any], Any]:
    """A function that makes a fresh variable of the type that it is given."""
    return new_var


def wrap_init(f: Callable[..., Any], params: Any = None, *, debug_info: Any = None) -> Any:
    """Like `linear_util.wrap_init`, but `debug_info` may be given or left out on any release."""
    if debug_info is None and _WANTS_DEBUG_INFO:
        name = getattr(f, "__name__", "<unknown>")
        debug_info = DebugInfo("wrap_init", name, _UNKNOWN_NAMES, _UNKNOWN_NAMES)
    if _WRAP_TAKES_DEBUG_INFO:
        return _wrap_init(f, params, debug_info=debug_info)
    return _wrap_init(f, params)


def _check_scope(inputs: Sequence[Any], outvars: Sequence[Any], eqns: Sequence[Any]) -> None:
    """JAX would take these mistakes now, and fail later with a bare KeyError or a wrong value."""
    defined: set[Any] = set()

    def define(variables: Iterable[Any], where: str) -> None:
        for var in variables:
            if not isinstance(var, Var):
                raise InvalidTypeError(
                    f"{where} has {var!r} where a variable from new_var belongs."
                )
            if var in defined and not isinstance(var, DropVar):
                raise InvalidValueError(f"{where} defines {var} again. Make another with new_var.")
            defined.add(var)

    def use(atoms: Iterable[Any], where: str) -> None:
        for atom in atoms:
            if isinstance(atom, Literal):
                continue
            if not isinstance(atom, Var) or isinstance(atom, DropVar) or atom not in defined:
                raise InvalidValueError(
                    f"{where} uses {atom!r}, which no input, constant or earlier equation defines."
                )

    define(inputs, "The list of inputs")
    for i, eqn in enumerate(eqns):
        where = f"Equation {i} ({eqn.primitive.name})"
        use(eqn.invars, where)
        define(eqn.outvars, where)
    use(outvars, "The list of outputs")


def _assemble(
    consts: Mapping[Any, Any],
    invars: Iterable[Any],
    outvars: Iterable[Any],
    eqns: Iterable[Any],
    like: Any = None,
) -> Any:
    """A closed jaxpr. It takes its name, and any names of inputs that still fit, from `like`."""
    constvars, invars, outvars, eqns = list(consts), list(invars), list(outvars), list(eqns)
    _check_scope(constvars + invars, outvars, eqns)
    options: dict[str, Any] = {}
    if _WANTS_DEBUG_INFO:
        blank = {"arg_names": ("",) * len(invars), "result_paths": ("",) * len(outvars)}
        options["debug_info"] = DebugInfo("new_jaxpr", "<unknown>", **blank)
        if like is not None:
            if like.invars == invars:
                del blank["arg_names"]
            options["debug_info"] = like.debug_info._replace(**blank)
    if getattr(like, "is_high", False):  # it has types or primitives that must be expanded first
        options["is_high"] = True
    effects = _effects_of(constvars, invars, outvars, eqns)
    jaxpr = Jaxpr(constvars, invars, outvars, eqns, effects, **options)
    return ClosedJaxpr(jaxpr, list(consts.values()))


def _consts(jaxpr: Any) -> dict[Any, Any]:
    return dict(zip(jaxpr.jaxpr.constvars, jaxpr.consts, strict=True))


def new_jaxpr(
    invars: Iterable[Any],
    outvars: Iterable[Any],
    eqns: Iterable[Any],
    *,
    consts: Mapping[Any, Any] | None = None,
) -> Any:
    """A closed jaxpr, with its effects worked out. `consts` maps variables to their values."""
    if consts is not None and not isinstance(consts, Mapping):
        raise InvalidTypeError(
            "consts maps variables to values: pass dict(zip(constvars, consts))."
        )
    return _assemble(consts or {}, invars, outvars, eqns)


def replace_eqns(jaxpr: Any, eqns: Iterable[Any], outvars: Iterable[Any] | None = None) -> Any:
    """A closed jaxpr with the same constants and inputs, and these equations and outputs."""
    jaxpr = closed(jaxpr)
    old = jaxpr.jaxpr
    outvars = old.outvars if outvars is None else outvars
    return _assemble(_consts(jaxpr), old.invars, outvars, eqns, like=old)


def _check_types(what: str, given: Sequence[Any], wanted: Sequence[Any]) -> None:
    def types(atoms: Sequence[Any]) -> list[tuple[Any, ...]]:
        return [(getattr(a.aval, "shape", None), getattr(a.aval, "dtype", None)) for a in atoms]

    if types(given) != types(wanted):
        found, expected = ([atom.aval.str_short() for atom in atoms] for atoms in (given, wanted))
        raise InvalidTypeError(f"{what} have the types {found}, but must have {expected}.")


def new_eqns(
    fun: Callable[..., Any], invars: Sequence[Any], outvars: Sequence[Any] | None = None
) -> tuple[list[Any], list[Any]]:
    """The equations that apply `fun` to these variables and literals, and the outputs' variables.

    Given `outvars`, the equations define those. JAX fills in each primitive's parameters, which
    differ by release.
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
        target = getattr(effect, "input", None)  # newer releases name a reference by its variable
        return effect.replace(rename(target)) if isinstance(target, Var) else effect

    eqns = [
        eqn.replace(
            invars=[*map(rename, eqn.invars)],
            outvars=[*map(rename, eqn.outvars)],
            effects={*map(rename_effect, eqn.effects)},
        )
        for eqn in traced.jaxpr.eqns
    ]
    for result, outvar in copies:
        eqns += new_eqns(jax.lax.copy_p.bind, [rename(result)], [outvar])[0]
    return eqns, list(outvars)


def replace_subjaxprs(eqn: Any, bodies: Iterable[Any]) -> Any:
    """The equation with other jaxprs, of the same types, in place of `subjaxprs(eqn)`."""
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
        new = next(pending)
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
            params[key] = getattr(value, "_make", type(value))(swapped)

    # The equation may hide some of its bodies' effects, so only the difference is carried over.
    before, after = (
        {e for body in group for e in body.effects if not isinstance(e, _InputEffect)}
        for group in (olds, news)
    )
    effects = (set(eqn.effects) - (before - after)) | (after - before)
    return eqn.replace(params=params, effects=effects)


def _flags(name: str, flags: bool | Sequence[bool], count: int) -> list[bool]:
    if isinstance(flags, bool):
        return [flags] * count
    if len(flags) != count:
        raise InvalidValueError(f"{name} needs {count} flags or one bool, but got {len(flags)}.")
    return [bool(flag) for flag in flags]


def dce_jaxpr(
    jaxpr: Any,
    used_outputs: bool | Sequence[bool] = True,
    instantiate: bool | Sequence[bool] = False,
) -> tuple[Any, list[bool]]:
    """A closed jaxpr without its dead equations, constants and inputs, and which inputs it kept.

    Equations with effects are kept, and so are the inputs that `instantiate` marks.
    """
    jaxpr = closed(jaxpr)
    old, consts = jaxpr.jaxpr, _consts(jaxpr)
    used_outputs = _flags("used_outputs", used_outputs, len(old.outvars))
    keep = [False] * len(consts) + _flags("instantiate", instantiate, len(old.invars))
    # As inputs, constants are pruned in the same way on every release.
    lifted = _assemble({}, [*consts, *old.invars], old.outvars, old.eqns, like=old)
    pruned, used = _dce_jaxpr(lifted.jaxpr, used_outputs, keep)
    kept = {var: consts[var] for var in pruned.invars if var in consts}
    invars = pruned.invars[len(kept) :]
    return _assemble(kept, invars, pruned.outvars, pruned.eqns, like=old), list(used[len(consts) :])
