"""Donate the arrays of States, even when two States hold one array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.engine.jit_quirks import forget_failed_call
from jaxcompat._adapters.engine.random_keys import is_key


def donating(jitted: Callable[..., Any], count: int) -> Callable[..., Any]:
    """`jitted`, or its compiled form, for a call that donates its first `count` arguments."""
    if not count:
        return jitted

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return jitted(*args, **kwargs)
        except (RuntimeError, ValueError):
            if not _is_passed_twice(args[:count], (args[count:], kwargs)):
                raise
        # XLA refuses, before it runs anything, to donate an array that is passed twice, as by two
        # States made from one `zeros`. Minding that only now keeps warm calls fast.
        forget_failed_call(jitted)
        copies = tree_map(lambda x: x.copy() if isinstance(x, jax.Array) else x, args[:count])
        return jitted(*copies, *args[count:], **kwargs)

    return run


def _is_passed_twice(donated: Any, others: Any) -> bool:
    given, kept = (
        [x for x in tree_leaves(t) if isinstance(x, jax.Array)] for t in (donated, others)
    )
    if any(x.is_deleted() for x in given + kept):  # Then the call has run.
        return False
    addresses = [address for x in given for address in _addresses(x)]
    shared = not set(addresses).isdisjoint(address for x in kept for address in _addresses(x))
    return shared or len(set(addresses)) < len(addresses)


def _addresses(array: jax.Array) -> set[int]:
    plain = jax.random.key_data(array) if is_key(array) else array
    return {id(array), *(shard.data.unsafe_buffer_pointer() for shard in plain.addressable_shards)}
