"""Which trace is running, if any."""

from __future__ import annotations

import weakref
from typing import Any

from jaxcompat._adapters.probe import native, require
from jaxcompat._adapters.versions import jax_version

trace_state_clean = native("core.trace_state_clean")


class _Token:
    """Stands for one run of one transformation, without keeping it alive."""

    def __init__(self, main: Any) -> None:
        # Each thread has a bottom trace of its own, and all of them mean "not tracing".
        self._ref = weakref.ref(main) if main.level else None

    def __eq__(self, other: object) -> bool:
        # An object has one plain weak reference at a time. `==` would compare the traces by level.
        return isinstance(other, _Token) and self._ref is other._ref


# JAX's function of 0.4.34 and 0.4.35 has the later one's name, but compares only depths, or else
# misses `vmap` and `grad`.
if jax_version.release < (0, 4, 36):
    _thread = require("core.get_opaque_trace_state", "jax._src.core.thread_local_state")

    def current_token(convention: None) -> Any:
        return _Token(_thread.trace_state.trace_stack.stack[-1])

else:
    current_token = native("core.get_opaque_trace_state")


def get_opaque_trace_state() -> Any:
    """A token for the innermost running transformation. Compare tokens with `==`."""
    return current_token(None)
