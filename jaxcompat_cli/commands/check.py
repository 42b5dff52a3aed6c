"""Find what is missing, deprecated or changed in some JAX release."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from jaxcompat_cli import options, report
from jaxcompat_cli.analysis import behaviours, findings, gates, private
from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.analysis.project import Project
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.errors import CLEAN, COULD_NOT_RUN, FINDINGS, our_fault
from jaxcompat_cli.files.blocks import Unreadable
from jaxcompat_cli.files.sources import Source
from jaxcompat_cli.fixes import editing, fix, patch
from jaxcompat_cli.terminal import note, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{report.LIMITS} Exit status: 0 clean, 1 findings, 2 could not run."
    options.add_project(parser)
    parser.add_argument("--format", choices=report.FORMATS, default="text")
    parser.add_argument(
        "--gates", action="store_true", help="also find version gates and private imports"
    )
    parser.add_argument(
        "--strict", action="store_true", help="count a note on a change of behaviour as a finding"
    )
    modes = parser.add_mutually_exclusive_group()
    for mode, purpose in ("fix", "rewrite what has a drop-in"), ("diff", "print that as a patch"):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=purpose)


def run(args: argparse.Namespace) -> int:
    if args.mode == "diff" and args.format != "text":
        args.parser.error("--diff prints a patch, so it cannot be combined with --format")
    project = options.project(args, will_write=args.mode == "fix")
    is_for_a_person = args.format == "text" and args.mode != "diff" and sys.stdout.isatty()
    check = _Check(project, args.mode, args.gates, is_for_a_person)
    try:
        for source, uses, releases in project.scan():
            check.file(source, uses, releases)
    except BaseException:
        for path in check.changed_files():
            note(f"{path} was changed before the run stopped.")
        raise
    result, mended = check.result, check.mended

    report.name_the_skipped(project)
    if args.mode:
        _tell_of_fixes(mended, len(result.findings), "Fixed" if args.mode == "fix" else "Would fix")
    if args.mode == "diff":
        for line in [
            *report.lines(result),
            *report.summary(result._replace(findings=[*result.findings, *mended]), project),
        ]:
            note(line)
    else:
        show = report.for_a_person if is_for_a_person else report.FORMATS[args.format]
        print("\n".join(show(result, project)))
    if check.failed_to_write:
        return COULD_NOT_RUN
    if result.findings or (args.mode == "diff" and mended) or (args.strict and result.notes):
        return FINDINGS
    return COULD_NOT_RUN if project.skipped else CLEAN


class _Check:
    """One run. `mode` is None, "fix" or "diff"."""

    def __init__(
        self, project: Project, mode: str | None, with_gates: bool, is_for_a_person: bool
    ) -> None:
        self.project = project
        self.mode = mode
        self.with_gates = with_gates
        self.is_for_a_person = is_for_a_person
        self.result = report.Result([], [] if with_gates else None, {}, set(), {})
        self.mended: dict[Finding, str] = {}
        self.failed_to_write = False
        self._written: dict[Path, int] = {}  # each file that a fix was begun on, with its hash

    def changed_files(self) -> list[Path]:
        return [path for path, old in self._written.items() if hash(path.read_bytes()) != old]

    def file(self, source: Source, uses: Uses, releases: int) -> None:
        job, remaining = self._survey(source, uses, releases)
        if job.findings and (self.mode or self.is_for_a_person):
            try:
                job, remaining = self._mend(job, remaining)
            except BrokenPipeError:
                raise
            except Exception as error:
                if self.mode:
                    is_known = isinstance(error, OSError | Unreadable)
                    reason = getattr(error, "strerror", None) or error
                    note(f"{source.path}: not fixed: {reason if is_known else our_fault(error)}")
                    self.failed_to_write = True
        self.result.findings.extend(sorted(job.findings, key=lambda finding: finding[:4]))
        for found in behaviours.notes(source.path, job.uses):
            if found.divides(releases):
                self.result.notes.setdefault(found.key, []).append(found)
        if self.result.gates is not None:
            self.result.gates.extend(remaining)
        if self.is_for_a_person:
            self.result.excerpts.update(report.excerpts([*job.findings, *remaining], job.source))

    def _mend(self, first: fix.Job, remaining: list[Finding]) -> tuple[fix.Job, list[Finding]]:
        """Gives what is left. A fix may uncover another, as where gates are nested."""
        edited, done = self._fix(first)
        if not self.mode or not done:
            self.result.mendable.update(done)
            return first, remaining
        at_first = dict(done), remaining
        while True:
            job, remaining = self._survey(edited, self.project.scanner.scan(edited), first.releases)
            edited, more = self._fix(job) if self.with_gates and job.findings else (edited, {})
            if not more or edited.data == job.source.data:
                break
            done |= more
        if self.mode == "fix":
            self._written[first.source.path] = hash(first.source.data)
            editing.overwrite(first.source, edited)
        else:  # The file stays as it is, and so do the places of what is left.
            _print_patch(first.source, edited)
            job, remaining = first.without(at_first[0]), at_first[1]
        self.mended.update(done)
        return job, remaining

    def _survey(self, source: Source, uses: Uses, releases: int) -> tuple[fix.Job, list[Finding]]:
        path, neighbours = source.path, self.project.neighbours
        review, remaining = gates.Review({}, {}, []), []
        if self.with_gates:
            uses.failures += [*private.mendable(uses, releases, neighbours)]
            review = gates.review(path, uses, releases, neighbours)
            remaining = sorted(
                [*review.remaining, *private.places(path, uses)], key=lambda x: x[:4]
            )
        found = findings.collect(path, uses, releases, neighbours)
        width = self.project.file(path).line_length
        needless = review.needless, review.branches
        return fix.Job(source, uses, found, *needless, releases, neighbours, width), remaining

    def _fix(self, job: fix.Job) -> tuple[Source, dict[Finding, str]]:
        edited, done = fix.fix(job)
        if done and (protection := self.project.file(job.source.path).protection):
            if self.mode:
                note(f"{job.source.path}: not fixed: {protection}")
            return job.source, {}
        return edited, done


def _tell_of_fixes(mended: dict[Finding, str], left: int, verb: str) -> None:
    changes = {(report.where(f), f.name, f.keyword, new): None for f, new in mended.items()}
    for where, name, keyword, new in changes:
        note(f"{where} {name} `{keyword}` -> {new}" if keyword else f"{where} {name} -> {new}")
    note(f"{verb} {report.counted(len(mended), 'finding')}, leaving {left}.")
    if any(new.startswith("jaxcompat.") for new in mended.values()):
        note("The new code imports jaxcompat: add it to the project's dependencies.")


def _print_patch(old: Source, new: Source) -> None:
    data = b"".join(patch.unified(old, new))
    if sys.stdout.isatty():
        lines = data.decode(errors="backslashreplace").expandtabs().split("\n")[:-1]
        print("\n".join(printable(line.removesuffix("\r")) for line in lines))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
