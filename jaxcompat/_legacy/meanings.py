"""Undo changes of behaviour, for the release that was chosen.

The keys are those of `jaxcompat_history.behaviours`. A change that is not here mended a fault of
JAX's, or would take much code to undo. `jaxcompat run --report` names those.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.probe import require
from jaxcompat._legacy import callers, jaxprs, pmap, table
from jaxcompat._legacy.calls import Function, published_as
from jaxcompat_history.behaviours import CHANGES
from jaxcompat_history.releases import numbers

Wrap = Callable[[Function], Function]


def _then(change: Function) -> Wrap:
    return lambda native: lambda *args, **kwargs: change(native(*args, **kwargs))


def _first(count: int, change: Function) -> Wrap:
    """Change the first `count` arguments, however they are passed."""

    def wrap(native: Function) -> Function:
        names = list(inspect.signature(native).parameters)[:count]

        def call(*args: Any, **kwargs: Any) -> Any:
            named = {k: change(v) if k in names else v for k, v in kwargs.items()}
            return native(*map(change, args[:count]), *args[count:], **named)

        return call

    return wrap


def _inexact(x: Any) -> Any:
    is_whole = hasattr(x, "dtype") or isinstance(x, int)
    if not is_whole or jnp.issubdtype(dtype := jnp.result_type(x), jnp.inexact):
        return x
    return jnp.asarray(x, "float64" if dtype.itemsize == 8 else "float32")


def _listed(result: Any) -> Any:
    return list(result) if isinstance(result, tuple) else result


def _is_scalar(element: Any) -> bool:
    is_weak = getattr(getattr(element, "aval", None), "weak_type", False)
    return bool(is_weak and element.ndim == 0) or np.isscalar(element)


@dataclasses.dataclass(frozen=True)  # equal by value, so that eager calls share a compilation
class _OnNumpy:
    callback: Function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        def convert(x: Any) -> Any:
            is_plain = isinstance(x, jax.Array) and isinstance(x.dtype, np.dtype)
            return np.asarray(x) if is_plain else x

        args, kwargs = jax.tree.map(convert, (args, kwargs))
        return self.callback(*args, **kwargs)


def _solve(native: Function) -> Function:
    def solve(a: Any, b: Any) -> Any:
        if np.ndim(a) > 2 and np.ndim(b) == np.ndim(a) - 1:
            return native(a, b[..., None])[..., 0]
        return native(a, b)

    return solve


def _unique(native: Function) -> Function:
    def unique(*args: Any, **kwargs: Any) -> Any:
        out, given = native(*args, **kwargs), inspect.signature(native).bind(*args, **kwargs)
        axis, rank = given.arguments.get("axis"), np.ndim(given.args[0])
        if axis is None or not given.arguments.get("return_inverse"):
            return out
        place = 1 + bool(given.arguments.get("return_index"))
        inverse = out[place].reshape([-1 if i == axis % rank else 1 for i in range(rank)])
        return *out[:place], inverse, *out[place + 1 :]

    return unique


def _randint(native: Function) -> Function:
    """JAX now draws 32 bits for a narrower type. Its inner function still draws what is asked."""
    draw = require("randint", "jax._src.random._randint", "jax._src.random.core._randint")

    def randint(
        key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any = None, **kw: Any
    ) -> Any:
        if dtype is None or jnp.dtype(dtype) not in ("int8", "uint8", "int16", "uint16") or kw:
            return native(key, shape, minval, maxval, *([] if dtype is None else [dtype]), **kw)
        key = jax.random.wrap_key_data(key) if key.dtype == "uint32" else key
        return draw(key, minval, maxval, tuple(np.ravel(shape).tolist()), jnp.dtype(dtype))

    return randint


def _make_mesh(native: Function) -> Function:
    def make_mesh(*args: Any, **kwargs: Any) -> Any:
        if not args[2:] and kwargs.get("axis_types") is None:
            names = args[1] if args[1:] else kwargs.get("axis_names", ())
            count = 1 if isinstance(names, str) else len(names)
            kwargs["axis_types"] = (jax.sharding.AxisType.Auto,) * count
        return native(*args, **kwargs)

    return make_mesh


def _random_stream() -> None:
    if "JAX_THREEFRY_PARTITIONABLE" not in os.environ:
        jax.config.update("jax_threefry_partitionable", False)  # type: ignore[no-untyped-call]


def _cost_analysis() -> None:
    cls: Any = jax.stages.Compiled
    in_a_list = _then(lambda costs: [costs] if isinstance(costs, dict) else costs)
    cls.cost_analysis = _noting("cost_analysis", in_a_list, cls.cost_analysis)


def _spec_equals_a_tuple() -> None:
    cls: Any = jax.sharding.PartitionSpec
    native = cls.__eq__

    def equals(spec: Any, other: object) -> Any:
        if not isinstance(other, tuple):
            return native(spec, other)
        callers.note("spec equals a tuple", through_jax=True)
        entry = lambda x: x[0] if isinstance(x, tuple) and len(x) == 1 else x
        return tuple(spec) == tuple(map(entry, other))

    cls.__eq__ = equals


_ravelled = _first(2, lambda x: x if x is None else jnp.ravel(jnp.asarray(x)))
# What is done to each of the functions that the history lists for a change.
_FUNCTIONS: dict[str, Wrap] = {
    "atleast_nd": _then(_listed),
    "batched solve": _solve,
    "callback arrays": _first(1, lambda f: _OnNumpy(f) if callable(f) else f),
    "empty": _then(jnp.zeros_like),
    "isscalar": lambda native: _is_scalar,
    "lists of arrays": _then(_listed),
    "lu": _then(tuple),
    "mesh axes": _make_mesh,
    "pmap": pmap.as_it_was,
    "polyval": _first(2, _inexact),
    "rounding integers": _first(1, _inexact),
    "small randint": _randint,
    "toeplitz": _ravelled,
    "unique": _unique,
}
# What is done once, to a setting or a class.
_ONCE: dict[str, Callable[[], None]] = {
    "accuracy": functools.partial(jaxprs.make_optional, "accuracy"),
    "out_dtype": functools.partial(jaxprs.make_optional, "out_dtype"),
    "closed jaxprs": jaxprs.open_on_request,
    "cost_analysis": _cost_analysis,
    "random stream": _random_stream,
    "spec equals a tuple": _spec_equals_a_tuple,
}
# What is done to each equation that `jax.make_jaxpr` gives.
_EQUATIONS: dict[str, Function] = {
    "accuracy": functools.partial(jaxprs.without, "accuracy"),
    "out_dtype": functools.partial(jaxprs.without, "out_dtype"),
    "square": jaxprs.square_as_power,
}
RESTORED = {*_FUNCTIONS, *_ONCE, *_EQUATIONS}

# For each path, the changes that it has had, and what undoes each.
WRAPS: dict[str, dict[str, Wrap]] = {
    **{path: {key: wrap} for key, wrap in _FUNCTIONS.items() for path in CHANGES[key].names},
    "jax.make_jaxpr": {
        key: functools.partial(jaxprs.rewriting, edit) for key, edit in _EQUATIONS.items()
    },
    **{
        f"{module}.ClosedJaxpr": {"closed jaxprs": lambda native: jaxprs.closed_class}
        for module in ("jax.core", "jax.extend.core")
    },
}
_wrappers: dict[str, Any] = {}


def is_undone(key: str) -> bool:
    """Whether this change came after the chosen release, and the installed one has it."""
    since, chosen = CHANGES[key].since, table.choice.release
    return chosen is not None and chosen < numbers(since) and table.has_reached(since)


def _noting(key: str, wrap: Wrap, native: Function) -> Function:
    if isinstance(old := wrap(native), type):
        return old

    @functools.wraps(native)
    def call(*args: Any, **kwargs: Any) -> Any:
        callers.note(key, through_jax=True)
        return old(*args, **kwargs)

    return call


def with_old_meaning(path: str, native: Any) -> Any:
    """What takes the place of the object at `path`. That is one wrapper, if any is needed."""
    if not (keys := list(filter(is_undone, WRAPS.get(path, ())))):
        return native
    if path not in _wrappers:
        wrapper = native
        for key in keys:
            wrapper = _noting(key, WRAPS[path][key], wrapper)
        _wrappers[path] = (
            wrapper if isinstance(wrapper, type) else published_as(path, wrapper, native)
        )
    return _wrappers[path]


def restore() -> None:
    """Undo the changes that are not in a module's function."""
    for key in filter(is_undone, _ONCE):
        _ONCE[key]()
