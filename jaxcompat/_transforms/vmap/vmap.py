"""Map a stateful function over an axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import tree_flatten, tree_leaves

from jaxcompat._adapters.engine.lane_queries import are_batched, lane_index
from jaxcompat._errors import BatchAxisError, InvalidTypeError
from jaxcompat._state import access
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import cells_of
from jaxcompat._state.frames import Frame
from jaxcompat._tracing.arguments import check_function
from jaxcompat._tracing.direct import Writes
from jaxcompat._transforms.vmap.batch_axes import argument_axes, check_sizes, merged, state_axes
from jaxcompat._transforms.vmap.lane_keys import key_after_lanes, lane_key


class _LaneFrame(Frame):
    """A frame in which each lane sees its own key in any RandomState that is not mapped."""

    def __init__(self, lane: Any) -> None:
        super().__init__()
        self._lane = lane

    def _load(self, cell: Cell) -> Any:
        if cell.is_random and cell not in self.slots and cell not in self.made:
            # Not kept in a slot: this read may be inside a trace that ends before the frame does.
            return lane_key(self.parent.load(cell), self._lane)
        return super()._load(cell)


def vmap(
    fun: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    axis_name: Hashable | None = None,
    axis_size: int | None = None,
    spmd_axis_name: Any = None,
    *,
    in_states: Any = None,
    out_states: Any = None,
    rngs: Any = None,
) -> Callable[..., Any]:
    """Like `jax.vmap`, and States may be mapped too.

    `in_states` and `out_states` take a State or a pytree of them, for axis 0, or `{axis: states}`.
    Every other State is shared by the lanes, and may be written only with a value that they
    share. Each lane draws its own numbers from a shared RandomState, and may `set_key` those that
    are listed in `rngs`.
    """
    check_function(fun, "vmap")
    inward = state_axes(in_states, "in_states")
    declared = merged(inward, state_axes(out_states, "out_states"))
    axes = {cell: axis for cell, axis in declared.items() if axis is not None}
    mapped_cells = [cell for cell in inward if cell in axes]
    settable = _settable_keys(rngs, axes)
    out_axes = tuple(out_axes) if isinstance(out_axes, list) else out_axes
    groups = {axis: axis for axis in axes.values()}

    @functools.wraps(fun, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = tree_flatten((args, kwargs))
        leaf_axes = argument_axes(in_axes, args, kwargs)
        places = [i for i, axis in enumerate(leaf_axes) if axis is not None]
        values = access.read_all(mapped_cells)
        value_axes = [axes[cell] for cell in mapped_cells]
        by_state = zip(mapped_cells, values, value_axes, strict=True)
        check_sizes((args, kwargs), leaf_axes, by_state, axis_size)
        arrays = [leaves[i] for i in places]
        # The lanes are found through a mapped array, so there must be one.
        spare = None if arrays or tree_leaves(values) else jnp.zeros(axis_size, bool)
        writes = Writes()

        def lanes(arrays: list[Any], values: list[Any], spare: Any) -> Any:
            lane = lane_index(tree_leaves((arrays, values, spare))[0])
            inner = _with_leaves(
                (args, kwargs), tree, leaves, dict(zip(places, arrays, strict=True))
            )
            presets = dict(zip(mapped_cells, values, strict=True))
            out, new = writes.collect(_LaneFrame(lane), presets, fun, *inner)
            by_axis: dict[int, list[Any]] = {axis: [] for axis in groups}
            shared = {}
            for cell, value in zip(writes.cells, new, strict=True):
                if cell in axes:
                    by_axis[axes[cell]].append(value)
                elif not cell.is_random:
                    shared[cell] = value
                elif cell not in writes.split and cell not in settable:
                    raise BatchAxisError(
                        f"{cell.label} is shared by the lanes of a vmap, and its key was set in "
                        "them. List it in rngs=, or give it an axis in in_states or out_states."
                    )
            _refuse_batched(lane, shared)
            return out, by_axis, list(shared.values())

        out, by_axis, shared = jax.vmap(
            lanes,
            ([leaf_axes[i] for i in places], value_axes, 0),
            (out_axes, groups, None),
            axis_name=axis_name,
            axis_size=axis_size,
            spmd_axis_name=spmd_axis_name,
        )(arrays, values, spare)
        results = {axis: iter(group) for axis, group in [(None, shared), *by_axis.items()]}
        keys = {cell for cell in writes.cells if cell.is_random and cell not in axes}
        writes.split |= keys
        writes.commit(
            [
                key_after_lanes(access.read(cell))
                if cell in keys
                else next(results[axes.get(cell)])
                for cell in writes.cells
            ]
        )
        return out

    return mapped


def _settable_keys(rngs: Any, mapped: Container[Cell]) -> set[Cell]:
    cells = cells_of(rngs, "rngs")
    for cell in cells:
        if not cell.is_random:
            raise InvalidTypeError(f"rngs takes RandomStates, and got {cell.label}.")
        if cell in mapped:
            raise BatchAxisError(
                f"{cell.label} is in rngs, which leaves it one key, and also has a batch axis. "
                "List it in one place."
            )
    return set(cells)


def _with_leaves(
    arguments: tuple[Sequence[Any], Any], tree: Any, leaves: list[Any], new: Mapping[int, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments with some leaves replaced. One with none replaced is the same object."""
    args, kwargs = tree.unflatten([new.get(i, leaf) for i, leaf in enumerate(leaves)])

    def pick(old: Any, rebuilt: Any) -> Any:
        pairs = zip(tree_leaves(old), tree_leaves(rebuilt), strict=True)
        return old if all(a is b for a, b in pairs) else rebuilt

    return (
        [pick(old, rebuilt) for old, rebuilt in zip(arguments[0], args, strict=True)],
        {name: pick(old, kwargs[name]) for name, old in arguments[1].items()},
    )


def _refuse_batched(lane: Any, shared: Mapping[Cell, Any]) -> None:
    leaves = [(cell, leaf) for cell, value in shared.items() for leaf in tree_leaves(value)]
    answers = are_batched(lane, [leaf for _, leaf in leaves])
    for (cell, _), is_batched in zip(leaves, answers, strict=True):
        if is_batched:
            raise BatchAxisError(
                f"{cell.label} is shared by the lanes of a vmap, and was written with a value "
                "that differs between them. Give it an axis in in_states or out_states, or reduce "
                "the value over the lanes first, with axis_name and jax.lax.pmean."
            )
