"""Run this project's tests on several JAX releases."""

from __future__ import annotations

import argparse
import math
import shutil
from pathlib import Path

from jaxcompat_cli.analysis import cover
from jaxcompat_cli.environments import projects
from jaxcompat_cli.errors import CLEAN, COULD_NOT_RUN, FINDINGS, CommandError
from jaxcompat_cli.files import pins, requirements
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.terminal import note
from jaxcompat_cli.testing import summary
from jaxcompat_cli.testing.bisection import bisect
from jaxcompat_cli.testing.running import Runner
from jaxcompat_history.releases import RELEASES

_FORMATS = {"text": summary.as_text, "json": summary.as_json, "markdown": summary.as_markdown}
_TIMEOUT = 3600.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION ...] [-- COMMAND ...]"
    parser.epilog = (
        "The exit status is 0 if all passed, 1 if any failed, and 2 if some could not run."
    )
    add = parser.add_argument
    add("--jax", metavar="SPEC", help="such as '>=0.4.30' (default: the project's own requirement)")
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--all", action="store_true", help="every release, and not only those that differ"
    )
    how.add_argument("--bisect", action="store_true", help="find the first release that differs")
    add("--gpu", action="store_true", help="install CUDA builds, and count only runs on a GPU")
    for flag, what, text in [
        ("--extra", "NAME", "install this extra of the project"),
        ("--group", "NAME", "install this dependency group"),
        ("--with", "REQUIREMENT", "install this too"),
    ]:
        add(flag, metavar=what, action="append", default=[], dest=f"{flag[2:]}s", help=text)
    add("-j", metavar="N", type=int, default=1, dest="jobs", help="releases to run at once")
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=_TIMEOUT,
        help="for one release (default: an hour)",
    )
    add("--format", choices=list(_FORMATS), default="text")
    add("program", metavar="COMMAND", nargs="*", help="what to run (default: pytest)")


def run(args: argparse.Namespace) -> int:
    if args.jobs < 1 or not 0 < args.timeout < math.inf:
        args.parser.error("-j and --timeout take a number above zero")
    if args.gpu and shutil.which("nvidia-smi") is None:
        raise CommandError(
            "There is no NVIDIA GPU here: nvidia-smi is not on the PATH. Leave out --gpu."
        )
    command = args.program or ["python", "-m", "pytest"]
    scripts = (Path(word) for word in command if word.endswith(".py"))
    start = next((x for x in scripts if pins.inline_metadata(x) is not None), Path())
    needs = projects.needs_of(start, args.extras, args.groups)
    needs.rows.extend(projects.from_here(row) for row in args.withs)
    if "pytest" in command[:3]:
        needs.rows.append("pytest")
    releases, declared = _range(start, args.jax)
    runner = Runner(needs, command, gpu=args.gpu, jobs=args.jobs, timeout=args.timeout)
    candidates = [release.jax for release in surface.among(releases, RELEASES)]
    result = summary.Summary([], declared, _arguments_of_a_row(args), candidates, args.bisect)
    try:
        if args.bisect:
            result = result._replace(change=_bisected(runner, releases, start))
        else:
            chosen = releases if args.all else cover.Changes.under(start).worth_testing(releases)
            wanted = surface.among(chosen, RELEASES)
            note(f"Testing on JAX {', '.join(release.jax for release in wanted)}.")
            runner.run(wanted)
    except (KeyboardInterrupt, CommandError) as error:
        result = result._replace(stopped=str(error) or "It was interrupted.")
        for line in f"jaxcompat: {result.stopped}".splitlines():
            note(line)
    if runner.rows or args.format == "json":
        print(_FORMATS[args.format](result._replace(rows=runner.rows)))
    statuses = {row.status for row in runner.rows}
    if "failed" in statuses and not result.stopped:
        return FINDINGS
    return CLEAN if statuses == {"passed"} and not result.stopped else COULD_NOT_RUN


def _range(start: Path, specifier: str | None) -> tuple[int, str]:
    """The releases to choose from, and what the project itself declares."""
    try:
        declared, where = requirements.declared(start)
    except CommandError as error:
        if specifier is None:
            raise
        return requirements.matching(specifier), str(error)
    return declared if specifier is None else requirements.matching(specifier), where


def _bisected(runner: Runner, releases: int, start: Path) -> summary.Change | None:
    if (found := bisect(surface.among(releases, RELEASES), runner.row)) is None:
        return None
    before, after = (row.jax for row in found)
    return summary.Change(before, after, cover.Changes.under(start).between(before, after))


def _arguments_of_a_row(args: argparse.Namespace) -> list[str]:
    arguments = ["--gpu"] if args.gpu else []
    for flag, values in ("--extra", args.extras), ("--group", args.groups), ("--with", args.withs):
        arguments += [f"{flag}={value}" for value in values]
    if args.timeout != _TIMEOUT:
        arguments.append(f"--timeout={args.timeout:g}")
    return [*arguments, "--", *args.program] if args.program else arguments
