"""Donate the arrays of States, and lose none that a State or anyone else still needs."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` makes an enum of each result, slowly.
import functools
import itertools
import operator
import threading
import weakref
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.values.memory import ONE_HOLDER, references, share_memory
from jaxcompat._adapters.values.random_keys import is_key
from jaxcompat._state.cell import Cell, set_value
from jaxcompat._state.in_place import held_parts


def donate(
    run: Callable[..., Any], cells: Sequence[Cell], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[list[Any], Any]:
    """Call `run(*values, *args, **kwargs)`, which gives up the values, and returns new ones first.

    A cell whose own arrays were given up gets its new value at once. The caller must not hold the
    old values, or they count as someone else's.
    """
    kept = _must_be_kept(cells)
    values = [cell.value for cell in cells]
    is_given = [True] * len(cells)
    for place in kept or ():
        values[place], is_given[place] = tree_map(_copy, values[place]), False
    given = itertools.compress(cells, is_given)
    with _SignalsHeld():
        new, out = run(*values, *args, **kwargs)
        any(map(set_value, given, itertools.compress(new, is_given)))
    for cell in () if kept is None else cells:
        cell.is_unseen = True
    return new, out


@functools.cache
def _copier() -> Callable[[Any], Any]:
    return jax.jit(jnp.copy)


def _copy(leaf: Any) -> Any:
    return _copier()(leaf) if isinstance(leaf, jax.Array) else leaf


_plain_arrays: set[type] = set()  # `isinstance(x, jax.Array)` is slow.
_is_unseen = operator.attrgetter("is_unseen")
_SMALL = 1 << 20  # Bytes.
_OFTEN = 8
_searches: weakref.WeakKeyDictionary[Cell, int] = weakref.WeakKeyDictionary()


def _must_be_kept(cells: Sequence[Cell]) -> set[int] | None:
    """The places of the cells whose arrays may be needed after the call, which gets copies.

    None in the usual case, where they all are as the last call left them.
    """
    if jax.config.jax_debug_nans or jax.config.jax_debug_infs:  # The call may fail once it has run.
        return set(range(len(cells)))
    values = [cell.value for cell in cells]
    counts = references(values)
    are_plain = _plain_arrays.issuperset(map(type, values))
    del values
    if are_plain and max(counts) <= ONE_HOLDER and all(map(_is_unseen, cells)):
        return None
    kept, seen = set(), []
    for place, cell in enumerate(cells):
        is_plain = type(cell.value) in _plain_arrays
        if counts[place] > ONE_HOLDER if is_plain else _holds_anothers_array(cell):
            kept.add(place)
        elif not cell.is_unseen:
            # It has been in a user's hands, where `device_put` may have given it a second name.
            arrays = [x for x in tree_leaves(cell.value) if type(x) in _plain_arrays]
            _searches[cell] = _searches.get(cell, 0) + 1
            if _searches[cell] > _OFTEN and sum(x.nbytes for x in arrays) <= _SMALL:
                kept.add(place)  # To copy a loss that is read at each step is quicker.
            else:
                seen += [(place, x) for x in arrays]
    answers = share_memory([x for _, x in seen]) if seen else []
    return kept.union(place for (place, _), shares in zip(seen, answers, strict=True) if shares)


def _holds_anothers_array(cell: Cell) -> bool:
    if any(isinstance(x, jax.Array) for x in tree_leaves(held_parts(cell))):
        return True
    for leaf in tree_leaves(cell.value):
        if type(leaf) not in _plain_arrays and isinstance(leaf, jax.Array):
            if is_key(leaf):  # It wraps an array that `key_data` hands out.
                return True
            _plain_arrays.add(type(leaf))
    return False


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
