"""If a file's JAX imports were sorted as ruff and isort sort them, sort them so again."""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.sources import Edit, Source
from jaxcompat_cli.files.syntax import Import, module_of
from jaxcompat_cli.fixes import editing
from jaxcompat_cli.fixes.imports import REST_OF_LINE
from jaxcompat_cli.recorded import surface

_ROOTS = {*surface.ROOTS, "jaxcompat"}


class _Style(NamedTuple):
    grouping: (
        str  # `from` imports of one module: all but "aliased" ones share a line, "all", "none"
    )
    by_module: bool  # whether `import` and `from` statements are sorted together


_STYLES = [_Style(g, by_module) for by_module in (False, True) for g in ("aliased", "all", "none")]


class _Row(NamedTuple):
    """One statement."""

    module: str
    members: tuple[str, ...]  # such as "a as b". None for a plain `import`.
    has_comment: str = ""  # its text if so: it is then moved only whole


def restore(before: Source, after: Source, width: int) -> Source:
    was = [[_row(node, block) for node in run] for block in before.blocks for run in _runs(block)]
    style = next((s for s in _STYLES if all(_sorted(rows, s) == rows for rows in was)), None)
    if style is None:
        return after
    return editing.edited(
        after,
        {b: [e for run in _runs(b) for e in _sort(run, b, style, width)] for b in after.blocks},
    )


def _runs(block: Block) -> Iterator[list[Import]]:
    """Imports on lines of their own with no blank line between, of which some are JAX's."""
    runs: list[list[Import]] = []
    nodes = (node for node in block.parents if isinstance(node, Import))
    for node in sorted(nodes, key=lambda node: node.lineno):
        start, end = block.span(node)
        lead = block.text[block.line_starts[node.lineno - 1] : start]
        if lead.strip() or not REST_OF_LINE.match(block.text, end):
            continue
        last = runs[-1][-1] if runs else None
        is_next = last and last.col_offset == node.col_offset and _only_comments(last, node, block)
        runs += [] if is_next else [[]]
        runs[-1].append(node)
    for run in runs:
        if any(module_of(node, node.names[0]).partition(".")[0] in _ROOTS for node in run):
            yield run


def _only_comments(above: Import, below: Import, block: Block) -> bool:
    lines = range(above.end_lineno or 0, below.lineno - 1)
    texts = (block.text[block.line_starts[i] : block.line_starts[i + 1]] for i in lines)
    return all(text.lstrip().startswith("#") and "isort" not in text for text in texts)


def _text(node: Import, block: Block, first_line: int | None = None) -> str:
    start = block.line_starts[(first_line or node.lineno) - 1]
    return block.text[start : block.line_starts[node.end_lineno or 0]].rstrip("\r\n")


def _row(node: Import, block: Block) -> _Row:
    names = tuple(map(ast.unparse, node.names))
    text = _text(node, block)
    if isinstance(node, ast.Import):
        return _Row(", ".join(names), (), text * ("#" in text))
    return _Row(module_of(node, node.names[0]), names, text * ("#" in text))


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), text.lower())


def _member_key(member: str) -> tuple[int, str, str]:
    """Constants, then classes, then the rest."""
    name = member.partition(" ")[0]
    kind = 0 if name.isupper() and name[1:] else 1 if name[0].isupper() else 2
    return -1 if name == "*" else kind, _natural(name), member


def _sorted(rows: list[_Row], style: _Style) -> list[_Row]:
    whole = [row for row in rows if row.has_comment or not row.members]
    groups: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        for member in () if row.has_comment else row.members:
            is_apart = style.grouping == "aliased" and " as " in member
            alone = member if is_apart or style.grouping == "none" or member == "*" else ""
            groups[row.module, alone].add(member)
    merged = [_Row(m, tuple(sorted(names, key=_member_key))) for (m, _), names in groups.items()]

    def key(row: _Row) -> tuple[object, ...]:
        module, _, alias = row.module.partition(" as ")
        is_from, first = bool(row.members), list(map(_member_key, row.members[:1]))
        return is_from and not style.by_module, _natural(module), is_from, alias, first

    return sorted(dict.fromkeys([*whole, *merged]), key=key)


def _sort(run: list[Import], block: Block, style: _Style, width: int) -> list[Edit]:
    rows = [_row(node, block) for node in run]
    start = block.line_starts[run[0].lineno - 1]
    indent, newline = block.text[start : block.span(run[0])[0]], block.newline_near(start)
    texts = {row: _text(node, block) for row, node in zip(rows, run, strict=True)}
    # Comment lines go with the statement below them. Those above the first stay at the top.
    comments: dict[str, str] = defaultdict(str)
    for row, (above, node) in zip(rows[1:], itertools.pairwise(run), strict=True):
        ends = block.line_starts[above.end_lineno or 0], block.line_starts[node.lineno - 1]
        comments[f"{row.module} {bool(row.members)}"] += block.text[slice(*ends)]

    lines = []
    for row in _sorted(rows, style):
        text = texts.get(row) or f"{indent}from {row.module} import {', '.join(row.members)}"
        is_too_long = len(text) > width and not row.has_comment and "(" not in text
        if is_too_long and row.members and style.grouping != "none":
            names = (f"{indent}    {member}," for member in row.members)
            text = newline.join([f"{indent}from {row.module} import (", *names, f"{indent})"])
        lines.append(comments.pop(f"{row.module} {bool(row.members)}", "") + text)
    old = _text(run[-1], block, first_line=run[0].lineno)
    new = newline.join(lines)
    return [] if new == old else [Edit(start, start + len(old), new)]
