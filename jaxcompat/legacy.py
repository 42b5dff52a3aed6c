"""Run code that was written for an older JAX on the installed one, unchanged."""

from jaxcompat._legacy.patching import enable

__all__ = ["enable"]
