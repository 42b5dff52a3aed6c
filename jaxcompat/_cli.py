"""The `jaxcompat` command."""

from __future__ import annotations

import argparse
import importlib.metadata
import io
import json
import os
import platform
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jaxcompat
from jaxcompat._adapters import support, versions
from jaxcompat._check import commands, report, surface
from jaxcompat._errors import JaxCompatError


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.command == "check" and args.mode == "diff" and args.format != "text":
        parser.error("--diff prints a patch, so it cannot be combined with --format")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A path may hold anything.
    try:
        status = _run(args)
        sys.stdout.flush()
    except JaxCompatError as error:
        print(f"jaxcompat: {error}", file=sys.stderr)
        return commands.COULD_NOT_RUN
    except BrokenPipeError:  # `| head` has seen enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return commands.COULD_NOT_RUN
    except Exception:  # Python would exit with 1, which means findings.
        traceback.print_exc()
        return commands.COULD_NOT_RUN
    return status


def _run(args: argparse.Namespace) -> int:
    if args.command == "check":
        return commands.check(args.paths, args.jax, args.format, args.mode)
    if args.command == "matrix":
        return commands.matrix(args.paths, args.jax)
    if args.command == "api":
        return commands.api(args.name)
    facts = _info()
    print(json.dumps(facts, indent=2) if args.json else _info_text(facts))
    return commands.CLEAN


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxcompat", description=jaxcompat.__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=purpose, description=purpose, epilog=epilog)

    info = command("info", "Show the versions here and what the probes found, for a bug report.")
    info.add_argument("--json", action="store_true", help="print JSON")

    api = command("api", "Show where a JAX name has lived, and what to use now.")
    api.add_argument("name", metavar="NAME", help="such as jax.core.ClosedJaxpr or jnp.clip")

    check = command(
        "check",
        "Find JAX names and keywords that are missing or deprecated in some release.",
        f"{report.LIMITS} Exit status: 0 clean, 1 findings, 2 could not run.",
    )
    matrix = command("matrix", "Print, as JSON, the fewest JAX releases worth testing on.")
    for scans in check, matrix:
        scans.add_argument(
            "paths", metavar="PATH", nargs="+", type=Path, help="a file, a notebook or a folder"
        )
        scans.add_argument(
            "--jax",
            metavar="SPEC",
            help="such as '>=0.4.30' (default: the requirement in pyproject.toml, else all)",
        )
    check.add_argument("--format", choices=report.FORMATS, default="text")
    modes = check.add_mutually_exclusive_group()
    for mode, purpose in ("fix", "rewrite what has a drop-in"), ("diff", "print that as a patch"):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=purpose)
    return parser


def _info() -> dict[str, Any]:
    try:
        own_version = importlib.metadata.version("jaxcompat")
    except importlib.metadata.PackageNotFoundError:
        own_version = "not installed"
    return {
        "jaxcompat": own_version,
        "jax": str(jaxcompat.jax_version),
        "jaxlib": str(versions.jaxlib_version),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "tested": any(release.jax == str(jaxcompat.jax_version) for release in surface.RELEASES),
        "features": jaxcompat.features._asdict(),
        "support": support.feature_support(),
    }


def _info_text(facts: dict[str, Any]) -> str:
    matrix = f"the tested matrix, {surface.describe(surface.EVERY)}"
    jax = f"{facts['jax']} ({'in' if facts['tested'] else 'not in'} {matrix})"
    rows = {key: value for key, value in facts.items() if isinstance(value, str)} | {"jax": jax}
    lines = [f"{key:<11}{value}" for key, value in rows.items()]
    for heading in "features", "support":
        width = max(map(len, facts[heading])) + 2
        lines += ["", heading, *(f"  {k:<{width}}{v}" for k, v in facts[heading].items())]
    return "\n".join(lines)
