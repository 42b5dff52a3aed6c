"""Donate the arrays of States, and lose none that a State or anyone else still needs."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` makes an enum of each result, slowly.
import itertools
import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import jax
from jax.tree_util import tree_flatten, tree_leaves

from jaxcompat._adapters.engine.memory import ONE_HOLDER, references, share_memory
from jaxcompat._adapters.engine.random_keys import is_key
from jaxcompat._state.cell import Cell, set_value
from jaxcompat._state.order import map_leaves


def donate(
    run: Callable[..., Any], cells: Sequence[Cell], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[list[Any], Any]:
    """Call `run(*values, *args, **kwargs)`, which gives up the values, and returns new ones first.

    A cell whose own arrays were given up gets its new value at once. The caller must not hold the
    old values, or they count as someone else's.
    """
    kept = _must_be_kept(cells)
    values = [map_leaves(_copy, cell.value) if cell in kept else cell.value for cell in cells]
    is_given = [cell not in kept for cell in cells]
    given = list(itertools.compress(cells, is_given))
    with _SignalsHeld():
        new, out = run(*values, *args, **kwargs)
        any(map(set_value, given, itertools.compress(new, is_given)))
    for cell in cells:
        cell.is_unseen = True
    return new, out


def _copy(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, jax.Array) else leaf


def _must_be_kept(cells: Sequence[Cell]) -> set[Cell]:
    """The cells whose arrays may be needed after the call, which therefore gets copies."""
    if jax.config.jax_debug_nans or jax.config.jax_debug_infs:  # The call may fail once it has run.
        return set(cells)
    counts = references([cell.value for cell in cells])
    kept = {cell for cell, count in zip(cells, counts, strict=True) if count > ONE_HOLDER}
    kept.update(c for c in cells if type(c.value) not in _plain_arrays and _has_held_parts(c.value))
    return kept | _sharing_memory([c for c in cells if not c.is_unseen and c not in kept])


_plain_arrays: set[type] = set()  # `isinstance(x, jax.Array)` is slow.


def _has_held_parts(value: Any) -> bool:
    parts: list[Any] = []
    tree_flatten(value, parts.append)  # type: ignore[arg-type]
    counts = references(parts)
    for place, part in enumerate(parts):
        if type(part) not in _plain_arrays and isinstance(part, jax.Array):
            if is_key(part):  # It wraps an array that `key_data` hands out.
                return True
            _plain_arrays.add(type(part))
        is_held = place > 0 and counts[place] > ONE_HOLDER
        if is_held and any(isinstance(leaf, jax.Array) for leaf in tree_leaves(part)):
            return True
    return False


def _sharing_memory(cells: Sequence[Cell]) -> set[Cell]:
    """Once an array has been in a user's hands, `device_put` may have given it a second name."""
    arrays = [(c, x) for c in cells for x in tree_leaves(c.value) if type(x) in _plain_arrays]
    answers = share_memory([array for _, array in arrays]) if arrays else []
    return {cell for (cell, _), is_shared in zip(arrays, answers, strict=True) if is_shared}


_SIGNALS = sorted(_signal.valid_signals())


class _SignalsHeld:
    """Python's signal handlers, Ctrl-C's among them, wait until the block has ended.

    Otherwise one could raise after the old arrays are gone, and before the new ones are stored.
    """

    def __enter__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._waiting: list[tuple[int, FrameType | None]] | None = None
        if threading.current_thread() is threading.main_thread():  # Handlers run in no other.
            in_python = map(callable, map(_signal.getsignal, _SIGNALS))
            for number in itertools.compress(_SIGNALS, in_python):
                self._handlers[number] = _signal.getsignal(number)
                _signal.signal(number, self._handle)
        self._waiting = []

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._waiting is None:
            self._restore()
            self._handlers[number](number, frame)
        else:
            self._waiting.append((number, frame))

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            _signal.signal(number, handler)

    def __exit__(self, *error: object) -> None:
        waiting, self._waiting = self._waiting, None
        self._restore()
        for number, frame in waiting or ():
            self._handlers[number](number, frame)
