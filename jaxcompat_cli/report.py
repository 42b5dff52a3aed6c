"""Print findings for a person, for a program or for GitHub."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxcompat_cli.analysis.behaviours import Note
from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.analysis.project import Project
from jaxcompat_cli.files.sources import Source
from jaxcompat_cli.recorded import advice, surface
from jaxcompat_cli.terminal import note, paint, printable

LIMITS = "This check sees names, keywords and known changes of behaviour: run your tests too."
_FAULTS = {
    "raises": "raises when called",
    "warns": "warns when called",
    "positions": "does not accept so many positional arguments",
}
_CONTEXT = 60  # characters of a long line to show on each side of a finding


class Result(NamedTuple):
    findings: list[Finding]
    gates: list[Finding] | None  # those that remain, if they were looked for
    excerpts: dict[Finding, tuple[str, str]]  # the line before a finding, and from there on
    mendable: set[Finding]
    notes: dict[str, list[Note]]  # for each change of behaviour, one from each file


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def name_the_skipped(project: Project) -> None:
    for path, reason in project.skipped:
        note(f"{path}: not checked: {reason}")


def where(finding: Finding | Note) -> str:
    cell = f" cell {finding.cell}:" if finding.cell else ""
    return f"{finding.path}:{finding.line}:{finding.column}:{cell}"


def _about_a_gate(finding: Finding) -> str:
    """Or about a private name. One with no releases or variable is listed, and is no finding."""
    new, caveat = finding.advice
    is_finding = finding.releases or finding.keyword or finding.fault
    cure = f" {'Use' if is_finding and not caveat else 'Consider'} {new}." if new else ""
    if finding.problem == "private":
        return f"{finding.name} is private.{cure}"
    if finding.keyword:
        return f"This gate only picks a spelling of `{finding.keyword}`.{cure}"
    if finding.fault and new:
        return f"This gate only picks a spelling.{cure}"
    return (
        "This gate goes one way on all these releases."
        if is_finding
        else f"This gate remains.{cure}"
    )


def _message(finding: Finding) -> str:
    replacement, caveat = finding.advice
    cure = replacement and f"{'Consider' if caveat else 'Use'} {replacement}."
    if finding.problem in ("gate", "private"):
        return " ".join(filter(None, [_about_a_gate(finding), caveat]))
    if finding.fault:
        what = _FAULTS[finding.fault]
    elif finding.keyword:
        verb = "warns of" if finding.problem == "deprecated" else "does not accept"
        what = f"{verb} `{finding.keyword}`"
    elif finding.problem == "unloaded":
        what = "is not loaded by `import jax`"
    else:
        what = f"is {finding.problem}"
    fact = f"{finding.name} {what} in {surface.describe(finding.releases)}."
    remark = caveat or advice.drawback(replacement, finding.releases)
    return " ".join(filter(None, [fact, cure, remark]))


def _note(notes: list[Note]) -> str:
    change = notes[0].change
    more = f" This bears on {counted(len(notes) - 1, 'more file')}." if notes[1:] else ""
    return f"Changed in JAX {change.since}: {change.what} {change.cure}{more}"


def _note_lines(result: Result) -> Iterator[str]:
    return (printable(f"{where(notes[0])} note: {_note(notes)}") for notes in result.notes.values())


def _level(finding: Finding) -> str:
    return "warning" if finding.problem in ("deprecated", "gate", "private") else "error"


def _clean(findings: Sequence[Finding], project: Project) -> int:
    clean = project.releases
    for finding in (one for one in findings if one.problem != "private"):
        clean &= ~finding.releases
    return clean


def summary(result: Result, project: Project) -> Iterator[str]:
    findings = result.findings
    yield printable(
        f"{counted(len(findings), 'finding')} in {counted(project.count, 'file')}, against JAX "
        f"{surface.describe(project.releases)} ({'; '.join(project.reasons)})."
    )
    unread = len({path for path, _ in project.skipped})
    aside = f" That leaves out {counted(unread, 'file')} not checked in full." if unread else ""
    yield f"Releases with no finding: {surface.describe(_clean(findings, project))}.{aside}"
    if project.other_cells:
        yield f"Not read: {counted(project.other_cells, 'notebook cell')} in another language."
    yield LIMITS
    if result.gates is not None:
        gates = {x[:3] for x in (*result.findings, *result.gates) if x.problem == "gate"}
        private = sum(x.problem == "private" for x in result.gates)
        yield f"Left: {counted(len(gates), 'gate')} and {counted(private, 'private import')}."


def _in_order(result: Result) -> list[Finding]:
    """A private import that is a finding is not listed again."""
    found = {finding[:3] for finding in result.findings}
    listed = (x for x in result.gates or () if x.problem == "gate" or x[:3] not in found)
    return [*result.findings, *listed]


def lines(result: Result) -> Iterator[str]:
    yield from (printable(f"{where(finding)} {_message(finding)}") for finding in _in_order(result))
    yield from _note_lines(result)


def as_text(result: Result, project: Project) -> Iterator[str]:
    yield from lines(result)
    yield from summary(result, project)


def excerpts(findings: Sequence[Finding], source: Source) -> dict[Finding, tuple[str, str]]:
    blocks = {block.number: block for block in source.blocks}
    found = {}
    for finding in findings:
        block = blocks[finding.cell]
        start, end = block.line_starts[finding.line - 1 : finding.line + 1]
        at = start + finding.column - 1
        before, after = block.text[max(start, at - _CONTEXT) : at], block.text[at:end][:_CONTEXT]
        found[finding] = before.replace("\t", "    "), after.replace("\t", "    ").rstrip()
    return found


def for_a_person(result: Result, project: Project) -> Iterator[str]:
    """The text format on a terminal: in colour, with the source, and with what `--fix` can mend."""
    shown = _in_order(result)
    for finding, following in zip(shown, [*shown[1:], None], strict=False):
        mark = f" {paint('[*]', 'aside')}" if finding in result.mendable else ""
        yield f"{paint(printable(where(finding)), 'bold')}{mark} {printable(_message(finding))}"
        if following and following[:4] == finding[:4]:
            continue
        before, after = map(printable, result.excerpts[finding])
        number = str(finding.line)
        width = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in before)
        word = re.match(r"[\w.]*", after)
        caret = paint("^" * max(len(word[0]) if word else 0, 1), _level(finding))
        yield f"{paint(f'  {number} |', 'aside')} {before}{after}"
        yield f"{paint('  ' + ' ' * len(number) + ' |', 'aside')} {' ' * width}{caret}"
    yield from _note_lines(result)
    yield from summary(result, project)
    if result.mendable:
        yield f"{paint('[*]', 'aside')} --fix can mend {len(result.mendable)} of them."


def _versions(releases: int) -> list[str]:
    return [release.jax for release in surface.among(releases, surface.RELEASES)]


def _place(finding: Finding | Note) -> dict[str, object]:
    cell = {"cell": finding.cell} if finding.cell else {}
    return {"path": str(finding.path), **cell, "line": finding.line, "column": finding.column}


def as_json(result: Result, project: Project) -> Iterator[str]:
    findings = result.findings
    versions = {mask: _versions(mask) for mask in {finding.releases for finding in findings}}
    rows = [
        {
            **_place(finding),
            "name": finding.name,
            "problem": finding.problem,
            "releases": versions[finding.releases],
            "replacement": finding.advice.replacement,
        }
        for finding in findings
    ]
    clean = _versions(_clean(findings, project))
    document: dict[str, Any] = {"findings": rows, "clean_releases": clean}
    if result.notes:
        document["notes"] = [
            {**_place(first), "since": first.change.since, "message": _note([first, *others])}
            for first, *others in result.notes.values()
        ]
    if project.other_cells:
        document["cells_in_other_languages"] = project.other_cells
    if project.skipped:
        document["skipped"] = [{"path": str(p), "reason": why} for p, why in project.skipped]
    if result.gates is not None:
        for key, problem in ("gates", "gate"), ("private", "private"):
            listed = (x for x in result.gates if x.problem == problem)
            document[key] = [{**_place(x), "replacement": x.advice.replacement} for x in listed]
    yield json.dumps(document).replace("##[", r"#\u0023[")  # GitHub would obey it in a log.


def _from_the_root(path: Path) -> Path:
    """GitHub takes a path from the top of the repository, wherever the command was run."""
    whole = Path(os.path.abspath(path))
    roots = (folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists())
    root = next(roots, None)
    return whole.relative_to(root) if root and whole.is_relative_to(root) else path


def _annotation(level: str, path: Path, position: str, message: str) -> str:
    def escaped(text: str, special: str) -> str:
        return printable(text.translate({ord(c): f"%{ord(c):02X}" for c in special}))

    file, message = escaped(_from_the_root(path).as_posix(), "%\r\n:,"), escaped(message, "%\r\n")
    return f"::{level} file={file}{position},title=jaxcompat::{message}"


def as_github(result: Result, project: Project) -> Iterator[str]:
    found = set(result.findings)
    shown: list[tuple[Finding | Note, str, str]] = [
        (x, _level(x) if x in found else "notice", _message(x)) for x in _in_order(result)
    ]
    shown += [(notes[0], "notice", _note(notes)) for notes in result.notes.values()]
    for one, level, message in shown:
        position = f",line={one.line},col={one.column}"
        if one.cell:  # GitHub counts the lines of the JSON.
            position, message = "", f"Cell {one.cell}, line {one.line}: {message}"
        yield _annotation(level, one.path, position, message)
    for path, reason in project.skipped:
        yield _annotation("error", path, "", f"Not checked: {reason}")
    yield from summary(result, project)


FORMATS = {"text": as_text, "json": as_json, "github": as_github}
