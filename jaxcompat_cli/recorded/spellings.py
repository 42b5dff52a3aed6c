"""What jaxcompat declares about itself. Tests hold each claim to every release of the matrix.

The table of spellings is read from its file, because importing its package would import JAX.
"""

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

# Each field of `jaxcompat.features`: some releases, its value there, and its value in the rest.
# A guard on a field that is not here rules nothing out.
FEATURES: dict[str, tuple[str, object, object]] = {
    "abstracted_axes": ("<0.8.1", True, False),
    "closed_jaxpr_is_jaxpr": (">=0.11.0", True, False),
    "compiler_options": (">=0.4.36", True, False),
    "debug_info_on_function": (">=0.5.1", True, False),
    "explicit_sharding": (">=0.5.3", True, False),
    "linked_traces": (">=0.4.36", True, False),
    "tracer": (">=0.8.2", "trace_to_jaxpr_dynamic", "trace_to_jaxpr_dynamic2"),
}


def own_version() -> str:
    text = (PACKAGE / "__init__.py").read_text(encoding="utf-8")
    return text.partition('__version__ = "')[2].partition('"')[0]


__all__ = ["FEATURES", "PACKAGE", "SPELLINGS", "Spelling", "own_version"]
