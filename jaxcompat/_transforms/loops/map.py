"""Map over a leading axis in a loop, a row or a batch at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves

from jaxcompat._adapters.transforms.effectful_scan import scan_for
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._tracing.arguments import checked_count
from jaxcompat._transforms.loops.blocks import joined, rows, unblocked
from jaxcompat._transforms.loops.body import rows_of, trace_body
from jaxcompat._transforms.loops.scan import for_loop
from jaxcompat._transforms.staged import Pure, run_staged
from jaxcompat._transforms.vmap.lane_keys import key_after_lanes, lane_key

X = TypeVar("X")
Y = TypeVar("Y")


def _map(pure: list[Pure], options: tuple[int, int], keys: list[Any], xs: Any) -> Any:
    length, size = options

    def batch(keys: list[Any], xs: Any) -> tuple[list[Any], Any]:
        def row(lane: Any, x: Any) -> Any:
            return pure[0]([lane_key(key, lane) for key in keys], x)[1]

        lanes = jnp.arange(len(tree_leaves(xs)[0]), dtype=jnp.uint32)
        return [key_after_lanes(key) for key in keys], jax.vmap(row)(lanes, xs)

    count, left = divmod(length, size)
    keys, ys = scan_for(pure[0].has_effects)(batch, keys, rows(xs, 0, count, size), count)
    parts = [unblocked(ys)]
    if left:
        keys, ys = batch(keys, rows(xs, count * size, left))
        parts.append(ys)
    return keys, joined(parts)


@entry_point
def map(f: Callable[[X], Y], xs: X, *, batch_size: int | None = None) -> Y:
    """Like `jax.lax.map`, with any remainder after the last full batch.

    Rows of one batch cannot see each other's writes. So if `f` writes a State, other than by
    drawing from a RandomState, the rows run one at a time whatever `batch_size` is.

    Args:
        f: The function of one row.
        xs: A pytree of arrays.
        batch_size: How many rows to run at a time, under `vmap`.

    Returns:
        What `f` returns, stacked.

    Examples:
        >>> jc.map(jnp.square, jnp.arange(5), batch_size=2).tolist()
        [0, 1, 4, 9, 16]
    """
    if batch_size is not None:
        batch_size = checked_count("batch_size", batch_size, 1)
    x, length = rows_of(xs, None, "map")
    if batch_size is not None and length:
        program = trace_body("map", f, None, lambda _: (x,), lambda _: None, 1).turns.final
        if program.split.issuperset(program.written):
            ys: Y = run_staged(_map, [program], (length, min(batch_size, length)), xs)
            return ys
    return for_loop(f, xs)
