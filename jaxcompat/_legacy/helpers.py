"""Small functions that `jax.core`, `jax.util` and others once offered."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.probe import require
from jaxcompat._adapters.values.types import typeof

_HashableFunction = require("as_hashable_function", "jax._src.util.HashableFunction")
_max_dim = require("non_negative_dim", "jax._src.core.max_dim")


def as_hashable_function(closure: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        return _HashableFunction(function, closure)

    return decorate


def check_valid_jaxtype(x: Any) -> None:
    typeof(x)  # It raises the `TypeError`.


def export(fun_jax: Any, *, lowering_platforms: Any = None, disabled_checks: Any = ()) -> Any:
    """Its successor takes only a jitted function."""
    from jax import export

    jitted = fun_jax if isinstance(fun_jax, jax.stages.Wrapped) else jax.jit(fun_jax)
    return export.export(jitted, platforms=lowering_platforms, disabled_checks=disabled_checks)


def lattice_join(x: Any, y: Any) -> Any:
    if x is None or y is None:
        return y if x is None else x
    return x.join(y)


def non_negative_dim(d: Any) -> Any:
    return _max_dim(0, d)


def split_dict(dct: Mapping[Any, Any], names: Sequence[Any]) -> list[Any]:
    values = [dct[name] for name in names]
    assert len(values) == len(dct), "There are more keys than names."
    return values


def split_merge(predicate: Callable[[Any], Any], xs: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Those that pass, those that fail, and a function that interleaves two such lists again."""
    passed = [bool(predicate(x)) for x in xs]

    def merge(new_lhs: Iterable[Any], new_rhs: Iterable[Any]) -> list[Any]:
        sides = {True: iter(new_lhs), False: iter(new_rhs)}
        merged = [next(sides[side]) for side in passed]
        assert not [*sides[True], *sides[False]], "There are more values than were split."
        return merged

    def those(side: bool) -> list[Any]:
        return [x for x, flag in zip(xs, passed, strict=True) if flag == side]

    return those(True), those(False), merge


def wrap_name(name: str, transform_name: str) -> str:
    return f"{transform_name}({name})"
