"""Read removed.txt, the names that JAX has removed. `python -m matrix.legacy_names` writes it.

A section starts with `[module last`, where `last` is the last release that had the module. Each
line of it is `name last since:place ...`: from release `since` on, the object that the name stood
for is at `place`. A place of `-` says that it is gone, or no longer takes the same arguments.
The last section, `[options`, lists the config options that are gone.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

from jaxcompat_history.releases import numbers

FILE = Path(__file__).with_name("removed.txt")


class Removed(NamedTuple):
    last: str  # the last release that had the name
    place: str | None  # where its object is in the release that was asked about


_text = FILE.read_text(encoding="utf-8")
_SECTIONS = dict(section.split(" ", 1) for section in _text.split("\n[")[1:])

MODULES = _SECTIONS.keys() - {"options"}


def last_with_module(module: str) -> str | None:
    """The last release that had this module, if the table lists it."""
    return _SECTIONS[module].partition("\n")[0] if module in _SECTIONS else None


@functools.cache
def names(module: str, release: tuple[int, ...]) -> dict[str, Removed | None]:
    """The module's names that any release removed. None for those that this one has not."""
    found: dict[str, Removed | None] = {}
    for line in _SECTIONS.get(module, "").splitlines()[1:]:
        name, last, *steps = line.split()
        found[name] = None
        for since, place in (step.split(":") for step in steps):
            if release >= numbers(since):
                found[name] = Removed(last, None if place == "-" else place)
    return found
