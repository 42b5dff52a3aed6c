"""Calls of a function whose successor takes its arguments under other names."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.sources import Edit
from jaxcompat_cli.files.syntax import last_word, variable_of
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.surface import Name
from jaxcompat_history.replacements import RENAMED_FUNCTIONS


def can_move(name: Name, new: str | None, uses: Uses) -> bool:
    """Whether the file does nothing with the function but make calls that `new` can take."""
    if RENAMED_FUNCTIONS.get(name.path, ("",))[0] != new:
        return False
    calls = uses.calls.get(name, [])
    callees = {_parts(call)[0] for call, _ in calls}
    word = name.path.rpartition(".")[2]
    variables = {variable_of(x.alias) for x in uses.imports if x.alias.name == word}
    for block in uses.blocks:
        for node in block.parents:
            is_it = (isinstance(node, ast.Name) and node.id in variables) or (
                isinstance(node, ast.Attribute) and node.attr == word
            )
            if is_it and node not in callees and not isinstance(block.parents[node], ast.Attribute):
                return False
    return all(None not in _edits(name, call, block) for call, block in calls)


def edits(name: Name, uses: Uses) -> Iterator[tuple[Block, Edit]]:
    """What `can_move` has found possible."""
    for call, block in uses.calls.get(name, []):
        yield from ((block, edit) for edit in _edits(name, call, block) if edit)


def _parts(call: ast.Call) -> tuple[ast.expr, list[ast.expr]]:
    is_partial = last_word(call.func) == "partial"
    return (call.args[0], call.args[1:]) if is_partial else (call.func, call.args)


def _edits(name: Name, call: ast.Call, block: Block) -> Iterator[Edit | None]:
    """None stands for an argument that cannot be moved."""
    path, words = RENAMED_FUNCTIONS[name.path]
    old = next(filter(None, name.signatures)).positional
    new = surface.lookup(path)

    def takes(word: str) -> bool:
        return not new.refusing(word) and word != old[0]

    arguments = _parts(call)[1]
    if len(arguments) > len(old) or ast.Starred in map(type, arguments):
        yield None
    for index, (word, argument) in enumerate(zip(old, arguments, strict=False)):
        start, word = block.span(argument)[0], words.get(word, word)
        follows_comma = block.text[:start].rstrip().endswith(",")
        if index:
            yield Edit(start, start, f"{word}=") if takes(word) and follows_comma else None
    for keyword in call.keywords:
        start, given = block.span(keyword)[0], keyword.arg or ""
        word = words.get(given, given)
        yield Edit(start, start + len(given), word) if word and takes(word) else None
