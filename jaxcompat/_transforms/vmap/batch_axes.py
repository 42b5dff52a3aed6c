"""Work out which axis of each argument and State a `vmap` maps."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.tree_util import keystr, tree_flatten_with_path, tree_leaves, tree_map

from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._errors import BatchAxisError, InvalidTypeError, InvalidValueError
from jaxcompat._graph.children import each_child, is_namespace
from jaxcompat._graph.kinds import is_leaf
from jaxcompat._graph.search import holds_state, walk
from jaxcompat._state.arrays import leaf_avals
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import cells_of, refuse_unstacked
from jaxcompat._state.order import Structure, flatten
from jaxcompat._tracing.arguments import refuse_lost_moves

T = TypeVar("T")


def state_axes(spec: Any, option: str) -> dict[Cell, int | None]:
    """From a pytree of States, which means axis 0, or from `{axis: states}`."""
    by_axis = isinstance(spec, Mapping) and all(k is None or type(k) is int for k in spec)
    axes: dict[Cell, int | None] = {}
    for axis, tree in spec.items() if by_axis else [(0, spec)]:
        axes = merged(axes, dict.fromkeys(cells_of(tree, option), axis))
        if axis is not None and option == "in_states":
            refuse_unstacked(tree)
    return axes


def merged(one: Mapping[Cell, T], other: Mapping[Cell, T]) -> dict[Cell, T]:
    for cell in one.keys() & other.keys():
        if one[cell] != other[cell]:
            raise BatchAxisError(
                f"{cell.label} is given two axes, {one[cell]} and {other[cell]}. List it under one."
            )
    return {**one, **other}


def argument_axes(in_axes: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[int | None]:
    """An axis for each leaf of `(args, kwargs)`, as `in_axes` asks."""
    axes: list[int | None] = []

    def spread(axis: Any, subtree: Any) -> None:
        if axis is not None and type(axis) is not int:
            raise InvalidTypeError(f"in_axes must hold integers and None, and holds {axis!r}.")
        axes.extend([axis] * len(tree_leaves(subtree)))

    prefix = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    try:
        tree_map(spread, (prefix, 0), (args, kwargs), is_leaf=lambda axis: axis is None)
    except ValueError as error:
        raise InvalidValueError(
            f"in_axes must be a prefix of the {len(args)} positional arguments, and got "
            f"{in_axes!r}: {error}"
        ) from None
    return axes


def by_reference(leaf: object) -> bool:
    """States and models are never mapped."""
    return aval_or_none(leaf) is None and not isinstance(leaf, (str, bytes))


def refuse_unmapped_data(arguments: Any, axes: Sequence[int | None], size: object) -> None:
    """An object with no State, and with arrays that fit the lanes, may be meant as a batch."""
    for index, (leaf, axis) in enumerate(zip(tree_leaves(arguments), axes, strict=True)):
        if axis is not None and by_reference(leaf):
            shapes = [array.shape for array in _arrays_in_data(leaf)]
            if any(-len(shape) <= axis < len(shape) and shape[axis] == size for shape in shapes):
                raise BatchAxisError(
                    f"{_Argument(arguments, index)} is a {type(leaf).__name__}, which is no "
                    "pytree, so vmap cannot map its arrays. Register its class as a pytree, or "
                    "give it None in in_axes if each lane is to see them whole."
                )


def _arrays_in_data(obj: object) -> list[Any]:
    if holds_state(obj):
        return []
    found = walk([obj], lambda x: is_leaf(x) or is_namespace(x) or callable(x))
    children = (child for _, _, held in found for _, _, child in each_child(held))
    return [child for child in children if isinstance(child, (np.ndarray, jax.Array))]


class _Argument(NamedTuple):
    """Its name is worked out only if an error needs it."""

    arguments: Any
    leaf: int

    def __repr__(self) -> str:
        path, _ = tree_flatten_with_path(self.arguments)[0][self.leaf]
        return f"Argument {keystr(path[1:])}"


def check_sizes(
    arguments: tuple[Any, Any],
    axes: Iterable[int | None],
    states: Iterable[tuple[Cell, Any, int]],
    axis_size: int | None,
) -> object:
    """Every mapped axis must exist, and all must have one size, which is returned."""
    mapped: list[tuple[object, Any, int]] = [
        (cell.label, aval, axis)
        for cell, value, axis in states
        for aval in leaf_avals(cell, tree_leaves(value))
    ]
    for index, (leaf, axis) in enumerate(zip(tree_leaves(arguments), axes, strict=True)):
        if axis is not None:
            mapped.append((_Argument(arguments, index), aval_or_none(leaf), axis))
    first: tuple[object, Any] | None = None if axis_size is None else ("axis_size", axis_size)
    for what, aval, axis in mapped:
        shape = getattr(aval, "shape", ())
        if not -len(shape) <= axis < len(shape):
            raise BatchAxisError(
                f"{what} has shape {shape}, and so no axis {axis} for vmap to map. Give it a "
                "batch axis, or leave it unmapped."
            )
        first = first or (what, shape[axis])
        if shape[axis] != first[1]:
            raise BatchAxisError(
                f"{what} has size {shape[axis]} on its mapped axis, and {first[0]} has size "
                f"{first[1]}. All that vmap maps must have one size."
            )
    if first is None:
        raise BatchAxisError(
            "vmap has nothing to map. Give it an array to map, in_states or axis_size."
        )
    return first[1]


@contextmanager
def with_leaves(
    fun: Callable[..., Any],
    arguments: tuple[Sequence[Any], Any],
    tree: Structure,
    leaves: list[Any],
    new: Mapping[int, Any],
) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """The arguments with some leaves replaced. One with none replaced is the same object."""
    args, kwargs = tree.unflatten([new.get(i, leaf) for i, leaf in enumerate(leaves)])
    copies = []  # Those that hold models too.

    def pick(at: int | str, old: Any, rebuilt: Any) -> Any:
        inner, structure = flatten(rebuilt)
        if all(map(operator.is_, tree_leaves(old), inner)):
            return old
        if len(inner) > 1 and any(map(by_reference, inner)):
            copies.append((at, rebuilt, inner, structure))
        return rebuilt

    yield (
        [pick(i, old, args[i]) for i, old in enumerate(arguments[0])],
        {name: pick(name, old, kwargs[name]) for name, old in arguments[1].items()},
    )
    for copy in copies:
        refuse_lost_moves(fun, *copy)
