"""Map a stateful function over the shards of a mesh."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from typing import Any, TypeVar, overload

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec
from jax.tree_util import tree_leaves

from jaxcompat._adapters.sharding.mesh_in_use import explicit_spec, has_explicit_axes, mesh_in_use
from jaxcompat._adapters.sharding.shard_map import shard_map as plain_shard_map
from jaxcompat._adapters.sharding.varying import known_varying_axes
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._adapters.values.random_keys import is_key
from jaxcompat._errors import BatchAxisError, InvalidTypeError, InvalidValueError, JaxCompatError
from jaxcompat._graph.held import states_in_reach
from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import cells_of
from jaxcompat._state.frames import thread
from jaxcompat._state.labels import Label
from jaxcompat._state.order import flatten
from jaxcompat._tracing.arguments import check_function
from jaxcompat._tracing.direct import Writes
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.error_if import jit_error_if
from jaxcompat._transforms.vmap.batch_axes import by_reference, merged, with_leaves
from jaxcompat._transforms.vmap.lane_keys import LaneFrame, key_after_lanes, lane_key

F = TypeVar("F", bound=Callable[..., object])

_Spec: Any = PartitionSpec  # JAX gives its constructor no types.


@overload
def shard_map(
    f: F,
    *,
    mesh: object = None,
    in_specs: object,
    out_specs: object,
    state_specs: Mapping[PartitionSpec, object] | None = None,
    axis_names: Set[Hashable] = frozenset(),
    check_vma: bool = True,
) -> F: ...
@overload
def shard_map(
    *,
    mesh: object = None,
    in_specs: object,
    out_specs: object,
    state_specs: Mapping[PartitionSpec, object] | None = None,
    axis_names: Set[Hashable] = frozenset(),
    check_vma: bool = True,
) -> Callable[[F], F]: ...
@wrapping
def shard_map(
    f: Any = None,
    *,
    mesh: object = None,
    in_specs: object,
    out_specs: object,
    state_specs: Mapping[PartitionSpec, object] | None = None,
    axis_names: Set[Hashable] = frozenset(),
    check_vma: bool = True,
) -> Any:
    """Like `jax.shard_map`, and States may be sharded too.

    A State that is not listed is replicated, and may be written only with a value that the shards
    share. Each shard draws its own numbers from a RandomState that is not listed.

    Args:
        f: The function of one shard. Without it the result is a decorator.
        mesh: The devices. By default, the mesh that `sharding.set_mesh` made current.
        in_specs: How the arguments are split. Models and States are never split by it.
        out_specs: How the results are put together.
        state_specs: `{spec: states}`, with a pytree of States for each `PartitionSpec`.
        axis_names: The axes to map over. By default, all.
        check_vma: Whether JAX tracks which values vary. Without it, a write to a State that is not
            listed is checked at run time, and one to a listed State is trusted, as outputs are.

    Returns:
        The function of whole arrays.

    Raises:
        BatchAxisError: If a State does not fit its spec, or is written with a value that varies
            along an axis that its spec does not name.

    Examples:
        >>> mesh = sharding.make_mesh((jax.device_count(),), ("i",))
        >>> total = jc.State(0.0)
        >>> @jc.shard_map(mesh=mesh, in_specs=sharding.P("i"), out_specs=None)
        ... def add(x):
        ...     total.value += jax.lax.psum(x.sum(), "i")
        >>> add(jnp.ones(8))
        >>> float(total.value)
        8.0
    """
    options: dict[str, Any] = {"axis_names": axis_names, "check_vma": check_vma}
    if f is None:
        options |= {"in_specs": in_specs, "out_specs": out_specs, "state_specs": state_specs}
        return functools.partial(shard_map, mesh=mesh, **options)
    check_function(f, "shard_map")
    specs = _specs_by_cell(state_specs)
    listed = Listed("state_specs", specs, f)
    groups = list(dict.fromkeys([_Spec(), *specs.values()]))

    @functools.wraps(f, updated=())
    @entry_point
    def mapped(*args: Any) -> Any:
        sizes = mesh_in_use(mesh).shape
        axes = tuple(axis for axis in sizes if axis in (axis_names or sizes))
        roots = [f, args] if has_explicit_axes(mesh_in_use(mesh)) else []
        passed = {**dict.fromkeys(_must_be_passed(roots, axes), _Spec()), **specs}
        values = list(map(as_arrays, access.read_all(list(passed))))
        for (cell, spec), value in zip(passed.items(), values, strict=True):
            _check_fit(cell, value, spec, {axis: sizes[axis] for axis in axes})
        leaves, tree = flatten((args, {}))
        arrays, _ = tree.unflatten([None if by_reference(x) else x for x in leaves])
        writes, keys = Writes([listed]), set()
        unchecked: list[Cell] = []

        def shard(*given: Any) -> Any:
            *arrays, values = given
            local = enumerate(tree.flatten_up_to((tuple(arrays), {})))
            own = {i: x for i, x in local if x is not None}
            writes.watch(f, *args)
            presets = dict(zip(passed, values, strict=True))
            for cell in passed.keys() - specs.keys():
                if cell.is_random:
                    presets[cell] = lane_key(presets[cell], jax.lax.axis_index(axes))
            with with_leaves(f, (args, {}), tree, leaves, own) as inner:
                out, new = writes.collect(_ShardFrame(axes), presets, f, *inner)
            keys.update(writes.split - specs.keys())
            by_spec: dict[Any, list[Any]] = {spec: [] for spec in groups}
            digests = []
            for cell, value in zip(writes.cells, new, strict=True):
                if cell not in keys:
                    spec = specs.get(cell, _Spec())
                    _check_write(cell, value, spec, axes)
                    by_spec[spec].append(as_arrays(value))
                    if not (check_vma or cell in specs or cell.is_static):
                        unchecked.append(cell)
                        digests.append(_digest(value))
            return out, list(by_spec.values()), digests

        shard.__name__ = mapped.__name__
        out, results, digests = plain_shard_map(  # type: ignore[call-overload]
            shard,
            mesh=mesh,
            in_specs=(*_one_for_each(in_specs, len(args)), list(passed.values())),
            out_specs=(out_specs, groups, _Spec(axes)),
            **options,
        )(*arrays, values)
        for cell, digest in zip(unchecked, digests, strict=True):
            jit_error_if(digest.min() != digest.max(), functools.partial(_differs, cell.label))
        by_spec = dict(zip(groups, map(iter, results), strict=True))
        writes.commit(
            [
                key_after_lanes(access.read(cell))
                if cell in keys
                else next(by_spec[specs.get(cell, _Spec())])
                for cell in writes.cells
            ]
        )
        return writes.finished(out)

    return mapped


class _ShardFrame(LaneFrame):
    def __init__(self, axes: tuple[Hashable, ...]) -> None:
        super().__init__(lambda: jax.lax.axis_index(axes))

    def peek(self, cell: Cell) -> Any:
        value = self._if_usable(cell, super().peek(cell))
        if not self.gives_lane_key(cell):
            return value
        # A shard's key varies, and its type says so.
        own_key = lambda key: [lane_key(key, self._lane())]
        return trace_to_jaxpr(own_key, type_of(cell, value)[1]).out_avals[0]

    def _load(self, cell: Cell) -> Any:
        self._if_usable(cell, super().peek(cell))
        return super()._load(cell)

    def _if_usable(self, cell: Cell, value: Any) -> Any:
        if cell not in self.slots and cell not in self.made and _explicit_specs(cell, value):
            raise BatchAxisError(
                f"{cell.label} lies on a mesh with Explicit axes, and shard_map cannot take it as "
                "it is. List it in state_specs, under the spec that it has."
            )
        return value


def _explicit_specs(cell: Cell, value: Any) -> list[PartitionSpec]:
    return [spec for spec in map(explicit_spec, type_of(cell, value)[1]) if spec is not None]


def _must_be_passed(roots: list[object], axes: tuple[Hashable, ...]) -> Iterator[Cell]:
    """The replicated States on an Explicit mesh, which JAX lets no shard close over."""
    for cell in (state._cell for state in states_in_reach(roots)):
        with contextlib.suppress(JaxCompatError):  # The function may never touch this one.
            specs = _explicit_specs(cell, thread.top.peek(cell))
            if specs and all(_named_axes(spec).isdisjoint(axes) for spec in specs):
                yield cell


def _specs_by_cell(state_specs: object) -> dict[Cell, PartitionSpec]:
    given = {} if state_specs is None else state_specs
    if not isinstance(given, Mapping) or not all(isinstance(k, PartitionSpec) for k in given):
        raise InvalidTypeError(
            f"state_specs must be a dict from PartitionSpecs to States, and got {state_specs!r}."
        )
    specs: dict[Cell, PartitionSpec] = {}
    for spec, states in given.items():
        listed: dict[Cell, Any] = dict.fromkeys(cells_of(states, "state_specs"), spec)
        specs = merged(specs, listed)
    return specs


def _one_for_each(in_specs: Any, count: int) -> tuple[Any, ...]:
    if in_specs is None or isinstance(in_specs, PartitionSpec):
        return (in_specs,) * count
    if not isinstance(in_specs, (tuple, list)) or len(in_specs) != count:
        raise InvalidValueError(
            f"in_specs must be one PartitionSpec, or a tuple with an entry for each of the {count} "
            f"arguments, and got {in_specs!r}."
        )
    return tuple(in_specs)


def _axes_by_dimension(spec: PartitionSpec) -> list[tuple[Hashable, ...]]:
    return [() if x is None else x if isinstance(x, tuple) else (x,) for x in spec]


def _named_axes(spec: PartitionSpec) -> set[Hashable]:
    return {axis for axes in _axes_by_dimension(spec) for axis in axes}


def _check_fit(cell: Cell, value: Any, spec: PartitionSpec, sizes: Mapping[Hashable, int]) -> None:
    dimensions = _axes_by_dimension(spec)
    for axis in _named_axes(spec) - sizes.keys():
        raise BatchAxisError(
            f"{cell.label} is listed under {spec}, and shard_map maps no axis {axis!r}. Its axes "
            f"are {list(sizes)}."
        )
    counts = [math.prod(sizes[axis] for axis in axes) for axes in dimensions]
    for aval in type_of(cell, value)[1]:
        pairs = zip(aval.shape, counts, strict=False)
        if len(aval.shape) < len(counts) or any(size % count for size, count in pairs):
            raise BatchAxisError(
                f"{cell.label} has shape {aval.shape}, which {spec} cannot split into {counts} "
                "equal parts. Give it another spec, or leave it out of state_specs."
            )


def _check_write(cell: Cell, value: Any, spec: PartitionSpec, axes: tuple[Hashable, ...]) -> None:
    _check_fit(cell, value, spec, dict.fromkeys(axes, 1))
    named = _named_axes(spec)
    for leaf in tree_leaves(value):
        if varying := [axis for axis in axes if axis in known_varying_axes(leaf) - named]:
            _differs(cell.label, f" along {varying}")


def _differs(label: Label, where: str = "") -> None:
    raise BatchAxisError(
        f"{label} is shared by the shards of a shard_map{where}, and was written with a value "
        "that differs between them. List it in state_specs under a spec with the axis, or reduce "
        "the value over the shards first, with jax.lax.pmean."
    )


def _digest(value: Any) -> jax.Array:
    """One number for a shard's value, so that shards are compared without sending their arrays."""
    digest = jnp.zeros(1, jnp.uint32)
    for leaf in tree_leaves(jax.lax.stop_gradient(as_arrays(value))):
        leaf = jax.random.key_data(leaf) if is_key(leaf) else leaf
        leaf = jnp.stack([leaf.real, leaf.imag]) if jnp.iscomplexobj(leaf) else leaf
        wide = leaf if leaf.dtype.itemsize >= 4 else leaf.astype(jnp.float32)
        bits = jax.lax.bitcast_convert_type(wide, jnp.uint32).ravel()
        weights = 2 * jnp.arange(bits.size, dtype=jnp.uint32) + 1  # Odd, so that no bit is lost.
        digest = 31 * digest + ((bits ^ (bits >> 15)) * weights).sum(dtype=jnp.uint32)
    return digest
