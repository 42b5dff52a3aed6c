"""Count a library's version gates and private JAX imports. docs/porting.md says what counts.

`python -m matrix.ports.counting FOLDER` lists them.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis import gates, private
from jaxcompat_cli.analysis.project import Project


class Count(NamedTuple):
    """Each as `file:line`."""

    gates: list[str]
    private: list[str]


def count(package: Path) -> Count:
    """Tests that lie inside the package are no library code, and are passed over."""
    project = Project([package], specifier="")
    found = Count([], [])
    for source, uses, releases in project.scan():
        if re.fullmatch(r".*_test|test_.*|conftest", source.path.stem):
            continue
        file = source.path.relative_to(package.parent).as_posix()
        review = gates.review(source.path, uses, releases, project.neighbours)
        gate_lines = {
            finding.line for finding in (*review.needless, *review.branches, *review.remaining)
        }
        private_lines = {finding.line for finding in private.places(source.path, uses)}
        for places, lines in zip(found, [gate_lines, private_lines], strict=True):
            places += [f"{file}:{line}" for line in sorted(lines)]
    return found


if __name__ == "__main__":
    for label, places in count(Path(sys.argv[1]).resolve())._asdict().items():
        print(f"{label}: {len(places)}", *places, sep="\n  ")
