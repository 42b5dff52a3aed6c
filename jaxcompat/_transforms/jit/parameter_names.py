"""Name the parameters of a lowered program after the States and arguments."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from jaxcompat._state.cell import Cell
from jaxcompat._tracing.arguments import Arguments, argument_name
from jaxcompat._tracing.program import Program


def signature_for(
    fun: Callable[..., Any], call: Arguments, program: Program, cells: Sequence[Cell]
) -> Signature:
    """JAX names the parameters of the lowered program after these."""
    paths = dict(zip(program.cells, program.trace.guard.state_paths(), strict=False))
    taken: dict[str, None] = {"_args": None, "_kwargs": None}

    def unique(text: str) -> Parameter:
        name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
        name = name if name.isidentifier() and not keyword.iskeyword(name) else f"state_{name}"
        while name in taken:
            name += f"_{len(taken)}"
        taken[name] = None
        return Parameter(name, Parameter.POSITIONAL_ONLY)

    arguments = [unique(argument_name(fun, at)) for at in range(call.arity[0])]
    states = [unique(cell.label.name or paths.get(cell) or "state") for cell in cells]
    rest = Parameter("_args", Parameter.VAR_POSITIONAL), Parameter("_kwargs", Parameter.VAR_KEYWORD)
    return Signature([*states, *arguments, *rest])
