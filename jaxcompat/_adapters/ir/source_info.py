"""Where in the user's code an equation comes from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native

if TYPE_CHECKING:
    from jax._src.source_info_util import user_context as user_context
else:
    user_context = native("ir.user_context")
