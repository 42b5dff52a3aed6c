"""Return the States that a transformed function made, alone or inside models.

The returned objects are copied into a template, with a hole for each new State and each tracer.
The values for the holes travel through JAX as ordinary outputs. Each call then copies the template
again, and fills the holes.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jax.tree_util import register_pytree_node_class, tree_flatten, tree_map

from jaxcompat._adapters.engine.avals import aval_or_none
from jaxcompat._errors import InvalidTypeError
from jaxcompat._state import access
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Slot
from jaxcompat._state.walking import attributes
from jaxcompat._tracing.object_graph import ObjectGraph

_VALUES = "values"  # Where the memo of `deepcopy` holds the value for each hole.


class _Hole:
    """Stands for a tracer in a plain attribute."""

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        return memo[_VALUES][self]


class _StateHole(_Hole):
    def __init__(self, state: Any) -> None:
        self.kind, self.label = type(state), state._cell.label
        self.attributes: dict[str, Any] = {}

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        state = memo[id(self)] = object.__new__(self.kind)
        state._cell = Cell(
            state, self.label, is_static=state._is_static, is_random=state._is_random
        )
        access.adopt(state._cell, memo[_VALUES][self])
        for name, value in copy.deepcopy(self.attributes, memo).items():
            object.__setattr__(state, name, value)
        return state


class Template:
    """The objects that a function returned, with holes."""

    def __init__(self, objects: list[Any], shared: dict[int, Any], first_state: Cell) -> None:
        self.objects = objects
        self.shared = shared  # What was there before the call, or cannot change.
        self.label = first_state.label

    def fill(self, out: Any) -> Any:
        """`out` with a new object in the place of each `_Parcel`."""
        parcels = filter(_is_parcel, tree_flatten(out, _is_parcel)[0])
        values = {h: v for p in parcels for h, v in zip(p.holes, p.values, strict=True)}
        objects = copy.deepcopy(self.objects, {**self.shared, _VALUES: values})  # type: ignore[dict-item]
        return tree_map(lambda x: objects[x.index] if _is_parcel(x) else x, out, is_leaf=_is_parcel)


@register_pytree_node_class
class _Parcel:
    """Takes the place of one returned object while its values are on their way."""

    def __init__(self, index: int, holes: tuple[_Hole, ...], values: Sequence[Any]) -> None:
        self.index, self.holes, self.values = index, holes, values

    def tree_flatten(self) -> tuple[Sequence[Any], tuple[int, tuple[_Hole, ...]]]:
        return self.values, (self.index, self.holes)

    @classmethod
    def tree_unflatten(cls, place: tuple[int, tuple[_Hole, ...]], values: Any) -> _Parcel:
        return cls(*place, values)


def _is_parcel(x: object) -> bool:
    return isinstance(x, _Parcel)


class _Memo(dict[int, Any]):
    """A memo for `deepcopy` that notes which shared objects the copy refers to."""

    def __init__(self, holes: Mapping[int, _Hole], shared: Mapping[int, Any]) -> None:
        super().__init__(holes)
        self._shared = shared
        self.used: dict[int, Any] = {}

    def __missing__(self, key: int) -> Any:
        return self.used.setdefault(key, self._shared[key])

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._shared

    def get(self, key: int, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def pack(
    out: Any, made: Mapping[Cell, Slot], outside: Callable[[], ObjectGraph]
) -> tuple[Any, Template | None]:
    """`out` with a parcel for each object that holds a State in `made`, and their template."""
    leaves, tree = tree_flatten(out) if made else ([], None)
    graphs = {
        place: graph
        for place, leaf in enumerate(leaves)
        if aval_or_none(leaf) is None
        and not made.keys().isdisjoint((graph := ObjectGraph([leaf]).search_all()).states)
    }
    if not graphs or tree is None:
        return out, None
    shared = {key: node.obj for key, node in outside().nodes.items()}
    holes: dict[int, _Hole] = {}
    states, objects = [], [leaves[place] for place in graphs]
    for index, (place, graph) in enumerate(graphs.items()):
        values: dict[_Hole, Any] = {}
        for cell, key in graph.states.items():
            state = graph.nodes[key].obj
            if cell not in made:
                shared[key] = state
            elif key not in holes:
                holes[key] = hole = _StateHole(state)
                values[hole] = made[cell].value
                states.append((state, hole))
        for holder, (_, _, tracer) in graph.tracers:
            if holder not in shared and id(tracer) not in holes:
                values[holes.setdefault(id(tracer), _Hole())] = tracer
        for node in graph.nodes.values():
            # The graph does not look into arrays, meshes, dtypes and so on, which never change.
            shared.update({id(x): x for _, _, x in node.edges if id(x) not in graph.nodes})
        leaves[place] = _Parcel(index, tuple(values), list(values.values()))
    memo = _Memo(holes, shared)
    try:
        objects = copy.deepcopy(objects, memo)
        for state, hole in states:
            hole.attributes = copy.deepcopy(attributes(state), memo)
    except TypeError as error:
        raise InvalidTypeError(
            f"The model that holds {states[0][1].label} cannot be returned, because each call "
            f"gives a copy of it, and it cannot be copied: {error}. Attach that part afterwards."
        ) from None
    return tree.unflatten(leaves), Template(objects, memo.used, states[0][0]._cell)
