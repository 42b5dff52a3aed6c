"""Mend one file. A use is left alone wherever there is doubt that the new text would mean the same.

names    respells names        calls   respells arguments    imports  edits import statements
unused   drops idle imports    order   keeps imports sorted  patch    prints the change
branches keeps one branch of an `if`
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from jaxcompat_cli.analysis import renamed
from jaxcompat_cli.analysis.branches import Branch
from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.analysis.uses import Failure, Gate, Uses
from jaxcompat_cli.files.blocks import Block, Unreadable
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.sources import Edit, Source
from jaxcompat_cli.fixes import branches, calls, editing, imports, order, unused
from jaxcompat_cli.fixes.names import Respeller
from jaxcompat_cli.recorded.surface import Name
from jaxcompat_history.replacements import RENAMED_FUNCTIONS


class Job(NamedTuple):
    source: Source
    uses: Uses
    found: dict[Finding, list[Failure]]
    gates: dict[Finding, tuple[Gate, str]]
    branches: dict[Finding, Branch]
    releases: int
    neighbours: Neighbours
    line_length: int

    @property
    def findings(self) -> list[Finding]:
        return [*self.found, *self.gates, *self.branches]

    def without(self, done: Container[Finding]) -> Job:
        return self._replace(
            found={x: y for x, y in self.found.items() if x not in done},
            gates={x: y for x, y in self.gates.items() if x not in done},
            branches={x: y for x, y in self.branches.items() if x not in done},
        )


def fix(job: Job) -> tuple[Source, dict[Finding, str]]:
    """The file as it should be, and each finding that this mends, with what became of it."""
    source = job.source
    edits: dict[Block, list[Edit]] = defaultdict(list)
    mended: dict[Finding, str] = {}
    respeller = Respeller(source, job.uses, job.releases, job.neighbours, edits)
    gone = _keep_branches(job, respeller, mended)
    gone |= _remove_gates(job, edits, mended, gone)
    outcomes: dict[ast.AST, str] = dict.fromkeys(gone, "gone with its gate")
    found = {finding: failure for finding, (failure, *_) in job.found.items()}
    failures = [f for f in found.values() if f.node not in gone and not _is_echoed(f)]

    respellable = {id(f) for f in failures if f.origin and f.fault in ("", "warns")}
    moved: set[Name] = set()
    for finding, failure in found.items():
        target, caveat = finding.advice
        is_due = id(failure) in respellable and failure.node not in outcomes
        if is_due and target and not caveat and respeller.respell(failure, target):
            outcomes[failure.node] = target
            if RENAMED_FUNCTIONS.get(failure.name.path, ("",))[0] == target:
                moved.add(failure.name)
    for name in moved:
        if any(f.name is name and f.node not in outcomes for f in failures):
            raise Unreadable(f"only some of its uses of {name.path} can be rewritten")
        for block, edit in renamed.edits(name, job.uses):
            edits[block].append(edit)
    for failure in failures:
        if failure.problem == "unloaded" and respeller.load(failure, outcomes):
            outcomes[failure.node] = "imported"
    outcomes |= calls.respell(failures, job.releases, edits)
    if not outcomes:
        return source, {}
    respeller.edit_imports()

    idle = respeller.idle | {node.id for node in gone if isinstance(node, ast.Name)}
    edited, dropped = unused.drop(editing.edited(source, edits), idle, job.neighbours)
    if gone or dropped or respeller.changes:
        edited = order.restore(source, edited, job.line_length)
    for finding, failure in found.items():
        if unused.key(failure) in dropped:
            mended[finding] = "no longer imported"
        elif failure.node in outcomes:
            mended[finding] = outcomes[failure.node]
    return edited, mended


def _keep_branches(job: Job, respeller: Respeller, mended: dict[Finding, str]) -> set[ast.AST]:
    """Put a branch in place of each gate that comes to it. Gives the nodes that go or change."""
    gone: set[ast.AST] = set()
    taken: set[ast.AST] = set()  # A gate within one of these waits for the next round.
    for finding, branch in job.branches.items():
        node, block = branch.gate.node, branch.gate.block
        if finding.advice.caveat or node in taken or (found := branches.edits(branch)) is None:
            continue
        uses = [(job.uses.gated[name], new) for name, new in branch.respelled.items()]
        if all(respeller.respell(use._replace(live=branch.gate.live), new) for use, new in uses):
            respeller.edits[block] += found
            mended[finding] = finding.advice.replacement or "one branch"
            kept = {part for statement in branch.body for part in ast.walk(statement)}
            taken.update(ast.walk(node if branch.body else block.parents[node]))
            gone |= {*ast.walk(node)} - kept | {*branch.respelled}
    return gone


def _remove_gates(
    job: Job, edits: dict[Block, list[Edit]], mended: dict[Finding, str], done: set[ast.AST]
) -> set[ast.AST]:
    """Put imports in place of each gate that can go whole. Gives the nodes that go."""
    by_gate: dict[ast.AST, list[Finding]] = defaultdict(list)
    for finding, (gate, _) in job.gates.items():
        if not any(outer in done for _, outer in gate.block.ancestry(gate.node)):
            by_gate[gate.node].append(finding)
    going = {n: found for n, found in by_gate.items() if not any(f.advice.caveat for f in found)}
    gone: set[ast.AST] = set()
    for node, findings in going.items():
        block = job.gates[findings[0]][0].block
        targets = {job.gates[f][1]: f.advice.replacement or "" for f in findings}
        assert isinstance(node, ast.stmt)
        edits[block].append(imports.in_place_of(node, targets, block, going))
        mended.update({f: f.advice.replacement or "" for f in findings})
        gone.update(ast.walk(node))
    return gone


def _is_echoed(failure: Failure) -> bool:
    """`f"{x=}"` prints the very text of `x`."""
    block = failure.block
    start = block.line_starts[failure.node.lineno - 1]
    if "=" not in block.text[start : start + 400]:
        return False
    return any(
        isinstance(field, ast.FormattedValue)
        and isinstance(text := string.values[string.values.index(field) - 1], ast.Constant)
        and str(text.value).rstrip().endswith("=")
        and "".join(ast.unparse(field.value).split())[:8] in "".join(str(text.value).split())
        for field, string in block.ancestry(failure.node)
        if isinstance(string, ast.JoinedStr)
    )
