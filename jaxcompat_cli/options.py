"""The arguments with which `check` and `matrix` choose files and releases."""

from __future__ import annotations

import argparse
from pathlib import Path

from jaxcompat_cli.analysis.project import Project


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="a file, a notebook or a folder"
    )
    parser.add_argument(
        "--jax",
        metavar="SPEC",
        help="such as '>=0.4.30' (default: the requirement in pyproject.toml, else all)",
    )


def project(args: argparse.Namespace) -> Project:
    return Project(args.paths, args.jax)
