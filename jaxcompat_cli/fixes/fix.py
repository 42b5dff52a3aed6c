"""Rewrite the uses that have a drop-in replacement, by editing spans of the text.

A use is left alone wherever there is doubt that the new spelling would mean the same.
"""

from __future__ import annotations

import ast
import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from jaxcompat_cli.analysis.findings import Finding
from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.analysis.values import Origin, Outside, Ref, Scope
from jaxcompat_cli.files.sources import Block, Edit, Source
from jaxcompat_cli.recorded import surface

_REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(?=[\r\n]|\Z)")
_NEWLINE = re.compile(r"\r\n?|\n")
_FROM = re.compile(r"from[\s\\]+((?:\w+[\s\\]*\.[\s\\]*)*\w+)")
_COMMA = re.compile(r"(\s*,)?[ \t]*")


@dataclass
class _Change:
    """What is to happen to one import statement."""

    block: Block
    moved: dict[ast.alias, str] = field(default_factory=dict)  # to this path
    dropped: set[ast.alias] = field(default_factory=set)
    added: set[str] = field(default_factory=set)  # statements to follow it


def fix(
    source: Source, uses: Uses, found: dict[Finding, list[Failure]], releases: int
) -> tuple[Source, list[Finding]]:
    """The file as it should be, and the findings that this mends."""
    fixer = _Fixer(source, uses, releases)
    done: dict[ast.AST, bool] = {}
    for finding, (failure, *_) in found.items():
        target, caveat = finding.advice
        if failure.node not in done and failure.origin and target and not caveat:
            done[failure.node] = fixer.respell(failure, failure.origin, target)
    for failure, *_ in found.values():
        if failure.origin and failure.name.is_module and not done.get(failure.node):
            done[failure.node] = fixer.drop_if_unused(failure.origin, failure.node)
    mended = [finding for finding, (failure, *_) in found.items() if done.get(failure.node)]
    return (source.edited(fixer.edits()) if mended else source), mended


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _module_of(path: str) -> str:
    is_module = not path.startswith("jaxcompat.") and surface.lookup(path).is_module
    return path if is_module else path.rpartition(".")[0]


def _place(block: Block, node: ast.expr | ast.stmt | ast.alias | ast.keyword) -> tuple[int, ...]:
    return block.number, node.lineno, node.col_offset


@functools.lru_cache(maxsize=8)
def _variables(function: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}


class _Fixer:
    def __init__(self, source: Source, uses: Uses, releases: int) -> None:
        self.source = source
        self.releases = releases
        self._edits: dict[Block, list[Edit]] = defaultdict(list)
        self._changes: dict[ast.Import | ast.ImportFrom, _Change] = {}
        self._rewritten: Counter[str] = Counter()  # each prefix of each chain that has gone

        self._top = {node for block in source.blocks for node in block.tree.body}
        # The first import of a module, or of anything in it, that always runs and binds its root.
        self._loaded: dict[str, Origin] = {}
        self._first_of_jax: Origin | None = None
        for origin in reversed(uses.imports):
            if origin.statement in self._top:
                path = getattr(origin.statement, "module", origin.alias.name)
                if path.partition(".")[0] == "jax":
                    self._first_of_jax = origin
                if isinstance(origin.statement, ast.Import) and not origin.alias.asname:
                    self._loaded.update(dict.fromkeys(_prefixes(path), origin))

    def respell(self, failure: Failure, origin: Origin, target: str) -> bool:
        if isinstance(failure.node, ast.Attribute):
            return self._respell_chain(failure, failure.node, origin, target)
        is_from = isinstance(origin.statement, ast.ImportFrom) and origin.alias.name != "*"
        if not is_from or not self._can_import(target.rpartition(".")[0], origin):
            return False
        self._change(origin).moved[origin.alias] = target
        return True

    def _respell_chain(
        self, failure: Failure, node: ast.Attribute, origin: Origin, target: str
    ) -> bool:
        old = _dotted(node)
        start, end = failure.block.span(node)
        if re.sub(r"[\s\\]", "", failure.block.text[start:end]) != old:
            return False  # It has a comment inside, or is in an f-string that `ast` misplaces.
        variable = old.partition(".")[0]
        held = failure.name.path.rsplit(".", old.count("."))[0]
        module, root = _module_of(target), target.partition(".")[0]
        by_variable = target.startswith(f"{held}.")
        eager = not failure.live & self.releases & ~surface.loaded_by_import_jax(module)
        at_hand = by_variable and (eager or module == held)
        if not at_hand and not self._provide(root if eager else module, failure, origin):
            return False
        new = variable + target[len(held) :] if by_variable else target
        self._edits[failure.block].append(Edit(start, end, new))
        self._rewritten.update(_prefixes(old))
        return True

    def _provide(self, module: str, failure: Failure, origin: Origin) -> bool:
        """See that `import module` has run by the time of the use, and that nothing hides it."""
        root = module.partition(".")[0]
        here = _place(failure.block, failure.node)

        def precedes(other: Origin | None) -> bool:
            return other is not None and _place(other.block, other.statement) < here

        scopes = list(failure.scope.outwards())
        if not all(_is_free(root, scope) for scope in scopes):
            return False
        if local := [scope for scope in scopes[:-1] if root in scope.names]:
            if local != [origin.scope]:
                return False
        elif precedes(self._loaded.get(module)):
            return True
        elif origin.statement not in self._top and precedes(self._first_of_jax):
            origin = self._first_of_jax or origin
        function = origin.scope.node
        if origin.scope not in scopes or isinstance(function, ast.ClassDef):
            return False
        # An import in a function makes its name local to the whole function.
        if function and not local and root in _variables(function):
            return False
        if not self._can_import(module, origin):
            return False
        self._change(origin).added.add(f"import {module}")
        return True

    def _can_import(self, module: str, origin: Origin) -> bool:
        if module.partition(".")[0] == "jaxcompat":
            return True
        name = surface.module(module)
        return not (name.missing | name.deprecated) & origin.live & self.releases

    def _change(self, origin: Origin) -> _Change:
        return self._changes.setdefault(origin.statement, _Change(origin.block))

    @functools.cached_property
    def _mentions(self) -> Counter[str]:
        """Annotations and `__all__` count too."""
        mentions: Counter[str] = Counter()
        for node in (node for block in self.source.blocks for node in ast.walk(block.tree)):
            if isinstance(node, ast.Name | ast.Attribute):
                mentions[_dotted(node)] += 1
            elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                for chain in re.findall(r"[\w.]+", text) if "\n" not in text else ():
                    mentions.update(_prefixes(chain[:200]))
        return mentions

    def drop_if_unused(self, origin: Origin, node: ast.AST) -> bool:
        """Take out the import of a module that has gone, once no use of it is left."""
        alias = origin.alias
        spelled = alias.asname or alias.name
        if node is not alias or self.source.path.name == "__init__.py":
            return False
        if not self._rewritten[spelled] or self._rewritten[spelled] != self._mentions[spelled]:
            return False
        change = self._change(origin)
        change.dropped.add(alias)
        root = spelled.partition(".")[0]
        if root != spelled and self._loaded.get(root, origin).alias.name != root:
            change.added.add(f"import {root}")
        return True

    def edits(self) -> dict[Block, list[Edit]]:
        for statement, change in self._changes.items():
            self._edits[change.block] += _import_edits(statement, change, statement in self._top)
        return self._edits


def _prefixes(path: str) -> list[str]:
    return [path[: dot.start()] for dot in re.finditer(r"\.|\Z", path)]


def _is_free(root: str, scope: Scope) -> bool:
    """Whether the variable `jax`, say, is nothing but that package in this scope."""
    cases = scope.names[root].cases if root in scope.names else ()
    paths = (item.name.path if isinstance(item, Ref) else item for _, item in cases)
    return all(path in (root, Outside(root, scope.file)) for path in paths)


def _alias_text(alias: ast.alias, target: str) -> str:
    word, variable = target.rpartition(".")[2], alias.asname or alias.name
    # `x as x` tells type checkers that the name is exported.
    return word if word == variable and not alias.asname else f"{word} as {variable}"


def _import_edits(statement: ast.Import | ast.ImportFrom, change: _Change, top: bool) -> list[Edit]:
    block = change.block
    start, end = block.span(statement)
    leaving = {*change.moved, *change.dropped}
    staying = [alias for alias in statement.names if alias not in leaving]
    by_module: dict[str, dict[ast.alias, str]] = defaultdict(dict)
    for alias, target in change.moved.items():
        by_module[target.rpartition(".")[0]][alias] = _alias_text(alias, target)

    edits = []
    module = getattr(statement, "module", None) if staying else next(iter(by_module), None)
    if module in by_module and (head := _FROM.match(block.text, start)):
        edits.append(Edit(*head.span(1), module))
        for alias, text in by_module.pop(module).items():
            edits.append(Edit(*block.span(alias), text))
            leaving.remove(alias)
    added = [f"from {path} import {', '.join(some.values())}" for path, some in by_module.items()]
    added += sorted(change.added)

    line_start = block.line_starts[statement.lineno - 1]
    indent = block.text[line_start:start]
    rest = None if indent.strip() else _REST_OF_LINE.match(block.text, end)
    if len(leaving) < len(statement.names):
        edits += _removals(statement.names, leaving, block)
    elif added:
        edits.append(Edit(start, end, added.pop(0)))
    elif top and rest and not rest[1]:
        edits.append(Edit(line_start, block.line_starts[statement.end_lineno or 0], ""))
    else:
        edits.append(Edit(start, end, "pass"))
    if added:
        newline = _NEWLINE.search(block.text, end) or _NEWLINE.search(block.text)
        joint = (newline[0] if newline else "\n") + indent if rest else "; "
        at = rest.end() if rest else end
        edits.append(Edit(at, at, joint + joint.join(added)))
    return edits


def _removals(aliases: list[ast.alias], leaving: set[ast.alias], block: Block) -> list[Edit]:
    """Take some names out of a list, each with one comma, and keep the comments."""
    text, edits = block.text, []
    last_kept = max(index for index, alias in enumerate(aliases) if alias not in leaving)
    tail = block.span(aliases[last_kept])[1], block.span(aliases[-1])[1]
    if "#" not in text[slice(*tail)]:
        edits.append(Edit(*tail, ""))
        aliases = aliases[:last_kept]
    for alias in filter(leaving.__contains__, aliases):
        start, end = block.span(alias)
        end += len(comma[0]) if (comma := _COMMA.match(text, end)) else 0
        line_start = block.line_starts[alias.lineno - 1]
        if not text[line_start:start].strip() and (newline := _NEWLINE.match(text, end)):
            start, end = line_start, newline.end()
        edits.append(Edit(start, end, ""))
    return edits
