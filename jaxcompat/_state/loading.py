"""Give States new values, such as those of a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._graph.paths import Paths
from jaxcompat._state import access
from jaxcompat._state.arrays import is_same_type, show_type, snapshot, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import boxed_values, flatten_states, states
from jaxcompat._state.order import flatten
from jaxcompat._state.state import State, StateBase


class Loaded(NamedTuple):
    """What `load_values` could not match."""

    missing: tuple[str, ...]
    """The paths of the States that were given no value, and so keep their own."""
    unused: tuple[str, ...]
    """The keys that lead to no State."""


def set_values(tree: object, values: object, *, strict: bool = False) -> None:
    """Give each State the value at its place in `values`. All are set, or none.

    A NumPy array that replaces a JAX array of its shape and dtype is put on that array's devices,
    with its sharding. With `strict`, so is any array.

    Args:
        tree: A State or a pytree of them.
        values: What `get_values(tree)` gives, or a pytree with that outline.
        strict: Refuse a value whose structure, shapes or dtypes are not the State's present ones.

    Raises:
        TypeError: If a leaf of `tree` is not a State, or `strict` refuses a value.
        ValueError: If `values` has another outline.

    Examples:
        >>> model = {"w": jc.State(jnp.zeros(2))}
        >>> jc.set_values(model, {"w": jnp.ones(2)}, strict=True)
        >>> model["w"].value.tolist()
        [1.0, 1.0]
    """
    leaves, structure = flatten_states(tree, "The first argument of set_values")
    boxed = boxed_values(leaves, structure, _under_the_keys_of(tree, values), "set_values")
    _assign([state._cell for state in leaves], boxed, strict)


def _under_the_keys_of(tree: object, values: object) -> object:
    """A State that is held twice may have been saved under the path that came first."""
    if not (isinstance(tree, dict) and isinstance(values, Mapping)) or tree.keys() == values.keys():
        return values
    cells = {key: x._cell for key, x in tree.items() if isinstance(x, StateBase)}
    keys = {cell.first_path: key for key, cell in cells.items() if key not in values}
    return {keys.get(key, key): value for key, value in values.items()}


def load_values(model: object, values: Mapping[str, object], *, strict: bool = True) -> Loaded:
    """Set those of a model's States that `values` has a path for, and say what did not match.

    Each array is put on the devices of the one that it replaces, with its sharding. If an error is
    raised, no State has changed.

    Args:
        model: A model, or anything that holds models.
        values: Values by path, such as `{"layers.0.w": array}`. Any path that leads to a State will
            do. A nested dict stands for the paths that it spells.
        strict: Refuse a value whose structure, shapes or dtypes are not the State's present ones.

    Returns:
        The paths that were `missing`, and the keys that went `unused`.

    Raises:
        TypeError: If `strict` refuses a value.
        ValueError: If two paths lead to one State, and give it different values.

    Examples:
        >>> model = {"body": jc.State(jnp.zeros(2)), "head": jc.State(jnp.zeros(1))}
        >>> jc.load_values(model, {"body": jnp.ones(2), "old_head": jnp.ones(3)})
        Loaded(missing=('head',), unused=('old_head',))
    """
    if not isinstance(values, Mapping):
        raise InvalidTypeError(
            f"load_values takes a dict from paths to values, and got a {type(values).__name__}."
        )
    own, paths = states(model, StateBase), Paths(model)

    def matches(values: Mapping[Any, object], prefix: str) -> Iterator[tuple[str, Any, object]]:
        for key, value in values.items():
            path = f"{prefix}{key}"
            state = own[path] if path in own else paths.state_at(path)
            if state is None and isinstance(value, Mapping) and value:
                yield from matches(value, f"{path}.")
            else:
                yield path, state, value

    given: dict[Cell, tuple[str, Any]] = {}
    unused = []
    for path, state, value in matches(values, ""):
        if state is None:
            unused.append(path)
            continue
        other, first = given.setdefault(state._cell, (path, boxed := state._boxed(value)))
        if first is not boxed and not _are_equal(first, boxed):
            raise InvalidValueError(
                f"{other!r} and {path!r} both lead to {state._cell.label}, and have different "
                "values. Leave one of them out."
            )
    _assign(list(given), [value for _, value in given.values()], strict)
    missing = [path for path, x in own.items() if isinstance(x, State) and x._cell not in given]
    return Loaded(tuple(missing), tuple(unused))


def _are_equal(one: object, other: object) -> bool:
    (ours, tree), (theirs, other_tree) = flatten(one), flatten(other)
    pairs = zip(ours, theirs, strict=False)
    # NaN is the only value that differs from itself.
    same = (
        np.shape(a) == np.shape(b) and np.all((a == b) | ((a != a) & (b != b))) for a, b in pairs
    )
    return bool(tree.treedef == other_tree.treedef and all(same))


def _assign(cells: Sequence[Cell], values: Sequence[Any], strict: bool) -> None:
    pairs = zip(cells, values, strict=True)
    access.write(cells, [x if cell.is_static else _fitted(cell, x, strict) for cell, x in pairs])


def _fitted(cell: Cell, value: Any, strict: bool) -> Any:
    """A copy of the value, placed as the cell's present one is."""
    if strict:
        old = access.read(cell)
        now, given = type_of(cell, old), type_of(cell, value)
        if not is_same_type(now, given):
            raise InvalidTypeError(
                f"{cell.label} is {show_type(now)}, and was given {show_type(given)}. Cast or "
                "reshape the value, or pass strict=False."
            )
    else:
        old = cell.value  # Without `strict` it need have no usable value.
    try:
        (olds, old_tree), (news, tree) = flatten(old), flatten(snapshot(value))
    except (TypeError, ValueError):  # It is no valid pytree, which only a transform minds.
        return value
    if not is_tracing() and tree.treedef == old_tree.treedef:
        news = [_in_place_of(old, new, strict) for old, new in zip(olds, news, strict=True)]
    return tree.unflatten(news)


def _in_place_of(old: Any, new: Any, strict: bool) -> Any:
    is_numpy = isinstance(new, np.ndarray | np.generic)
    if not isinstance(old, jax.Array | jax.ShapeDtypeStruct):
        return new
    if not (is_numpy or isinstance(new, jax.Array)):
        return new
    if not strict and not (is_numpy and (new.shape, new.dtype) == (old.shape, old.dtype)):
        return new
    # An array that was never placed goes wherever it is needed, and so must its successor.
    is_free = isinstance(old, jax.Array) and not getattr(old, "_committed", True)
    mesh = getattr(old.sharding, "mesh", None)
    if old.sharding is None or type(mesh).__name__ == "AbstractMesh":
        return jnp.asarray(new)
    if is_free and (is_numpy or new.sharding == old.sharding):
        return jnp.asarray(new)
    return jax.device_put(new, old.sharding)
