"""The arguments with which `check` and `matrix` choose files and releases."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from jaxcompat_cli.analysis.project import Project
from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import discovery
from jaxcompat_cli.terminal import note


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        default=["."],
        help="a file, a notebook, a folder or an installed package (default: this folder)",
    )
    parser.add_argument(
        "--jax",
        metavar="SPEC",
        help="such as '>=0.4.30' (default: the project's own requirement, else all)",
    )
    parser.add_argument(
        "--exclude",
        metavar="PATTERN",
        action="extend",
        type=lambda text: re.findall(r"(?:\{[^}]*\}|[^,])+", text),
        default=[],
        help="files and folders to pass over, such as 'vendor,*_pb2.py'",
    )


def project(args: argparse.Namespace, will_write: bool = False) -> Project:
    paths = []
    for word in args.paths:
        places = [] if os.path.lexists(word) else discovery.installed(word)
        if places and will_write:
            raise CommandError(
                f"{word} is no path here, but an installed package. "
                f"To rewrite that, give its path: {' '.join(map(str, places))}"
            )
        for place in places:
            note(f"{word} is installed at {place}")
        paths += places or [Path(word)]
    return Project(paths, args.jax, args.exclude)
