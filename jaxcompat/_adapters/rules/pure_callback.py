"""`pure_callback`, with every `vmap_method` on every release."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax

from jaxcompat._adapters.probe import accepts, native
from jaxcompat._adapters.rules import vmap_methods
from jaxcompat._adapters.rules.wide_callbacks import call_on_words
from jaxcompat._adapters.traces.runtime import enable_x64
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError

jax_pure_callback = native("pure_callback")
HAS_VMAP_METHOD = accepts(jax_pure_callback, "vmap_method")  # from 0.4.35

# No probe short of running a callback can see that it is given NumPy arrays.
_PASSES_NUMPY = jax_version.release < (0, 4, 27)


@dataclasses.dataclass(frozen=True)  # equal by value, so that eager calls share a compilation
class _OverLeaves:
    callback: Callable[..., Any]
    in_tree: Any

    def __call__(self, *leaves: Any) -> list[Any]:
        if _PASSES_NUMPY:
            leaves = jax.device_put(leaves, jax.local_devices(backend="cpu")[0])
        args, kwargs = self.in_tree.unflatten(leaves)
        return jax.tree.leaves(self.callback(*args, **kwargs))


def _call(*leaves: Any, callback: Any, result_avals: Any, sharding: Any) -> Any:
    return jax_pure_callback(callback, list(result_avals), *leaves, sharding=sharding)


if not HAS_VMAP_METHOD:
    _bind = vmap_methods.with_vmap_methods("pure_callback", _call)


def pure_callback(
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    *args: Any,
    sharding: jax.sharding.Sharding | None = None,
    vmap_method: str | None = None,
    **kwargs: Any,
) -> Any:
    """Like `jax.pure_callback`, with every `vmap_method` on every release.

    Under `enable_x64` the callback gets and gives 64-bit values, whichever thread JAX runs it on.

    Args:
        callback: A pure function, which is given `jax.Array`s on the CPU.
        result_shape_dtypes: A pytree with the shapes and dtypes of its results.
        *args: Its arguments, as pytrees of arrays.
        sharding: The device that it is called from.
        vmap_method: How `vmap` calls it. Under `vmap` one is required.
        **kwargs: Its keyword arguments.

    Returns:
        A pytree of arrays, with the structure of `result_shape_dtypes`.

    Raises:
        TypeError: If `vectorized` is passed.
        ValueError: If `vmap_method` is not one of JAX's.

    Examples:
        >>> x = jnp.array([3.0, 1.0, 2.0])
        >>> jax.jit(lambda x: jc.pure_callback(np.sort, x, x))(x).tolist()
        [1.0, 2.0, 3.0]
    """
    if "vectorized" in kwargs:  # from 0.10.0 JAX would hand it to the callback
        raise InvalidTypeError(
            "pure_callback does not take `vectorized`. Pass vmap_method='legacy_vectorized' "
            "in place of True, or vmap_method='sequential' in place of False."
        )
    vmap_methods.check_vmap_method(vmap_method)
    call = functools.partial(_pure_callback, sharding, vmap_method)
    if enable_x64.value:
        return call_on_words(call, callback, result_shape_dtypes, args, kwargs)
    return call(callback, result_shape_dtypes, *args, **kwargs)


def _pure_callback(
    sharding: jax.sharding.Sharding | None,
    vmap_method: str | None,
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if HAS_VMAP_METHOD:
        options = vmap_methods.native_options(vmap_method)
        return jax_pure_callback(
            callback, result_shape_dtypes, *args, sharding=sharding, **options, **kwargs
        )
    leaves, in_tree = jax.tree.flatten((args, kwargs))
    shapes, out_tree = jax.tree.flatten(result_shape_dtypes)
    outs = _bind(
        *leaves,
        callback=_OverLeaves(callback, in_tree),
        result_avals=vmap_methods.result_avals(shapes),
        sharding=sharding,
        vmap_method=vmap_method,
    )
    return jax.tree.unflatten(out_tree, outs)
