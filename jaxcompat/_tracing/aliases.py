"""Warn when a transform edits a container that two States share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._state import access
from jaxcompat._state.cell import UNSET, Cell
from jaxcompat._state.frames import Slot


def warn_of_aliases(written: Mapping[Cell, Slot], others: Iterable[Cell]) -> None:
    """Under a transform each State has containers of its own, so an edit reaches only one."""
    edited = {
        key: cell
        for cell, slot in written.items()
        if not (slot.assigned or slot.split)
        for key in _containers(cell)
    }
    for other in others if edited else ():
        for key in _containers(other):
            if edited.get(key, other) is not other:
                access.warn(
                    f"{edited[key].label} was edited in place, and shares a container with "
                    f"{other.label}, which a transform leaves as it was. Give each its own, or "
                    "use one State in both places."
                )
                return


def _containers(cell: Cell) -> list[int]:
    found = []

    def visit(node: Any) -> bool:
        if isinstance(node, (dict, list)):
            found.append(id(node))
        return False

    if cell.value is not UNSET:
        with contextlib.suppress(TypeError, ValueError):  # It is no pytree, and no concern here.
            tree_flatten(cell.value, visit)
    return found
