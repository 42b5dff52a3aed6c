"""How lanes, or shards, share one RandomState: each gets a key of its own from one draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from jaxcompat._adapters.values.random_keys import reused
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame


def _each(function: Callable[[jax.Array], jax.Array], keys: jax.Array) -> jax.Array:
    for _ in keys.shape:
        function = jax.vmap(function)
    return function(keys)


def lane_key(keys: jax.Array, lane: Any) -> jax.Array:
    return _each(lambda key: jax.random.fold_in(jax.random.split(key)[1], lane), reused(keys))


def key_after_lanes(keys: jax.Array) -> jax.Array:
    """What one `split_key` would leave."""
    return _each(lambda key: jax.random.split(key)[0], keys)


class LaneFrame(Frame):
    """A frame in which each lane sees its own key in any RandomState that is not mapped."""

    def __init__(self, lane: Callable[[], Any]) -> None:
        super().__init__()
        self._lane = lane

    def gives_lane_key(self, cell: Cell) -> bool:
        return cell.is_random and cell not in self.slots and cell not in self.made

    def _load(self, cell: Cell) -> Any:
        if self.gives_lane_key(cell):
            # Not kept in a slot: this read may be inside a trace that ends before the frame does.
            return lane_key(self.parent.load(cell), self._lane())
        return super()._load(cell)
