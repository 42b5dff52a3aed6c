"""jaxcompat's table of spellings, read from its file: importing its package would import JAX."""

from __future__ import annotations

import runpy
from pathlib import Path
from typing import TYPE_CHECKING

PACKAGE = Path(__file__).parents[2] / "jaxcompat"

if TYPE_CHECKING:
    from jaxcompat._adapters.spellings import SPELLINGS, Spelling
else:
    _table = runpy.run_path(str(PACKAGE / "_adapters" / "spellings.py"))
    SPELLINGS, Spelling = _table["SPELLINGS"], _table["Spelling"]

__all__ = ["PACKAGE", "SPELLINGS", "Spelling"]
