"""The form in which States are pickled, which depends on no JAX or NumPy release.

Stored pickles name `restore_array` and `restore_transform` by their paths, so those must never move
or change their meaning.
"""

from __future__ import annotations

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.values.avals import aval_or_none, weakly_typed
from jaxcompat._adapters.values.random_keys import is_key, key_impl_name
from jaxcompat._errors import InvalidValueError
from jaxcompat._state.order import map_leaves

FORMAT = 1


def record(value: Any, name: str | None, attributes: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "value": value, "name": name, "attributes": portable_all(attributes)}


def fields(stored: dict[str, Any]) -> tuple[Any, str | None, dict[str, Any]]:
    if stored["format"] > FORMAT:
        raise InvalidValueError(
            f"This State was stored in format {stored['format']}, and this jaxcompat reads up to "
            f"format {FORMAT}. Upgrade jaxcompat."
        )
    return stored["value"], stored["name"], stored["attributes"]


def portable(tree: object) -> Any:
    """The tree with stand-ins for its arrays, which unpickle as arrays again."""
    return map_leaves(lambda x: _StoredArray(x) if _is_array(x) else x, tree)


def portable_all(attributes: dict[str, Any]) -> dict[str, Any]:
    """Attributes that hold no array stay the objects they are, so that aliases and cycles do."""
    return {name: portable(x) if _holds_array(x) else x for name, x in attributes.items()}


def _holds_array(tree: object) -> bool:
    try:
        return any(map(_is_array, jax.tree_util.tree_leaves(tree)))
    except (ValueError, TypeError, RecursionError):  # Keys that cannot be sorted, or a cycle.
        return False


def _is_array(x: Any) -> bool:
    numpy = type(x) is np.ndarray or isinstance(x, np.generic)
    return isinstance(x, jax.Array) or (numpy and x.dtype.isnative and aval_or_none(x) is not None)


class _StoredArray:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        array, impl = self.array, None
        if not isinstance(array, jax.Array):
            kind = "numpy" if isinstance(array, np.ndarray) else "scalar"
        elif is_key(array):
            kind, impl, array = "key", key_impl_name(array), jax.random.key_data(array)
        else:
            kind = "weak" if aval_or_none(array).weak_type else "jax"
        data = _little_endian(np.asarray(array))
        return restore_array, (kind, data.dtype.name, data.shape, data.tobytes(), impl)


def _little_endian(array: Any) -> Any:
    return array if sys.byteorder == "little" else array.byteswap()


def restore_transform(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A transformed model or method is stored as the public call that made it."""
    return getattr(sys.modules["jaxcompat"], name)(*args, **options)


def restore_array(
    kind: str, dtype: str, shape: tuple[int, ...], data: bytes, impl: str | None
) -> Any:
    if dtype.startswith("void"):  # NumPy's name for float0, which has no bytes.
        zeros = np.zeros(shape, jax.dtypes.float0)
        return zeros[()] if kind == "scalar" else zeros
    array = _little_endian(
        np.frombuffer(data, jnp.dtype(getattr(jnp, dtype))).reshape(shape).copy()
    )
    if kind == "scalar":
        return array[()]
    # With x64 off JAX would cut a 64-bit array to 32 bits, so it stays whole, in NumPy.
    if kind == "numpy" or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        return array
    if kind == "key":
        return jax.random.wrap_key_data(jnp.asarray(array), impl=impl)
    return weakly_typed(jnp.asarray(array)) if kind == "weak" else jnp.asarray(array)
