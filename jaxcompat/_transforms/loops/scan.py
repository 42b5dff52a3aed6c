"""Loops over a leading axis: `scan`, `for_loop` and their checkpointed forms."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.engine.effectful_scan import scan_for
from jaxcompat._adapters.engine.trace_caches import jit_is_disabled
from jaxcompat._errors import InvalidTypeError
from jaxcompat._state.arrays import as_arrays
from jaxcompat._tracing.arguments import check_function, checked_count, name_of
from jaxcompat._tracing.direct import transaction
from jaxcompat._transforms.loops.blocks import Blocks, Step
from jaxcompat._transforms.loops.body import rows_of, trace_body
from jaxcompat._transforms.loops.progress import ProgressBar, check_pbar
from jaxcompat._transforms.staged import Pure, run_staged


class _Options(NamedTuple):
    has_carry: bool
    length: int | None
    reverse: bool
    pbar: ProgressBar | None
    unroll: int | bool = 1
    unroll_type: type = int  # True and 1 are equal, and mean different things.
    base: int | None = None


def _scan(
    pure: list[Pure], options: _Options, written: list[Any], init: Any, xs: Any
) -> tuple[list[Any], Any]:
    total = options.length
    assert total is not None
    lax_scan = scan_for(pure[0].has_effects or options.pbar is not None)

    def step(both: Any, x: Any) -> tuple[Any, Any]:
        written, carry = both
        written, out = pure[0](written, carry, x)
        carry, y = out if options.has_carry else (None, out)
        return (written, carry), y

    def outermost(step: Step, both: Any, xs: Any, count: int, start: int, stride: int) -> Any:
        """Scan `count` times over `stride` steps, after `start` of them."""
        how: dict[str, Any] = {"reverse": options.reverse, "unroll": options.unroll}
        pbar = options.pbar
        if pbar is None:  # JAX takes a symbolic length only from xs.
            return lax_scan(step, both, xs, None if tree_leaves(xs) else count, **how)

        def reporting(counted: Any, x: Any) -> tuple[Any, Any]:
            before, both = counted
            both, y = step(both, x)
            last = y if stride == 1 else tree_map(lambda a: a[0 if options.reverse else -1], y)
            pbar._report(before, before + stride, total, both[1], last)
            return (before + stride, both), y

        (_, both), ys = lax_scan(reporting, (jnp.int32(start), both), xs, count, **how)
        return both, ys

    if options.base is None:
        (written, carry), ys = outermost(step, (written, init), xs, total, 0, 1)
    else:
        blocks = Blocks(step, options.base, options.reverse, scan_for(pure[0].has_effects))
        (written, carry), ys = blocks.scan((written, init), xs, total, outermost)
    return written, (carry, ys)


def _python_scan(step: Step, carry: Any, xs: Any, length: int, reverse: bool) -> tuple[Any, Any]:
    """Without jit, `lax.scan` may refuse to stack a first `y` that has yet to be promoted."""
    ys = {}
    for i in range(length)[:: -1 if reverse else 1]:
        carry, ys[i] = step(as_arrays(carry), tree_map(operator.itemgetter(i), xs))
    return carry, tree_map(lambda *rows: jnp.stack(rows), *map(ys.get, range(length)))


def _loop(transform: str, f: Callable[..., Any], init: Any, xs: Any, options: _Options) -> Any:
    check_function(f, transform)
    check_pbar(options.pbar)
    x, length = rows_of(xs, options.length, transform)
    if jit_is_disabled() and length and options.pbar is None:
        step = f if options.has_carry else lambda _, x: (None, f(*x))
        return transaction(_python_scan, step, init, as_arrays(xs), length, options.reverse)

    def carry_of(out: Any) -> Any:
        if not options.has_carry:
            return None
        if not isinstance(out, (tuple, list)) or len(out) != 2:
            raise InvalidTypeError(
                f"The body of {transform} must return a pair (carry, y), and {name_of(f)} "
                f"returned {out}. For a body with no carry, use for_loop."
            )
        return out[0]

    body = trace_body(transform, f, init, lambda c: (c, x) if options.has_carry else x, carry_of)
    options = options._replace(length=length, unroll_type=type(options.unroll))
    has_bar = options.pbar is not None
    return run_staged(
        _scan, [body.program], options, body.init, xs, promoted=body.promoted, has_bar=has_bar
    )


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    *,
    pbar: ProgressBar | None = None,
) -> tuple[Any, Any]:
    """Like `jax.lax.scan`, and the States that `f` writes are carried too."""
    carry, ys = _loop("scan", f, init, xs, _Options(True, length, reverse, pbar, unroll))
    return carry, ys


def for_loop(
    f: Callable[..., Any],
    *xs: Any,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    pbar: ProgressBar | None = None,
) -> Any:
    """Call `f` on each row of `xs`, or `length` times, and stack what it returns."""
    return _loop("for_loop", f, None, xs, _Options(False, length, reverse, pbar, unroll))[1]


def checkpointed_scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    *,
    base: int = 16,
    pbar: ProgressBar | None = None,
) -> tuple[Any, Any]:
    """`scan` whose gradient keeps about `base * log(length, base)` carries, and not `length`.

    The backward pass runs each step again once for each level of that logarithm but the first.
    """
    options = _Options(True, length, reverse, pbar, base=checked_count("base", base, 2))
    carry, ys = _loop("checkpointed_scan", f, init, xs, options)
    return carry, ys


def checkpointed_for_loop(
    f: Callable[..., Any],
    *xs: Any,
    length: int | None = None,
    reverse: bool = False,
    base: int = 16,
    pbar: ProgressBar | None = None,
) -> Any:
    """`for_loop` with the memory use of `checkpointed_scan`."""
    options = _Options(False, length, reverse, pbar, base=checked_count("base", base, 2))
    return _loop("checkpointed_for_loop", f, None, xs, options)[1]
