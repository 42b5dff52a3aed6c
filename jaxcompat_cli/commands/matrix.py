"""Print, as JSON, the JAX releases that are worth testing on."""

from __future__ import annotations

import argparse
import json

from jaxcompat_cli import options, report
from jaxcompat_cli.analysis import cover
from jaxcompat_cli.errors import CLEAN, COULD_NOT_RUN, CommandError
from jaxcompat_cli.recorded import surface


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)


def run(args: argparse.Namespace) -> int:
    project = options.project(args)
    if not project.releases:
        reasons = "; ".join(project.reasons)
        raise CommandError(f"No release meets every requirement ({reasons}). Pass --jax.")
    chosen = surface.among(cover.Changes(project).worth_testing(project.releases), surface.RELEASES)
    report.name_the_skipped(project)
    print(json.dumps([release._asdict() for release in chosen]))
    return COULD_NOT_RUN if project.skipped else CLEAN
