"""Turn the failures in a file into findings, for the releases that the project cares about."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.recorded import advice
from jaxcompat_cli.recorded.advice import Advice


class Finding(NamedTuple):
    path: Path
    cell: int  # 0 outside a notebook
    line: int
    column: int  # from 1, in characters
    name: str
    problem: str
    keyword: str
    releases: int
    advice: Advice


def advise(failure: Failure, uses: Uses, releases: int) -> Advice:
    live = failure.live & releases
    if isinstance(failure.node, ast.keyword):
        return advice.for_keyword(failure.name, failure.node.arg, live)
    demands = frozenset([(failure.call, live)]) if failure.call else uses.demands_on(failure.name)
    return advice.for_name(failure.name, live, demands)


def collect(path: Path, uses: Uses, releases: int) -> dict[Finding, list[Failure]]:
    """In the order of the text. A variable that may hold several things fails once for each."""
    groups: dict[tuple[int, int, int, str, str, str], list[Failure]] = {}
    for failure in uses.failures:
        if failure.releases & releases:
            node, block = failure.node, failure.block
            column = block.column(node.lineno, node.col_offset) + 1
            keyword = node.arg or "" if isinstance(node, ast.keyword) else ""
            key = block.number, node.lineno, column, failure.name.path, failure.problem, keyword
            groups.setdefault(key, []).append(failure)
    found = {}
    for key, failures in sorted(groups.items(), key=lambda group: group[0]):
        failing = 0
        for failure in failures:
            failing |= failure.releases & releases
        found[Finding(path, *key, failing, advise(failures[0], uses, releases))] = failures
    return found
