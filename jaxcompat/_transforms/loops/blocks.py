"""Cut a long pure scan into nested blocks, each recomputed in the backward pass."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import tree_map

from jaxcompat._adapters.transforms.effectful_scan import ScanFunction

Step = Callable[[Any, Any], tuple[Any, Any]]
RunLoop = Callable[[Step, Any, Any, int, int, int], tuple[Any, Any]]
"""Takes a step, a carry, xs, their length, the steps done so far and the steps in each of xs."""


def block_size(length: int, base: int) -> int:
    """The largest power of `base` that is less than `length`, or 1."""
    size = 1
    while size * base < length:
        size *= base
    return size


def recomputed(step: Step) -> Step:
    """In a loop, XLA cannot merge the recomputation with the first run, so it needs no barrier."""
    checkpointed: Step = jax.checkpoint(step, prevent_cse=False)
    return checkpointed


def rows(xs: Any, start: int, count: int, size: int | None = None) -> Any:
    """`count` rows of each array from `start` on, or `count` blocks of `size` rows."""

    def take(x: Any) -> Any:
        part = jax.lax.slice_in_dim(x, start, start + count * (size or 1))
        return part if size is None else part.reshape(count, size, *x.shape[1:])

    return tree_map(take, xs)


def unblocked(ys: Any) -> Any:
    return tree_map(lambda y: y.reshape(y.shape[0] * y.shape[1], *y.shape[2:]), ys)


def joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else tree_map(lambda *ys: jnp.concatenate(ys), *parts)


def _digits(length: int, base: int) -> Iterator[tuple[int, int]]:
    """Pairs of a count and a block size that add up to `length`, so no step is padding."""
    while True:
        size = block_size(length, base)
        count, length = divmod(length, size)
        yield count, size
        if not length:
            return


class Blocks(NamedTuple):
    step: Step
    base: int
    reverse: bool
    lax_scan: ScanFunction

    def scan(
        self, carry: Any, xs: Any, length: int, outermost: RunLoop | None = None
    ) -> tuple[Any, Any]:
        """`outermost` runs the loops that the backward pass never runs again."""
        level, done, parts = outermost or self._level, 0, []
        for count, size in _digits(length, self.base):
            start = length - done - count * size if self.reverse else done
            if size == 1:
                carry, ys = level(self.step, carry, rows(xs, start, count), count, done, 1)
            else:
                block = recomputed(functools.partial(self.scan, length=size))
                carry, ys = level(block, carry, rows(xs, start, count, size), count, done, size)
                ys = unblocked(ys)
            parts.append(ys)
            done += count * size
        return carry, joined(parts[::-1] if self.reverse else parts)

    def _level(self, step: Step, carry: Any, xs: Any, count: int, done: int, stride: int) -> Any:
        return self.lax_scan(step, carry, xs, count, reverse=self.reverse)
