"""What `enable()` does for one name or keyword. `jaxcompat doctor` asks, in a child process."""

from __future__ import annotations

import pkgutil
from typing import Literal

from jaxcompat._adapters.legacy import calls, patching
from jaxcompat._adapters.legacy.stand_ins import is_gone
from jaxcompat._errors import UnsupportedFeatureError


def coverage(path: str, keyword: str) -> Literal["restored", "imports", "no"]:
    """Enable `legacy`, and see whether the name works, or only imports and raises on use."""
    patching.enable()
    try:
        found = pkgutil.resolve_name(path)
    except UnsupportedFeatureError:
        return "imports"
    except (AttributeError, ImportError):
        return "no"
    if is_gone(found):
        return "imports"
    return "restored" if not keyword or calls.takes(found, keyword) else "no"
