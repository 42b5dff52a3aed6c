"""Gather States from a model, and move between trees of States and trees of values."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from jax.tree_util import tree_leaves

from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._graph.paths import Paths, text_of
from jaxcompat._graph.recorder import observe
from jaxcompat._graph.search import Path
from jaxcompat._graph.uses import SEARCH
from jaxcompat._state.arrays import snapshot
from jaxcompat._state.cell import Cell
from jaxcompat._state.order import flatten
from jaxcompat._state.state import State, StateBase

S = TypeVar("S", bound=StateBase[Any])


@overload
def states(obj: object) -> dict[str, State[Any]]: ...
@overload
def states(obj: object, kind: type[S] | tuple[type[S], ...]) -> dict[str, S]: ...  # type: ignore[overload-overlap]
@overload
def states(obj: object, kind: Callable[[State[Any]], object]) -> dict[str, State[Any]]: ...
def states(obj: object, kind: Any = State) -> dict[str, Any]:
    """Gather the States inside any object.

    It looks into attributes, containers and their keys, closures, bound methods, transformed
    functions and StaticStates. Classes, globals and weak references are no part of a model.

    Args:
        obj: A model, or anything that holds models.
        kind: A class of State, `StaticState`, a tuple of them, or a predicate on a `State`.

    Returns:
        Each State once, under its path, such as `"layers.0.w"`. Of several paths it gets the
        first, whatever the order of any dict on the way.

    Raises:
        TypeError: If `kind` is none of those.

    Examples:
        >>> model = {"layers": [jc.State(1.0), jc.State(2.0)], "depth": 2}
        >>> jc.get_values(jc.states(model))
        {'layers.0': 1.0, 'layers.1': 2.0}
    """
    is_predicate = callable(kind) and not isinstance(kind, type)
    kinds = (State,) if is_predicate else kind if isinstance(kind, tuple) else (kind,)
    if not all(isinstance(k, type) and issubclass(k, StateBase) for k in kinds):
        raise InvalidTypeError(
            "kind must be State, StaticState, a subclass, a tuple of them or a predicate, and "
            f"got {kind!r}."
        )
    found: dict[str, Any] = {}
    observe(obj, (SEARCH, None))
    model = weakref.ref(obj) if type(obj).__weakrefoffset__ else type(None)  # As if it had gone.
    for state, keys, first in Paths(obj).named():
        if isinstance(state, kinds) and (not is_predicate or kind(state)):
            cell, path = state._cell, text_of(keys)
            while path in found:  # The keys 1 and "1" print alike.
                path += "'"
            found[path] = state
            cell.first_path = None if first is keys else text_of(first)
            if cell.label.path != path:
                cell.label = cell.label._replace(path=path)
            _note_place(cell, model, first)
    return found


def _note_place(cell: Cell, model: Callable[[], object], path: Path) -> None:
    """If the State is listed in `wrt`, this tells later whether another has taken its place."""
    others = [place for place in cell.places if place[0] is not model and place[0]() is not None]
    cell.places = *others[-3:], (model, path)


def flatten_states(tree: object, what: str, kind: Any = StateBase) -> tuple[list[Any], Any]:
    leaves, structure = flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, kind):
            raise InvalidTypeError(
                f"{what} must be a State or a pytree of States, and holds a value of type "
                f"{type(leaf).__name__}. To gather a model's States, use jaxcompat.states(model)."
            )
    return leaves, structure


def cells_of(tree: object, what: str) -> list[Cell]:
    """The cells of a pytree of States, once each."""
    return list(dict.fromkeys(state._cell for state in flatten_states(tree, what, State)[0]))


def refuse_unstacked(tree: object) -> None:
    """`states(blocks)` also finds what all the blocks share, which has no row for each."""
    for group in tree_leaves(tree, lambda x: isinstance(x, dict)):
        values = group.values() if isinstance(group, dict) else ()
        cells = [state._cell for state in values if isinstance(state, State)]
        shared = frozenset().union(*{cell.shared for cell in cells})
        for cell in (cell for cell in cells if cell.number in shared):
            raise InvalidValueError(
                f"in_states lists {cell.label} with States that vmap stacked. All the lanes shared "
                "that one, so it has no row for each. Leave it out, for instance with a kind for "
                "jaxcompat.states. To slice it all the same, list it beside that dict."
            )


def get_values(tree: object) -> Any:
    """Take a snapshot of a pytree of States.

    Args:
        tree: A State or a pytree of them, such as `states(model)`.

    Returns:
        The same pytree with each State's stored value in its place. Like the transforms, it runs
        no `value` property of a subclass. No later edit of a State changes the result.

    Raises:
        TypeError: If a leaf is not a State.

    Examples:
        >>> jc.get_values({"w": jc.State(1.0), "b": jc.State(2.0)})
        {'w': 1.0, 'b': 2.0}
    """
    leaves, structure = flatten_states(tree, "The argument of get_values")
    values = [s._held_value() if s._is_static else snapshot(s._held_value()) for s in leaves]
    return structure.unflatten(values)


def boxed_values(leaves: Sequence[Any], structure: Any, values: object, what: str) -> list[Any]:
    """What the cell of each State would hold, from values with the outline of those States."""
    matched = matched_values(leaves, structure, values, what)
    return [state._boxed(value) for state, value in zip(leaves, matched, strict=True)]


def matched_values(leaves: Sequence[Any], structure: Any, values: object, what: str) -> list[Any]:
    try:
        return list(structure.flatten_up_to(values))
    except (ValueError, TypeError) as error:
        names = [state._cell.label for state in leaves[:3]]
        raise InvalidValueError(
            f"{what} needs one value for each of the {len(leaves)} States, in the same "
            f"structure. They begin with {names}. {error}"
        ) from None
