"""Keep jaxcompat's frames out of tracebacks and source locations, as JAX keeps its own."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar, cast

from jaxcompat._adapters.probe import find
from jaxcompat._adapters.util import tracebacks

F = TypeVar("F", bound=Callable[..., object])

_api_boundary = find("jax._src.traceback_util.api_boundary")


@functools.cache
def hide_frames(folder: str) -> None:
    if tracebacks.CAN_HIDE_FRAMES:
        tracebacks.register_exclusion(folder)


def entry_point(function: F) -> F:
    """An error that leaves this function is filtered as `JAX_TRACEBACK_FILTERING` says."""
    return function if _api_boundary is None else cast(F, _api_boundary(function))
