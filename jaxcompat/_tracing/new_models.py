"""Return the States that a transformed function made, alone or inside models.

The caller gets the very objects that the function made, so its Python has to run at each call. The
values of the new States, and any tracers in plain attributes, travel through JAX as ordinary
outputs, and are then put back where they were.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jax.tree_util import register_pytree_node_class, tree_flatten

from jaxcompat._adapters.traces.running_traces import (
    current_trace,
    is_of_current_trace,
    is_tracing,
    staging_trace,
)
from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._errors import InvalidTypeError
from jaxcompat._graph.children import each_child, is_namespace
from jaxcompat._graph.editing import put, replaced
from jaxcompat._graph.kinds import Opaque, is_leaf
from jaxcompat._graph.search import find_states, keys_of, walk
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Slot, thread
from jaxcompat._state.labels import Label
from jaxcompat._state.order import Order, arrange, flatten


class _Hole(Opaque):
    """Stands for a tracer in a plain attribute, while its value is on its way."""


class NewModels:
    """The objects that one call made and returned."""

    def __init__(self, label: Label) -> None:
        self.label = label
        self.objects: list[Any] = []
        self.holes: list[list[Cell | _Hole]] = []  # What each one's values are for.
        self.cells: set[Cell] = set()
        self.order: Order | None = None  # Of the output that holds them.
        self.places: list[tuple[Any, str, Any, Any]] = []  # Each holder, way, key and new child.

    def fill(self, out: Any) -> Any:
        """`out` with its object in the place of each `_Parcel`."""
        tree: Any
        leaves, tree = tree_flatten(out, _is_parcel)
        values: dict[Any, Any] = {}
        for parcel in filter(_is_parcel, leaves):
            values.update(zip(self.holes[parcel.index], parcel.values, strict=True))
        for cell in self.cells:
            traces = (current_trace(), staging_trace()) if is_tracing() else (None, None)
            cell.began_under, cell.jaxpr_trace = traces
            thread.top.adopt(cell, values[cell])
        for holder, way, key, child in self.places:
            put(holder, way, key, replaced(child, lambda x: values[x] if type(x) is _Hole else x))
        objects, order = self.objects, self.order
        vars(self).clear()  # JAX may keep the traced function, and so this, in a cache.
        filled = tree.unflatten([objects[x.index] if _is_parcel(x) else x for x in leaves])
        return arrange(filled, order)


@register_pytree_node_class
class _Parcel:
    """Takes the place of one returned object while its values are on their way."""

    def __init__(self, index: int, values: Sequence[Any]) -> None:
        self.index, self.values = index, values

    def tree_flatten(self) -> tuple[Sequence[Any], int]:
        return self.values, self.index

    @classmethod
    def tree_unflatten(cls, index: int, values: Any) -> _Parcel:
        return cls(index, values)


def _is_parcel(x: object) -> bool:
    return isinstance(x, _Parcel)


def pack(out: Any, made: Mapping[Cell, Slot]) -> tuple[Any, NewModels | None]:
    """`out` with a parcel for each object that holds a State in `made`, and those objects."""
    leaves, tree = flatten(out) if made else ([], None)
    models: NewModels | None = None
    for place, leaf in enumerate(leaves):
        states = find_states(leaf) if aval_or_none(leaf) is None else ()
        cells = [state._cell for _, state in states if state._cell in made]
        if not cells:
            continue
        models = models or NewModels(cells[0].label)
        values: dict[Any, Any] = {c: made[c].value for c in cells if c not in models.cells}
        models.cells.update(cells)
        models.places += _take_tracers(leaf, values, cells[0].label)
        leaves[place] = _Parcel(len(models.objects), list(values.values()))
        models.objects.append(leaf)
        models.holes.append(list(values))
    if models is None or tree is None:
        return out, None
    models.order = tree.order
    return tree.unflatten(leaves), models


def _take_tracers(
    model: object, values: dict[Any, Any], label: Label
) -> Iterator[tuple[Any, str, Any, Any]]:
    """Put a hole in the place of each tracer, and the tracer among the `values`."""

    def hole_for(x: Any) -> Any:
        if not is_of_current_trace(x):
            return x
        values[hole := _Hole()] = x
        return hole

    for path, holder, held in walk([model], lambda x: is_leaf(x) or is_namespace(x)):
        for way, key, child in () if isinstance(holder, tuple) else each_child(held):
            if (new := replaced(child, hole_for)) is not child:
                if not put(holder, way, key, new):
                    raise InvalidTypeError(
                        f"The model that holds {label} cannot be returned, because it has a traced "
                        f"value inside a {type(holder).__name__}, at {keys_of(path)}. Hold that "
                        "value in a State."
                    )
                yield holder, way, key, new
