"""Turn the failures in a file into findings, for the releases that the project cares about."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis import identity, renamed
from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.recorded import advice
from jaxcompat_cli.recorded.advice import Advice


class Finding(NamedTuple):
    path: Path
    cell: int  # 0 outside a notebook
    line: int
    column: int  # from 1, in characters
    name: str
    problem: str
    keyword: str  # or the variable that a gate binds
    releases: int
    advice: Advice
    fault: str = ""  # as in `Failure`


def optional_caveat(new: str, statement: ast.AST, block: Block) -> str:
    """Why an import of `new` must not stand beside this statement, if it must not."""
    if new.startswith("jaxcompat.") and block.is_optional(statement):
        return "JAX is optional here, and a failed import of jaxcompat would switch it off."
    return ""


def advise(failure: Failure, uses: Uses, releases: int, neighbours: Neighbours) -> Advice:
    live = failure.live & releases
    name, call = failure.name, failure.call
    if failure.problem == "unloaded":
        return Advice(None, f"Add `import {name.path}`.")
    if isinstance(failure.node, ast.keyword):
        return advice.for_keyword(name, failure.node.arg, live)
    if call and failure.fault == "positions":
        return advice.for_positions(name, call.positional, live)
    if failure.fault:
        return advice.for_call(name, live)
    demands = frozenset([(call, live)]) if call else uses.demands_on(name)
    new, caveat = advice.for_name(name, live, demands)
    if caveat and renamed.can_move(name, new, uses):
        caveat = ""
    if new and not caveat and failure.origin:
        caveat = optional_caveat(new, failure.origin.statement, failure.origin.block)
    merger = advice.merger(name, new, live) if new and not caveat else None
    if merger and identity.matters(failure, uses, merger.twins, neighbours):
        caveat = merger.caveat
    if new and not caveat and name.path.rpartition(".")[2] in failure.block.patched:
        caveat = "This file patches the old name, and the new one would escape that."
    return Advice(new, caveat)


def collect(
    path: Path, uses: Uses, releases: int, neighbours: Neighbours | None = None
) -> dict[Finding, list[Failure]]:
    """In the order of the text. A variable that may hold several things fails once for each."""
    neighbours = neighbours or Neighbours([path])
    groups: dict[tuple[int, int, int, str, str, str, str], list[Failure]] = {}
    for failure in uses.failures:
        if failure.releases & releases:
            node, block = failure.node, failure.block
            column = block.column(node.lineno, node.col_offset) + 1
            keyword = node.arg or "" if isinstance(node, ast.keyword) else ""
            what = failure.name.path, failure.problem, keyword, failure.fault
            key = block.number, node.lineno, column, *what
            groups.setdefault(key, []).append(failure)
    found = {}
    for key, failures in sorted(groups.items(), key=lambda group: group[0]):
        failing = 0
        for failure in failures:
            failing |= failure.releases & releases
        cure = advise(failures[0], uses, releases, neighbours)
        found[Finding(path, *key[:6], failing, cure, key[6])] = failures
    return found
