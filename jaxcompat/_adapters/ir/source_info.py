"""Where in the user's code an equation comes from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native

__all__ = ["current_source_info", "summarize", "user_context"]

if TYPE_CHECKING:
    from jax._src.source_info_util import current as current_source_info
    from jax._src.source_info_util import summarize as summarize
    from jax._src.source_info_util import user_context as user_context
else:
    current_source_info = native("ir.current_source_info")
    summarize = native("ir.summarize")
    user_context = native("ir.user_context")
