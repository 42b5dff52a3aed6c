"""Map a stateful function over an axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves

from jaxcompat._adapters.transforms.jit_quirks import check_options
from jaxcompat._adapters.transforms.lane_queries import are_batched, lane_index
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._errors import BatchAxisError, InvalidTypeError
from jaxcompat._graph.search import find_states
from jaxcompat._state import access
from jaxcompat._state.cell import Cell, births
from jaxcompat._state.collect import cells_of
from jaxcompat._state.order import flatten
from jaxcompat._tracing.arguments import check_function
from jaxcompat._tracing.direct import Writes
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.vmap.batch_axes import (
    argument_axes,
    by_reference,
    check_sizes,
    merged,
    refuse_unmapped_data,
    state_axes,
    with_leaves,
)
from jaxcompat._transforms.vmap.lane_keys import LaneFrame, key_after_lanes

F = TypeVar("F", bound=Callable[..., object])


@wrapping
def vmap(
    fun: F,
    in_axes: object = 0,
    out_axes: object = 0,
    axis_name: Hashable | None = None,
    axis_size: int | None = None,
    spmd_axis_name: Hashable | None = None,
    *,
    in_states: object = None,
    out_states: object = None,
    rngs: object = None,
    **options: object,
) -> F:
    """Like `jax.vmap`, and States may be mapped too.

    A State that is not listed is shared by the lanes, and may be written only with a value that
    they share. Each lane draws its own numbers from a shared RandomState. `fun` may build a model
    and return it, and its States then hold stacked values.

    Args:
        fun: The function of one lane.
        in_axes: The mapped axis of each argument. States and models are never mapped by it.
        out_axes: Where the mapped axis goes in each output.
        axis_name: A name for collectives, such as `jax.lax.pmean`.
        axis_size: The number of lanes, if nothing mapped gives it.
        spmd_axis_name: The mesh axis that the lanes are sharded along.
        in_states: States that have a batch axis: a pytree of them for axis 0, or `{axis: states}`.
        out_states: States that gain one when they are written, in the same form.
        rngs: Shared RandomStates that lanes may `set_key`. Each holds one key afterwards.
        **options: Any other option of the installed JAX's, such as `sum_match`.

    Returns:
        The batched function.

    Raises:
        BatchAxisError: If a mapped axis is missing or has another size, or a shared State is
            written with a value that may differ between lanes.

    Examples:
        >>> w = jc.State(jnp.array([1.0, 2.0]))
        >>> jc.vmap(lambda x: w.value * x, in_axes=None, in_states=w)(10.0).tolist()
        [10.0, 20.0]
    """
    check_function(fun, "vmap")
    check_options("vmap", jax.vmap, options)
    inward = state_axes(in_states, "in_states")
    declared = merged(inward, state_axes(out_states, "out_states"))
    axes = {cell: axis for cell, axis in declared.items() if axis is not None}
    mapped_cells = [cell for cell in inward if cell in axes]
    settable = _settable_keys(rngs, axes)
    out_axes = tuple(out_axes) if isinstance(out_axes, list) else out_axes
    listed = Listed("in_states or out_states", axes, fun)
    groups = {axis: axis for axis in axes.values()}

    @functools.wraps(fun, updated=())
    @entry_point
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = flatten((args, kwargs))
        asked = argument_axes(in_axes, args, kwargs)
        leaf_axes = [None if by_reference(x) else a for x, a in zip(leaves, asked, strict=True)]
        places = [i for i, axis in enumerate(leaf_axes) if axis is not None]
        values = access.read_all(mapped_cells)
        value_axes = [axes[cell] for cell in mapped_cells]
        by_state = zip(mapped_cells, values, value_axes, strict=True)
        size = check_sizes((args, kwargs), leaf_axes, by_state, axis_size)
        refuse_unmapped_data((args, kwargs), asked, size)
        arrays = [leaves[i] for i in places]
        # The lanes are found through a mapped array, so there must be one.
        spare = None if arrays or tree_leaves(values) else jnp.zeros(axis_size, bool)
        writes, began = Writes([listed], may_return_models=True), next(births)

        def lanes(arrays: list[Any], values: list[Any], spare: Any) -> Any:
            lane = lane_index(tree_leaves((arrays, values, spare))[0])
            local = dict(zip(places, arrays, strict=True))
            writes.watch(fun, *args, *kwargs.values())
            presets = dict(zip(mapped_cells, values, strict=True))
            with with_leaves(fun, (args, kwargs), tree, leaves, local) as inner:
                out, new = writes.collect(LaneFrame(lambda: lane), presets, fun, *inner)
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
            **options,  # type: ignore[arg-type]
        )(arrays, values, spare)
        results = {axis: iter(group) for axis, group in [(None, shared), *by_axis.items()]}
        keys = {cell for cell in writes.cells if cell.is_random and cell not in axes}
        writes.split |= keys
        for cell in axes.keys() - inward.keys():  # Even what was not edited gains an axis.
            writes.edited.pop(cell, None)
        writes.commit(
            [
                key_after_lanes(access.read(cell))
                if cell in keys
                else next(results[axes.get(cell)])
                for cell in writes.cells
            ]
        )
        out = writes.finished(out)
        if next(births) > began + 1:  # It may have built a model.
            _note_shared(out, began, axes)
        return out

    return cast(F, mapped)


def _note_shared(out: object, began: int, mapped: Container[Cell]) -> None:
    cells = [state._cell for _, state in find_states(out)]
    shared = frozenset(cell.number for cell in cells if cell.number < began and cell not in mapped)
    for cell in (cell for cell in cells if cell.number > began):
        cell.shared = shared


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


def _refuse_batched(lane: Any, shared: Mapping[Cell, Any]) -> None:
    leaves = [(cell, leaf) for cell, value in shared.items() for leaf in tree_leaves(value)]
    answers = are_batched(lane, [leaf for _, leaf in leaves])
    for (cell, _), is_batched in zip(leaves, answers, strict=True):
        if is_batched:
            raise BatchAxisError(
                f"{cell.label} is shared by the lanes of a vmap, and was written with a value "
                "that differs between them. Give it an axis in in_states or out_states, or reduce "
                "the value over the lanes first, with axis_name and jax.lax.pmean. Any write in a "
                "branch or while loop whose condition differs between lanes counts as such, even "
                "an equal one: move it out of the branch."
            )
