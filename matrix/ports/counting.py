"""Count a library's version gates and private JAX imports. docs/porting.md says what counts.

`python -m matrix.ports.counting FOLDER` lists them.
"""

from __future__ import annotations

import ast
import re
import sys
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis import gates
from jaxcompat_cli.analysis.project import Project

_PRIVATE = re.compile(r"\b(jax\._src|jaxlib\._)")


class Count(NamedTuple):
    """Each as `file:line`."""

    gates: list[str]
    private: list[str]


def count(package: Path) -> Count:
    """Tests that lie inside the package are no library code, and are passed over."""
    project = Project([package], specifier="", exclude=["*_test.py", "test_*.py", "conftest.py"])
    found = Count([], [])
    for source, uses, releases in project.scan():
        file = source.path.relative_to(package.parent).as_posix()
        review = gates.review(source.path, uses, releases, project.neighbours)
        gate_lines = {finding.line for finding in (*review.needless, *review.remaining)}
        nodes = (node for block in source.blocks for node in ast.walk(block.tree))
        private_lines = {node.lineno for node in nodes if _is_private(node)}
        for places, lines in zip(found, [gate_lines, private_lines], strict=True):
            places += [f"{file}:{line}" for line in sorted(lines)]
    return found


def _is_private(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return bool(_PRIVATE.match(ast.unparse(node)))
    if isinstance(node, ast.Call):  # `import_module`, or code that writes code
        texts = (arg.value for arg in node.args if isinstance(arg, ast.Constant))
        return any(isinstance(text, str) and _PRIVATE.search(text) for text in texts)
    if isinstance(node, ast.Import | ast.ImportFrom):
        module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        return any(_PRIVATE.match(module + alias.name) for alias in node.names)
    return False


if __name__ == "__main__":
    for label, places in count(Path(sys.argv[1]).resolve())._asdict().items():
        print(f"{label}: {len(places)}", *places, sep="\n  ")
