"""Walk a file, and the parts of its project that its guards lean on."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from jaxcompat_cli.analysis import loading
from jaxcompat_cli.analysis.operations import attribute_of
from jaxcompat_cli.analysis.statements import Walker
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.analysis.values import (
    ANYTHING,
    Function,
    Outside,
    Scope,
    Value,
    apply,
    either,
    joint_gate,
    just,
)
from jaxcompat_cli.files.blocks import NESTING_LIMIT, TOO_DEEP, TOO_LARGE, Unreadable
from jaxcompat_cli.files.sources import Source
from jaxcompat_cli.files.syntax import parameters

_HELPER_LINES = 40  # A longer function is no version test, and walking it per call costs time.
_HELPER_DEPTH = 6  # of helpers that call helpers, and of modules that re-export a flag
_FRAMES_PER_LEVEL = 12


class _HelperWalker(Walker):
    """Finds what a function returns."""

    def returns(self, node: ast.Return) -> None:
        self.returned.append(self.evaluate.constant(node.value).within(self.live))


class Scanner:
    """One run's memory of the project's modules and helper functions."""

    def __init__(self) -> None:
        self._modules: dict[Path, Scope | None] = {}
        self._results: dict[object, Value] = {}
        self._depth = 0

    def scan(self, source: Source) -> Uses:
        walker = Walker(self, Scope(None, Path(os.path.abspath(source.path))))
        walker.uses.blocks = source.blocks
        with _room_to_recurse():
            for block in source.blocks:
                walker.module(block)
            walker.walk_deferred()
        walker.uses.failures += loading.failures(walker.uses, walker.uses.module.file)
        return walker.uses

    def follow(self, imported: Outside) -> Value:
        """The value of something imported from another module of the project."""
        if imported.importer is None or imported.path.partition(".")[0] in sys.stdlib_module_names:
            return ANYTHING
        if imported not in self._results:
            if self._depth >= _HELPER_DEPTH:
                return ANYTHING
            with self._working_on(imported):
                self._results[imported] = self._imported(imported.path, imported.importer)
        return self._results[imported]

    def run(self, function: Function, arguments: tuple[Value, ...]) -> Value:
        """What a small function returns, such as `jax_is_at_least(0, 5)`."""
        node, key = function.node, (function, arguments)
        if (node.end_lineno or 0) - node.lineno > _HELPER_LINES or self._depth >= _HELPER_DEPTH:
            return ANYTHING
        if key not in self._results:
            with self._working_on(key):
                self._results[key] = self._returned(function, arguments)
        return self._results[key]

    @contextlib.contextmanager
    def _working_on(self, key: object) -> Iterator[None]:
        self._results[key] = ANYTHING  # what a cycle gets
        self._depth += 1
        try:
            with contextlib.suppress(Unreadable):
                yield
        finally:
            self._depth -= 1

    def _returned(self, function: Function, arguments: tuple[Value, ...]) -> Value:
        node = function.node
        if any(isinstance(n, ast.Global | ast.Nonlocal | ast.Yield) for n in ast.walk(node)):
            return ANYTHING
        walker = _HelperWalker(self, function.scope.inner(node))
        walker.block = function.block
        positional = [p.arg for p in (*node.args.posonlyargs, *node.args.args)]
        defaults = [walker.evaluate.constant(default) for default in node.args.defaults]
        names = walker.scope.names
        names.update({p.arg: ANYTHING for p in parameters(node.args)})
        names.update(zip(reversed(positional), reversed(defaults), strict=False))
        names.update(zip(positional, arguments, strict=False))
        if node.args.vararg:
            names[node.args.vararg.arg] = apply(lambda *rest: rest, *arguments[len(positional) :])
        walker.each(node.body)
        result = either(*walker.returned, just(None).within(walker.live))
        return result.gated(joint_gate(walker.gates))

    def _imported(self, path: str, importer: Path) -> Value:
        parts = path.lstrip(".").split(".")
        if dots := len(path) - len(path.lstrip(".")):
            folders = list(importer.parents[dots - 1 : dots])
        else:
            folders = [f for f in _import_roots(importer.parent) if _is_module(f / parts[0])]
        if not folders:
            return ANYTHING
        here = folders[0]
        while len(parts) > 1 and _is_module(here / parts[0]):
            here /= parts.pop(0)
        file = _module_file(here)
        scope = self._module(file) if file else None
        value = (scope and scope.get(parts[0])) or ANYTHING
        for attribute in parts[1:]:
            value = apply(functools.partial(attribute_of, attribute), value)
        return apply(lambda item: self.follow(item) if isinstance(item, Outside) else item, value)

    def _module(self, file: Path) -> Scope | None:
        if file not in self._modules:
            self._modules[file] = scope = Scope(None, file)
            Walker(self, scope).module(Source(file).blocks[0])
        return self._modules[file]


def _module_file(stem: Path) -> Path | None:
    return next(filter(os.path.isfile, [stem / "__init__.py", Path(f"{stem}.py")]), None)


def _is_module(stem: Path) -> bool:
    """A folder needs no `__init__.py` to be a package."""
    return os.path.isdir(stem) or os.path.isfile(f"{stem}.py")


def _import_roots(folder: Path) -> Iterator[Path]:
    """Where an absolute import may lead: beside the package, or into the project around it."""
    for above in (folder, *folder.parents):
        if not os.path.isfile(above / "__init__.py"):
            yield above
        if os.path.isfile(above / "pyproject.toml"):
            yield above / "src"
            break


@contextlib.contextmanager
def _room_to_recurse() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * NESTING_LIMIT)
    try:
        yield
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except MemoryError:
        raise Unreadable(TOO_LARGE) from None
    finally:
        sys.setrecursionlimit(limit)
