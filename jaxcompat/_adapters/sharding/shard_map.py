"""`shard_map`, and the functions that are called inside it."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Set
from typing import Any

import jax
from jax.sharding import PartitionSpec

from jaxcompat._adapters.probe import find, require, unsupported
from jaxcompat._adapters.sharding.meshes import current_mesh
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

pmap = jax.pmap

_shard_map = find("jax.shard_map")  # from 0.6.1
_pcast = find("jax.lax.pcast")  # from 0.8.2

# Through 0.5.3 types have no varying axes. A later JAX that merely lacks the names above must not
# be taken for one of those, so this is no probe.
UNTYPED = jax_version.release < (0, 6)

jax_shard_map = _shard_map or require("sharding.shard_map", "jax.experimental.shard_map.shard_map")
jax_pvary = _pcast or require(
    "sharding.pvary", "jax.experimental.shard_map.pbroadcast" if UNTYPED else "jax.lax.pvary"
)

# Older releases take the option, and then refuse collectives or never finish compiling.
HAS_PARTIAL = jax_version.release >= (0, 4, 30)

# Whether the body that is running belongs to a checked `_adapted_shard_map`.
_checked = contextvars.ContextVar("checked", default=False)
_INFER: Any = object()


def _close_over_static(f: Callable[..., Any], in_specs: Any, args: Any) -> tuple[Any, Any, Any]:
    """Take out the arguments whose spec is None, which the oldest releases cannot pass."""
    tree: Any
    specs, tree = jax.tree.flatten(in_specs, lambda s: s is None or isinstance(s, PartitionSpec))
    if all(spec is not None for spec in specs):
        return f, in_specs, args
    parts = tree.flatten_up_to(args)
    mapped = [i for i, spec in enumerate(specs) if spec is not None]

    @functools.wraps(f)
    def over_mapped(*shards: Any) -> Any:
        local = dict(zip(mapped, shards, strict=True))
        return f(*tree.unflatten([local.get(i, part) for i, part in enumerate(parts)]))

    return over_mapped, tuple(specs[i] for i in mapped), [parts[i] for i in mapped]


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
        if auto and not HAS_PARTIAL:
            raise unsupported("shard_map over only some of a mesh's axes", "0.4.30 or later")
        fun, specs, args = _close_over_static(body, in_specs, args)
        return jax_shard_map(fun, over, specs, out_specs, check_vma, auto)(*args)

    @functools.wraps(f)
    def body(*args: Any) -> Any:
        token = _checked.set(check_vma)
        try:
            return f(*args)
        finally:
            _checked.reset(token)

    return mapped


shard_map = _shard_map or _adapted_shard_map


# Through 0.9.0 JAX marks values even with `check_vma=False`. Their gradients are then summed over
# the shards, which later releases do not do.
_MARKS_UNCHECKED = jax_version.release < (0, 9, 1)
if _MARKS_UNCHECKED and not UNTYPED:
    _check = require("sharding.pvary", "jax._src.config._check_vma", "jax._src.config._check_rep")


def _is_unchecked() -> bool:
    return _MARKS_UNCHECKED and not (_checked.get() if UNTYPED else _check.value)


def pvary(x: Any, axis_name: Any) -> Any:
    """Mark a value that all shards share as one that varies along these mesh axes."""
    if not axis_name or _is_unchecked():
        return x
    return _pcast(x, axis_name, to="varying") if _pcast else jax_pvary(x, axis_name)


def _adapted_pcast(x: Any, axis_name: Any, *, to: str) -> Any:
    """Like `jax.lax.pcast`. Before 0.8.2, `to` must be "varying"."""
    if to == "varying":
        return pvary(x, axis_name)
    if _pcast:
        return _pcast(x, axis_name, to=to)
    if to in ("unreduced", "reduced"):
        raise unsupported(f"pcast(to={to!r})", "0.8.2 or later")
    raise InvalidValueError(f"`to` must be 'varying', 'unreduced' or 'reduced', not {to!r}.")


pcast = _pcast if _pcast and not _MARKS_UNCHECKED else _adapted_pcast


def _adapted_axis_size(axis_name: Any) -> int:
    """The size of a mapped axis, or the product of the sizes of a tuple of them."""
    return int(jax.lax.psum(1, axis_name))  # type: ignore[no-untyped-call]


axis_size = find("jax.lax.axis_size") or _adapted_axis_size  # from 0.6.1
