"""Bind named axes, so that collectives can be traced outside `vmap` and `shard_map`."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import AbstractContextManager

from jaxcompat._adapters.probe import native

# The one spelling that every release has. `extend_axis_env` itself went in 0.4.36.
_extend = native("core.extend_axis_env", "extend_axis_env_nd")


def extend_axis_env(name: Hashable, size: int) -> AbstractContextManager[None]:
    """Bind an axis, as JAX's function of this name did, but with no tag.

    Args:
        name: What collectives call the axis.
        size: Its length.

    Returns:
        A context manager under which the axis exists.

    Examples:
        >>> with core.extend_axis_env("i", 4):
        ...     sharding.axis_size("i")
        4
    """
    context: AbstractContextManager[None] = _extend([(name, size)])
    return context
