"""Print findings for a person, for a program or for GitHub."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.analysis.project import Project
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.terminal import note

LIMITS = "This check sees names and keywords, not changes of behaviour: run your tests too."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def name_the_skipped(project: Project) -> None:
    for path, reason in project.skipped:
        note(f"{path}: not checked: {reason}")


def where(finding: Finding) -> str:
    cell = f" cell {finding.cell}:" if finding.cell else ""
    return f"{finding.path}:{finding.line}:{finding.column}:{cell}"


def _message(finding: Finding) -> str:
    what = f"does not accept `{finding.keyword}`" if finding.keyword else f"is {finding.problem}"
    replacement, caveat = finding.advice
    cure = replacement and f"{'Consider' if caveat else 'Use'} {replacement}."
    fact = f"{finding.name} {what} in {surface.describe(finding.releases)}."
    return " ".join(filter(None, [fact, cure, caveat]))


def _clean(findings: Sequence[Finding], project: Project) -> int:
    clean = project.releases
    for finding in findings:
        clean &= ~finding.releases
    return clean


def summary(findings: Sequence[Finding], project: Project) -> Iterator[str]:
    yield (
        f"{counted(len(findings), 'finding')} in {counted(project.count, 'file')}, against JAX "
        f"{surface.describe(project.releases)} ({'; '.join(project.reasons)})."
    )
    unread = len({path for path, _ in project.skipped})
    aside = f" That leaves out {counted(unread, 'file')} not checked in full." if unread else ""
    yield f"Releases with no finding: {surface.describe(_clean(findings, project))}.{aside}"
    yield LIMITS


def lines(findings: Sequence[Finding]) -> Iterator[str]:
    return (f"{where(finding)} {_message(finding)}" for finding in findings)


def as_text(findings: Sequence[Finding], project: Project) -> Iterator[str]:
    yield from lines(findings)
    yield from summary(findings, project)


def _versions(releases: int) -> list[str]:
    return [release.jax for release in surface.among(releases, surface.RELEASES)]


def as_json(findings: Sequence[Finding], project: Project) -> Iterator[str]:
    versions = {mask: _versions(mask) for mask in {finding.releases for finding in findings}}
    rows = [
        {
            "path": str(finding.path),
            **({"cell": finding.cell} if finding.cell else {}),
            "line": finding.line,
            "column": finding.column,
            "name": finding.name,
            "problem": finding.problem,
            "releases": versions[finding.releases],
            "replacement": finding.advice.replacement,
        }
        for finding in findings
    ]
    clean = _versions(_clean(findings, project))
    document: dict[str, Any] = {"findings": rows, "clean_releases": clean}
    if project.skipped:
        document["skipped"] = [{"path": str(p), "reason": why} for p, why in project.skipped]
    yield json.dumps(document)


def _annotation(level: str, path: Path, position: str, message: str) -> str:
    def escaped(text: str, special: str) -> str:
        return text.translate({ord(c): f"%{ord(c):02X}" for c in special})

    file, message = escaped(path.as_posix(), "%\r\n:,"), escaped(message, "%\r\n")
    return f"::{level} file={file}{position},title=jaxcompat::{message}"


def as_github(findings: Sequence[Finding], project: Project) -> Iterator[str]:
    for finding in findings:
        level = "warning" if finding.problem == "deprecated" else "error"
        position, message = f",line={finding.line},col={finding.column}", _message(finding)
        if finding.cell:  # GitHub counts the lines of the JSON.
            position, message = "", f"Cell {finding.cell}, line {finding.line}: {message}"
        yield _annotation(level, finding.path, position, message)
    for path, reason in project.skipped:
        yield _annotation("error", path, "", f"Not checked: {reason}")
    yield from summary(findings, project)


FORMATS = {"text": as_text, "json": as_json, "github": as_github}
