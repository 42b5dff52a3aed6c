"""jaxcompat's own version."""

from __future__ import annotations

from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "jaxcompat"


def own_version() -> str:
    """Read as text, because to import `jaxcompat` is to import JAX."""
    text = (PACKAGE / "__init__.py").read_text(encoding="utf-8")
    return text.partition('__version__ = "')[2].partition('"')[0]
