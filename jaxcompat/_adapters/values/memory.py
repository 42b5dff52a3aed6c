"""Which arrays share their memory with others, as `x` and `jax.device_put(x)` may."""

from __future__ import annotations

import collections
import sys
from collections.abc import Sequence
from typing import Any

import jax


def references(objects: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, objects))


ONE_HOLDER = references([object()])[0] + 1
"""What `references` gives for an object that one place holds, beside the list."""


def _views(array: Any) -> list[Any]:
    """An array for each device. JAX makes them when first asked, and most releases keep them."""
    if hasattr(array, "_arrays"):
        return list(array._arrays)
    return [shard.data for shard in array.addressable_shards]


def _block(array: Any) -> object:
    return array.dtype, array.sharding.shard_shape(array.shape)


def share_memory(arrays: Sequence[Any]) -> list[bool]:
    """For each array, whether another that is in use would be deleted with it."""
    views = list(map(_views, arrays))
    is_held = [
        own[0] is not x and max(references(own)) > ONE_HOLDER
        for x, own in zip(arrays, views, strict=True)
    ]
    ours = {id(view) for own in views for view in own}.union(map(id, arrays))
    blocks = set(map(_block, arrays))
    live: list[Any] = jax.live_arrays()  # type: ignore[no-untyped-call]
    others = [x for x in live if id(x) not in ours and _block(x) in blocks]
    users = collections.Counter(
        view.unsafe_buffer_pointer() for own in [*views, *map(_views, others)] for view in own
    )
    return [
        held or any(users[view.unsafe_buffer_pointer()] > 1 for view in own)
        for held, own in zip(is_held, views, strict=True)
    ]
