"""Gather States from a model, and move between trees of States and trees of values."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from jax.tree_util import tree_flatten

from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.arrays import new_containers
from jaxcompat._state.cell import Cell
from jaxcompat._state.state import State, StateBase
from jaxcompat._state.walking import walk

S = TypeVar("S", bound=StateBase[Any])


@overload
def states(obj: object) -> dict[str, State[Any]]: ...
@overload
def states(obj: object, kind: type[S] | tuple[type[S], ...]) -> dict[str, S]: ...
def states(obj: object, kind: Any = State) -> dict[str, Any]:
    """Every State of this kind inside `obj`, once each, under a path such as `"layers.0.w"`."""
    kinds = kind if isinstance(kind, tuple) else (kind,)
    if not all(isinstance(k, type) and issubclass(k, StateBase) for k in kinds):
        raise InvalidTypeError(
            f"kind must be State, StaticState, a subclass or a tuple of them, and got {kind!r}."
        )
    found: dict[str, Any] = {}
    for keys, state in walk(obj):
        if isinstance(state, kinds):
            path = ".".join(map(str, keys))
            while path in found:  # The keys 1 and "1" print alike.
                path += "'"
            found[path] = state
    return found


def flatten_states(tree: Any, what: str, kind: Any = StateBase) -> tuple[list[Any], Any]:
    leaves, structure = tree_flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, kind):
            raise InvalidTypeError(
                f"{what} must be a State or a pytree of States, and holds a value of type "
                f"{type(leaf).__name__}. To gather a model's States, use jaxcompat.states(model)."
            )
    return leaves, structure


def cells_of(tree: Any, what: str) -> list[Cell]:
    """The cells of a pytree of States, once each."""
    return list(dict.fromkeys(state._cell for state in flatten_states(tree, what, State)[0]))


def get_values(tree: Any) -> Any:
    """The same pytree with each State replaced by its value, in containers of its own."""
    leaves, structure = flatten_states(tree, "The argument of get_values")
    values = [s.value if s._is_static else new_containers(s.value) for s in leaves]
    return structure.unflatten(values)


def set_values(tree: Any, values: Any) -> None:
    """Give each State the value at its place in `values`. All are set, or none."""
    leaves, structure = flatten_states(tree, "The first argument of set_values")
    try:
        matched = structure.flatten_up_to(values)
    except (ValueError, TypeError) as error:
        raise InvalidValueError(
            f"set_values needs one value for each of the {len(leaves)} States, in the same "
            f"structure: {error}"
        ) from None
    boxed = [state._boxed(value) for state, value in zip(leaves, matched, strict=True)]
    # Containers are copied, or a later edit in place would reach the caller's snapshot.
    access.write([state._cell for state in leaves], list(map(new_containers, boxed)))
