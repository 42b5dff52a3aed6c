"""Loops over a leading axis: `scan`, `for_loop` and their checkpointed forms."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.transforms.effectful_scan import scan_for
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._errors import InvalidTypeError
from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import cells_of, refuse_unstacked
from jaxcompat._state.frames import Frame, thread
from jaxcompat._state.order import arrange, map_leaves, order_of
from jaxcompat._state.write_back import WriteBack
from jaxcompat._tracing.arguments import check_function, checked_count, name_of
from jaxcompat._tracing.direct import Writes, transaction
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.trace import peek_type
from jaxcompat._transforms.loops.blocks import Blocks, Step
from jaxcompat._transforms.loops.body import rows_of, state_rows, trace_body
from jaxcompat._transforms.loops.progress import ProgressBar, check_pbar
from jaxcompat._transforms.loops.turns import run_turns
from jaxcompat._transforms.staged import Pure

Carry = TypeVar("Carry")
X = TypeVar("X")
Y = TypeVar("Y")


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
    """`xs` is a pair: the values of the sliced states, and the user's own."""
    total = options.length
    assert total is not None
    lax_scan = scan_for(pure[0].has_effects or options.pbar is not None)

    def step(both: Any, x: Any) -> tuple[Any, Any]:
        written, carry = both
        written, rows, out = pure[0].on_rows(written, x[0], carry, x[1])
        carry, y = out if options.has_carry else (None, out)
        return (written, carry), (rows, y)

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
            pbar._report(before, before + stride, total, both[1], last[1])
            return (before + stride, both), y

        (_, both), ys = lax_scan(reporting, (jnp.int32(start), both), xs, count, **how)
        return both, ys

    if options.base is None:
        (written, carry), ys = outermost(step, (written, init), xs, total, 0, 1)
    else:
        blocks = Blocks(step, options.base, options.reverse, scan_for(pure[0].has_effects))
        (written, carry), ys = blocks.scan((written, init), xs, total, outermost)
    return written + ys[0], ((carry, ys[1]) if options.has_carry else ys[1])


def _python_scan(
    step: Step, carry: Any, xs: Any, stacked: dict[Cell, Any], order: range
) -> tuple[Any, Any]:
    """Without jit, `lax.scan` may refuse to stack a first `y` that has yet to be promoted."""
    ys = {}
    for i in order:
        row, writes = functools.partial(map_leaves, operator.itemgetter(i)), Writes()
        presets = {cell: row(as_arrays(value)) for cell, value in stacked.items()}
        (carry, y), values = writes.collect(Frame(), presets, step, (as_arrays(carry), row(xs)), {})
        new = dict(zip(writes.cells, as_arrays(values), strict=True))
        sliced = [cell for cell in stacked if cell in new]
        ys[i] = [new.pop(cell) for cell in sliced], y
        edited = {cell: edits for cell, edits in writes.edited.items() if cell in new}
        WriteBack(list(new), writes.split, edited, ()).write(list(new.values()))
    stacked_rows = tree_map(lambda *rows: jnp.stack(rows), *map(ys.get, sorted(ys)))
    values, ys = arrange(stacked_rows, order_of(ys[0]))
    access.write(sliced, values, writes.split)
    return carry, ys


def _loop(
    transform: str, f: Callable[..., Any], init: Any, xs: Any, in_states: object, options: _Options
) -> Any:
    check_function(f, transform)
    check_pbar(options.pbar)
    cells = cells_of(in_states, "in_states")
    refuse_unstacked(in_states)
    rows, length = state_rows({c: peek_type(c) for c in cells}, xs, options.length, transform)
    x, length = rows_of(xs, None if tree_leaves(xs) else length, transform)
    if jit_is_disabled() and length and options.pbar is None:
        step = f if options.has_carry else lambda _, x: (None, f(*x))
        order = range(length)[:: -1 if options.reverse else 1]
        stacked = {cell: access.read(cell) for cell in cells}
        return transaction(_python_scan, step, init, as_arrays(xs), stacked, order)

    def carry_of(out: Any) -> Any:
        if not options.has_carry:
            return None
        if not isinstance(out, (tuple, list)) or len(out) != 2:
            raise InvalidTypeError(
                f"The body of {transform} must return a pair (carry, y), and {name_of(f)} "
                f"returned {out}. For a body with no carry, use for_loop."
            )
        return out[0]

    arguments = lambda carry: (carry, x) if options.has_carry else x
    body = trace_body(transform, f, init, arguments, carry_of, length, rows)
    touched = body.turns.final.before
    Listed("in_states", cells, f, is_kept=False).check(touched, (), thread.top)
    sliced = tuple(cell for cell in cells if cell in touched)
    out = run_turns(
        _scan,
        body.turns,
        options._replace(length=length, unroll_type=type(options.unroll)),
        body.init,
        (access.read_all(sliced), xs),
        promoted=body.promoted,
        sliced=sliced,
        has_bar=options.pbar is not None,
    )
    return out if options.has_carry else (None, out)


@entry_point
def scan(
    f: Callable[[Carry, X], tuple[Carry, Y]],
    init: Carry,
    xs: X | None = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    *,
    in_states: object = None,
    pbar: ProgressBar | None = None,
) -> tuple[Carry, Y]:
    """Like `jax.lax.scan`, and the States that `f` writes are carried too.

    Args:
        f: The body, from `(carry, x)` to `(carry, y)`.
        init: The first carry.
        xs: A pytree of arrays. Each step gets one row.
        length: The number of steps, if neither `xs` nor `in_states` gives it.
        reverse: Whether to go from the last row to the first.
        unroll: How many steps to put in one pass of the compiled loop.
        in_states: A pytree of States, such as stacked layers, of which each step sees one row.
            Those that it writes are stacked again. The others are neither written nor copied.
        pbar: A progress bar.

    Returns:
        The last carry, and each `y`, stacked.

    Raises:
        TypeError: If the carry or a carried State changes its structure, shape or dtype.
        ValueError: If the lengths disagree.

    Examples:
        >>> layers = jc.State(jnp.array([2.0, 3.0]))
        >>> x, _ = jc.scan(lambda x, _: (layers.value * x, None), 1.0, in_states=layers)
        >>> float(x)
        6.0
    """
    options = _Options(True, length, reverse, pbar, unroll)
    carry, ys = _loop("scan", f, init, xs, in_states, options)
    return carry, ys


@entry_point
def for_loop(
    f: Callable[..., Y],
    *xs: object,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    in_states: object = None,
    pbar: ProgressBar | None = None,
) -> Y:
    """A `scan` with no carry but the States: call `f` on each row of `xs`.

    Args:
        f: The body. It takes a row of each of `xs`.
        *xs: Pytrees of arrays.
        length: The number of steps, if neither `xs` nor `in_states` gives it.
        reverse: As in `scan`.
        unroll: As in `scan`.
        in_states: As in `scan`.
        pbar: A progress bar.

    Returns:
        What `f` returns, stacked.

    Examples:
        >>> total = jc.State(0)
        >>> def add(x):
        ...     total.value += x
        ...     return total.value
        >>> jc.for_loop(add, jnp.array([1, 2, 3])).tolist()
        [1, 3, 6]
    """
    options = _Options(False, length, reverse, pbar, unroll)
    ys: Y = _loop("for_loop", f, None, xs, in_states, options)[1]
    return ys


@entry_point
def checkpointed_scan(
    f: Callable[[Carry, X], tuple[Carry, Y]],
    init: Carry,
    xs: X | None = None,
    length: int | None = None,
    reverse: bool = False,
    *,
    base: int = 16,
    in_states: object = None,
    pbar: ProgressBar | None = None,
) -> tuple[Carry, Y]:
    """A `scan` whose gradient keeps about `base * log(length, base)` carries, and not `length`.

    The backward pass runs each step again once for each level of that logarithm but the first.
    `base` is the number of steps in a block, and of blocks in a larger one. The other arguments,
    the result and the errors are those of `scan`.

    Examples:
        >>> def power(x):
        ...     return jc.checkpointed_scan(lambda y, _: (x * y, None), 1.0, length=4, base=2)[0]
        >>> float(jc.grad(power)(1.0))
        4.0
    """
    options = _Options(True, length, reverse, pbar, base=checked_count("base", base, 2))
    carry, ys = _loop("checkpointed_scan", f, init, xs, in_states, options)
    return carry, ys


@entry_point
def checkpointed_for_loop(
    f: Callable[..., Y],
    *xs: object,
    length: int | None = None,
    reverse: bool = False,
    base: int = 16,
    in_states: object = None,
    pbar: ProgressBar | None = None,
) -> Y:
    """A `for_loop` with the `base`, and the memory use, of `checkpointed_scan`.

    The other arguments, the result and the errors are those of `for_loop`.

    Examples:
        >>> jc.checkpointed_for_loop(jnp.square, jnp.arange(4), base=2).tolist()
        [0, 1, 4, 9]
    """
    options = _Options(False, length, reverse, pbar, base=checked_count("base", base, 2))
    ys: Y = _loop("checkpointed_for_loop", f, None, xs, in_states, options)[1]
    return ys
