"""Run a script or a module that was written for an older JAX, unchanged."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

LAUNCH = Path(__file__).parents[1] / "launch.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--report] (SCRIPT | -m MODULE) [ARG ...]"
    parser.epilog = "The exit status is the program's."
    parser.add_argument(
        "--report", action="store_true", help="at the end, list what each package needed restored"
    )
    parser.add_argument("-m", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument(
        "program", metavar="SCRIPT", nargs=argparse.REMAINDER, help="and then its own arguments"
    )


def run(args: argparse.Namespace) -> int:
    """A new interpreter takes over, so that nothing of this one's shows in the program."""
    program = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not program:
        args.parser.error("name a script, or a module after -m")
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    modes = "report" if args.report else "quiet", "module" if args.m else "script"
    command = [sys.executable, *flags, str(LAUNCH), *modes, *program]
    if os.name == "nt":  # There, `exec` does not wait for the program.
        return subprocess.call(command)
    os.execv(sys.executable, command)
