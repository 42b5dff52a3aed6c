"""Repeat on a State's own containers the edits in place that a function made to copies of them.

A transform gives its function copies, so that no tracer gets into the real ones. Afterwards
whoever else holds a real container must see the edit, as they would in plain Python.
"""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from jax.tree_util import all_leaves, tree_flatten

from jaxcompat._adapters.values.memory import ONE_HOLDER, references
from jaxcompat._errors import TraceContextError
from jaxcompat._state.cell import Cell

Step = Callable[[], None]
"""One edit of a container. It runs in C, so that several can be made with no interrupt between."""


class Edits(NamedTuple):
    """Says of a container that the function left it where it was."""

    is_changed: bool  # Whether it, or anything below it, now holds something else.
    below: tuple[tuple[Any, Edits], ...] = ()  # The same of the containers in it, by key.


def _items(node: Any) -> Any:
    """What a container holds, by key. None for a leaf, and for a node that we cannot edit."""
    if all_leaves([node]):
        return None
    if isinstance(node, dict):
        return node
    if isinstance(node, (list, tuple)):
        return dict(enumerate(node))
    return getattr(node, "__dict__", None)


class Shell:
    """The containers of a value, and what each held when the function was given them."""

    __slots__ = ("below", "held", "node")

    def __init__(self, node: Any, path: frozenset[int] = frozenset()) -> None:
        self.node, self.held, path = node, dict(_items(node) or ()), path | {id(node)}
        inner = () if all_leaves(self.held.values()) else self.held.items()
        self.below = {k: Shell(x, path) for k, x in inner if id(x) not in path and _items(x)}

    def edits(self) -> Edits:
        now = _items(self.node) or {}
        kept = [k for k, shell in self.below.items() if now.get(k) is shell.node]
        below = tuple((key, self.below[key].edits()) for key in kept)
        is_same = [*now] == [*self.held] and all(
            map(operator.is_, now.values(), self.held.values())
        )
        if is_same and not any(edits.is_changed for _, edits in below):
            return Edits(False)
        return Edits(True, below)


def in_either(one: Edits, other: Edits) -> Edits:
    """The edits of a branch that may do the one or the other."""
    if not (one.is_changed and other.is_changed):
        return one if one.is_changed else other
    theirs = dict(other.below)
    return Edits(True, tuple((k, in_either(x, theirs[k])) for k, x in one.below if k in theirs))


def graft(old: Any, new: Any, edits: Edits, steps: list[Step]) -> Any:
    """`new`, made of the containers of `old`. It is complete once `steps` have been taken."""
    if old is new or not edits.is_changed:
        return old
    olds, news = _items(old), dict(_items(new) or ())
    for key, below in edits.below:
        news[key] = graft(olds[key], news[key], below, steps)
    if isinstance(old, tuple):
        return tuple.__new__(type(old), news.values())
    if isinstance(old, list):
        steps.append(functools.partial(old.__setitem__, slice(None), [*news.values()]))
    elif olds is old:
        steps += old.clear, functools.partial(old.update, news)
    else:  # An object may have attributes that are no part of its pytree.
        steps.append(functools.partial(olds.update, news))
    return old


def changed_containers(value: Any, edits: Edits) -> Iterator[Any]:
    if edits.is_changed:
        yield value
        items = _items(value) if edits.below else {}
        for key, below in edits.below:
            yield from changed_containers(items[key], below)


def held_parts(cell: Cell) -> list[Any]:
    """The containers and leaves of a cell's value that something else holds too."""
    parts: list[Any] = []
    tree_flatten(cell.value, parts.append)  # type: ignore[arg-type]
    counts = references(parts)
    if max(counts) <= ONE_HOLDER:
        return []
    return [part for part, count in zip(parts, counts, strict=True) if count > ONE_HOLDER]


def has_held_container(cell: Cell) -> bool:
    """If not, then no one could tell a new container from the old one edited."""
    return any(map(_items, held_parts(cell)))


def refuse_shared(edited: Mapping[Cell, Edits], values: Iterable[tuple[Cell, Any]]) -> None:
    """The function had a copy for each place, so its edit of one did not reach the others."""
    places: dict[int, list[Cell]] = collections.defaultdict(list)
    changed, alive = [], []
    for cell, value in values:
        nodes: list[Any] = []
        tree_flatten(value, nodes.append)  # type: ignore[arg-type]
        alive.append(nodes)
        for node in nodes:
            places[id(node)].append(cell)
        changed += [(cell, x) for x in changed_containers(value, edited.get(cell, Edits(False)))]
    for cell, container in changed:
        if len(holders := places[id(container)]) > 1:
            other = next((x.label for x in holders if x is not cell), "another part of itself")
            raise shared_container(cell, other)


def shared_container(cell: Cell, other: object) -> TraceContextError:
    return TraceContextError(
        f"{cell.label} is edited in place, and shares that container with {other}, which the "
        "function also uses and where it would not see the edit. Give each its own container, or "
        "use one State in both places."
    )
