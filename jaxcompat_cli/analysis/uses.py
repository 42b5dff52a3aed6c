"""The record of what one file does with JAX's names."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxcompat_cli.analysis.values import Origin, Scope, Value
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.recorded.advice import Demands
from jaxcompat_cli.recorded.surface import Name, Shape


class Failure(NamedTuple):
    """A use that fails or warns in some releases, with no guard against it."""

    name: Name
    problem: str  # missing, deprecated, keyword or unloaded
    releases: int
    node: ast.expr | ast.alias | ast.keyword
    block: Block
    scope: Scope
    live: int  # the releases that reach the use
    origin: Origin | None
    call: Shape | None
    fault: str = ""  # of a call whose name is there: raises, warns or positions


class Gate(NamedTuple):
    """A place where the code asks which JAX it is running on."""

    node: ast.expr | ast.stmt
    block: Block
    live: int
    values: dict[str, Value]  # afterwards, if it does nothing but bind these variables
    sides: tuple[int, int] | None = None  # of an `if`: the releases that take each branch


@dataclass
class Uses:
    module: Scope
    blocks: list[Block] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    # For `matrix`: every name, guarded or not, with its calls; and how tests divide the releases.
    names: dict[Name, set[Shape]] = field(default_factory=dict)
    divisions: set[int] = field(default_factory=set)
    places: dict[Name, tuple[int, int, int]] = field(default_factory=dict)  # cell, line and column

    # For `--gates`: the uses that only some releases reach, and those of private names.
    gated: dict[ast.AST, Failure] = field(default_factory=dict)
    private: list[Failure] = field(default_factory=list)

    # These fail unless their module is imported somewhere, which shows only at the end.
    unloaded: list[Failure] = field(default_factory=list)
    imported_by_name: set[str] = field(default_factory=set)  # through `import_module`

    # For `--fix`: the imports, and what is done with a name through a variable
    # that holds it. Each call and each attribute comes with the releases that reach it.
    imports: list[Origin] = field(default_factory=list)
    calls: dict[Name, list[tuple[ast.Call, Block]]] = field(default_factory=dict)  # of renamed ones
    later: dict[str, dict[Shape | str, int]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(int))
    )
    _demands: dict[str, Demands] = field(default_factory=dict)

    def demands_on(self, name: Name) -> Demands:
        if name.path not in self._demands:
            self._demands[name.path] = frozenset(self.later[name.path].items())
        return self._demands[name.path]
