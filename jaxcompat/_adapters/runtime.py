"""Precision, backends and run-time errors."""

from __future__ import annotations

from typing import Any

from jaxcompat._adapters.probe import is_available, native

JaxRuntimeError = native("JaxRuntimeError")
if not is_available(JaxRuntimeError):
    # An `except` clause cannot take a stand-in, and JAX's class has always had this base.
    JaxRuntimeError = RuntimeError

get_backend = native("get_backend")

_enable_x64 = native("enable_x64")


def enable_x64(new_val: bool = True) -> Any:
    """A context manager that turns 64-bit types on or off in this thread."""
    return _enable_x64(new_val)  # JAX's lost its default in 0.8.0
