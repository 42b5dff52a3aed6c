"""Take out the imports whose last use a fix has rewritten."""

from __future__ import annotations

import ast
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from jaxcompat_cli.analysis.uses import Failure
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.sources import Edit, Source
from jaxcompat_cli.files.syntax import Import, dotted, module_of, prefixes, variable_of
from jaxcompat_cli.fixes import editing, imports
from jaxcompat_cli.recorded import surface

# Importing any other module may do something that the program needs.
_INERT = {*surface.ROOTS, "packaging", *sys.stdlib_module_names}
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef

# An imported name and the function that imports it, which both stay the same through the edits.
Key = tuple[str, str, str | None, str]


def key(failure: Failure) -> Key | None:
    if not isinstance(failure.node, ast.alias) or failure.origin is None:
        return None
    return _key(failure.origin.statement, failure.node, failure.block)


def _key(node: Import, alias: ast.alias, block: Block) -> Key:
    owners = ".".join(getattr(owner, "name", None) or "" for _, owner in block.ancestry(node))
    return module_of(node, alias), alias.name, alias.asname, owners


def drop(source: Source, idle: set[str], neighbours: Neighbours) -> tuple[Source, set[Key]]:
    """`idle` holds the variables that have lost a use. Gives the file, and what has gone."""
    if not idle:
        return source, set()
    mentions = _Mentions(source, idle)
    edits: dict[Block, list[Edit]] = defaultdict(list)
    dropped = set()
    emptied: Counter[int] = Counter()  # how many statements each suite has lost
    for block in source.blocks:
        for node in [node for node in block.parents if isinstance(node, Import)]:
            function = _function_around(node, block)
            change = imports.Change(block)
            needs_excuse = False
            for alias in node.names:
                variable = variable_of(alias)
                if variable not in idle or not _is_spent(node, alias, mentions.within(function)):
                    continue
                if alias.asname == alias.name or _is_excused(node, alias, block):
                    continue
                is_wanted = variable in mentions.in_doctests
                is_wanted |= function is None and neighbours.take(source.path, variable)
                if is_wanted or isinstance(block.parents[node], ast.ClassDef):
                    needs_excuse |= not mentions.within(function)[variable]
                elif module_of(node, alias).partition(".")[0] not in _INERT:
                    needs_excuse = True
                else:
                    change.dropped.add(alias)
                    dropped.add(_key(node, alias, block))
                    if mentions.within(function)[variable] and not _has_plain(
                        variable, node, block
                    ):
                        change.added.add(f"import {variable}")
            if change.dropped:
                suite = _suite(node, block)
                emptied[id(suite)] += len(change.dropped) == len(node.names) and not change.added
                may_vanish = suite is block.tree.body or emptied[id(suite)] < len(suite)
                edits[block] += imports.edits(node, change, may_vanish)
            if needs_excuse:
                edits[block] += _excuse(node, block)
    return editing.edited(source, edits), dropped


class _Mentions:
    """How often each chain such as `jax.util` is named. Annotations and `__all__` count too."""

    def __init__(self, source: Source, roots: set[str]) -> None:
        self._counts: dict[ast.AST | None, Counter[str]] = defaultdict(Counter)
        self.in_doctests: set[str] = set()
        for block in source.blocks:
            for node, chain in _chains(block):
                if chain.partition(".")[0] in roots:
                    owners = [o for _, o in block.ancestry(node) if isinstance(o, _FUNCTION)]
                    for owner in None, *owners:
                        self._counts[owner][chain] += 1
            examples = re.findall(r"^[ \t]*(?:>>>|\.\.\.) .*", block.text, re.MULTILINE)
            self.in_doctests.update(re.findall(r"(?<![\w.])\w+", " ".join(examples)))

    def within(self, function: ast.AST | None) -> Counter[str]:
        return self._counts[function]


def _chains(block: Block) -> Iterator[tuple[ast.AST, str]]:
    for node in block.parents:
        if isinstance(node, ast.Name | ast.Attribute):
            yield node, dotted(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            yield from ((node, name) for name in node.names)
        elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            is_prose = re.search(r"\n|\w \w+ \w", text)
            for chain in () if is_prose else re.findall(r"[\w.]+", text):
                yield from ((node, prefix) for prefix in prefixes(chain[:200]))


def _is_spent(node: Import, alias: ast.alias, mentions: Counter[str]) -> bool:
    """`import jax.util` is spent with its last use if that fails or is private, else with `jax`."""
    if isinstance(node, ast.Import) and not alias.asname and "." in alias.name:
        module = surface.module(alias.name)
        fails = (module.missing | module.deprecated) & surface.NEWEST
        if (fails or "._" in alias.name) and variable_of(alias) in surface.ROOTS:
            return not mentions[alias.name]
    return not mentions[variable_of(alias)]


def _function_around(node: ast.AST, block: Block) -> ast.AST | None:
    return next((owner for _, owner in block.ancestry(node) if isinstance(owner, _FUNCTION)), None)


def _suite(node: ast.stmt, block: Block) -> list[ast.stmt]:
    parts = (getattr(block.parents[node], field, []) for field in ("body", "orelse", "finalbody"))
    return next(
        suite for suite in parts if suite and suite[0].lineno <= node.lineno <= suite[-1].lineno
    )


def _has_plain(root: str, node: Import, block: Block) -> bool:
    """Whether `import root` stands beside this import, with nothing that runs between them."""
    suite = _suite(node, block)
    index = suite.index(node)
    later = next((i for i in range(index, len(suite)) if not isinstance(suite[i], Import)), None)
    plain = (a for s in suite[:later] if isinstance(s, ast.Import) for a in s.names)
    return any(alias.name == root and not alias.asname for alias in plain)


def _is_excused(node: Import, alias: ast.alias, block: Block) -> bool:
    """Its author has said that it is there for more than this file's own use."""
    remark = imports.pragma(block, alias.lineno, node.lineno)
    return bool(re.search(r"noqa(?!:)|F401|unused-import", remark))


def _excuse(node: Import, block: Block) -> list[Edit]:
    """Tell linters to keep an import that only others need."""
    start, end = block.line_starts[node.lineno - 1], block.line_starts[node.lineno]
    line = block.text[start:end].rstrip("\r\n")
    if "noqa" in line or ";" in line or line.endswith("\\"):
        return []
    return [Edit(start + len(line), start + len(line), "  # noqa: F401")]
