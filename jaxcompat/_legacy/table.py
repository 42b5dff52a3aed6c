"""JAX's history, as the installed release sees it."""

from __future__ import annotations

from jaxcompat._adapters.versions import jax_version
from jaxcompat_history import removed
from jaxcompat_history.releases import numbers


def is_after(version: str) -> bool:
    """Whether the installed JAX is later than this release."""
    return jax_version.release > numbers(version)


def names(module: str) -> dict[str, removed.Removed | None]:
    """The module's names that any release removed. None for those that this one has not."""
    return removed.names(module, jax_version.release)
