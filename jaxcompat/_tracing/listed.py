"""Notice when the States that an option such as `wrt` lists are not those that the function uses.

A listed State may well go unused, and then its gradient is zero. It is a mistake only if the
function uses another State in its place: a replacement, or its twin in another copy of the model.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from jaxcompat._errors import InvalidValueError, JaxCompatError
from jaxcompat._graph.held import states_in_reach, walk_in_reach
from jaxcompat._graph.kinds import Holder
from jaxcompat._graph.search import Path, keys_of
from jaxcompat._state.arrays import type_of
from jaxcompat._state.cell import Cell, births
from jaxcompat._state.frames import Level
from jaxcompat._tracing.arguments import name_of


def _places(*roots: object) -> Iterator[tuple[Path, Cell]]:
    found = walk_in_reach(roots)
    return ((path, obj._cell) for path, obj, _ in found if issubclass(type(obj), Holder))


class Listed:
    """The States that one option names, when a transform is made."""

    def __init__(
        self, option: str, cells: Collection[Cell], fun: object, *, is_kept: bool = True
    ) -> None:
        self._option, self._cells, self._fun = option, dict.fromkeys(cells), fun
        self._number = next(births)
        # `states(model)` has noted where it found each of its States. We look for the others.
        unplaced = {cell for cell in cells if is_kept and all(x() is None for x, _ in cell.places)}
        self._paths = {c: path for path, c in _places(fun) if c in unplaced} if unplaced else {}

    def check(self, used: Collection[Cell], arguments: Sequence[object], outside: Level) -> None:
        """`used` are all that the function read or wrote, and `outside` has their whole values."""
        unused = [cell for cell in self._cells if cell not in used]
        others = [cell for cell in used if cell not in self._cells] if unused else []
        if not others:
            return
        for cell, other, path in self._replaced(unused, set(others)):
            raise InvalidValueError(
                f"{self._option} lists {cell.label}, which was at {path}. {name_of(self._fun)} now "
                f"finds {other.label} there. Gather the States and make the transform again, or "
                "set the old State's .value in place of replacing it."
            )
        for cell, other in self._twins(unused, others, [self._fun, *arguments], outside):
            raise InvalidValueError(
                f"{self._option} lists {cell.label}, which {name_of(self._fun)} cannot reach. It "
                f"uses {other.label}, which looks like its replacement, or its twin in another "
                "copy of the model. List the States that the function's model has now."
            )

    def _twins(
        self, unused: list[Cell], others: list[Cell], roots: list[object], outside: Level
    ) -> Iterator[tuple[Cell, Cell]]:
        """Each State that is out of reach, with one of its class and type that has its role."""
        alike: dict[object, list[Cell]] = {}
        for other in others:
            alike.setdefault(_kind(other, outside), []).append(other)
        suspects = {cell: found for cell in unused if (found := alike.get(_kind(cell, outside)))}
        paths = {cell: _keys(path) for path, cell in _places(*roots)} if suspects else {}
        if suspects.keys() <= paths.keys():
            return
        reached = {state._cell for state in states_in_reach(roots)}  # It looks further, slowly.
        for cell in [cell for cell in suspects if cell not in paths and cell not in reached]:
            ends = [_keys(path) for _, path in cell.places if path]
            for other in suspects[cell]:
                has_its_path = any(paths.get(other, [])[-len(end) :] == end for end in ends)
                has_its_maker = None in (cell.site, other.site) or cell.site == other.site
                if has_its_path or has_its_maker or other.number > self._number:
                    yield cell, other

    def _replaced(self, unused: list[Cell], others: set[Cell]) -> Iterator[tuple[Cell, Cell, str]]:
        found: dict[int, dict[str, Cell]] = {}
        for cell in unused:
            places: list[tuple[Any, Path]] = [(root(), path) for root, path in cell.places]
            if cell in self._paths:
                places.append((self._fun, self._paths[cell]))
            for root, path in places:
                if id(root) not in found:
                    found[id(root)] = {_text(at): there for at, there in _places(root)}
                if (other := found[id(root)].get(_text(path))) in others:
                    yield cell, other, _text(path)


def _keys(path: Path) -> list[str]:
    return [str(key) for key in keys_of(path) if key != "__self__"]


def _text(path: Path) -> str:
    return ".".join(_keys(path))


def _kind(cell: Cell, outside: Level) -> object:
    try:
        tree, avals = type_of(cell, outside.peek(cell))
    except JaxCompatError:  # An unused State need have no usable value.
        return cell
    return type(cell.owner()), tree.treedef, *[(aval.shape, aval.dtype) for aval in avals]
