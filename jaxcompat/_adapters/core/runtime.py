"""Precision, backends and run-time errors."""

from __future__ import annotations

from typing import Any

import jax

from jaxcompat._adapters.probe import is_available, native, require

# These two keep away from `jax.lib`, whose modules warn when they are imported.
JaxRuntimeError = require(
    "JaxRuntimeError", "jax.errors.JaxRuntimeError", "jaxlib.xla_extension.XlaRuntimeError"
)
if not is_available(JaxRuntimeError):
    # An `except` clause cannot take a stand-in, and JAX's class has always had this base.
    JaxRuntimeError = RuntimeError

get_backend = require(
    "get_backend", "jax.extend.backend.get_backend", "jax._src.xla_bridge.get_backend"
)

jax_enable_x64 = native("enable_x64")


class _EnableX64:
    """Call it for a context manager that turns 64-bit types on or off in this thread."""

    def __call__(self, new_val: bool = True) -> Any:
        return jax_enable_x64(new_val)  # JAX's lost its default in 0.8.0, and gained `value`

    @property
    def value(self) -> bool:
        """Whether 64-bit types are on."""
        return bool(jax.dtypes.canonicalize_dtype("float64") == "float64")


enable_x64 = _EnableX64()
