"""Hide a library's frames from JAX's tracebacks and source locations."""

from __future__ import annotations

import os

from jaxcompat._adapters.probe import find, unsupported

_REGISTRIES = [
    register
    for module in ("traceback_util", "source_info_util")
    if (register := find(f"jax._src.{module}.register_exclusion"))
]

CAN_HIDE_FRAMES = bool(_REGISTRIES)


def register_exclusion(path: str | os.PathLike[str]) -> None:
    """Treat the code in this file or folder as JAX treats its own: not the user's."""
    if not CAN_HIDE_FRAMES:
        raise unsupported("register_exclusion")
    for register in _REGISTRIES:
        register(os.fspath(path))
