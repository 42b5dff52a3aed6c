"""Read removed.txt, the names that JAX has removed. `python -m matrix.legacy_names` writes it.

A section starts with `[module first last`, the first and the last release that had the module. Each
line of it is `name first last since:place ...`: from release `since` on, the object of that name
is at `place`. A place of `-` says that it is gone, or no longer takes the same arguments.
The last section, `[options`, lists the config options that are gone.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

from jaxcompat_history.releases import numbers

FILE = Path(__file__).with_name("removed.txt")


class Removed(NamedTuple):
    first: str
    last: str  # the last release that had the name
    place: str | None  # where its object is in the release that was asked about


_text = FILE.read_text(encoding="utf-8")
_SECTIONS = dict(section.split(" ", 1) for section in _text.split("\n[")[1:])

MODULES = _SECTIONS.keys() - {"options"}


def module(path: str) -> Removed | None:
    """The first and the last release that had this module, if the table lists it."""
    if path not in _SECTIONS:
        return None
    first, last = _SECTIONS[path].partition("\n")[0].split()
    return Removed(first, last, None)


@functools.cache
def names(module: str, release: tuple[int, ...]) -> dict[str, Removed | None]:
    """The module's names that any release removed. None for those that this one has not."""
    found: dict[str, Removed | None] = {}
    for line in _SECTIONS.get(module, "").splitlines()[1:]:
        name, first, last, *steps = line.split()
        found[name] = None
        for since, place in (step.split(":") for step in steps):
            if release >= numbers(since):
                found[name] = Removed(first, last, None if place == "-" else place)
    return found
