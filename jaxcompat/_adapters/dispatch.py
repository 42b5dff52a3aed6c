"""What `jax.jit` accepts, and what it leaves behind when a computation fails."""

from __future__ import annotations

from collections.abc import Iterable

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
