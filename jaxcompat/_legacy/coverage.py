"""What `enable()` does for one name or keyword. `jaxcompat doctor` asks, in a child process."""

from __future__ import annotations

import pkgutil
from typing import Literal

from jaxcompat._errors import UnsupportedFeatureError
from jaxcompat._legacy import attributes, calls, patching, rebuilt
from jaxcompat._legacy.stand_ins import is_gone


def coverage(path: str, refused: str) -> Literal["restored", "imports", "no"]:
    """Enable `legacy`, and see whether the name works, or only imports and raises on use.

    `refused` is what JAX objects to: "" for the name itself, a keyword, "positions" for the number
    of positional arguments, or "raises" for any call.
    """
    patching.enable()
    owner, _, name = path.rpartition(".")
    if owner == "jax.Array":
        return "restored" if attributes.is_restored_on_arrays(name) else "no"
    try:
        found = pkgutil.resolve_name(path.replace("jax.config.", "jax:config."))
    except UnsupportedFeatureError:
        return "imports"
    except (AttributeError, ImportError):
        return "restored" if path == "jax.config.config" else "no"
    if is_gone(found):
        return "imports"
    if refused == "raises":
        return "restored" if path in rebuilt.REFUSED_AFTER else "no"
    return "restored" if not refused or calls.takes(found, refused) else "no"
