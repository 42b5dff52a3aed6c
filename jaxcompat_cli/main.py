"""Read the command line, and hand it to a module of `commands`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from jaxcompat_cli.errors import COULD_NOT_RUN, CommandError, our_fault
from jaxcompat_cli.terminal import note, printable
from jaxcompat_cli.version import own_version


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv[0] if argv else "").parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A path may hold anything.
    before = signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # It cleans up as Ctrl-C does.
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except CommandError as error:
        note(f"jaxcompat: {error}")
        return COULD_NOT_RUN
    except BrokenPipeError:  # `| head` has seen enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        note("jaxcompat: interrupted.")
        return COULD_NOT_RUN
    except Exception as error:  # Python would exit with 1, which means findings.
        note(f"{our_fault(error)}.")
        return COULD_NOT_RUN
    finally:
        signal.signal(signal.SIGTERM, before)
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It may quote the name of a file.


def _parser(first_word: str) -> argparse.ArgumentParser:
    """If the first word names a command, no other command is imported."""
    purpose = "Find and mend what breaks between JAX releases."
    parser = _Parser(prog="jaxcompat", description=purpose)
    parser.add_argument("--version", action="version", version=f"jaxcompat {own_version()}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    names = sorted(file.stem for file in Path(__file__).with_name("commands").glob("[a-z]*.py"))
    for name in [first_word] if first_word in names else names:
        module = importlib.import_module(f"jaxcompat_cli.commands.{name}")
        purpose = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(run=module.run, parser=subparser)
        module.add_arguments(subparser)
    return parser
