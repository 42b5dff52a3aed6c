"""Write the table of names that JAX has removed: `python -m matrix.legacy_names`.

The recorded surface says which paths are one object in each release. Following those paths from
release to release finds where the object of a removed name lives on.
jaxcompat_history/removed.py explains the lines.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from jaxcompat_cli.recorded import surface
from jaxcompat_history.removed import FILE
from jaxcompat_history.replacements import PRIVATE
from jaxcompat_history.spellings import SPELLINGS

VERSIONS = [release.jax for release in surface.RELEASES]
NOWHERE = "-"

# Kernel languages, whose programs change with the compiler, and what was never meant for users.
_LEFT_OUT = re.compile(
    r"pallas|mosaic|jax2tf|extend\.mlir|\.tools|_generated|_test\b|test_util\.|experimental.*\._"
    r"|^jaxlib\.(?!xla_(extension|client))"
    r"|^jax\.config(\.|$)"  # both a module and an object: see options.py
)
# What a module imported or defined for its own use, where the recording cannot tell.
_NEVER_OFFERED = re.compile(
    r"_.*|.|annotations|jax|np|abc|logger|(unsafe_)?(map|zip)|Any|Optional|Union"
)
_DROP_INS = {path: row.theirs for row in SPELLINGS if row.drop_in for path in row.theirs}


@functools.cache
def _entries(path: str) -> tuple[tuple[str, str] | None, ...]:
    """The flags and the home of a name or a module, in each release."""

    def entry(name: str | None, module: str | None) -> tuple[str, str] | None:
        if name is None:
            return None if module is None else ("m" + ("w" if "w" in module else ""), path)
        flags, _, home = name.partition(":")
        return flags, path if home == "." else home

    return tuple(map(entry, surface.column("names", path), surface.column("modules", path)))


@functools.cache
def _paths_by_word() -> dict[str, list[str]]:
    index = defaultdict(list)
    for path in sorted(surface.paths("names")):
        index[path.rpartition(".")[2]].append(path)
    return index


@functools.cache
def _paths_by_home() -> dict[str, list[str]]:
    index = defaultdict(list)
    for path in sorted(surface.paths("names")):
        for home in {entry[1] for entry in _entries(path) if entry}:
            index[home].append(path)
    return index


def _home(path: str, index: int) -> str | None:
    """Where the object at `path` can be had without a warning. A plain value is its own home."""
    if (entry := _entries(path)[index]) is None:
        return None
    home = entry[1] or path
    return None if "w" in (_entries(home)[index] or "w")[0] else home


def _same_object(path: str, index: int) -> list[str]:
    """The paths that are `path`'s object in this release, those of the same name first."""
    entry, word = _entries(path)[index], path.rpartition(".")[2]
    if entry is None:
        return []
    if not entry[1]:  # A plain value has no identity. `jax.x.NAME` is `jax._src.x.NAME`.
        twin = path.replace("jax.", "jax._src.", 1)
        return [path, twin] if _entries(twin)[index] else [path]
    paths = [p for p in _paths_by_home()[entry[1]] if (_entries(p)[index] or "  ")[1] == entry[1]]
    return sorted({entry[1], *paths}, key=lambda p: (not p.endswith(f".{word}"), p != entry[1], p))


def _newly_defined(path: str, index: int) -> list[str]:
    """The one object of the same name that this release defines in a new place, if there is one."""
    word = path.rpartition(".")[2]
    new = [
        other
        for other in _paths_by_word()[word]
        if _home(other, index) == other
        and not surface.is_public(other)
        and other.partition(".")[0] == path.partition(".")[0]
        and not re.search("pallas|mosaic", other)
        and _entries(other)[index][1]
        and not _entries(other)[index - 1]
    ]
    return new if len(new) == 1 else []


def _next_home(path: str, index: int) -> str | None:
    """Where the object that `path` was in the release before lives in this one."""
    word = path.rpartition(".")[2]
    before = _same_object(path, index - 1)
    # A private alias under another name is often a local variable, free to mean something else.
    trusted = [p for p in before if p.endswith(f".{word}") or surface.is_public(p)]
    listed = [other for p in before for other in _DROP_INS.get(p, ())]
    candidates = [*trusted, *listed, *_newly_defined(_entries(path)[index - 1][1] or path, index)]
    return next(filter(None, (_home(candidate, index) for candidate in candidates)), None)


def _takes_the_old_calls(path: str, last: int, home: str, index: int) -> bool:
    """A class is kept regardless, since code tests for it far more often than it calls it."""
    old = surface.column("signatures", _entries(path)[last][1])[last]
    new = surface.column("signatures", home)[index]
    if old is None or new is None or path.rpartition(".")[2][0].isupper():
        return True
    was, now = surface.Signature(old), surface.Signature(new)
    needed = len(was.required & set(was.positional))
    shifted = any(
        name in now.positional and now.positional.index(name) != place
        for place, name in enumerate(was.positional[:needed])
    )
    keywords = tuple(was.required - set(was.positional))
    return not shifted and now.binds(surface.Shape(needed, keywords, was.any_positional))


@functools.cache
def _is_module(path: str) -> bool:
    return any(flags is not None for flags in surface.column("modules", path))


def _is_unloaded(path: str, index: int) -> bool:
    """Whether `import jax` once made this module an attribute of its parent, and does no longer."""
    if not _is_module(path):
        return False
    flags = surface.column("modules", path)
    was_loaded = any("e" in (earlier or "") for earlier in flags[:index])
    is_plain_module = flags[index] is not None and surface.column("names", path)[index] is None
    return is_plain_module and was_loaded and "e" not in flags[index] and surface.is_public(path)


def _line(path: str) -> str | None:
    """`name first last since:home ...`, or None for a path that needs no line."""
    entries, word = _entries(path), path.rpartition(".")[2]
    last, home, steps = None, None, []
    for index, entry in enumerate(entries):
        if _is_unloaded(path, index) or (_is_module(path) and entry is None and last is not None):
            target = path
        elif entry is not None:
            last, home = (index, path) if "b" not in entry[0] else (None, None)
            continue
        elif last is None:
            continue
        elif "m" in entries[last][0] and not _LEFT_OUT.search(entries[last][1]):
            target = entries[last][1]  # Another name for a module, which is itself restored.
        else:
            home = home and _next_home(home, index)
            target = home if home and _takes_the_old_calls(path, last, home, index) else NOWHERE
        if not steps or steps[-1][1] != target:
            steps.append((VERSIONS[index], target))
    if not steps or last is None or (_NEVER_OFFERED.fullmatch(word) and path not in PRIVATE):
        return None
    first = next(index for index, entry in enumerate(entries) if entry)
    moves = (f"{since}:{target}" for since, target in steps)
    return " ".join([word, VERSIONS[first], VERSIONS[last], *moves])


def _was_offered(path: str) -> bool:
    """A private name counts only in the module that defined it, as `jax._src.core.Var` does.

    So does a module's own name for a public class, such as `KeyArray = Array`.
    """
    if "._" not in path or ("", path) in _entries(path):
        return True
    word = path.rpartition(".")[2]
    index, (_, home) = next(((i, e) for i, e in enumerate(_entries(path)) if e), (0, ("", "")))
    is_renamed = home and word[0].isupper() and not home.endswith(f".{word}")
    return bool(is_renamed and surface.column("members", home)[index])


def _sections() -> Iterator[str]:
    lines = defaultdict(list)
    for path in sorted({*surface.paths("names"), *surface.paths("modules")}):
        is_ever_missing = not all(_entries(path)) or _is_module(path)
        if "." not in path or _LEFT_OUT.search(path) or not is_ever_missing:
            continue
        line = _line(path) if _was_offered(path) or path in PRIVATE else None
        # Of the private names, only those that moved, or that libraries are known to use.
        if line and ("._" not in path or path in PRIVATE or re.search(r":jax", line)):
            lines[path.rpartition(".")[0]].append(line)
    for module in list(lines):  # A module that has gone cannot be imported without its package.
        while not _entries(module := module.rpartition(".")[0] or "jax")[-1]:
            lines.setdefault(module, [])
    for module, found in sorted(lines.items()):
        flags = surface.column("modules", module)
        present = [index for index, found in enumerate(flags) if found is not None]
        yield "\n".join([f"[{module} {VERSIONS[present[0]]} {VERSIONS[present[-1]]}", *found])


def _options() -> Iterator[str]:
    yield f"[options {VERSIONS[0]} {VERSIONS[-1]}"
    for path in sorted(surface.paths("attributes")):
        flags = surface.column("attributes", path)
        if path.startswith("jax.config.") and flags[-1] is None:
            had = [index for index, found in enumerate(flags) if found is not None]
            span = f"{VERSIONS[had[0]]} {VERSIONS[had[-1]]}"
            yield f"{path.rpartition('.')[2]} {span} {VERSIONS[had[-1] + 1]}:{NOWHERE}"


def text() -> str:
    heading = "# Written by `python -m matrix.legacy_names`."
    return "\n".join([heading, *_sections(), *_options(), ""])


if __name__ == "__main__":
    FILE.write_text(text(), encoding="utf-8")
