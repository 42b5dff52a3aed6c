"""`shard_map`, and the functions that are called inside it."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Set
from typing import Any

import jax

from jaxcompat._adapters.meshes import current_mesh
from jaxcompat._adapters.probe import find, require, unsupported
from jaxcompat._errors import InvalidValueError

pmap = jax.pmap

_shard_map = find("jax.shard_map")  # from 0.6.1
_pcast = find("jax.lax.pcast")  # from 0.8.2

# Through 0.5.3 values have no varying axes, so `pvary` can do nothing where it has no effect.
# A later JAX that lacks both functions must not be taken for one of those.
_UNTYPED = jax.__version_info__ < (0, 6)

jax_shard_map = _shard_map or require("sharding.shard_map", "jax.experimental.shard_map.shard_map")
jax_pvary = _pcast or require(
    "sharding.pvary", "jax.experimental.shard_map.pbroadcast" if _UNTYPED else "jax.lax.pvary"
)

# Whether the body that is running belongs to a checked `_adapted_shard_map`.
_checked = contextvars.ContextVar("checked", default=False)
_INFER: Any = object()


def _adapted_shard_map(
    f: Callable[..., Any] | None = None,
    /,
    *,
    out_specs: Any,
    in_specs: Any = _INFER,
    mesh: Any = None,
    axis_names: Set[Any] = frozenset(),
    check_vma: bool = True,
) -> Any:
    """Map `f` over shards, as `jax.shard_map` does."""
    if in_specs is _INFER:
        raise unsupported("shard_map without in_specs", "0.6.1 or later")
    if f is None:
        options = {"mesh": mesh, "axis_names": axis_names, "check_vma": check_vma}
        return functools.partial(
            _adapted_shard_map, in_specs=in_specs, out_specs=out_specs, **options
        )

    @functools.wraps(f)
    def mapped(*args: Any) -> Any:
        over = current_mesh() if mesh is None else mesh
        if over is None:
            raise InvalidValueError("shard_map has no mesh. Pass mesh=, or call set_mesh first.")
        every = frozenset(over.axis_names)
        if not axis_names <= every:
            raise InvalidValueError(f"axis_names={axis_names} must be a subset of {set(every)}.")
        auto = every - axis_names if axis_names else frozenset()
        return jax_shard_map(body, over, in_specs, out_specs, check_vma, auto)(*args)

    @functools.wraps(f)
    def body(*args: Any) -> Any:
        token = _checked.set(check_vma)
        try:
            return f(*args)
        finally:
            _checked.reset(token)

    return mapped


shard_map = _shard_map or _adapted_shard_map


def pvary(x: Any, axis_name: Any) -> Any:
    """Mark a value that all shards share as one that varies along these mesh axes."""
    if _pcast:
        return _pcast(x, axis_name, to="varying")
    if _UNTYPED and not (axis_name and _checked.get()):
        return x  # the mark becomes a sum in derivatives, but only where shards are checked
    return jax_pvary(x, axis_name)


def _adapted_pcast(x: Any, axis_name: Any, *, to: str) -> Any:
    """Like `jax.lax.pcast`, for `to="varying"`."""
    if to in ("unreduced", "reduced"):
        raise unsupported(f"pcast(to={to!r})", "0.8.2 or later")
    if to != "varying":
        raise InvalidValueError(f"`to` must be 'varying', 'unreduced' or 'reduced', not {to!r}.")
    return pvary(x, axis_name)


pcast = _pcast or _adapted_pcast


def _adapted_axis_size(axis_name: Any) -> int:
    """The size of a mapped axis, or the product of the sizes of a tuple of them."""
    return int(jax.lax.psum(1, axis_name))  # type: ignore[no-untyped-call]


axis_size = find("jax.lax.axis_size") or _adapted_axis_size  # from 0.6.1
