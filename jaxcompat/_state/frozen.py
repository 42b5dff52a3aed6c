"""Keep JAX's own `jit` and loops from giving a State's old value.

They build what they read into compiled code, and cache that. Such a State is *frozen*. That does
no harm until it is next written, and then JAX's caches are emptied.
"""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from jax.tree_util import all_leaves

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.traces.trace_caches import forget_compiled
from jaxcompat._errors import RetraceWarning
from jaxcompat._state.cell import Cell, need_care, user_frame

_OFTEN = 3

_frozen: weakref.WeakSet[Cell] = weakref.WeakSet()
_thaws: weakref.WeakKeyDictionary[Cell, int] = weakref.WeakKeyDictionary()


def freeze(cell: Cell) -> None:
    need_care()
    _frozen.add(cell)
    cell.is_frozen = True


def lend(cell: Cell, value: Any) -> None:
    """A frozen value is handed to plain Python, which may edit it in place, unseen."""
    is_mutable = isinstance(value, np.ndarray) or not all_leaves([value])
    if is_mutable and not is_tracing():
        thaw([cell])


def thaw(cells: Iterable[Cell]) -> None:
    """These cells are about to change."""
    if (cell := next((cell for cell in cells if cell.is_frozen), None)) is None:
        return
    count = _thaws[cell] = _thaws.get(cell, 0) + 1
    if count == _OFTEN:
        message = (
            f"{cell.label} is read inside a bare jax.jit or lax loop, so each change to it makes "
            "JAX compile everything again, which is right but slow. Use jaxcompat.jit, scan or "
            "cond in its place, or pass the value in as an argument."
        )
        warnings.warn(message, RetraceWarning, stacklevel=user_frame()[1])
    thawed = list(_frozen)
    forget_compiled()
    for other in thawed:
        other.is_frozen = False
        _frozen.discard(other)
