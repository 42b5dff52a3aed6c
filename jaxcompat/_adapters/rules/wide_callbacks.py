"""Carry 64-bit values to a callback and back, whichever thread runs it.

`enable_x64` holds for one thread. On any other, JAX narrows a callback's operands and results to 32
bits. So they travel as pairs of 32-bit words, which nothing narrows.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.traces.runtime import enable_x64
from jaxcompat._errors import InvalidTypeError, InvalidValueError

_WORDS = {"float64": 2, "int64": 2, "uint64": 2, "complex128": 4}


def _wide_type(x: Any) -> str | None:
    """The name of its type, if that is a wide one."""
    name = str(x.dtype if hasattr(x, "dtype") else np.result_type(x))
    return name if name in _WORDS else None


@jax.custom_jvp
def _to_words(x: jax.Array) -> jax.Array:
    parts = [x.real, x.imag] if jnp.iscomplexobj(x) else [x]
    return jnp.concatenate([jax.lax.bitcast_convert_type(p, np.uint32) for p in parts], -1)


@_to_words.defjvp
def _no_derivative(*_: Any) -> NoReturn:
    """JAX's callback refuses one too, but would never see the tangent of these words."""
    raise InvalidValueError("Pure callbacks do not support JVP. Give the call a jax.custom_jvp.")


def _from_words(words: jax.Array, dtype: str) -> jax.Array:
    if dtype == "complex128":
        return jax.lax.complex(*(_from_words(x, "float64") for x in jnp.split(words, 2, -1)))
    return jax.lax.bitcast_convert_type(words, np.dtype(dtype))


@dataclasses.dataclass(frozen=True)  # equal by value, so that eager calls share a compilation
class _OnWords:
    callback: Callable[..., Any]
    in_tree: Any
    in_types: tuple[str | None, ...]
    out_types: tuple[str | None, ...]

    def __call__(self, *leaves: Any) -> list[Any]:
        with enable_x64():
            cpu = jax.local_devices(backend="cpu")[0]
            args, kwargs = self.in_tree.unflatten(
                jax.device_put(np.array(x, order="C").view(dtype)[..., 0], cpu) if dtype else x
                for x, dtype in zip(leaves, self.in_types, strict=True)
            )
            results = list(map(np.asarray, jax.tree.leaves(self.callback(*args, **kwargs))))
        for index, (x, dtype) in enumerate(zip(results, self.out_types, strict=True)):
            if (dtype or _wide_type(x)) and x.dtype != dtype:
                raise InvalidTypeError(
                    f"Result {index} of the callback has the wrong dtype, {x.dtype}."
                )
            results[index] = np.array(x[..., None], order="C").view(np.uint32) if dtype else x
        return results


def call_on_words(
    call: Callable[..., Any], callback: Callable[..., Any], shapes: Any, args: Any, kwargs: Any
) -> Any:
    """`call(callback, shapes, *args, **kwargs)`, with no wide value among what `call` sees."""
    leaves, in_tree = jax.tree.flatten((args, kwargs))
    out_tree: Any
    flat, out_tree = jax.tree.flatten(shapes)
    in_types, out_types = tuple(map(_wide_type, leaves)), tuple(map(_wide_type, flat))
    outs = call(
        _OnWords(callback, in_tree, in_types, out_types),
        [
            jax.ShapeDtypeStruct((*x.shape, _WORDS[dtype]), np.uint32) if dtype else x  # type: ignore[no-untyped-call]
            for x, dtype in zip(flat, out_types, strict=True)
        ],
        *(_to_words(jnp.asarray(x)) if t else x for x, t in zip(leaves, in_types, strict=True)),
    )
    pairs = zip(outs, out_types, strict=True)
    return out_tree.unflatten(_from_words(x, dtype) if dtype else x for x, dtype in pairs)
