"""How the lanes of a `vmap` share one RandomState: each gets a key of its own from one draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax


def _each(function: Callable[[jax.Array], jax.Array], keys: jax.Array) -> jax.Array:
    for _ in keys.shape:
        function = jax.vmap(function)
    return function(keys)


def lane_key(keys: jax.Array, lane: Any) -> jax.Array:
    return _each(lambda key: jax.random.fold_in(jax.random.split(key)[1], lane), keys)


def key_after_lanes(keys: jax.Array) -> jax.Array:
    """What one `split_key` would leave."""
    return _each(lambda key: jax.random.split(key)[0], keys)
