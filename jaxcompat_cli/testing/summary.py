"""Say what came of a run, as text, JSON or Markdown. It speaks only of releases that were run."""

from __future__ import annotations

import itertools
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxcompat_cli.report import counted
from jaxcompat_cli.terminal import printable
from jaxcompat_cli.testing.running import Row
from jaxcompat_history.releases import RELEASES, numbers


class Change(NamedTuple):
    """What a bisection found."""

    last_alike: str
    first_different: str
    changed: list[str]  # Among the things that the project uses.


class Summary(NamedTuple):
    rows: list[Row]
    declared: str  # The project's own range, and where it says so.
    arguments: Sequence[str]  # Those that a row is run again with, beside `--jax`.
    candidates: Sequence[str]  # The releases in the range that was asked for.
    was_bisected: bool = False
    change: Change | None = None
    stopped: str | None = None  # Why the run ended early, if it did.

    def rerun(self, row: Row) -> str:
        return shlex.join(["jaxcompat", "test", "--jax", row.jax, *self.arguments])

    @property
    def failures(self) -> dict[str, str]:
        """Each failing test, with its range."""
        ran = [row for row in self.rows if row.status != "not installed"]
        failed = [set(row.failed) for row in ran]
        tests = dict.fromkeys(test for row in ran for test in row.failed)
        return {test: _range(ran, [test in found for found in failed]) for test in tests}

    @property
    def passing(self) -> list[Row]:
        """The longest unbroken run of releases that passed, and of equal ones the newest."""
        groups = itertools.groupby(self.rows, lambda row: row.status == "passed")
        runs = [list(group) for has_passed, group in groups if has_passed]
        return max(reversed(runs), key=lambda rows: len(_spanned(rows)), default=[])

    @property
    def requirement(self) -> str | None:
        if not (rows := self.passing):
            return None
        first, last = rows[0].jax, rows[-1].jax
        if first == last != RELEASES[-1].jax:
            return f"jax=={first}"
        bounds = [f">={first}"] if last == RELEASES[-1].jax else [f">={first}", f"<={last}"]
        left_out = [f"!={jax}" for jax in _spanned(rows) if jax not in self.candidates]
        return "jax" + ",".join(bounds + left_out)


def _spanned(rows: list[Row]) -> list[str]:
    """The releases from the first of these to the last."""
    first, last = numbers(rows[0].jax), numbers(rows[-1].jax)
    return [release.jax for release in RELEASES if first <= numbers(release.jax) <= last]


def _range(rows: list[Row], fails: list[bool]) -> str:
    failing = list(itertools.compress((row.jax for row in rows), fails))
    if len(rows) > 1 and all(fails):
        return "fails on all that were run"
    if len(rows) > 1 and fails == sorted(fails):
        return f"fails from {failing[0]}"
    if len(failing) > 1 and fails == sorted(fails, reverse=True):
        return f"fails through {failing[-1]}"
    return f"fails on {', '.join(failing)}"


def as_json(summary: Summary) -> str:
    rows = summary.rows
    return json.dumps(
        {
            "releases": [row._asdict() | {"rerun": summary.rerun(row)} for row in rows],
            "first_failing": next((row.jax for row in rows if row.status == "failed"), None),
            "failures": summary.failures,
            "declared": summary.declared,
            "passed": summary.requirement,
            "bisection": summary.change._asdict() if summary.change else None,
            "stopped": summary.stopped,
        },
        indent=2,
    )


def _cells(row: Row) -> list[str]:
    counts = [f"{len(row.failed)} failed"] if row.failed else []
    if row.passed:
        counts.append(f"{row.passed} passed")
    return [row.jax, row.python or "", row.status, ", ".join(counts), f"{row.seconds:.0f} s"]


_HEAD = ["JAX", "Python", "Result", "Tests", "Time"]


def _sections(summary: Summary) -> Iterator[tuple[str, list[str]]]:
    """Each is a sentence of ours, and lines that may hold a user's text."""
    for row in summary.rows:
        if row.reason:
            verb = "failed" if row.status == "failed" else "was not installed"
            yield f"JAX {row.jax} {verb}:", row.reason.splitlines()
    if failures := summary.failures:
        yield "Failing tests:", [f"{test}  {where}" for test, where in failures.items()]
    if (change := summary.change) is not None:
        found = f"After {change.last_alike}, the first that differs is {change.first_different}."
        if change.changed:
            yield f"{found} Of what the project uses, this changed:", change.changed
        else:
            yield f"{found} Nothing that the project names is recorded to have changed there.", []
    elif summary.was_bisected and not summary.stopped:
        yield "The oldest and the newest that install are alike, so there is nothing to bisect.", []
    yield "Declared:", [summary.declared]
    if rows := summary.passing:
        run, width = len(rows), len({*_spanned(rows)} & {*summary.candidates})
        how = counted(width, "release") if run == width else f"{run} of its {width} releases"
        yield f"The range that passed, with {how} run:", [json.dumps(summary.requirement)]
    else:
        yield "No release passed.", []
    if bad := next((row for row in summary.rows if row.status != "passed"), None):
        yield (
            f"The log of JAX {bad.jax}, and how to run it again:",
            [str(bad.log), summary.rerun(bad)],
        )
    if summary.stopped:
        yield "The run ended early:", summary.stopped.splitlines()


def as_text(summary: Summary) -> str:
    table = [_HEAD, *map(_cells, summary.rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    for sentence, quoted in _sections(summary):
        lines += "", sentence, *(printable(f"  {line}") for line in quoted)
    return "\n".join(lines)


def as_markdown(summary: Summary) -> str:
    table = [_HEAD, ["---"] * len(_HEAD), *map(_cells, summary.rows)]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    for sentence, quoted in _sections(summary):
        lines += "", sentence
        if quoted:
            text = "\n".join(map(printable, quoted))
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            lines += "", f"{fence}text", text, fence
    return "\n".join(lines)
