"""Run a script or a module that was written for an older JAX, unchanged."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.terminal import note

LAUNCH = Path(__file__).parents[1] / "launch.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--report | --jax RELEASE] (SCRIPT | -m MODULE) [ARG ...]"
    parser.epilog = "The exit status is the program's."
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--jax", metavar="RELEASE", help="run on this real release, in a cached environment"
    )
    how.add_argument(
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
    if args.jax is not None:
        command, variables = _on_release(args.jax, program, args.m)
    else:
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        modes = "report" if args.report else "quiet", "module" if args.m else "script"
        command, variables = [sys.executable, *flags, str(LAUNCH), *modes, *program], {**os.environ}
    if os.name == "nt":  # There, `exec` does not wait for the program.
        return subprocess.call(command, env=variables)
    os.execve(command[0], command, variables)


def _on_release(jax: str, program: list[str], is_module: bool) -> tuple[list[str], dict[str, str]]:
    # Imported here, because a plain `run` needs none of it, and must start quickly.
    from jaxcompat_cli.environments import building, projects
    from jaxcompat_cli.environments.processes import Processes
    from jaxcompat_cli.files import requirements

    release, start = requirements.one_release(jax), Path() if is_module else Path(program[0])
    if not start.exists():
        raise CommandError(f"No such file or folder: {start}")
    try:
        environment = building.Builder(projects.needs_of(start), Processes()).environment(release)
    except (CommandError, OSError, KeyboardInterrupt) as error:
        for line in str(error).splitlines():
            note(line)
        raise CommandError(f"JAX {release.jax} was not installed, so nothing was run.") from None
    mode = ["-m"] if is_module else ["--"]
    return [str(environment.python), *mode, *program], environment.variables()
