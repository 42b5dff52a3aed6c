"""Where `ClosedJaxpr` lives: `jax.core`, then `jax.extend.core`, and at last inside `Jaxpr`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import is_available, native
from jaxcompat._adapters.values.types import Jaxpr

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr as ClosedJaxpr  # type: ignore[attr-defined]
elif is_available(Jaxpr) and hasattr(Jaxpr, "consts"):
    # 0.11.0 merged the two classes, and from 0.12.0 only `jax.extend` has the old name.
    ClosedJaxpr = Jaxpr
else:
    ClosedJaxpr = native("core.ClosedJaxpr")
