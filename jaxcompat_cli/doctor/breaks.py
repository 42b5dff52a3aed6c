"""What the code of installed packages uses that some JAX release lacks, and which release fits."""

from __future__ import annotations

import ast
import gc
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis.scanner import Scanner
from jaxcompat_cli.files.blocks import Unreadable
from jaxcompat_cli.files.sources import Source
from jaxcompat_cli.files.syntax import module_of
from jaxcompat_cli.recorded import surface
from jaxcompat_history.replacements import replacement

_IMPORTS_JAX = re.compile(rb"^[ \t]*(from jax(lib)?\b|import .*\bjax(lib)?\b)", re.MULTILINE)
_BATCH = 40  # files for one worker at a time


class Break(NamedTuple):
    """One place where a package uses a name, or calls it, in a way that `releases` refuse."""

    package: str
    name: str
    problem: str
    keyword: str
    fault: str  # of a call whose name is there: "raises" or "positions"
    file: str
    line: int
    at_import: bool
    releases: int
    uses: tuple[str | tuple[int, tuple[str, ...]], ...]  # its attributes, and the shapes of calls

    @property
    def question(self) -> tuple[str, str, object]:
        """What `legacy` is asked: the name, what else JAX refuses, and what is done with it."""
        return self.name, self.keyword or self.fault, self.uses


class Import(NamedTuple):
    """A module of JAX's that a package imports as it is itself imported, on these releases."""

    package: str
    module: str
    releases: int


class Survey(NamedTuple):
    breaks: list[Break]
    deprecations: list[Break]
    unread: list[str]  # each file that could not be read, and why
    imports: Sequence[Import] = ()


def survey(files: Sequence[tuple[str, Path]], in_parallel: bool = True) -> Survey:
    """Scan these files, each given with its package."""
    batches = [files[start : start + _BATCH] for start in range(0, len(files), _BATCH)]
    if len(batches) < 2 or not in_parallel:
        results = list(map(_scan, batches))
    else:
        from concurrent.futures import ProcessPoolExecutor  # slow to import

        # A worker makes many trees and little garbage, and the collector would only walk them.
        with ProcessPoolExecutor(min(8, os.cpu_count() or 1), initializer=gc.disable) as pool:
            results = list(pool.map(_scan, batches))
    found = list(dict.fromkeys(one for some, _, _ in results for one in some))
    return Survey(
        [one for one in found if one.problem != "deprecated"],
        [one for one in found if one.problem == "deprecated"],
        [reason for _, reasons, _ in results for reason in reasons],
        sorted({one for _, _, imports in results for one in imports}),
    )


def _scan(files: Sequence[tuple[str, Path]]) -> tuple[list[Break], list[str], set[Import]]:
    scanner, found, unread, imports = Scanner(), [], [], set()
    for package, file in files:
        try:
            if not _IMPORTS_JAX.search(file.read_bytes()):
                continue
            uses = scanner.scan(Source(file))
        except (OSError, Unreadable) as error:
            unread.append(f"{file}: {getattr(error, 'strerror', None) or error}")
            continue
        for origin in uses.imports:
            if origin.scope.node is None and not origin.block.is_optional(origin.statement):
                module = module_of(origin.statement, origin.alias)
                for path in module, f"{module}.{origin.alias.name}":
                    # To import `jax.config` would put a module in the place of the object.
                    if origin.live & ~surface.module(path).missing and path != "jax.config":
                        imports.add(Import(package, path, origin.live))
        for failure in uses.failures:
            if failure.problem == "unloaded":  # Another module may well have imported it.
                continue
            # What no release has is dead code or the scanner's mistake, unless it is known as old.
            is_hopeless = failure.name.missing | failure.releases == surface.EVERY
            if is_hopeless and failure.problem != "deprecated" and not is_ancient(failure.name):
                continue
            node, scopes = failure.node, failure.scope.outwards()
            keyword = node.arg or "" if isinstance(node, ast.keyword) else ""
            at_import = all(s.node is None or isinstance(s.node, ast.ClassDef) for s in scopes)
            what = failure.name.path, failure.problem, keyword, failure.fault
            demands = [failure.call] if failure.call else uses.later[failure.name.path]
            done = tuple([x if isinstance(x, str) else (x.positional, x.keywords) for x in demands])
            where = str(file), node.lineno, at_import
            found.append(Break(package, *what, *where, failure.releases, done))
    gc.collect(0)
    return found, unread, imports


def is_ancient(name: surface.Name) -> bool:
    """Whether it is known to have gone before the oldest recorded release."""
    return name.missing == surface.EVERY and replacement(name.path) is not None


def unbroken(found: Sequence[Break]) -> int:
    """The releases on which none of these happens."""
    releases = surface.EVERY
    for one in found:
        releases &= ~one.releases
    return releases


def best(found: Survey, among: int) -> int:
    """The index of the release, among these, on which the code is likeliest to run.

    No scan sees a change of behaviour. But a release that deprecates nothing that the code uses is
    close to the one that it was written for, so deprecations break a tie. Then the newest wins.
    """

    def trouble(index: int) -> tuple[int, ...]:
        def count(some: list[Break]) -> int:
            return len({(one.package, one.name) for one in some if one.releases >> index & 1})

        at_import = [one for one in found.breaks if one.at_import]
        return count(at_import), count(found.breaks), count(found.deprecations), -index

    return min(surface.among(among, range(len(surface.RELEASES))), key=trouble)
