"""Build jaxprs from variables and equations. Their constants stay constants on every release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, overload

from jaxcompat._adapters.ir.reading import closed
from jaxcompat._adapters.probe import accepts, native
from jaxcompat._adapters.traces import debug_info as _debug
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import (
    AbstractValue,
    Atom,
    DropVar,
    Jaxpr,
    JaxprEqn,
    Literal,
    Var,
    is_aval,
)
from jaxcompat._errors import InvalidTypeError, InvalidValueError

_dce_jaxpr = native("ir.dce_jaxpr")
_effects_of = native("ir.new_jaxpr")

_SUFFIX: Any = ("",) if accepts(Var, "suffix") else ()  # through 0.6.1
# Whether a jaxpr can have types or primitives that must be expanded before it is compiled.
_CAN_BE_HIGH = accepts(Jaxpr, "is_high")


def new_var(aval: AbstractValue) -> Var:
    """Make a variable. The constructor of `Var` differs by release.

    Args:
        aval: Its type, such as `typeof(x)`.

    Returns:
        A variable that no equation defines yet.

    Raises:
        TypeError: If `aval` is not an abstract value.

    Examples:
        >>> ir.new_var(core.typeof(jnp.ones(3))).aval.shape
        (3,)
    """
    if not is_aval(aval):
        raise InvalidTypeError(
            f"new_var takes an abstract value, such as typeof(x), not a {type(aval).__name__}."
        )
    return Var(*(*_SUFFIX, aval))


def gensym() -> Callable[[AbstractValue], Var]:
    """Like JAX's `gensym`, but it takes no suffix.

    Returns:
        A function that makes a fresh variable of the type that it is given.
    """
    return new_var


def _check_scope(inputs: Sequence[Any], outvars: Sequence[Any], eqns: Sequence[JaxprEqn]) -> None:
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
    constvars: Iterable[Var],
    invars: Iterable[Var],
    outvars: Iterable[Atom],
    eqns: Iterable[JaxprEqn],
    *,
    like: Jaxpr | None = None,
    name: str = "new_jaxpr",
    info: Any = None,
) -> Jaxpr:
    """An open jaxpr. It takes its name, and any names of inputs that still fit, from `like`."""
    constvars, invars, outvars, eqns = list(constvars), list(invars), list(outvars), list(eqns)
    _check_scope(constvars + invars, outvars, eqns)
    options: dict[str, Any] = {}
    if _debug.IS_WANTED:
        if like is not None:
            info = like.debug_info
        if info is None:
            info = _debug.blank(name, name, len(invars), len(outvars))
        else:
            same = like.invars == invars if like else len(info.arg_names or ()) == len(invars)
            names = info.arg_names if same else ("",) * len(invars)
            info = info._replace(arg_names=names, result_paths=("",) * len(outvars))
        options["debug_info"] = info
    if _CAN_BE_HIGH and like is not None:
        options["is_high"] = like.is_high
    effects = _effects_of(constvars, invars, outvars, eqns)
    return Jaxpr(constvars, invars, outvars, eqns, effects, **options)


def _consts(jaxpr: ClosedJaxpr) -> dict[Var, Any]:
    return dict(zip(jaxpr.jaxpr.constvars, jaxpr.consts, strict=True))


@overload
def new_jaxpr(
    invars: Iterable[Var],
    outvars: Iterable[Atom],
    eqns: Iterable[JaxprEqn],
    *,
    consts: Mapping[Var, object] | None = None,
    name: str = "new_jaxpr",
    debug_info: object = None,
) -> ClosedJaxpr: ...
@overload
def new_jaxpr(
    invars: Iterable[Var],
    outvars: Iterable[Atom],
    eqns: Iterable[JaxprEqn],
    *,
    constvars: Iterable[Var],
    name: str = "new_jaxpr",
    debug_info: object = None,
) -> Jaxpr: ...
def new_jaxpr(
    invars: Iterable[Var],
    outvars: Iterable[Atom],
    eqns: Iterable[JaxprEqn],
    *,
    consts: Mapping[Var, object] | None = None,
    constvars: Iterable[Var] | None = None,
    name: str = "new_jaxpr",
    debug_info: object = None,
) -> Jaxpr | ClosedJaxpr:
    """Make a jaxpr. Unlike the constructors, it checks the variables and works out the effects.

    Args:
        invars: The inputs.
        outvars: The outputs.
        eqns: The equations, in order.
        consts: Each constant's variable, and its value.
        constvars: In place of `consts`, the variables of constants that have no value yet.
        name: What errors call the jaxpr. JAX keeps it from 0.5.1.
        debug_info: In place of `name`, the result of `ir.debug_info` or another jaxpr's
            `debug_info`. JAX keeps it from 0.5.1.

    Returns:
        A closed jaxpr. Given `constvars`, an open one, which `ClosedJaxpr(jaxpr, values)` closes.
        Until then the functions of `ir` take those variables for its first inputs.

    Raises:
        TypeError: If `consts` is not a mapping, or comes with `constvars`.
        ValueError: If a variable is undefined, or defined twice.

    Examples:
        >>> x = ir.new_var(core.typeof(1.0))
        >>> eqns, outvars = ir.new_eqns(lambda x: [jax.lax.neg(x)], [x])
        >>> float(core.jaxpr_as_fun(ir.new_jaxpr([x], outvars, eqns))(2.0)[0])
        -2.0
    """
    if consts is not None and (constvars is not None or not isinstance(consts, Mapping)):
        raise InvalidTypeError(
            "consts maps variables to values: pass dict(zip(constvars, consts)), and no constvars."
        )
    consts = consts or {}
    variables = consts if constvars is None else constvars
    jaxpr = _assemble(variables, invars, outvars, eqns, name=name, info=debug_info)
    return ClosedJaxpr(jaxpr, list(consts.values())) if constvars is None else jaxpr


def replace_eqns(
    jaxpr: Jaxpr | ClosedJaxpr, eqns: Iterable[JaxprEqn], outvars: Iterable[Atom] | None = None
) -> ClosedJaxpr:
    """Like `Jaxpr.replace`, but constants stay constants and the effects are worked out again.

    Args:
        jaxpr: An open or closed jaxpr, whose constants, inputs and name are kept.
        eqns: The new equations.
        outvars: The new outputs. By default, the old ones.

    Returns:
        A closed jaxpr.

    Raises:
        ValueError: If a variable is undefined, or defined twice.

    Examples:
        >>> closed = jax.make_jaxpr(jax.lax.neg)(1.0)
        >>> identity = ir.replace_eqns(closed, [], closed.jaxpr.invars)
        >>> float(core.jaxpr_as_fun(identity)(2.0)[0])
        2.0
    """
    jaxpr = closed(jaxpr)
    old = jaxpr.jaxpr
    outvars = old.outvars if outvars is None else outvars
    return ClosedJaxpr(_assemble(old.constvars, old.invars, outvars, eqns, like=old), jaxpr.consts)


def _flags(name: str, flags: bool | Sequence[bool], count: int) -> list[bool]:
    if isinstance(flags, bool):
        return [flags] * count
    if len(flags) != count:
        raise InvalidValueError(f"{name} needs {count} flags or one bool, but got {len(flags)}.")
    return [bool(flag) for flag in flags]


def dce_jaxpr(
    jaxpr: Jaxpr | ClosedJaxpr,
    used_outputs: bool | Sequence[bool] = True,
    instantiate: bool | Sequence[bool] = False,
) -> tuple[ClosedJaxpr, list[bool]]:
    """Remove dead code. Unlike JAX's function, it also takes and prunes constants.

    Args:
        jaxpr: An open or closed jaxpr. Its equations with effects are always kept.
        used_outputs: Which outputs to keep: one flag for each, or one for all.
        instantiate: Which inputs to keep even if they are unused, in the same form.

    Returns:
        A closed jaxpr, and for each old input whether it is still one.

    Raises:
        ValueError: If the number of flags is wrong.

    Examples:
        >>> closed = jax.make_jaxpr(lambda x, y: (-x, -y))(1.0, 2.0)
        >>> pruned, kept = ir.dce_jaxpr(closed, [True, False])
        >>> len(pruned.eqns), list(kept)
        (1, [True, False])
    """
    jaxpr = closed(jaxpr)
    old, consts = jaxpr.jaxpr, _consts(jaxpr)
    used_outputs = _flags("used_outputs", used_outputs, len(old.outvars))
    keep = [False] * len(consts) + _flags("instantiate", instantiate, len(old.invars))
    # As inputs, constants are pruned in the same way on every release.
    lifted = _assemble([], [*consts, *old.invars], old.outvars, old.eqns, like=old)
    pruned, used = _dce_jaxpr(lifted, used_outputs, keep)
    kept = {var: consts[var] for var in pruned.invars if var in consts}
    built = _assemble(kept, pruned.invars[len(kept) :], pruned.outvars, pruned.eqns, like=old)
    return ClosedJaxpr(built, list(kept.values())), list(used[len(consts) :])
