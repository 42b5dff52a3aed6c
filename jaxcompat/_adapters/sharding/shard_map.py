"""`shard_map`, and the functions that are called inside it."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Hashable, Set
from typing import TYPE_CHECKING, Any, TypeVar

import jax
from jax.sharding import PartitionSpec

from jaxcompat._adapters.probe import native, needs, optional, require, unsupported
from jaxcompat._adapters.sharding import old_gradients
from jaxcompat._adapters.sharding.meshes import current_mesh
from jaxcompat._adapters.traces.extend_axis_env import extend_axis_env
from jaxcompat._adapters.traces.running_traces import staging_trace
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.traces.tracer_layers import layers
from jaxcompat._adapters.values.types import jaxpr_as_fun
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

T = TypeVar("T")

_shard_map = optional("sharding.shard_map")  # from 0.6.1
_pcast = optional("sharding.pcast")  # from 0.8.2

# Through 0.5.3 types have no varying axes. A later JAX that merely lacks the names above must not
# be taken for one of those, so this is no probe.
UNTYPED = jax_version.release < (0, 6)

jax_shard_map = _shard_map or native("sharding.shard_map", "shard_map")
jax_pvary = _pcast or native("sharding.pvary", "pbroadcast" if UNTYPED else "pvary")

# Older releases take the option, and then refuse collectives or never finish compiling.
HAS_PARTIAL = jax_version.release >= (0, 4, 30)

# Through 0.5.3 the body of a `shard_map` of ours runs with this axis bound, with size 1 if it is
# checked. Axes are in JAX's cache keys, so a jitted function is traced for each setting.
_CHECK_AXIS = "jaxcompat_check_vma"
# The trace of such a body, if it is checked. Only its own tracers know along which axes they vary.
checked_body: contextvars.ContextVar[object] = contextvars.ContextVar("body", default=None)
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
    """Like `jax.shard_map`, on a release that has only the experimental one.

    Args:
        f: The function of one shard. Without it the result is a decorator.
        out_specs: How the results are put together.
        in_specs: How the arguments are split. None marks a static one.
        mesh: The devices. By default, the mesh that `set_mesh` made current.
        axis_names: The axes to map over. By default, all.
        check_vma: Whether to check that a result which is said to be shared is.

    Returns:
        The function of whole arrays.

    Raises:
        UnsupportedFeatureError: If `in_specs` is left out, or through JAX 0.5.3 if `f` takes a
            gradient to which those releases give another value.
    """
    if in_specs is _INFER:
        raise unsupported("shard_map without in_specs", needs("shard_map without in_specs"))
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
            raise unsupported(
                "shard_map over only some of a mesh's axes", needs("shard_map axis_names")
            )
        fun, specs, args = _close_over_static(body, in_specs, args)
        run = jax_shard_map(fun, over, specs, out_specs, check_vma, auto)
        if not (UNTYPED and check_vma):
            return run(*args)
        trees = []

        def flat() -> list[Any]:
            leaves, tree = jax.tree.flatten(run(*args))
            trees.append(tree)
            return leaves

        closed = trace_to_jaxpr(flat, [])  # On 0.4.27, `jax.make_jaxpr` loses outer tracers.
        old_gradients.check(closed.jaxpr)
        return jax.tree.unflatten(trees[0], jaxpr_as_fun(closed)())

    @functools.wraps(f)
    def body(*args: Any) -> Any:
        if not UNTYPED:
            return f(*args)
        token = checked_body.set(staging_trace() if check_vma else None)
        try:
            with extend_axis_env(_CHECK_AXIS, 1 if check_vma else 2):
                return f(*args)
        finally:
            checked_body.reset(token)

    return mapped


if TYPE_CHECKING:
    from jax import pmap as pmap

    shard_map = jax.shard_map
    """`jax.shard_map`, or before 0.6.1 the same interface over the experimental one.

    Call it as `shard_map(f, *, mesh, in_specs, out_specs, axis_names, check_vma=True)`. Without `f`
    it is a decorator, and without `mesh` it takes the one that `set_mesh` made current. Leaving out
    `in_specs` raises `UnsupportedFeatureError` before 0.6.1.
    """
else:
    pmap = native("sharding.pmap")
    shard_map = _shard_map or _adapted_shard_map

# Through 0.9.0 JAX marks values even with `check_vma=False`. Their gradients are then summed over
# the shards, which later releases do not do.
_MARKS_UNCHECKED = jax_version.release < (0, 9, 1)
if _MARKS_UNCHECKED and not UNTYPED:
    _check = require("sharding.pvary", "jax._src.config._check_vma", "jax._src.config._check_rep")
if UNTYPED:
    _RewriteTracer = require("sharding.varying_axes", "jax.experimental.shard_map.RewriteTracer")


def _is_unchecked(x: object) -> bool:
    if not UNTYPED:
        return _MARKS_UNCHECKED and not _check.value
    if axis_is_bound(_CHECK_AXIS):
        return axis_size(_CHECK_AXIS) != 1
    return not any(map(checking_layer, jax.tree.leaves(x)))  # It may be JAX's own `shard_map`.


def checking_layer(x: object) -> Any:
    """Through 0.5.3, the tracer that knows along which axes a value is shared. It may be None."""
    return next((layer for layer in layers(x) if isinstance(layer, _RewriteTracer)), None)


def pvary(x: T, axis_name: Hashable) -> T:
    """Mark a value that all shards share as one that varies, as `lax.pvary` did.

    It does nothing, even to gradients, where `check_vma` is off.

    Args:
        x: A pytree of arrays.
        axis_name: A mesh axis, or a tuple or set of them.

    Returns:
        The same values.
    """
    if not axis_name or _is_unchecked(x):
        return x
    axes = tuple(sorted(axis_name, key=str)) if isinstance(axis_name, Set) else axis_name
    with jax.named_scope(old_gradients.MARKED) if UNTYPED else contextlib.nullcontext():
        marked: T = _pcast(x, axes, to="varying") if _pcast else jax_pvary(x, axes)
    return marked


def pcast(x: T, axis_name: Hashable, *, to: str) -> T:
    """Like `jax.lax.pcast`, but it does nothing, even to gradients, where `check_vma` is off.

    Args:
        x: A pytree of arrays.
        axis_name: A mesh axis, or a tuple of them.
        to: `"varying"`, or from JAX 0.8.2 also `"unreduced"` or `"reduced"`.

    Returns:
        The same values.

    Raises:
        UnsupportedFeatureError: If this JAX has no such type.
    """
    if to == "varying":
        return pvary(x, axis_name)
    if _pcast:
        cast: T = _pcast(x, axis_name, to=to)
        return cast
    if to in ("unreduced", "reduced"):
        raise unsupported(f"pcast(to={to!r})", needs("pcast to reduced or unreduced"))
    raise InvalidValueError(f"`to` must be 'varying', 'unreduced' or 'reduced', not {to!r}.")


def axis_size(axis_name: Hashable) -> int:
    """Like `jax.lax.axis_size`.

    Args:
        axis_name: A mapped axis, or a tuple of them.

    Returns:
        Its size, or the product of their sizes.

    Raises:
        NameError: If no such axis is bound.
    """
    return int(jax.lax.psum(1, axis_name))  # type: ignore[no-untyped-call]


if not TYPE_CHECKING:
    pcast = _pcast if _pcast and not _MARKS_UNCHECKED else pcast
    axis_size = optional("sharding.axis_size") or axis_size  # from 0.6.1


def axis_is_bound(name: Hashable) -> bool:
    """Say whether a collective may name this axis here.

    Args:
        name: The name of an axis.

    Returns:
        Whether a running `vmap`, `pmap`, `shard_map` or `extend_axis_env` has bound it.

    Examples:
        >>> with core.extend_axis_env("i", 2):
        ...     core.axis_is_bound("i"), core.axis_is_bound("j")
        (True, False)
    """
    try:
        axis_size(name)
    except NameError:
        return False
    return True
