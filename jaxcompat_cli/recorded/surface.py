"""What each JAX release exposes, from the file that `nox -s surface` records.

Throughout the scanner a set of releases is an int: bit i stands for the i-th oldest.

Each table of the file maps a dotted path to lines of `first|last|value`, one for every run of
releases that agree. The values are:

modules     flags: `e` loaded by `import jax`, `o` its names could not all be listed, `w` warns
names       `flags:home`. `w` warns, `m` is a module, `b` is imported there only for JAX's own use.
            In one release, two paths with the same home are one object. `.` is the path itself.
members     the attributes of the class at a home
signatures  the parameters of the callable at a home, as `Signature` reads them
hints       the names that a deprecation notice mentions
versions    the JSON value of a constant that code may test, such as the version tuple
attributes  flags of the options of `jax.config`, and of the attributes of an array: `w` warns
"""

from __future__ import annotations

import functools
import gzip
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from packaging.specifiers import SpecifierSet

from jaxcompat_cli.recorded.signatures import Shape as Shape
from jaxcompat_cli.recorded.signatures import Signature as Signature

T = TypeVar("T")

ROOTS = ("jax", "jaxlib")

_DATA: dict[str, Any] = json.loads(
    gzip.decompress(Path(__file__).with_name("surface.json.gz").read_bytes())
)


class Release(NamedTuple):
    jax: str
    python: str
    resolve_date: str


RELEASES = tuple(Release(*row) for row in _DATA["releases"])
EVERY = (1 << len(RELEASES)) - 1
NEWEST = 1 << len(RELEASES) - 1


def mask_of(flags: Iterable[object]) -> int:
    """The releases whose flag is true, given one flag for each."""
    return sum(1 << index for index, flag in enumerate(flags) if flag)


@functools.cache
def admitted(specifier: str) -> int:
    """The releases that a PEP 440 specifier admits."""
    specifiers = SpecifierSet(specifier)
    return mask_of(specifiers.contains(release.jax) for release in RELEASES)


def among(releases: int, items: Sequence[T]) -> list[T]:
    """The items of these releases, given one item for each."""
    return [item for index, item in enumerate(items) if releases >> index & 1]


def runs(items: Iterable[T]) -> Iterator[tuple[int, T]]:
    """Each run of consecutive releases with equal items."""
    for item, group in itertools.groupby(enumerate(items), key=lambda pair: pair[1]):
        yield sum(1 << index for index, _ in group), item


@functools.cache
def describe(releases: int) -> str:
    """Like `0.4.25, 0.6.0 to 0.12.1`."""
    spans = []
    for run, included in runs(releases >> index & 1 for index in range(len(RELEASES))):
        if included:
            first, *rest = among(run, RELEASES)
            spans.append(f"{first.jax} to {rest[-1].jax}" if rest else first.jax)
    return ", ".join(spans) or "none"


@functools.cache
def column(table: str, path: str) -> tuple[str | None, ...]:
    """A path's value in each release."""
    values: list[str | None] = [None] * len(RELEASES)
    for line in _DATA[table].get(path, "").splitlines():
        first, last, value = line.split("|", 2)
        values[int(first) : int(last) + 1] = [value] * (int(last) - int(first) + 1)
    return tuple(values)


def paths(table: str) -> Iterable[str]:
    return _DATA[table].keys()  # type: ignore[no-any-return]


def is_public(path: str) -> bool:
    return path.startswith("jax.") and "._" not in path


_signature = functools.cache(Signature)


class Entry(NamedTuple):
    """A name in one release."""

    home: str = ""
    is_module: bool = False
    warns: bool = False
    borrowed: bool = False
    assumed: bool = False  # its owner's attributes are not known, so it gets the benefit of doubt


class Name:
    """A dotted path, with its entry in each release: None where it is missing."""

    def __init__(self, path: str, entries: Iterable[Entry | None]) -> None:
        self.path = path
        self.entries = tuple(entries)
        self.missing = mask_of(entry is None for entry in self.entries)
        self.deprecated = mask_of(entry and entry.warns for entry in self.entries)
        self.is_module = any(entry and entry.is_module for entry in self.entries)
        self._children: dict[str, Name] = {}
        self._refusals: dict[str, int] = {}
        self._crowded: dict[int, int] = {}

    def child(self, attribute: str) -> Name:
        if attribute not in self._children:
            entries = (_child(e, attribute, i) if e else None for i, e in enumerate(self.entries))
            self._children[attribute] = Name(f"{self.path}.{attribute}", entries)
        return self._children[attribute]

    @functools.cached_property
    def signatures(self) -> tuple[Signature | None, ...]:
        texts = (e and column("signatures", e.home)[i] for i, e in enumerate(self.entries))
        return tuple(None if text is None else _signature(text) for text in texts)

    @functools.cached_property
    def raising(self) -> int:
        """The releases in which it is there, and every call of it raises."""
        return mask_of(s and s.always_raises for s in self.signatures)

    @functools.cached_property
    def warning(self) -> int:
        """The releases in which reading it is silent, and every call of it warns."""
        return mask_of(s and s.always_warns for s in self.signatures) & ~self.deprecated

    @functools.cached_property
    def gives_array(self) -> bool:
        return any(s and s.gives_array for s in self.signatures)

    @functools.cached_property
    def marks(self) -> dict[tuple[str, str], int]:
        """The releases in which a keyword has a mark, such as `("a_min", "~")`."""
        pairs = {pair for s in self.signatures if s for pair in s.marks.items()}
        return {p: mask_of(s and p in s.marks.items() for s in self.signatures) for p in pairs}

    def lacking_room(self, positional: int) -> int:
        """The releases that take fewer positional arguments than this, if another takes as many."""
        if positional not in self._crowded:
            tight = mask_of(s and not s.has_room_for(positional) for s in self.signatures)
            self._crowded[positional] = tight if tight != mask_of(self.signatures) else 0
        return self._crowded[positional]

    def refusing(self, keyword: str) -> int:
        """The releases that have this callable and do not take the keyword."""
        if keyword not in self._refusals:
            # `pure_callback(f, ..., **kwargs)` hands an option that it does not know on to `f`.
            known = [s for s in self.signatures if s]
            handed_on = all(
                s.any_keyword and s.any_positional and s.positional for s in known
            ) and any(keyword in s.keywords and keyword not in s.positional for s in known)
            self._refusals[keyword] = mask_of(
                s and not (keyword in s.keywords if handed_on else s.accepts(keyword))
                for s in self.signatures
            )
        return self._refusals[keyword]

    def rejecting(self, call: Shape) -> int:
        """The releases that have this callable and cannot bind the call."""
        return mask_of(s and not s.binds(call) for s in self.signatures)


_CONFIG_HOMES = {text.partition(":")[2] for text in column("names", "jax.config") if text}


def _child(parent: Entry, attribute: str, index: int) -> Entry | None:
    unknown = Entry(warns=parent.warns, assumed=True)
    path = f"{parent.home}.{attribute}"
    key = f"jax.config.{attribute}" if parent.home in _CONFIG_HOMES else path
    if key in _DATA["attributes"]:  # One that no release has may be the user's own.
        flags = column("attributes", key)[index]
        return None if flags is None else Entry(path, warns="w" in flags)
    if not parent.is_module:
        members = column("members", parent.home)[index]
        if members is None or attribute.startswith("__"):
            return unknown
        return Entry(warns=parent.warns) if f" {attribute} " in f" {members} " else None
    if (text := column("names", path)[index]) is not None:
        flags, _, home = text.partition(":")
        warns = parent.warns or "w" in flags
        return Entry(path if home == "." else home, "m" in flags, warns, "b" in flags)
    if (text := column("modules", path)[index]) is not None:
        return Entry(path, True, parent.warns or "w" in text)
    unrecorded = re.fullmatch(r"__(?!version)\w+__", attribute)
    is_open = "o" in (column("modules", parent.home)[index] or "")
    return unknown if is_open or unrecorded else None


# An array, as opposed to its class. Tracers have more attributes, so an unknown one is assumed.
ARRAY = Name("jax.Array", [Entry("jax.Array()")] * len(RELEASES))


@functools.cache
def option(word: str) -> Name | None:
    """A config option. None for a name that is not JAX's: other libraries define their own."""
    name = lookup("jax.config").child(word)
    if not any(entry and entry.assumed for entry in name.entries):
        return name
    return Name(name.path, [None] * len(RELEASES)) if word.startswith("jax_") else None


@functools.cache
def module(path: str) -> Name:
    """What `import path` finds."""
    parent = path.rpartition(".")[0]
    warned = module(parent).deprecated if parent in _DATA["modules"] else 0
    entries = (
        None if flags is None else Entry(path, True, "w" in flags or bool(warned >> index & 1))
        for index, flags in enumerate(column("modules", path))
    )
    return Name(path, entries)


def lookup(path: str) -> Name:
    """What the attribute chain finds, once its modules have been imported."""
    root, *attributes = path.split(".")
    return functools.reduce(Name.child, attributes, module(root))


def loaded_by_import_jax(module_path: str) -> int:
    return mask_of("e" in (flags or "") for flags in column("modules", module_path))
