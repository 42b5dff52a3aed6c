"""Respell the names that have a drop-in, and see that the new ones are imported."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Container

from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.analysis.values import Origin, Outside, Ref, Scope
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.sources import Edit, Source
from jaxcompat_cli.files.syntax import Import, dotted, module_of, prefixes
from jaxcompat_cli.fixes import imports
from jaxcompat_cli.recorded import surface


class Respeller:
    def __init__(
        self,
        source: Source,
        uses: Uses,
        releases: int,
        neighbours: Neighbours,
        edits: dict[Block, list[Edit]],
    ) -> None:
        self.source = source
        self.releases = releases
        self.neighbours = neighbours
        self.edits = edits
        self.changes: dict[Import, imports.Change] = {}
        self.idle: set[str] = set()  # variables that have lost a use
        self._variables: dict[str, str] = {}  # new variables, and what each is imported from
        self._follows = functools.cache(self._find_if_it_follows)
        self._is_assigned = functools.cache(self._find_if_assigned)

        self._top = {node for block in source.blocks for node in block.tree.body}
        # The first import of a module, or of anything in it, that always runs and binds its root.
        self._loaded: dict[str, Origin] = {}
        self._first_of_jax: Origin | None = None
        for origin in reversed(uses.imports):
            if origin.statement in self._top:
                path = module_of(origin.statement, origin.alias)
                if path.partition(".")[0] == "jax":
                    self._first_of_jax = origin
                if isinstance(origin.statement, ast.Import) and not origin.alias.asname:
                    self._loaded.update(dict.fromkeys(prefixes(path), origin))

    def respell(self, failure: Failure, target: str) -> bool:
        node, origin = failure.node, failure.origin
        if origin is None:
            return False
        if isinstance(node, ast.Attribute):
            return self._respell_chain(failure, node, origin, target)
        binds_it = isinstance(origin.statement, ast.ImportFrom) or origin.alias.asname
        if node is not origin.alias or not binds_it or origin.alias.name == "*":
            return False
        if not self._can_import(target.rpartition(".")[0], origin):
            return False
        self._change(origin).moved[origin.alias] = target
        return True

    def load(self, failure: Failure, rewritten: Container[ast.AST]) -> bool:
        """Import a module that is reached as an attribute, unless its use is being rewritten."""
        if any(outer in rewritten for _, outer in failure.block.ancestry(failure.node)):
            return True
        is_plain = dotted(failure.node) == failure.name.path
        origin = failure.origin
        return bool(origin and is_plain and self._provide(failure.name.path, failure, origin))

    def _respell_chain(
        self, failure: Failure, node: ast.Attribute, origin: Origin, target: str
    ) -> bool:
        old = dotted(node)
        start, end = failure.block.span(node)
        if re.sub(r"[\s\\]", "", failure.block.text[start:end]) != old:
            return False  # It has a comment inside, or is in an f-string that `ast` misplaces.
        variable = old.partition(".")[0]
        held = failure.name.path.rsplit(".", old.count("."))[0]
        module, root = _module_of(target), target.partition(".")[0]
        by_variable = target.startswith(f"{held}.")
        eager = not failure.live & self.releases & ~surface.loaded_by_import_jax(module)
        new: str | None = variable + target[len(held) :] if by_variable else target
        if not (by_variable and (eager or module == held)):
            if self._is_deleted(root) or self._would_jump_the_queue(origin):
                new = self._import_by_name(target, failure, origin)
            elif not self._provide(root if eager else module, failure, origin):
                return False
        if new is None:
            return False
        self.edits[failure.block].append(Edit(start, end, new))
        self.idle.add(variable)
        return True

    def _is_deleted(self, root: str) -> bool:
        places = (node for block in self.source.blocks for node in block.variables.get(root, ()))
        return self._has_del and any(isinstance(node.ctx, ast.Del) for node in places)

    @functools.cached_property
    def _has_del(self) -> bool:
        return any(re.search(r"\bdel\b", block.text) for block in self.source.blocks)

    def _would_jump_the_queue(self, origin: Origin) -> bool:
        """Sorted imports have `import jax.x` above `import numpy` and any `from`.

        That would load JAX before modules that now come first, and one of those may set it up.
        """
        first = self._first_of_jax
        is_from = first and isinstance(first.statement, ast.ImportFrom)
        return bool(first and is_from and origin.statement in self._top and self._follows(first))

    def _find_if_it_follows(self, first: Origin) -> bool:
        body = first.block.tree.body
        index = body.index(first.statement)
        above = body[index - 1]
        is_adjacent = index > 0 and above.end_lineno == first.statement.lineno - 1
        passed = isinstance(above, ast.Import) and above.names[0].name.lower() > "jax"
        return is_adjacent and (passed or isinstance(above, ast.ImportFrom))

    def _import_by_name(self, target: str, failure: Failure, origin: Origin) -> str | None:
        """Add `from module import name`, under a variable that nothing else has."""
        module, _, word = target.rpartition(".")
        if origin.scope not in failure.scope.outwards() or not self._can_import(module, origin):
            return None
        if isinstance(origin.scope.node, ast.ClassDef):
            return None
        for variable in word, f"_{word}":
            if variable not in self._variables:
                blocks = self.source.blocks
                is_used = any(variable in b.variables or b.bindings[variable] for b in blocks)
                is_hidden = any(b.bindings["*"] for b in blocks) or word.startswith("_")
                is_public = variable == word
                if is_used or (
                    is_public and (is_hidden or self.neighbours.take(self.source.path, word))
                ):
                    continue
            if self._variables.setdefault(variable, target) == target:
                self._change(origin).added.add(imports.statement({variable: target})[0])
                return variable
        return None

    def _provide(self, module: str, failure: Failure, origin: Origin) -> bool:
        """See that `import module` has run by the time of the use, and that nothing hides it."""
        root = module.partition(".")[0]
        here = _place(failure.block, failure.node)

        def precedes(other: Origin | None) -> bool:
            return other is not None and _place(other.block, other.statement) < here

        scopes = list(failure.scope.outwards())
        if not all(_is_free(root, scope) for scope in scopes) or self._is_assigned(root):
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

    def _find_if_assigned(self, root: str) -> bool:
        """Scopes keep only the last value of a variable, and it may have had another on the way."""
        return any(
            isinstance(node.ctx, ast.Store) and not _is_set_to_none(block.parents[node])
            for block in self.source.blocks
            for node in block.variables.get(root, ())
        )

    def _can_import(self, module: str, origin: Origin) -> bool:
        if module.partition(".")[0] == "jaxcompat":
            return True
        name = surface.module(module)
        return not (name.missing | name.deprecated) & origin.live & self.releases

    def _change(self, origin: Origin) -> imports.Change:
        return self.changes.setdefault(origin.statement, imports.Change(origin.block))

    def edit_imports(self) -> None:
        for statement, change in self.changes.items():
            self.edits[change.block] += imports.edits(statement, change)


def _module_of(path: str) -> str:
    is_module = not path.startswith("jaxcompat.") and surface.lookup(path).is_module
    return path if is_module else path.rpartition(".")[0]


def _place(block: Block, node: ast.expr | ast.stmt | ast.alias | ast.keyword) -> tuple[int, ...]:
    return block.number, node.lineno, node.col_offset


@functools.lru_cache(maxsize=8)
def _variables(function: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}


def _is_set_to_none(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Assign) and ast.unparse(statement.value) == "None"


def _is_free(root: str, scope: Scope) -> bool:
    """Whether the variable `jax`, say, is that package in this scope, or None for want of it."""
    cases = scope.names[root].cases if root in scope.names else ()
    paths = (item.name.path if isinstance(item, Ref) else item for _, item in cases)
    return all(path in (root, Outside(root, scope.file), None) for path in paths)
