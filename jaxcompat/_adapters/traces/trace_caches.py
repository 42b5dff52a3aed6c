"""What JAX keys its traces on, when it clears them, and a way to step around them."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any

import jax

from jaxcompat._adapters.probe import find, require

_trace_context = require("Caching traces", "jax._src.config.trace_context")
_make_user_context = find("jax.make_user_context")  # from 0.7.2
# Before that: a setting that is in every cache key, and that tracing never reads.
_profile_version = _make_user_context or require(
    "Reading a State under a bare JAX transform", "jax._src.config.jax_xla_profile_version"
)


class _Tag:
    """A number of our own in JAX's cache keys."""

    def __init__(self) -> None:
        self.context: Any = _profile_version
        self.place: int | None = None  # Where it is among JAX's settings, if it was added to them.
        if _make_user_context is not None:
            count = len(_trace_context())
            self.context = _make_user_context(0)
            with self.context(self):
                settings = _trace_context()
            if len(settings) == count + 1:
                self.place = next((i for i, x in enumerate(settings) if x is self), None)


# Made when it is first needed, because adding to JAX's keys makes warm functions compile again.
_tag: _Tag | None = None
_making_tag = threading.Lock()


def tag_caches(number: int) -> AbstractContextManager[None]:
    """Within this context, JAX reuses only traces that were made under the same number."""
    global _tag
    with _making_tag:
        _tag = _tag or _Tag()
    context: AbstractContextManager[None] = _tag.context(number)
    return context


def trace_settings() -> Hashable:
    """Every setting that can change a trace: x64, precision, named axes, the mesh and so on."""
    settings: tuple[Hashable, ...] = _trace_context()
    if _tag is None or _tag.place is None:
        return settings
    return settings[: _tag.place] + settings[_tag.place + 1 :]


def jit_is_disabled() -> bool:
    return bool(jax.config.jax_disable_jit)


class _Epoch:
    """Only one of JAX's caches holds it."""


_cache = find("jax._src.util.weakref_lru_cache") or functools.cache
_epoch = weakref.ref(_Epoch())


@functools.cache
def _epoch_holder() -> Callable[[type], list[object]]:
    """Made at the first trace, because importing jaxcompat changes nothing in JAX."""
    cached: Callable[[type], list[object]] = _cache(lambda kind: [])
    return cached


def cache_epoch() -> object:
    """An object that lives until `jax.clear_caches()` is next called."""
    global _epoch
    if (epoch := _epoch()) is None:
        _epoch = weakref.ref(epoch := _Epoch())
        _epoch_holder()(_Epoch).append(epoch)
    return epoch


# What `jax.clear_caches` calls to drop traces. Each release has some of these.
_CLEAR_TRACES = [
    clear
    for name in [
        "util.clear_all_caches",
        "util.clear_all_weakref_lru_caches",
        "linear_util.clear_all_caches",
    ]
    if (clear := find(f"jax._src.{name}"))
]
_inferred = find("jax._src.pjit._infer_params_cached")


def _clear_traces() -> None:
    for clear in _CLEAR_TRACES:
        clear()
    getattr(_inferred, "cache_clear", int)()


@functools.cache
def _clearing_traces_works() -> bool:
    runs: list[None] = []

    def body(carry: Any, _: None) -> tuple[Any, None]:
        runs.append(None)
        return carry, None

    jitted = jax.jit(lambda x: jax.lax.scan(body, x, None, 1)[0])
    for _ in range(2):
        jax.eval_shape(lambda x: jitted(x), 1.0)
        _clear_traces()
    return len(runs) == 2


def forget_traces() -> None:
    """Empty JAX's caches of traces. Warm calls stay compiled where JAX allows it."""
    if not _clearing_traces_works():
        forget_compiled()
        return
    epoch = cache_epoch()
    _clear_traces()
    _epoch_holder()(_Epoch).append(epoch)  # Our own programs are still good.


def forget_compiled() -> None:
    """Empty all of JAX's caches. Our own programs are still good, and are compiled again."""
    epoch = cache_epoch()
    jax.clear_caches()  # type: ignore[no-untyped-call]
    _epoch_holder()(_Epoch).append(epoch)


def explains_misses() -> bool:
    """Whether `jax_explain_cache_misses` is on. The oldest releases lack the setting."""
    return bool(getattr(jax.config, "jax_explain_cache_misses", False))
