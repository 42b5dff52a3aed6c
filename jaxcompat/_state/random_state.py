"""A State that holds a random key."""

from __future__ import annotations

import operator
from typing import Any, SupportsIndex, cast

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxcompat._adapters.values.avals import aval_or_none, is_symbolic_size
from jaxcompat._adapters.values.random_keys import is_abstract_key, is_key
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.state import State


class RandomState(State[jax.Array]):
    """A State holding a typed key, from which `split_key` draws new ones.

    Each lane of a `vmap`, and each shard of a `shard_map`, draws its own numbers from it.

    Args:
        seed_or_key: An integer seed, a typed or raw key, or the shape of a typed key.
        name: What errors call it, beside the line that made it.

    Raises:
        TypeError: For anything else.

    Examples:
        >>> rng = jc.RandomState(0)
        >>> draw = jc.jit(lambda: jax.random.normal(rng.split_key()))
        >>> bool(draw() == draw())
        False
    """

    __module__ = "jaxcompat"
    _is_random = True

    def __init__(
        self, seed_or_key: ArrayLike | jax.ShapeDtypeStruct, *, name: str | None = None
    ) -> None:
        super().__init__(cast(jax.Array, seed_or_key), name=name)

    def _boxed(self, value: Any) -> Any:
        if is_key(value) or is_abstract_key(value):
            return value
        if type(value) is int:
            return jax.random.key(value)
        aval = None if isinstance(value, bool) else aval_or_none(value)
        if aval is not None and np.issubdtype(aval.dtype, np.integer):
            if not aval.shape:
                return jax.random.key(value)
            if aval.dtype == np.uint32:
                return jax.random.wrap_key_data(value)
        raise InvalidTypeError(
            f"{self._cell.label} takes an integer seed or a JAX random key, and got "
            f"{type(value).__name__ if aval is None else aval.str_short()}."
        )

    def set_key(self, key: ArrayLike) -> None:
        """Replace the key by another key, or by the key of a seed."""
        self.value = cast(jax.Array, key)

    def split_key(self, n: int | None = None) -> jax.Array:
        """Advance the key, and return a new one, or an array of `n`.

        Raises:
            ValueError: If it holds several keys. Draw under `vmap` or a loop, with `in_states`.
            TraceContextError: Under one of JAX's own transforms.

        Examples:
            >>> jc.RandomState(0).split_key(3).shape
            (3,)
        """
        is_given = n is not None and not is_symbolic_size(n)
        if is_given and not (isinstance(n, SupportsIndex) and operator.index(n) >= 0):
            raise InvalidValueError(f"split_key takes None or a count of keys, and got {n!r}.")
        cells = (self._cell,)
        access.check_writable(cells)
        key = self.value
        if key.shape:
            raise InvalidValueError(
                f"{self._cell.label} holds keys of shape {key.shape}, and can split only one. "
                "Draw from it under jaxcompat.vmap, with in_states naming it."
            )
        kept, drawn = jax.random.split(key)
        access.write(cells, (kept,), split=cells)
        return drawn if n is None else jax.random.split(drawn, n)
