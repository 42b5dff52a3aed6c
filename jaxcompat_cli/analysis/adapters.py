"""Where the jaxcompat adapters that a file uses take another way. Their source says so."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator

from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.version import PACKAGE
from jaxcompat_history.releases import numbers
from jaxcompat_history.spellings import SPELLINGS

_FACES = "__init__", "core", "ir", "rules", "sharding", "util"
_IMPORT = re.compile(r"from jaxcompat\.(_[\w.]+) import (\([^)]*\)|.*)")
_PROBED = re.compile(r'"(jax(?:\.\w+)+)"')
_COMPARED = re.compile(r"jax_version\.release(?:\[:3\])? (<|>=|==) \(([\d, ]+)\)")


@functools.cache
def _source(module: str) -> str:
    file = PACKAGE.joinpath(*module.split(".")).with_suffix(".py")
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _imports(module: str) -> Iterator[tuple[str, str]]:
    """Each private module that this one imports from, with the name that it takes."""
    for source, names in _IMPORT.findall(_source(module)):
        for name in re.findall(r"\w+", names):
            yield (source if _source(source) else f"{source}.{name}"), name


@functools.cache
def _exports() -> dict[str, set[str]]:
    """The modules that define each public name."""
    found: dict[str, set[str]] = {}
    for module, name in (pair for face in _FACES for pair in _imports(face)):
        found.setdefault(name, set()).add(module)
    return found


def names_used(blocks: Iterable[Block]) -> set[str]:
    """If the file imports jaxcompat, each word in it that is one of our names."""
    nodes = [node for block in blocks if "jaxcompat" in block.text for node in block.parents]
    modules = [x.module or "" for x in nodes if isinstance(x, ast.ImportFrom)]
    imported = [x.name for x in nodes if isinstance(x, ast.alias)]
    if not any(name.partition(".")[0] == "jaxcompat" for name in (*modules, *imported)):
        return set()
    return _exports().keys() & {*imported, *(x.attr for x in nodes if isinstance(x, ast.Attribute))}


@functools.cache
def divisions(name: str) -> frozenset[int]:
    """Sets of releases on which one of our names does its work in another way than on the rest."""
    found = set()
    for row in (row for row in SPELLINGS if row.ours.endswith(f".{name}")):
        found.add(surface.admitted(row.releases.specifier))
        found.update(surface.lookup(path).missing for path in row.theirs)
    modules = list(_exports()[name])
    for module in modules:  # It grows by what each imports.
        modules += {source for source, _ in _imports(module)} - set(modules)
        found |= _own_divisions(module)
    return frozenset(found)


@functools.cache
def _own_divisions(module: str) -> frozenset[int]:
    found = {surface.lookup(path).missing for path in _PROBED.findall(_source(module))}
    releases = [numbers(release.jax) for release in surface.RELEASES]
    for test, text in _COMPARED.findall(_source(module)):
        limit = tuple(map(int, text.split(",")))
        found.add(surface.mask_of(x[:3] == limit if test == "==" else x < limit for x in releases))
    return frozenset(found)
