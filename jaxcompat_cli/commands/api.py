"""Show where a JAX name has lived, and what to use now."""

from __future__ import annotations

import argparse
import difflib
from collections.abc import Iterator

from jaxcompat_cli.analysis.operations import is_jax
from jaxcompat_cli.errors import CLEAN, CommandError
from jaxcompat_cli.recorded import advice, surface
from jaxcompat_cli.recorded.surface import EVERY, NEWEST, Name, describe
from jaxcompat_cli.terminal import printable
from jaxcompat_history.replacements import REPLACEMENTS, replacement
from jaxcompat_history.spellings import SPELLINGS

_HABITS = {
    "jnp": "jax.numpy",
    "pe": "jax.interpreters.partial_eval",
    "lu": "jax.extend.linear_util",
}
_MOST_MATCHES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as jax.core.ClosedJaxpr or jnp.clip")


def run(args: argparse.Namespace) -> int:
    print("\n".join(map(printable, _tell(args.name))))
    return CLEAN


def _tell(query: str) -> Iterator[str]:
    """A full path, or the end of one: `ClosedJaxpr`, `lax.scan`, `jnp.clip`."""
    if rows := [row for row in SPELLINGS if row.ours == query]:
        yield f"{query} works in {describe(EVERY & ~advice.ours(rows[0]).missing)}. It stands for:"
        for name in (surface.lookup(path) for row in rows for path in row.theirs):
            yield f"  {name.path}: {_in_brief(name)}"
        return
    for index, name in enumerate(_find(query)):
        if index:
            yield ""
        yield from _history(name)


def _find(query: str) -> list[Name]:
    if query.startswith("jax_"):
        query = f"jax.config.{query}"
    head, dot, tail = query.partition(".")
    query = _HABITS.get(head, head) + dot + tail
    known = [*surface.paths("names"), *surface.paths("modules"), *REPLACEMENTS]
    if is_jax(query):
        paths = [query]
    else:
        paths = sorted({path for path in known if path.endswith(f".{query}")})
        paths = list(filter(surface.is_public, paths)) or paths
    names = [
        name for name in map(_lookup, paths) if name.missing != EVERY or replacement(name.path)
    ]
    names = [n for n in names if not any(n.entries) or _is_offered(n)] or names
    if len(names) > _MOST_MATCHES:
        listed = ", ".join(name.path for name in names)
        raise CommandError(f"{query} could be any of {listed}. Give the full path.")
    if not names:
        word = query.rpartition(".")[2]
        public = sorted(set(filter(surface.is_public, known)))
        close = [path for path in public if path.endswith(f".{word}")][:3]
        close = close or difflib.get_close_matches(query if dot else f"jax.{query}", public, 3, 0.8)
        guess = f" Did you mean {' or '.join(close)}?" if close else ""
        raise CommandError(f"No JAX release from {describe(EVERY)} has {query}.{guess}")
    return names


def _lookup(path: str) -> Name:
    """An attribute of arrays counts as one of `jax.Array`."""
    owner, _, word = path.rpartition(".")
    if owner == surface.ARRAY.path and f"{owner}().{word}" in surface.paths("attributes"):
        return surface.ARRAY.child(word)
    if owner == "jax.config" and word.startswith("jax_") and (option := surface.option(word)):
        return option
    name = surface.lookup(path)
    is_gone = path in REPLACEMENTS and all(entry.assumed for entry in name.entries if entry)
    return Name(path, [None] * len(surface.RELEASES)) if is_gone else name


def _is_offered(name: Name) -> bool:
    return not all(entry.borrowed for entry in name.entries if entry)


def _raising(name: Name) -> int:
    """Unless it never could be called, as `shape` never could."""
    return 0 if name.raising | name.missing == EVERY else name.raising


def _states(name: Name) -> Iterator[tuple[int, str]]:
    return surface.runs(
        "missing" if entry is None else "deprecated" if entry.warns else "present"
        for entry in name.entries
    )


def _in_brief(name: Name) -> str:
    states = [f"{state} in {describe(run)}" for run, state in _states(name) if state != "missing"]
    return ", ".join(states) or "in no release"


def _history(name: Name) -> Iterator[str]:
    yield name.path
    yield from (f"  {state:<11}{describe(run)}" for run, state in _states(name))
    for verb, releases in ("warns", name.warning), ("raises", _raising(name)):
        if releases:
            yield f"  Calling it {verb} in {describe(releases)}."
    if unseen := surface.mask_of(entry and entry.assumed for entry in name.entries):
        yield f"  It is only assumed in {describe(unseen)}: its owner could not be inspected."
    if others := advice.aliases(name):
        yield "The same object:"
        yield from (f"  {other.path}: {_in_brief(other)}" for other in others)
    if changes := list(_keyword_changes(name)):
        yield "Keywords:"
        yield from changes
    absent, uncallable = name.missing | name.deprecated, name.warning | _raising(name)
    if absent | uncallable:
        for label, releases in ("On the newest release", NEWEST), ("On every release", EVERY):
            if not (absent | uncallable) & releases:
                yield f"{label}: keep {name.path}"
                continue
            advise = advice.for_call if uncallable & releases else advice.for_name
            replacement, caveat = advise(name, releases)
            listed = replacement and f"{'consider' if caveat else 'use'} {replacement}."
            remark = caveat or advice.drawback(replacement, releases)
            yield f"{label}: {' '.join(filter(None, [listed, remark]))}"


def _keyword_changes(name: Name) -> Iterator[str]:
    known = surface.mask_of(name.signatures)
    for keyword in sorted({word for s in name.signatures if s for word in s.keywords}):
        named = surface.mask_of(s and keyword in s.keywords for s in name.signatures)
        if named != known:
            yield f"  {keyword}: only in {describe(named)}"
        if warned := name.marks.get((keyword, "~"), 0) | name.marks.get((keyword, "~?"), 0):
            yield f"  {keyword}: warns in {describe(warned)}"
        if refused := name.marks.get((keyword, "!?"), 0):
            yield f"  {keyword}: raises if it is set in {describe(refused)}"
