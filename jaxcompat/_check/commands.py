"""`check`, `matrix` and `api`. Each gives its exit status."""

from __future__ import annotations

import difflib
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxcompat._check import cover, findings, fix, history, report, surface
from jaxcompat._check.findings import Finding
from jaxcompat._check.project import Project
from jaxcompat._check.sources import Source, Unreadable
from jaxcompat._errors import InvalidValueError

CLEAN, FINDINGS, COULD_NOT_RUN = 0, 1, 2


def _note(text: str) -> None:
    print(text, file=sys.stderr)


def _name_the_skipped(project: Project) -> None:
    for path, reason in project.skipped:
        _note(f"{path}: not checked: {reason}")


def check(paths: Sequence[Path], specifier: str | None, style: str, mode: str | None) -> int:
    """`mode` is None, "fix" or "diff"."""
    project = Project(paths, specifier)
    left: list[Finding] = []
    mended: list[Finding] = []
    unwritten = False
    for source, uses, releases in project.scan():
        found = findings.collect(source.path, uses, releases)
        remaining = list(found)
        if mode and found:
            try:
                edited, done = fix.fix(source, uses, found, releases)
                if done and mode == "fix":
                    uses = project.scanner.scan(edited)
                    source.replace_with(edited)
                    remaining = list(findings.collect(source.path, uses, releases))
                elif done:
                    _print_diff(source, edited)
                    remaining = sorted(found.keys() - done)
                mended += done
            except (OSError, Unreadable) as error:
                _note(f"{source.path}: not fixed: {getattr(error, 'strerror', None) or error}")
                unwritten = True
        left += remaining

    _name_the_skipped(project)
    if mode:
        _tell_of_fixes(mended, len(left), "Fixed" if mode == "fix" else "Would fix")
    if mode == "diff":
        _note("\n".join([*report.lines(left), *report.summary(left + mended, project)]))
    else:
        print("\n".join(report.FORMATS[style](left, project)))
    if unwritten:
        return COULD_NOT_RUN
    if left or (mode == "diff" and mended):
        return FINDINGS
    return COULD_NOT_RUN if project.skipped else CLEAN


def _tell_of_fixes(mended: list[Finding], left: int, verb: str) -> None:
    changes = {(report.where(f), f.name, f.advice): None for f in mended}
    for where, name, (replacement, caveat) in changes:
        _note(f"{where} {name} -> {'no longer imported' if caveat else replacement}")
    _note(f"{verb} {report.counted(len(mended), 'finding')}, leaving {left}.")
    if any(not caveat and f"{new}".startswith("jaxcompat.") for _, _, (new, caveat) in changes):
        _note("The new code imports jaxcompat: add it to the project's dependencies.")


def _print_diff(old: Source, new: Source) -> None:
    """In the file's own bytes, so that `patch` applies it whatever the encoding and line ends."""
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", source.data) for source in (old, new))
    name = bytes(old.path) + b"\t" * (" " in str(old.path))
    sys.stdout.flush()
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
        ending = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        sys.stdout.buffer.write(line + ending)
    sys.stdout.buffer.flush()


def matrix(paths: Sequence[Path], specifier: str | None) -> int:
    project = Project(paths, specifier)
    if not project.releases:
        reasons = "; ".join(project.reasons)
        raise InvalidValueError(f"No release meets every requirement ({reasons}). Pass --jax.")
    divisions = {mask for _, uses, _ in project.scan() for mask in cover.divisions(uses)}
    chosen = surface.among(cover.fewest(divisions, project.releases), surface.RELEASES)
    _name_the_skipped(project)
    print(json.dumps([release._asdict() for release in chosen]))
    return COULD_NOT_RUN if project.skipped else CLEAN


def api(name: str) -> int:
    print("\n".join(history.tell(name)))
    return CLEAN
