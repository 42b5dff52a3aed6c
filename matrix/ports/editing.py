"""Apply a port's edits. They hold only our own lines, addressed within the published files.

    === pkg/module.py       the file that the next edits are for
    @@ 10-14                the lines below take the place of these; with none, they are deleted
    @@ name                 the same, for a function or class at the top level
    @@ with some text       the same, for the first top-level statement that has it
    @@ after 20             the lines below are inserted
    @@ 10-14 old => new     within these lines, one name takes the place of another
    @@ * old => new         the same, on each line that has it

Numbers count the lines as they were before these edits.
Text before the first file is a comment.
"""

from __future__ import annotations

import ast
import re
from pathlib import Path


def apply(edits: str, folder: Path) -> None:
    _, *files = re.split(r"(?m)^=== ", edits)
    for section in files:
        name, _, changes = section.partition("\n")
        path = folder / name
        try:
            edited = edit(path.read_text(encoding="utf-8"), changes)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        path.write_text(edited, encoding="utf-8")


def edit(source: str, changes: str) -> str:
    lines = [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    splices = []
    for change in re.split(r"(?m)^@@ ", changes)[1:]:
        address, _, text = change.partition("\n")
        if everywhere := re.fullmatch(r"\* (.+) => (.+)", address):
            old, new = everywhere.groups()
            if old not in source:
                raise ValueError(f"no line holds {old}.")
            splices += [(i, i + 1, x.replace(old, new)) for i, x in enumerate(lines) if old in x]
            continue
        if renaming := re.fullmatch(r"(\S+) (.+) => (.+)", address):
            address, old, new = renaming.groups()
        start, stop = _span(address, source)
        if not 0 <= start <= stop <= len(lines):
            raise ValueError(f"there are no lines {address}.")
        if renaming:
            text = "".join(lines[start:stop])
            if old not in text:
                raise ValueError(f"lines {address} do not hold {old}.")
            text = text.replace(old, new)
        splices.append((start, stop, text))
    untouched = len(lines)
    for start, stop, text in sorted(splices, reverse=True):
        if stop > untouched:
            raise ValueError(f"two edits overlap at line {stop}.")
        lines[start:stop], untouched = [text], start
    return "".join(lines)


def _span(address: str, source: str) -> tuple[int, int]:
    if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", address):
        return int(numbers[1]) - 1, int(numbers[2] or numbers[1])
    if after := re.fullmatch(r"after (\d+)", address):
        return int(after[1]), int(after[1])
    for node in ast.parse(source).body:
        if address.startswith("with "):
            start, stop = node.lineno - 1, node.end_lineno or 0
            if address.removeprefix("with ") in "\n".join(source.split("\n")[start:stop]):
                return start, stop
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == address:
            return min(n.lineno for n in [node, *node.decorator_list]) - 1, node.end_lineno or 0
    raise ValueError(f"nothing is named {address}.")
