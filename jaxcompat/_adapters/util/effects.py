"""The function with which JAX waits, as Python exits, for callbacks that are still to run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native

if TYPE_CHECKING:

    def wait_for_tokens() -> None:
        """JAX's own `atexit` function, so that `atexit.unregister` finds it."""

else:
    wait_for_tokens = native("util.wait_for_tokens")
