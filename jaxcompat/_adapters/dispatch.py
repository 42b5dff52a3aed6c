"""What `jax.jit` accepts, and what it leaves behind when a computation fails."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jax

from jaxcompat._adapters.probe import accepts, find, unsupported
from jaxcompat._errors import InvalidTypeError

_tokens = find("jax._src.dispatch.runtime_tokens")


def check_jit_options(names: Iterable[str]) -> None:
    for name in names:
        if name == "abstracted_axes":
            raise unsupported("jit with abstracted_axes", "0.8.0 or earlier, and make_jaxpr")
        if not accepts(jax.jit, name):
            if name == "compiler_options":
                raise unsupported("jit with compiler_options", "0.4.36 or later")
            raise InvalidTypeError(f"jit has no option {name!r}. It takes those of jax.jit.")


def forget_failed_effects() -> None:
    """Otherwise JAX raises a callback's error again at the next barrier, and at exit."""
    if _tokens is not None:
        _tokens.clear()


def forget_failed_call(jitted: Any) -> None:
    """If the first call with a signature raises, JAX sends all later ones down its slow path.

    This empties only the table of fast paths: traces and compiled code stay cached.
    """
    clear = getattr(jitted, "_clear_cache", None)
    if clear is not None:
        clear()
