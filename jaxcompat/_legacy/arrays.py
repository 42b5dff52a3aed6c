"""Array functions that JAX has removed, in terms of those that it has."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.traces.runtime import enable_x64 as _enable_x64
from jaxcompat._adapters.values.types import typeof
from jaxcompat._legacy.stand_ins import for_isinstance

NINF, NZERO, PZERO = -float("inf"), -0.0, 0.0


def _is_typed_key(value: object) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


PRNGKeyArray = for_isinstance("jax.random.PRNGKeyArray", "0.4.23", _is_typed_key)


def enable_x64(new_val: bool = True) -> Any:
    return _enable_x64(new_val)


def disable_x64() -> Any:
    return _enable_x64(False)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> jax.Array:
    return jnp.isin(ar1, ar2, assume_unique, invert).ravel()


def shuffle(key: Any, x: Any, axis: int = 0) -> jax.Array:
    return jax.random.permutation(key, x, axis, independent=True)


def sph_harm(m: Any, n: Any, theta: Any, phi: Any, n_max: int | None = None) -> jax.Array:
    """Its successor takes the degree before the order, and the polar angle before the azimuth."""
    from jax.scipy.special import sph_harm_y

    return sph_harm_y(n, m, phi, theta, n_max=n_max)


def tie_in(x: Any, y: Any) -> Any:
    return y


def zeros_like_array(x: Any) -> jax.Array:
    aval = typeof(x)
    return jax.lax.full_like(x, 0) if aval.weak_type else jnp.zeros(aval.shape, aval.dtype)


def index_add(x: Any, idx: Any, y: Any, *flags: bool, **named: bool) -> Any:
    """The flags were only promises about the indices, which let XLA be quicker."""
    return jnp.asarray(x).at[idx].add(y)


def index_update(x: Any, idx: Any, y: Any, *flags: bool, **named: bool) -> Any:
    return jnp.asarray(x).at[idx].set(y)
