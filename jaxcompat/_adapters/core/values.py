"""What JAX knows about a value while it is tracing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native

if TYPE_CHECKING:
    from jax._src.core import concrete_or_error as concrete_or_error
else:
    concrete_or_error = native("core.concrete_or_error")
