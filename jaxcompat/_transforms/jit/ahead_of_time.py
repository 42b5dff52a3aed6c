"""`jit(f).lower(...).compile()`, which still reads and writes States."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.transforms.jit_quirks import refuse_export
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.arrays import type_of
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program
from jaxcompat._transforms.jit.executable import Executable, inputs_of
from jaxcompat._transforms.same_type import require_same_type


class Plan(NamedTuple):
    """One call of a jitted function, traced and not yet run."""

    fun: Callable[..., Any]
    dispatch: Callable[..., Any]
    call: Arguments
    program: Program
    executable: Executable

    def stage(self, name: str) -> Any:
        """What `jax.jit`'s method of this name gives."""
        executable = self.executable
        values = list(map(thread.top.peek, inputs_of(self.program)))
        args, kwargs = self.call.for_jit()
        method = getattr(executable.compilation.jitted, name)
        return executable.call_with(self.program, method, *values, *args, **kwargs)


class _Stage:
    """Any attribute that it lacks is that of JAX's own object."""

    def __init__(self, plan: Plan, stage: Any) -> None:
        self._plan, self._stage = plan, stage

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stage"), name)


class Staged(_Stage):
    """What a jitted function's `.trace` gives: JAX's `Traced`, with its `.jaxpr`.

    The jaxpr takes the States that are written, those that are only read, and then the arguments.
    """

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, plan.stage("trace"))

    def lower(self, **options: object) -> Lowered:
        """Lower it, with the options of JAX's `Traced.lower`."""
        refuse_export(options)
        return Lowered(self._plan, self._stage.lower(**options))


class Lowered(_Stage):
    """What a jitted function's `.lower` gives: JAX's `Lowered`, with `.as_text()` and the rest."""

    def compile(self, *args: object, **kwargs: object) -> Compiled:
        """Compile it, with the options of JAX's `Lowered.compile`, to a stateful callable."""
        return Compiled(self._plan, self._stage.compile(*args, **kwargs))


class Compiled(_Stage):
    """JAX's `Compiled`, whose calls read and write States.

    Static arguments may be left out of a call, as in JAX, or repeated. It serves any model like the
    one that it was lowered for. A call raises a `TypeError`, with the path, if a State has another
    shape or dtype, or if a plain value that the function read has changed.
    """

    def __init__(self, plan: Plan, stage: Any) -> None:
        super().__init__(plan, stage)
        self._run = plan.executable.in_order(stage)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        plan, trace = self._plan, self._plan.program.trace
        call = self._completed(list(args), kwargs)
        if trace.doubt is not None or plan.program.new_models is not None:
            return plan.dispatch(*call.whole(call.arrays))  # Its Python must run at each call.
        if (cells := trace.guard.cells(plan.fun, call.roots)) is None:
            difference = trace.guard.difference(plan.fun, call.roots)
            raise InvalidTypeError(
                "This function was compiled before something that it reads changed: "
                f"{difference and difference.text}. Lower it again."
            )
        program = trace.program(cells)
        then = plan.call.tree
        is_reordered = call.tree != then and call.tree.treedef == then.treedef
        is_unsafe = plan.executable.donates and (is_tracing() or not thread.is_at_top())
        if not self._check_states(program) or is_reordered or is_unsafe:
            # A weak type differs, as after the first write to a Python number, or a dict's order.
            # That can change a result, and JAX's compiled function would not notice. Or else the
            # transform around this call may still need what would be donated.
            return plan.dispatch(*call.whole(call.arrays))
        run = awaited(self._run, [program])
        return program.write_back.around(
            functools.partial(plan.executable.checked_call, run, program, call)
        )

    def _completed(self, args: list[Any], kwargs: dict[str, Any]) -> Arguments:
        lowered = self._plan.call
        is_short = len(args) < lowered.arity[0]
        for at, value in lowered.statics.items():
            if isinstance(at, str):
                kwargs.setdefault(at, value)
            elif is_short:
                args.insert(at, value)
        call = Arguments(args, kwargs, lowered.static)
        if call.fixed != lowered.fixed:
            raise InvalidValueError(
                "This function was compiled for other static values, or with its models in other "
                "places, than it was called with. Pass the same ones, or lower it again."
            )
        return call

    @staticmethod
    def _check_states(program: Program) -> bool:
        """Refuse States that the compiled code cannot take. Returns whether they fit exactly."""
        current = {cell: access.read(cell) for cell in (*program.before, *program.peeked)}
        if program.misfit(current.__getitem__) is None:
            return True
        for cell, then in {**program.before, **program.peeked}.items():
            now = type_of(cell, current[cell])
            require_same_type(cell.label, then, now, ("when the function was lowered", "now"))
        return False
