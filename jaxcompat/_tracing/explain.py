"""Say why a function is traced again, when `jax_explain_cache_misses` is on."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jax.tree_util import keystr, tree_flatten_with_path, tree_structure

from jaxcompat._adapters.engine.avals import aval_or_none
from jaxcompat._errors import JaxCompatError
from jaxcompat._state.arrays import ValueType, show_type, type_of
from jaxcompat._state.cell import Cell, user_frame
from jaxcompat._state.salt import unsalted_settings
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing.arguments import Arguments, argument_name, name_of
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.reach import Reach
from jaxcompat._tracing.weak_cache import WeakCache

_LEAF = tree_structure(0)
_logger = logging.getLogger("jaxcompat")


class Signature(NamedTuple):
    """What a function was last traced with."""

    arguments: dict[str, str]
    states: dict[Cell, ValueType]
    reach: Reach
    settings: object

    @classmethod
    def remember(
        cls,
        fun: Callable[..., Any],
        call: Arguments,
        program: Program,
        latest: WeakCache[Signature],
    ) -> None:
        referents: list[object] = []
        key = identity_key(fun, referents)
        states = {**program.before, **program.peeked}
        latest.discard(key)
        signature = cls(_arguments(fun, call), states, program.reach, unsalted_settings())
        latest.add(key, signature, referents)


def explain_miss(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    latest: WeakCache[Signature],
    peek: Callable[[Cell], Any],
) -> None:
    reasons = ["this function has not been traced before"]
    for last in latest.get(identity_key(fun, [])):
        reasons = list(_changes(last, _arguments(fun, call), peek)) or ["its trace was dropped"]
    frame, _ = user_frame()
    where = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    _logger.warning(
        "TRACING CACHE MISS at %s: %s of %s, because:%s",
        *(where, traced_for, name_of(fun), "".join(f"\n  {reason}" for reason in reasons)),
    )


def _changes(last: Signature, now: dict[str, str], peek: Callable[[Cell], Any]) -> Iterator[str]:
    for name in {**last.arguments, **now}:
        before, after = (side.get(name, "absent") for side in (last.arguments, now))
        if before != after:
            yield f"argument {name} was {before}, and is now {after}"
    for cell, then in last.states.items():
        try:
            if cell.owner() is None:
                yield f"{cell.label} has been replaced"
            elif (current := type_of(cell, peek(cell))) != then:
                yield f"{cell.label} was {_shown(then)}, and is now {_shown(current)}"
        except JaxCompatError:
            yield f"{cell.label} no longer has a usable value"
    if not last.reach.holds():
        yield "a model has gained, lost or moved a State"
    if last.settings != unsalted_settings():
        yield "a JAX setting, such as x64, a named axis or the mesh, has changed"


def _shown(value_type: ValueType) -> str:
    is_weak = any(getattr(aval, "weak_type", False) for aval in value_type[1])
    return show_type(value_type) + " (weakly typed)" * is_weak


def _arguments(fun: Callable[..., Any], call: Arguments) -> dict[str, str]:
    args, kwargs = call.whole(call.arrays)
    shown = {}
    given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
    for at, arg in given:
        name = argument_name(fun, at)
        if at in call.statics:
            shown[name] = repr(arg)
            continue
        for path, leaf in tree_flatten_with_path(arg)[0]:
            aval = aval_or_none(leaf)
            text = f"the {type(leaf).__name__} at {id(leaf):#x}"
            shown[name + keystr(path)] = text if aval is None else _shown((_LEAF, [aval]))
    return shown
