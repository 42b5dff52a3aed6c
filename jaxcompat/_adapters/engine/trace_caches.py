"""What JAX keys its traces on, when it clears them, and a way to step around them."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager

import jax

from jaxcompat._adapters.probe import find, require

trace_settings: Callable[[], Hashable] = require("Caching traces", "jax._src.config.trace_context")
"""Every setting that can change a trace: x64, precision, named axes, the mesh and so on."""

salt_caches: Callable[[int], AbstractContextManager[None]] = require(
    "Reading a State under a bare JAX transform", "jax._src.config.jax_xla_profile_version"
)
"""Within this context, JAX reuses only traces that were made under the same number.

The setting behind it is part of every cache key on every release, and tracing never reads it.
"""


def jit_is_disabled() -> bool:
    return bool(jax.config.jax_disable_jit)


class _Epoch:
    """Only one of JAX's caches holds it."""


_cache = find("jax._src.util.weakref_lru_cache") or functools.cache
_epoch = weakref.ref(_Epoch())


@functools.cache
def _epochs() -> Callable[[type], _Epoch]:
    """Made at the first trace, because importing jaxcompat changes nothing in JAX."""
    cached: Callable[[type], _Epoch] = _cache(lambda kind: kind())
    return cached


def cache_epoch() -> object:
    """An object that lives until `jax.clear_caches()` is next called."""
    global _epoch
    if (epoch := _epoch()) is None:
        _epoch = weakref.ref(epoch := _epochs()(_Epoch))
    return epoch
