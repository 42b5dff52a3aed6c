"""Typed random keys."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp


def is_key(x: Any) -> bool:
    return isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def key_impl_name(key: jax.Array) -> str:
    """The name that `jax.random.key` takes as `impl`."""
    spec: Any = jax.random.key_impl(key)  # The name itself from 0.4.36, and a wrapper before.
    return spec if isinstance(spec, str) else str(spec._impl.name)


def is_abstract_key(x: Any) -> bool:
    return isinstance(x, jax.ShapeDtypeStruct) and jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def reused(key: jax.Array) -> jax.Array:
    """The same key, which `jax_debug_key_reuse` will let be drawn from once more."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=key_impl_name(key))
