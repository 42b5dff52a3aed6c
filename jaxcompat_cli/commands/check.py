"""Find JAX names and keywords that are missing or deprecated in some release."""

from __future__ import annotations

import argparse
import difflib
import re
import sys

from jaxcompat_cli import options, report
from jaxcompat_cli.analysis import findings
from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.errors import CLEAN, COULD_NOT_RUN, FINDINGS
from jaxcompat_cli.files.sources import Source, Unreadable
from jaxcompat_cli.fixes import fix
from jaxcompat_cli.terminal import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{report.LIMITS} Exit status: 0 clean, 1 findings, 2 could not run."
    options.add_project(parser)
    parser.add_argument("--format", choices=report.FORMATS, default="text")
    modes = parser.add_mutually_exclusive_group()
    for mode, purpose in ("fix", "rewrite what has a drop-in"), ("diff", "print that as a patch"):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=purpose)


def run(args: argparse.Namespace) -> int:
    mode, style = args.mode, args.format
    if mode == "diff" and style != "text":
        args.parser.error("--diff prints a patch, so it cannot be combined with --format")
    project = options.project(args)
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
                note(f"{source.path}: not fixed: {getattr(error, 'strerror', None) or error}")
                unwritten = True
        left += remaining

    report.name_the_skipped(project)
    if mode:
        _tell_of_fixes(mended, len(left), "Fixed" if mode == "fix" else "Would fix")
    if mode == "diff":
        for line in [*report.lines(left), *report.summary(left + mended, project)]:
            note(line)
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
        note(f"{where} {name} -> {'no longer imported' if caveat else replacement}")
    note(f"{verb} {report.counted(len(mended), 'finding')}, leaving {left}.")
    if any(not caveat and f"{new}".startswith("jaxcompat.") for _, _, (new, caveat) in changes):
        note("The new code imports jaxcompat: add it to the project's dependencies.")


def _print_diff(old: Source, new: Source) -> None:
    """In the file's own bytes, so that `patch` applies it whatever the encoding and line ends."""
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", source.data) for source in (old, new))
    name = bytes(old.path) + b"\t" * (" " in str(old.path))
    sys.stdout.flush()
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
        ending = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        sys.stdout.buffer.write(line + ending)
    sys.stdout.buffer.flush()
