"""Say what is wrong with this environment's JAX, and which releases suit its packages."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

from jaxcompat_cli.errors import CLEAN, COULD_NOT_RUN, FINDINGS
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.terminal import note, printable

_LIMITS = "This sees names and keywords, not changes of behaviour: run your program too."
_COVERAGE = {
    "restored": "restored by run",
    "imports": "imports under run, raises on use",
    "no": "not covered by run",
    None: "",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{_LIMITS} Exit status: 0 all is well, 1 findings, 2 could not run."
    parser.add_argument(
        "packages",
        metavar="PACKAGE",
        nargs="*",
        help="an installed package (default: all that need JAX)",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> int:
    from jaxcompat_cli.doctor.diagnosis import diagnose  # slow to import, and `--help` loads this

    facts = diagnose(args.packages)
    for reason in facts["unread"]:
        note(f"not checked: {reason}")
    lines = map(printable, _lines(facts))
    print(json.dumps(facts, indent=2) if args.format == "json" else "\n".join(lines))
    if facts["install"] or facts["problems"] or facts["breaks"]:
        return FINDINGS
    return COULD_NOT_RUN if facts["unread"] else CLEAN


def _in_words(versions: Sequence[str]) -> str:
    return surface.describe(surface.mask_of(r.jax in versions for r in surface.RELEASES))


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(["", *map(str.ljust, row, widths)]).rstrip()


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield ", ".join(f"{name} {version}" for name, version in facts["environment"].items())
    if facts["problems"]:
        yield from ["", "Problems", *(f"  {problem}" for problem in facts["problems"])]
    if packages := facts["packages"]:
        yield from ["", "Packages, and the JAX releases that suit each with its dependencies"]
        yield from _table(
            [(f"{p['name']} {p['version']}", _in_words(p["suits"])) for p in packages]
        )
    for at_import, heading in (
        (True, "as a module is imported"),
        (False, "when the code is reached"),
    ):
        if some := [one for one in facts["breaks"] if one["at_import"] == at_import]:
            yield from ["", f"Breaks on JAX {facts['checked_against']} {heading}"]
            yield from _table(list(map(_row, some)))
    yield ""
    yield from _verdict(facts)


def _row(one: dict[str, Any]) -> tuple[str, ...]:
    call = (
        f"({one['keyword']}=)"
        if one["keyword"]
        else ("(...)" if one["problem"] != "missing" else "")
    )
    more = f" and {one['places'] - 1} more" if one["places"] > 1 else ""
    where = f"{one['path'].rpartition('site-packages/')[2]}:{one['line']}{more}"
    return one["package"], one["name"] + call, _COVERAGE[one["run"]], where


def _verdict(facts: dict[str, Any]) -> Iterator[str]:
    if not facts["packages"]:
        yield "No installed package needs JAX."
    elif facts["suits"]:
        yield f"JAX {_in_words(facts['suits'])} suits every package."
    else:
        yield "No JAX release suits every package."
    answers = [one["run"] for one in facts["breaks"]]
    if "restored" in answers and None not in answers:
        restored = f"{answers.count('restored')} of these {len(answers)} breaks"
        yield f"To stay on this JAX, try `jaxcompat run`: it restores {restored}."
    if facts["packages"]:
        yield _LIMITS
    if facts["install"]:
        if facts["recommended"] not in facts["suits"]:
            python = f" on Python {facts['environment']['python']}" if facts["suits"] else ""
            yield f"The closest that installs{python} is JAX {facts['recommended']}."
        yield f"To install JAX {facts['recommended']} with the dependencies of its day:"
        yield f"  {facts['install']}"
    elif not facts["problems"] and not facts["breaks"]:
        yield "Nothing needs to change."
