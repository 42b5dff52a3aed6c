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
from jaxcompat._state.arrays import is_same_type, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Level
from jaxcompat._tracing.arguments import name_of


def _places(root: object) -> Iterator[tuple[Path, Cell]]:
    found = walk_in_reach([root])
    return ((path, obj._cell) for path, obj, _ in found if issubclass(type(obj), Holder))


class Listed:
    """The States that one option names, when a transform is made."""

    def __init__(
        self, option: str, cells: Collection[Cell], fun: object, *, is_kept: bool = True
    ) -> None:
        self._option, self._cells, self._fun = option, dict.fromkeys(cells), fun
        # `states(model)` has noted where it found each of its States. We look for the others.
        unplaced = {
            cell for cell in cells if is_kept and not any(root() for root, _ in cell.places)
        }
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
        twins = list(_twins(unused, others, outside))
        reached = {s._cell for s in states_in_reach([self._fun, *arguments])} if twins else set()
        for cell, other in twins:
            if cell not in reached:
                raise InvalidValueError(
                    f"{self._option} lists {cell.label}, which {name_of(self._fun)} cannot reach. "
                    f"It uses {other.label}, which looks like its twin in another copy of the "
                    "model. List the States of the model that the function uses, and no others."
                )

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


def _text(path: Path) -> str:
    return ".".join(str(key) for key in keys_of(path) if key != "__self__")


def _twins(unused: list[Cell], others: list[Cell], outside: Level) -> Iterator[tuple[Cell, Cell]]:
    """Twins are made by one call in the source, or loaded from a pickle, and have one type."""
    kinds: dict[object, list[Cell]] = {}
    for other in others:
        kinds.setdefault((other.label.kind, other.label.name), []).append(other)
    for cell in unused:
        alike = kinds.get((cell.label.kind, cell.label.name), [])
        twins = (x for x in alike if None in (x.site, cell.site) or x.site == cell.site)
        if (twin := next((x for x in twins if _have_one_type(outside, cell, x)), None)) is not None:
            yield cell, twin


def _have_one_type(outside: Level, *cells: Cell) -> bool:
    try:
        return is_same_type(*(type_of(cell, outside.peek(cell)) for cell in cells))
    except JaxCompatError:  # An unused State need have no usable value.
        return False
