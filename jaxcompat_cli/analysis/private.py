"""Where a file reaches JAX's private modules, and which of those uses have a drop-in."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from jaxcompat_cli.analysis.findings import Finding, advise
from jaxcompat_cli.analysis.operations import is_private
from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.syntax import Import, dotted, last_word, module_of
from jaxcompat_cli.recorded import advice, surface
from jaxcompat_cli.recorded.advice import Advice


def mendable(uses: Uses, releases: int, neighbours: Neighbours) -> Iterator[Failure]:
    """Those that no release objects to yet. The others are findings already."""
    failing = {failure.node for failure in uses.failures if failure.releases & releases}
    for use in uses.private:
        is_whole = not use.name.missing & releases and not use.name.is_module
        if use.releases & releases and is_whole and use.node not in failing:
            new, caveat = advise(use, uses, releases, neighbours)
            if new and not caveat and not is_private(new):
                yield use


def places(path: Path, uses: Uses) -> Iterator[Finding]:
    """One for each line that imports a private module, or spells one out."""
    for block in (block for block in uses.blocks if "._" in block.text):
        lines = {node.lineno: (node, name) for node, name in reversed([*_private_in(block)])}
        for line, (node, name) in sorted(lines.items()):
            if line not in block.ignored_lines:
                row = advice.row_for(surface.lookup(name))
                place = path, block.number, line, block.column(line, node.col_offset) + 1
                yield Finding(*place, name, "private", "", 0, Advice(row and row.ours, ""))


def _private_in(block: Block) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    for node in block.parents:
        if isinstance(node, ast.Attribute):
            names = [dotted(node)]
        elif isinstance(node, Import):
            lead = f"{module_of(node, node.names[0])}." * isinstance(node, ast.ImportFrom)
            names = [lead + alias.name for alias in node.names]
        elif isinstance(node, ast.Call) and last_word(node.func) != "getLogger":
            # `import_module`, or code that writes code
            texts = (arg.value for arg in node.args if isinstance(arg, ast.Constant))
            names = re.findall(r"\bjax[\w.]+", " ".join(x for x in texts if isinstance(x, str)))
        else:
            continue
        yield from ((node, name) for name in names if is_private(name))
