"""The `jax.jit` under a jitted function, for one set of States.

A warm call never computes a cache key in Python. It gathers the values of the States that the
function touched last time and calls `jax.jit`, whose own cache checks every tree, type and
setting in C++. If that cache misses, JAX calls our function to trace it, and the function raises
`Miss`: only then is the program looked up or traced.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import jax
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.engine.jit_quirks import forget_failed_call, safe_outputs
from jaxcompat._errors import InvalidValueError
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program


class Miss(Exception):
    """`jax.jit` has not seen this signature."""


class JitOptions(NamedTuple):
    name: str
    static: Selection
    donated: Selection
    donate_states: bool
    others: Mapping[str, Any]

    @property
    def are_plain(self) -> bool:
        """Whether a call inside a jaxpr needs nothing but its name."""
        return not (self.others or self.donated.numbers or self.donated.names)


class _Handed(threading.local):
    """The program that one executable may trace, during one call in this thread."""

    pair: tuple[object, Program] | None = None


_handed = _Handed()


def layout_of(program: Program) -> Hashable:
    """Programs with one layout can share an executable."""
    statics = tuple(tree for cell, (tree, _) in program.before.items() if cell.is_static)
    return tuple(program.before), tuple(program.written), statics, bool(program.jaxpr.effects)


class Executable:
    """`run(values, *args, **kwargs)` takes a value for each of `cells`, the written ones first."""

    __slots__ = ("cells", "donates", "guards", "jitted", "run", "ticket", "written")

    def __init__(self, program: Program, call: Arguments, options: JitOptions) -> None:
        self.written = list(program.written)
        read = [c for c in program.before if c not in program.written and not c.is_static]
        cells = self.cells = self.written + read
        self.guards = [
            (cell, tree.unflatten([]).key)
            for cell, (tree, _) in program.before.items()
            if cell.is_static
        ]
        self.donates = options.donate_states
        ticket = self.ticket = object()

        def pure(states: list[Any], /, *args: Any, **kwargs: Any) -> Any:
            if _handed.pair is None or _handed.pair[0] is not ticket:
                raise Miss
            program = _handed.pair[1]
            values = {**dict.fromkeys(program.before), **dict(zip(cells, states, strict=True))}
            results, out = program.apply(values, tree_leaves((args, kwargs)))
            return safe_outputs((list(results.values()), out), (states, args, kwargs))

        def donating(written: list[Any], read: list[Any], /, *args: Any, **kwargs: Any) -> Any:
            return pure(written + read, *args, **kwargs)

        fun: Any = donating if self.donates else pure
        fun.__name__ = fun.__qualname__ = options.name
        self.jitted = jax.jit(fun, **_jax_options(call, options))
        self.run = awaited(self.on_values(self.jitted), [program])

    def on_values(self, jitted: Callable[..., Any]) -> Callable[..., Any]:
        """`jitted`, or its lowered or compiled form, as a function of one list of values."""
        return _donating(jitted, len(self.written)) if self.donates else jitted

    def guards_hold(self) -> bool:
        """Whether each StaticState has the value that was traced."""
        return all(cell.value.key == key for cell, key in self.guards)

    def call_with(
        self, program: Program, method: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        """Call `run` or `jitted.lower`, with a program to trace should JAX ask for one."""
        previous = _handed.pair
        try:
            _handed.pair = self.ticket, program
            return method(*args, **kwargs)
        finally:
            _handed.pair = previous


def _donating(jitted: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Only whole arguments can be donated, so the written values are passed apart."""

    def run(values: list[Any], /, *args: Any, **kwargs: Any) -> Any:
        donated, kept = values[:count], values[count:]
        try:
            return jitted(donated, kept, *args, **kwargs)
        except (RuntimeError, ValueError) as error:
            if "donat" not in str(error).lower() or any(map(_is_deleted, tree_leaves(donated))):
                raise
        # XLA refuses, before it runs anything, to donate an array that is passed twice, as by two
        # States made from one `zeros`. Minding that only now keeps warm calls fast.
        forget_failed_call(jitted)
        copies = tree_map(lambda x: x.copy() if isinstance(x, jax.Array) else x, donated)
        return jitted(copies, kept, *args, **kwargs)

    return run


def _is_deleted(x: Any) -> bool:
    return isinstance(x, jax.Array) and x.is_deleted()


def _jax_options(call: Arguments, options: JitOptions) -> dict[str, Any]:
    """The user's options, moved past the state arguments."""
    args, kwargs = call.traced(call.arrays)
    shifted = dict(options.others)
    state_arguments = 2 if options.donate_states else 1
    donated = [i + state_arguments for i in options.donated.positions(len(args))]
    shifted["donate_argnums"] = [0] * options.donate_states + donated
    shifted["donate_argnames"] = sorted(options.donated.names & kwargs.keys())
    if "out_shardings" in shifted:
        shifted["out_shardings"] = None, shifted["out_shardings"]
    if "in_shardings" in shifted:
        given = shifted["in_shardings"]
        dynamic = [i for i in range(len(args)) if i not in call.statics]
        each = given if isinstance(given, (tuple, list)) else [given] * len(dynamic)
        if len(each) != len(dynamic):
            raise InvalidValueError(
                f"in_shardings has {len(each)} entries for {len(dynamic)} positional arguments "
                "that are not static. Give one for each, and None for a model."
            )
        by_position = dict(zip(dynamic, each, strict=True))
        positions = range(-state_arguments, len(args))
        shifted["in_shardings"] = tuple(map(by_position.get, positions))
    return shifted
