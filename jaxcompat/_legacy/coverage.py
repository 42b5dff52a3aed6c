"""What `enable()` does for one name or keyword. `jaxcompat doctor` asks, in a child process."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Sequence
from typing import Any, Literal

from jaxcompat._adapters.probe import is_available
from jaxcompat._legacy import attributes, calls, patching, rebuilt

Use = str | tuple[int, Sequence[str]]
"""An attribute that is read, or a call: its count of positional arguments, and its keywords."""


def coverage(path: str, refused: str, uses: Sequence[Use]) -> Literal["restored", "imports", "no"]:
    """Enable `legacy`, and see whether the name works, or only imports and raises on use.

    `refused` is what JAX objects to: "" for the name itself, a keyword, "positions" for the number
    of positional arguments, or "raises" for any call. `uses` are what the code does with the name.
    """
    patching.enable()
    owner, _, name = path.rpartition(".")
    if owner == "jax.Array":
        return "restored" if attributes.is_restored_on_arrays(name) else "no"
    try:
        found = pkgutil.resolve_name(path.replace("jax.config.", "jax:config."))
    except (AttributeError, ImportError):
        return "restored" if path == "jax.config.config" else "no"
    if path in rebuilt.STAND_INS and not is_available(found):
        return "imports"
    if refused == "raises":
        return "restored" if path in rebuilt.REFUSED_AFTER else "no"
    if refused:
        return "restored" if calls.takes(found, refused) else "no"
    return "restored" if all(_allows(found, use) for use in uses) else "imports"


def _allows(found: Any, use: Use) -> bool:
    if not is_available(found):  # It serves only `isinstance`.
        return False
    if isinstance(use, str):
        return use in dir(found) or inspect.ismodule(found) or hasattr(found, use)
    count, keywords = use
    count = 0 if calls.takes(found, calls.MORE_POSITIONS) else count
    named = [keyword for keyword in keywords if not calls.takes(found, keyword)]
    try:
        inspect.signature(found).bind_partial(*range(count), **dict.fromkeys(named))
    except TypeError:
        return False
    except ValueError:  # A compiled function has no signature.
        pass
    return True
