"""Where `ClosedJaxpr` lives: `jax.core`, then `jax.extend.core`, and at last inside `Jaxpr`."""

from __future__ import annotations

from jaxcompat._adapters.core.types import Jaxpr, from_core
from jaxcompat._adapters.probe import is_available

# 0.11.0 merged the two classes, and from 0.12.0 only `jax.extend` has the old name.
_merged = is_available(Jaxpr) and hasattr(Jaxpr, "consts")
ClosedJaxpr = Jaxpr if _merged else from_core("ClosedJaxpr")
