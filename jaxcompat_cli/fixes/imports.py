"""Edit import statements, keeping their comments and their layout."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.sources import Edit
from jaxcompat_cli.files.syntax import NEWLINE, Import, last_word, variable_of

REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(?=[\r\n]|\Z)")
_FROM = re.compile(r"from[\s\\]+((?:\w+[\s\\]*\.[\s\\]*)*\w+)")
_COMMA = re.compile(r"(\s*,)?[ \t]*")
_PRAGMA = re.compile(r"#\s*(?:noqa|type:\s*ignore|pyright:|pylint:|pytype:)[^\r\n]*", re.IGNORECASE)


@dataclass
class Change:
    """What is to happen to one import statement."""

    block: Block
    moved: dict[ast.alias, str] = field(default_factory=dict)  # to this path
    dropped: set[ast.alias] = field(default_factory=set)
    added: set[str] = field(default_factory=set)  # statements to follow it


def statement(targets: dict[str, str], exported: bool = False) -> list[str]:
    """The imports that bind each variable to its dotted path."""
    by_module = defaultdict(list)
    for variable, target in targets.items():
        by_module[target.rpartition(".")[0]].append(_alias(variable, target, exported))
    return [f"from {module} import {', '.join(names)}" for module, names in by_module.items()]


def _alias(variable: str, target: str, exported: bool) -> str:
    """`x as x` tells type checkers that the name is exported."""
    word = target.rpartition(".")[2]
    return word if word == variable and not exported else f"{word} as {variable}"


def pragma(block: Block, *lines: int) -> str:
    """The first comment on these lines that speaks to a linter, with the space before it."""
    spans = ((block.line_starts[line - 1], block.line_starts[line]) for line in lines)
    found = filter(None, (_PRAGMA.search(block.text, *span) for span in spans))
    return next((f"  {match[0]}" for match in found), "")


def for_people(comments: list[str]) -> list[str]:
    """Without what they tell linters about the code that they stood beside."""
    return list(filter(None, (_PRAGMA.sub("", text).rstrip() for text in comments)))


def _indent(block: Block, node: ast.stmt) -> tuple[str, re.Match[str] | None]:
    """The text before a statement, and the rest of its last line if it shares no line."""
    start, end = block.span(node)
    indent = block.text[block.line_starts[node.lineno - 1] : start]
    return indent, None if indent.strip() else REST_OF_LINE.match(block.text, end)


def in_place_of(
    gate: ast.stmt, targets: dict[str, str], block: Block, going: Container[ast.AST]
) -> Edit:
    """`going` holds the other gates that become imports."""
    start, end = block.span(gate)
    indent, rest = _indent(block, gate)
    aliases = [node for node in ast.walk(gate) if isinstance(node, ast.alias)]
    lines = statement(targets, exported=any(a.asname == a.name for a in aliases))
    if not rest:
        return Edit(start, end, "; ".join(lines))
    # Of what the gate tells linters, only this still holds: that an import may go unused.
    codes = ["F401"] if re.search(r"noqa(?!:)|F401", block.text[start : rest.end()]) else []
    newline, ending = block.newline_near(start), ""
    if block.parents[gate] is block.tree:
        index = block.tree.body.index(gate)
        if not all(map(_may_precede_imports, block.tree.body[:index])):
            codes.append("E402")
        for below in block.tree.body[index + 1 : index + 2]:
            is_code = not isinstance(below, Import) and below not in going
            ending = newline * (is_code and below.lineno - 1 == gate.end_lineno)
    remark = f"  # noqa: {', '.join(sorted(codes))}" if codes else ""
    lines = [*for_people(block.comments(start, rest.end())), *(line + remark for line in lines)]
    return Edit(start, rest.end(), (newline + indent).join(lines) + ending)


def _may_precede_imports(node: ast.stmt) -> bool:
    """As linters see it: blocks that may hold imports, docstrings, and the likes of `__all__`."""
    if isinstance(node, ast.Assign):
        return last_word(node.targets[0]).startswith("__")
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, Import | ast.If | ast.Try | ast.With)


def edits(node: Import, change: Change, may_vanish: bool = False) -> list[Edit]:
    """`may_vanish` says that the statement's suite would not be empty without it."""
    block = change.block
    start, end = block.span(node)
    indent, rest = _indent(block, node)
    leaving = {*change.moved, *change.dropped}
    found = []
    if (
        isinstance(node, ast.ImportFrom)
        and change.moved
        and (head := _FROM.match(block.text, start))
    ):
        homes = {alias: target.rpartition(".")[0] for alias, target in change.moved.items()}
        module = node.module if len(leaving) < len(node.names) else next(iter(homes.values()))
        for alias in [alias for alias, home in homes.items() if home == module]:
            text = _alias(variable_of(alias), change.moved[alias], bool(alias.asname))
            found.append(Edit(*block.span(alias), text))
            leaving.remove(alias)
        if found:
            found.append(Edit(*head.span(1), module or ""))

    # What leaves takes along what linters were told about it.
    moving: dict[tuple[str, str], list[str]] = defaultdict(list)
    for alias, target in change.moved.items():
        if alias in leaving:
            remark = pragma(block, alias.lineno, node.lineno) if rest else ""
            text = _alias(variable_of(alias), target, alias.asname == alias.name)
            moving[target.rpartition(".")[0], remark].append(text)
    added = [f"from {m} import {', '.join(names)}{remark}" for (m, remark), names in moving.items()]
    is_late = rest and re.search(r"noqa(?!:)|E402", pragma(block, node.lineno))
    added += [line + ("  # noqa: E402" if is_late else "") for line in sorted(change.added)]

    if len(leaving) < len(node.names):
        found += _removals(node.names, leaving, block)
    elif added:
        first = added.pop(0)
        found.append(Edit(start, end, first.partition("  #")[0] if rest and rest[1] else first))
    elif may_vanish and rest:
        lines = block.line_starts[node.lineno - 1], block.line_starts[node.end_lineno or 0]
        found.append(Edit(*lines, ""))
    else:
        found.append(Edit(start, end, "pass"))
    if added:
        joint = block.newline_near(end) + indent if rest else "; "
        at = rest.end() if rest else end
        found.append(Edit(at, at, joint + joint.join(added)))
    return found


def _removals(aliases: list[ast.alias], leaving: set[ast.alias], block: Block) -> list[Edit]:
    """Take some names out of a list, each with one comma, and keep the comments for people."""
    text, found = block.text, []
    last_kept = max(index for index, alias in enumerate(aliases) if alias not in leaving)
    tail = block.span(aliases[last_kept])[1], block.span(aliases[-1])[1]
    is_last_remarked = aliases[-1].lineno > aliases[last_kept].lineno and pragma(
        block, aliases[-1].lineno
    )
    if "#" not in text[slice(*tail)] and not is_last_remarked:
        found.append(Edit(*tail, ""))
        aliases = aliases[:last_kept]
    for alias in filter(leaving.__contains__, aliases):
        start, end = block.span(alias)
        end += len(comma[0]) if (comma := _COMMA.match(text, end)) else 0
        line_start = block.line_starts[alias.lineno - 1]
        if found and found[-1].end == start > line_start:  # The name before it leaves too.
            start = found.pop().start
        remark = _PRAGMA.match(text, end)
        newline = NEWLINE.match(text, remark.end() if remark else end)
        if not text[line_start:start].strip() and newline:
            start, end = line_start, newline.end()
        elif NEWLINE.match(text, end):  # No space is left at the end of the line.
            start = line_start + len(text[line_start:start].rstrip())
        found.append(Edit(start, end, ""))
    return found
