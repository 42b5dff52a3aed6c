"""A jitted function's trace, compiled.

A warm call never computes a cache key in Python. Its guard fetches the States, and their values go
to `jax.jit`, whose own cache checks every tree, type and setting in C++. If that cache misses the
call raises `Miss`: only then is a program looked up.
"""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from jax.tree_util import tree_flatten, tree_leaves, tree_structure

from jaxcompat._adapters.transforms.leak_check import no_false_leaks
from jaxcompat._adapters.transforms.quiet_effects import call_quietly, can_call_quietly
from jaxcompat._errors import InvalidValueError
from jaxcompat._graph.guard import Changed, Check
from jaxcompat._graph.kinds import Opaque
from jaxcompat._state import frozen
from jaxcompat._state.arrays import ValueType, is_wide, type_of
from jaxcompat._state.cell import PACKAGE, Cell, assign
from jaxcompat._state.frames import thread
from jaxcompat._state.in_place import has_held_container
from jaxcompat._state.order import Order, arrange, joined, order_of, order_test
from jaxcompat._state.write_back import WriteBack
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.failures import waiting
from jaxcompat._tracing.program import Program, rules_may_run
from jaxcompat._transforms.compilation import Compilation, Miss
from jaxcompat._transforms.jit.donation import donate
from jaxcompat._transforms.jit.parameter_names import signature_for
from jaxcompat._transforms.sharing import shared

_is_frozen, _is_wide = operator.attrgetter("is_frozen"), operator.attrgetter("is_wide")


class OtherOrder(Miss):
    """A dict among the arguments has its keys in another order, which `jax.jit` cannot see."""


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


class Executable(Opaque):
    """`run(*values, *args, **kwargs)` takes the values of the written States, and then the rest.

    It holds no State. Its methods take the cells that the guard has found.
    """

    def __init__(
        self,
        fun: Callable[..., Any],
        program: Program,
        call: Arguments,
        options: JitOptions,
        is_transformed: bool,
    ) -> None:
        cells, places = inputs_of(program), {cell: i for i, cell in enumerate(program.cells)}
        self._guard, self._tests = program.trace.guard, _tests(program, places)
        self._touched = [places[cell] for cell in program.before]
        self._written = [places[cell] for cell in program.written]
        # A callback can fail the call, and the States must then still have their values.
        may_donate = options.donate_states and not program.trace.calls_python
        donated = len(program.written) if may_donate else 0
        self.donates = bool(donated)
        signature = signature_for(fun, call, program, cells)
        theirs = _jax_options(call, options, len(cells), donated)
        leaves, tree = tree_flatten(theirs)
        arguments = tree_structure(call.for_jit())
        returned = tree_leaves(list(program.result_avals()[0].values()))
        returned += program.jaxpr.out_avals[: program.out_tree.num_leaves]
        quiet = not is_transformed and can_call_quietly(program.jaxpr, returned)
        self.how = call_quietly if quiet else None
        self.compilation = shared(
            [program],
            [cells],
            (options.name, tuple(signature.parameters), arguments, tree, *leaves, quiet),
            lambda: Compilation(options.name, signature, **theirs),
            is_transformed=is_transformed,
        )
        self._result_order = program.result_order
        self.run = self.in_order(self.compilation.jitted)
        self._inputs, self._count = [places[cell] for cell in cells], len(places)
        self._jaxprs = [program.jaxpr] if program.trace.calls_python else []
        self._edited = {places[cell]: edits for cell, edits in program.edited.items()}
        self._argument_order = _argument_order(call)

    def in_order(self, run: Callable[..., Any]) -> Callable[..., Any]:
        """`jitted` or its compiled form, with results whose dicts have Python's order."""
        if (order := self._result_order) is None:
            return run
        return lambda *args, **kwargs: arrange(run(*args, **kwargs), order)

    @functools.cached_property
    def check(self) -> Check:
        """The guard, and the tests of all else that `jax.jit` cannot see."""
        check, tests = self._guard.check, self._tests

        def check_all(fun: object, roots: Sequence[object]) -> list[Cell]:
            cells = check(fun, roots)
            for test in tests:
                if not test(cells):
                    raise Changed
            return cells

        return check_all if tests else check

    def is_current(self, fun: object, roots: Sequence[object]) -> bool:
        try:
            self.check(fun, roots)
        except Exception:
            return False
        return True

    @functools.cached_property
    def warm_call(self) -> Callable[[list[Cell], Any, Any], Any]:
        """Takes `(cells, args, kwargs)`. It reads the cells, runs, and writes them."""
        call: Callable[..., Any] = self._general_call
        if not (self.donates or self._edited or self._jaxprs):
            call = _caller(self.run, self._count, tuple(self._inputs), len(self._written))
        if self._argument_order is None:
            return call
        has_order = order_test(self._argument_order)

        def call_if_in_order(cells: list[Cell], args: Any, kwargs: Any) -> Any:
            if not has_order((args, kwargs)):
                raise OtherOrder
            return call(cells, args, kwargs)

        return call_if_in_order

    def _general_call(self, cells: list[Cell], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        written = [cells[i] for i in self._written]
        run = waiting(self.run, cells, written, self._jaxprs) if self._jaxprs else self.run
        write_back = None
        if self._edited and any(has_held_container(cells[i]) for i in self._edited):
            write_back = WriteBack(
                written, (), {cells[i]: x for i, x in self._edited.items()}, cells
            )
            write_back.check()
        read = [cells[i].value for i in self._inputs[len(written) :]]
        if self.donates:
            new, out = donate(run, written, (*read, *args), kwargs)
        else:
            new, out = run(*[cell.value for cell in written], *read, *args, **kwargs)
        if write_back is None:
            assign(written, new)
        else:
            write_back.write(new)
        return out

    def careful_call(self, cells: list[Cell], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """`warm_call`, under `track_states`, or where a cell may be frozen or wide."""
        if any(map(_is_frozen, cells)) or any(map(_is_wide, cells)):
            for cell in cells:
                if cell.is_wide:
                    type_of(cell, cell.value)  # It refuses a number that does not fit.
                    cell.is_wide = any(map(is_wide, tree_leaves(cell.value)))
            frozen.thaw(cells[i] for i in self._written)
        if thread.quiet:
            return self.warm_call(cells, args, kwargs)
        thread.root.notify([cells[i] for i in self._touched], written=False)
        out = self.warm_call(cells, args, kwargs)
        thread.root.notify([cells[i] for i in self._written], written=True)
        return out

    def checked_call(
        self, run: Callable[..., Any], program: Program, call: Arguments, current: dict[Cell, Any]
    ) -> Any:
        """Run on the cells' current values. Returns the new ones, and the output."""
        donated = list(program.written) if self.donates else []
        values = [current[cell] for cell in inputs_of(program)[len(donated) :]]
        current.clear()  # An array that it held could not be donated.
        args, kwargs = call.for_jit()
        frozen.thaw(donated)
        with no_false_leaks(program.jaxpr.effects), rules_may_run([program]):
            if donated:
                return donate(run, donated, (*values, *args), kwargs)
            return run(*values, *args, **kwargs)

    def call_with(
        self, program: Program, method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call `run` or `jitted.lower`, with a program to trace should JAX ask for one."""
        cells = inputs_of(program)

        def body(*args: Any, **kwargs: Any) -> Any:
            values = {**dict.fromkeys(program.before), **dict(zip(cells, args, strict=False))}
            arrays = tree_leaves((args[len(cells) :], kwargs))
            results, out = program.apply(values, arrays, self.how)
            return list(results.values()), out

        return self.compilation.call_with(body, method, *args, **kwargs)


def inputs_of(program: Program) -> list[Cell]:
    read = [cell for cell in program.before if cell not in program.written and not cell.is_static]
    return [*program.written, *read]


def _tests(program: Program, places: Mapping[Cell, int]) -> list[Callable[[list[Cell]], bool]]:
    """Tests of StaticStates' values, of the types of States only peeked at, and of dicts' order."""

    def test(place: int, is_static: bool, then: ValueType) -> Callable[[list[Cell]], bool]:
        if is_static:
            key = then[0].unflatten([]).key
            return lambda cells: cells[place].value.key == key
        return lambda cells: type_of(cells[place], cells[place].value) == then

    statics = {cell: then for cell, then in program.before.items() if cell.is_static}
    tests = [test(places[c], c.is_static, then) for c, then in (statics | program.peeked).items()]
    orders = ((places[c], tree.order) for c, (tree, _) in program.before.items())
    if (order := joined(orders)) is not None:
        tests.append(order_test(order, of_cells=True))
    return tests


def _argument_order(call: Arguments) -> Order | None:
    """Of a pair of arguments and keywords. Those that hold models are left to the routes."""
    args, kwargs = call.traced(call.arrays)
    by_place = [(i, order_of(arg)) for i, arg in enumerate(args) if i not in call.holders]
    by_name = [(at, order_of(arg)) for at, arg in kwargs.items() if at not in call.holders]
    counts = len(kwargs) > 1 and call.static is not None and call.static.sees_keyword_order
    return joined(enumerate([joined(by_place), joined(by_name, tuple(kwargs) if counts else ())]))


_MOST_WRITTEN_OUT = 2000  # For more States, compiling the caller would take too much memory.


def _caller(
    run: Callable[..., Any], count: int, inputs: tuple[int, ...], written: int
) -> Callable[..., Any]:
    """No interrupt can halve the write, since Python handles none within a statement like it."""

    def warm_call(cells: list[Cell], args: Any, kwargs: Any) -> Any:
        chosen = [cells[i] for i in inputs]
        new, out = run(*[cell.value for cell in chosen], *args, **kwargs)
        assign(chosen[:written], new)
        return out

    if count > _MOST_WRITTEN_OUT:
        return warm_call
    return FunctionType(_caller_code(count, inputs, written), {"__name__": __name__}, None, (run,))


@functools.lru_cache(64)
def _caller_code(count: int, inputs: tuple[int, ...], written: int) -> CodeType:
    """The same, written out, which is faster than loops."""
    values = [f"c{i}.value, " for i in inputs]
    source = f"""def warm_call(cells, args, kwargs, run):
        [{", ".join(f"c{i}" for i in range(count))}] = cells
        if kwargs or len(args) != 1:
            new, out = run({"".join(values)}*args, **kwargs)
        else:  # A call with * is measurably slower.
            new, out = run({"".join(values)}args[0])
        [{"".join(values[:written])}] = new
        return out"""
    code: CodeType = compile(source, os.path.join(PACKAGE, "<warm call>"), "exec").co_consts[0]
    return code


def _jax_options(
    call: Arguments, options: JitOptions, state_arguments: int, donated_states: int
) -> dict[str, Any]:
    """The user's options, moved past the state arguments."""
    args, kwargs = call.for_jit()
    shifted = dict(options.others)
    donated = [i + state_arguments for i in options.donated.positions(len(args))]
    shifted["donate_argnums"] = [*range(donated_states), *donated]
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
        by_position = {i: x for i, x in zip(dynamic, each, strict=True) if args[i] is not None}
        positions = range(-state_arguments, len(args))
        shifted["in_shardings"] = tuple(map(by_position.get, positions))
    return shifted
