"""Bind named axes, so that collectives can be traced outside `vmap` and `shard_map`."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import AbstractContextManager

from jaxcompat._adapters.probe import require

# The one spelling that every release has. `extend_axis_env` itself went in 0.4.36.
_extend = require("extend_axis_env", "jax._src.core.extend_axis_env_nd")


def extend_axis_env(name: Hashable, size: int) -> AbstractContextManager[None]:
    """A context manager under which the axis `name` exists and has this size."""
    context: AbstractContextManager[None] = _extend([(name, size)])
    return context
