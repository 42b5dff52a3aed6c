"""`jit(f).lower(...).compile()`, which still reads and writes States."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program, type_of
from jaxcompat._transforms.jit.executable import Executable
from jaxcompat._transforms.same_type import require_same_type


class Lowered:
    """JAX's `Lowered`, whose `compile` gives a stateful callable."""

    def __init__(
        self,
        dispatch: Callable[..., Any],
        call: Arguments,
        program: Program,
        executable: Executable,
    ) -> None:
        self._dispatch, self._call = dispatch, call
        self._program, self._executable = program, executable
        values = list(map(thread.top.peek, executable.cells))
        lower = executable.on_values(executable.jitted.lower)
        args, kwargs = call.traced(call.arrays)
        self._lowered = executable.call_with(program, lower, values, *args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> Compiled:
        return Compiled(self, self._lowered.compile(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lowered"), name)


class Compiled:
    """JAX's `Compiled`. Static arguments may be left out of a call, as in JAX, or repeated."""

    def __init__(self, lowered: Lowered, compiled: Any) -> None:
        self._from, self._compiled = lowered, compiled
        self._run = awaited(lowered._executable.on_values(compiled), [lowered._program])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        program, executable = self._from._program, self._from._executable
        call = self._completed(list(args), kwargs)
        access.check_writable(executable.written)
        current = {cell: access.read(cell) for cell in program.before}
        if not self._check_states(program, current):
            # Only a weak type differs, as after the first write to a Python number. That can
            # change a result, and JAX's compiled function would not notice.
            return self._from._dispatch(*call.whole(call.arrays))
        values = [current[cell] for cell in executable.cells]
        args, kwargs = call.traced(call.arrays)
        new, out = self._run(values, *args, **kwargs)
        access.write(executable.written, new, program.split)
        return out

    def _completed(self, args: list[Any], kwargs: dict[str, Any]) -> Arguments:
        lowered = self._from._call
        is_short = len(args) < lowered.arity[0]
        for at, value in lowered.statics.items():
            if isinstance(at, str):
                kwargs.setdefault(at, value)
            elif is_short:
                args.insert(at, value)
        call = Arguments(args, kwargs, lowered.static)
        if call.fixed != lowered.fixed:
            raise InvalidValueError(
                "This function was compiled for other models, States or static values than it "
                "was called with. Pass the same ones, or lower it again."
            )
        return call

    @staticmethod
    def _check_states(program: Program, current: dict[Any, Any]) -> bool:
        """Refuse States that the compiled code cannot take. Returns whether they fit exactly."""
        for cell in program.before:
            if cell.owner() is None:
                raise InvalidTypeError(
                    f"This function was compiled with {cell.label}, which has since been "
                    "replaced. Lower it again."
                )
        if program.fits(current.__getitem__):
            return True
        for cell, then in program.before.items():
            now = type_of(cell, current[cell])
            require_same_type(cell.label, then, now, ("when the function was lowered", "now"))
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_compiled"), name)
