"""Hide a library's frames from JAX's tracebacks and source locations."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import find, native, unsupported
from jaxcompat_history.spellings import rows

if TYPE_CHECKING:
    from jax._src.traceback_util import api_boundary as api_boundary
    from jax._src.traceback_util import filter_traceback as filter_traceback
    from jax._src.traceback_util import include_frame as include_frame
else:
    api_boundary = native("util.api_boundary")
    filter_traceback = native("util.filter_traceback")
    include_frame = native("util.include_frame")

# Two functions of one name, and not two spellings of one: each has a list of its own.
_REGISTRIES = [found for path in rows("util.register_exclusion")[0].theirs if (found := find(path))]

CAN_HIDE_FRAMES = bool(_REGISTRIES)


def register_exclusion(path: str | os.PathLike[str]) -> None:
    """Treat some code as JAX treats its own: leave it out of tracebacks and source locations.

    It does the work of both of JAX's functions of this name. Unlike them it takes a relative path,
    and the folder `mylib` does not stand for `mylib_app` as well.

    Args:
        path: A file or a folder.
    """
    if not CAN_HIDE_FRAMES:
        raise unsupported("register_exclusion")
    prefix = os.path.abspath(path)
    if not (os.path.isfile(prefix) or (prefix.endswith(".py") and not os.path.isdir(prefix))):
        prefix = os.path.join(prefix, "")  # JAX compares the text, so a folder needs its slash
    for register in _REGISTRIES:
        register(prefix)
