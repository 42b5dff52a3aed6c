"""Name each State in a model by a path, and find the State that a path leads to.

A State that is held twice has several paths. Its name is the first, in the order of attributes and
of lists. The order of a dict plays no part: a dict of a model and its optimiser names the weights
under the model, whichever comes first.
"""

from __future__ import annotations

import collections
from collections.abc import Container, Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from jaxcompat._graph.children import ATTRIBUTE, ENTRY
from jaxcompat._graph.kinds import Holder
from jaxcompat._graph.search import Edge, Path, edges, keys_of, walk


class Named(NamedTuple):
    state: Any
    path: Path
    first_path: Path  # in the present order of the dicts


def text_of(path: Path) -> str:
    return ".".join(map(str, keys_of(path)))


class Paths:
    """The parts of one model, and how each holds the others."""

    def __init__(self, root: object) -> None:
        self._root = root
        found = list(walk([root]))
        self._states = {id(x): (x, path) for path, x, _ in found if issubclass(type(x), Holder)}
        parts = {id(obj) for _, obj, _ in found}
        self._edges = {
            id(obj): [edge for edge in edges(obj, held) if id(edge.child) in parts]
            for _, obj, held in found
        }

    def named(self) -> Iterator[Named]:
        """Each State once."""
        is_tree = sum(map(len, self._edges.values())) < len(self._edges)
        best = {} if is_tree else self._best_paths()
        return (Named(x, best.get(key, path), path) for key, (x, path) in self._states.items())

    def _best_paths(self) -> dict[int, Path]:
        """Those of the parts that are held directly, and not only through a function."""
        best: dict[int, Path] = {}
        self._see_through_wrappers()
        stack: list[tuple[Path, object]] = [((), self._root)]
        while stack:
            path, obj = stack.pop()
            if id(obj) not in best:
                best[id(obj)] = path
                direct = [edge for edge in self._edges[id(obj)] if edge.is_direct]
                ordered = self._owners_first(direct, best)
                stack += [((path, *x.keys) if x.keys else path, x.child) for x in reversed(ordered)]
        return best

    def _see_through_wrappers(self) -> None:
        """A layer that only `checkpoint(layer)` holds is as good as held directly."""
        held = {id(x.child) for found in self._edges.values() for x in found if x.is_direct}
        for found in self._edges.values():
            for place, edge in enumerate(found):
                is_layer = not edge.keys and not isinstance(edge.child, FunctionType | MethodType)
                if is_layer and id(edge.child) not in held:
                    found[place] = edge._replace(is_direct=True)

    def _owners_first(self, held: list[Edge], done: Container[int]) -> list[Edge]:
        """A dict's entries that hold the shared States as attributes, and nearest, go first."""
        entries = [edge for edge in held if edge.way == ENTRY]
        if len(entries) < 2:
            return held
        distances = [self._distances(edge, done) for edge in entries]
        holders = collections.Counter(key for found in distances for key in found)

        def rank(place: int) -> tuple[float, float, str]:
            shared = [pair for key, pair in distances[place].items() if holders[key] > 1] or [
                (0, 0)
            ]
            listed, depth = (sum(column) / len(shared) for column in zip(*shared, strict=True))
            return listed, depth, str(entries[place].keys[0])

        others = [edge for edge in held if edge.way != ENTRY]
        return [entries[place] for place in sorted(range(len(entries)), key=rank)] + others

    def _distances(self, start: Edge, done: Container[int]) -> dict[int, tuple[int, int]]:
        """For each State beyond an edge: 1 if it is no attribute there, and how deep it lies."""
        found: dict[int, tuple[int, int]] = {}
        queue, seen = [(start, 0)], set()
        for edge, depth in queue:  # It grows.
            if (key := id(edge.child)) in self._states:
                here = int(edge.way != ATTRIBUTE), depth
                found[key] = min(found.get(key, here), here)
            if key not in seen and key not in done:
                seen.add(key)
                queue += [(other, depth + 1) for other in self._edges[key] if other.is_direct]
        return found

    def state_at(self, text: str) -> Any:
        """The State that this path leads to, or None. A key may itself have dots."""
        queue, seen = [(self._root, f"{text}." if text else "")], set()
        for obj, rest in queue:  # It grows.
            if not rest and id(obj) in self._states:
                return obj
            for edge in self._edges.get(id(obj), ()):
                step = "".join(f"{key}." for key in edge.keys)
                if rest.startswith(step) and (id(edge.child), len(rest) - len(step)) not in seen:
                    seen.add((id(edge.child), len(rest) - len(step)))
                    queue.append((edge.child, rest.removeprefix(step)))
        return None
