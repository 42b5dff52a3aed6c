"""`pmap` as it was before it was built on `jit`, and the arrays that it gave."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcompat._adapters.values.types import Tracer

T = TypeVar("T")
Function = Callable[..., Any]

# The results of `pmap`, by `id`.
_stacked: weakref.WeakValueDictionary[int, jax.Array] = weakref.WeakValueDictionary()


class _Running(threading.local):
    depth = 0  # of the mapped functions that are being traced


_running = _Running()


def _noted(tree: T) -> T:
    _stacked.update({id(x): x for x in jax.tree.leaves(tree)})
    return tree


def buffers(array: Any) -> list[Any]:
    """What each device holds. For a result of `pmap`, that was a row without its axis."""
    held = [shard.data for shard in array.addressable_shards]
    is_stacked = _stacked.get(id(array)) is array or type(array.sharding).__name__ == "PmapSharding"
    # `device_put_sharded` and `device_put_replicated` name the axis after themselves.
    is_stacked |= "'_device_put_" in str(getattr(array.sharding, "spec", ""))
    is_row = held[0].ndim == array.ndim and held[0].shape[:1] == (1,)
    return [x[0] for x in held] if is_stacked and is_row and len(held) == len(array) else held


def as_it_was(native: Function) -> Function:
    """It moved each input to where it was needed, and could be nested."""

    def pmap(fun: Function, axis_name: Any = None, **options: Any) -> Function:
        @functools.wraps(fun)
        def counted(*args: Any, **kwargs: Any) -> Any:
            _running.depth += 1
            try:
                return fun(*args, **kwargs)
            finally:
                _running.depth -= 1

        mapped = native(counted, axis_name, **options)
        in_axes = options.get("in_axes", 0)
        static = np.ravel(options.get("static_broadcasted_argnums", ())).astype(int).tolist()

        @functools.wraps(fun)
        def call(*args: Any, **kwargs: Any) -> Any:
            places = [place for place in range(len(args)) if place not in static]
            axes = tuple(in_axes[i] if isinstance(in_axes, tuple) else in_axes for i in places)

            def given(function: Function, /, *arrays: Any, **named: Any) -> Any:
                moved = dict(zip(places, arrays, strict=True))
                return function(*(moved.get(i, arg) for i, arg in enumerate(args)), **named)

            arrays = tuple(args[place] for place in places)
            if _running.depth:  # The values are the same, on the outer `pmap`'s devices alone.
                inner = functools.partial(given, fun)
                lanes = jax.vmap(inner, axes, options.get("out_axes", 0), axis_name=axis_name)
                return lanes(*arrays, **kwargs)
            devices = options.get("devices") or jax.local_devices(backend=options.get("backend"))
            arrays, kwargs = _placed((arrays, kwargs), (axes, 0), tuple(devices))
            return _noted(given(mapped, *arrays, **kwargs))

        vars(call)["lower"] = mapped.lower
        return call

    return pmap


def _placed(tree: T, axes: Any, devices: tuple[jax.Device, ...]) -> T:
    """Move the arrays that are bound to some devices. JAX moves the others by itself."""
    pairs: list[tuple[Any, int | None]] = []
    is_axis = lambda x: x is None
    add = lambda axis, part: pairs.extend((x, axis) for x in jax.tree.leaves(part))
    try:
        jax.tree.map(add, axes, tree, is_leaf=is_axis)
        size = next(np.shape(x)[axis] for x, axis in pairs if axis is not None)
    except (ValueError, IndexError, StopIteration):
        return tree  # `pmap` will say what is wrong.
    if size > len(devices) or jax.process_count() > 1:
        return tree

    def place(x: Any, axis: int | None) -> Any:
        if isinstance(x, Tracer) or not getattr(x, "_committed", False):
            return x
        if axis is not None and not (axis < x.ndim and x.shape[axis] == size):
            return x
        wanted = _sharding(devices[:size], axis)
        return x if _is_alike(x.sharding, wanted, x.ndim) else jax.device_put(x, wanted)

    placed: T = jax.tree.unflatten(jax.tree.structure(tree), [place(*pair) for pair in pairs])
    return placed


@functools.cache
def _sharding(devices: tuple[jax.Device, ...], axis: int | None) -> NamedSharding:
    entries = () if axis is None else (*[None] * axis, "pmap")
    return NamedSharding(Mesh(np.array(devices), "pmap"), PartitionSpec(*entries))  # type: ignore[no-untyped-call]


@functools.lru_cache(maxsize=256)
def _is_alike(one: jax.sharding.Sharding, other: NamedSharding, ndim: int) -> bool:
    return one.is_equivalent_to(other, ndim)
