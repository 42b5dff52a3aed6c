"""Run a script or a module that was written for an older JAX, unchanged."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.launching import hook
from jaxcompat_cli.terminal import note
from jaxcompat_history.releases import RELEASES, numbers, release_to_imitate

LAUNCH = Path(hook.__file__).with_name("launch.py")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [--as RELEASE | --jax RELEASE] [--report] (SCRIPT | -m MODULE) [ARG ...]"
    )
    parser.epilog = "The exit status is the program's."
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--jax", metavar="RELEASE", help="run on this real release, in a cached environment"
    )
    how.add_argument(
        "--as",
        dest="like",
        metavar="RELEASE",
        help="make the installed JAX behave as this release (default: the one that the code suits)",
    )
    parser.add_argument(
        "--report", action="store_true", help="at the end, list what was restored, and what was not"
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
        if args.report:
            args.parser.error("--jax restores nothing, so there is nothing to --report")
        command, variables = _on_release(args.jax, program, args.m)
    else:
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        command = [sys.executable, *flags, str(LAUNCH), "module" if args.m else "script", *program]
        variables = os.environ | {hook.VARIABLE: json.dumps(_plan(args, program[0]))}
    if os.name == "nt":  # There, `exec` does not wait for the program.
        return subprocess.call(command, env=variables)
    os.execve(command[0], command, variables)


def _installed() -> str:
    """Read as text, because to import JAX is slow."""
    spec = find_spec("jax")
    if spec is None or spec.origin is None:
        raise CommandError(
            "JAX is not installed for this Python. Install it, or pass --jax RELEASE."
        )
    text = Path(spec.origin).with_name("version.py").read_text(encoding="utf-8")
    return str(re.findall(r"""(?m)^_version = ['"](\d+(?:\.\d+)*)""", text)[0])


def _plan(args: argparse.Namespace, program: str) -> hook.Plan:
    installed = _installed()
    if not args.m and not os.path.exists(program):
        raise CommandError(f"cannot open {program!r}: No such file or directory")
    if args.like is None:
        from jaxcompat_cli.launching.choice import choose  # `--as` needs none of it.

        release, reason = choose(program, args.m, installed)
    else:
        release, reason = args.like.removeprefix("=="), "--as says so"
        try:
            release_to_imitate(release, numbers(installed))
        except ValueError as error:
            raise CommandError(str(error)) from None
    if release == installed:
        note(f"jaxcompat: running as JAX {release}, the installed one, since {reason}.")
    else:
        exact = max(release, RELEASES[0].jax, key=numbers)
        note(
            f"jaxcompat: running JAX {installed} as {release}, since {reason}. "
            f"For exact results, use `run --jax {exact}`."
        )
    log = ""
    if args.report:
        handle, log = tempfile.mkstemp(prefix="jaxcompat-report-")
        os.close(handle)
    return hook.Plan(sys.prefix, list(numbers(release)), args.like is None, log)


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
