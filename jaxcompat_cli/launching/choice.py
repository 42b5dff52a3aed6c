"""Which release a program was written for: the one that it pins, or else what its code shows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from jaxcompat_cli.doctor import breaks
from jaxcompat_cli.files import discovery, pins, rows, settings
from jaxcompat_cli.launching.reach import Reach, imports_in
from jaxcompat_cli.recorded import surface
from jaxcompat_history.releases import numbers

_BEFORE_THE_RECORD = "0.4.24"


class Choice(NamedTuple):
    release: str
    reason: str


def choose(program: str, is_module: bool, installed: str) -> Choice:
    """Code that suits the installed release gets it."""
    start = Path() if is_module else Path(program)
    allowed = surface.mask_of(numbers(x.jax) <= numbers(installed) for x in surface.RELEASES)
    here = 1 << allowed.bit_length() - 1
    reason = ""
    for pin in pins.for_running(start):
        if pin.admits(installed) or not pin.admits_any_before(installed):
            continue
        reason = f"{_shown(pin.file)} asks for {pin.text}"
        if not (allowed := allowed & pin.releases):
            return Choice(_BEFORE_THE_RECORD, f"{reason}, and none before this is recorded")
        break
    if allowed.bit_count() == 1 and reason:
        return Choice(_name(allowed), reason)

    reach = _reach(program, is_module)
    for package, needs in reach.requirements.items():
        specs = rows.specifiers([row for row in needs if "extra" not in row], "jax")
        if specs and not any(SpecifierSet(spec).contains(installed) for spec in specs):
            fits = allowed & surface.admitted(specs[0])
            allowed, reason = (
                (fits, f"{package} requires jax{specs[0]}") if fits else (allowed, reason)
            )
    found = _evidence(reach, here)
    if not found.breaks and not reason:
        return Choice(installed, "nothing points to an earlier one")
    if ancient := next(
        (x for x in found.breaks if x.releases == surface.EVERY and allowed & 1), None
    ):
        return Choice(_BEFORE_THE_RECORD, _uses(ancient))
    best = 1 << breaks.best(found, allowed)
    if cause := next((one for one in found.breaks if not one.releases & best), None):
        reason = ", and ".join(filter(None, [reason, _uses(cause)]))
    return Choice(installed if best == here else _name(best), reason or "no earlier one suits more")


def _uses(one: breaks.Break) -> str:
    keyword = f"({one.keyword}=)" if one.keyword else ""
    return f"{one.package or 'the program'} uses {one.name}{keyword}"


def _name(release: int) -> str:
    return surface.among(release, surface.RELEASES)[0].jax


def _shown(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _reach(program: str, is_module: bool) -> Reach:
    if not is_module:
        path = Path(program).resolve()
        script = path / "__main__.py" if path.is_dir() else path
        return Reach(script.parent, [script], [])
    # A module such as pytest goes on to run the project's own files.
    home = Path.cwd()
    top = program.partition(".")[0]
    is_own = (home / top).is_dir() or (home / f"{top}.py").is_file()
    is_project = any((home / name).exists() for name in settings.MARKS)
    files = list(discovery.discover(home, lambda *_: None)) if is_project and not is_own else []
    return Reach(home, [x for x in files if x.suffix == ".py"], [f"{program}.__main__"])


def _evidence(reach: Reach, here: int) -> breaks.Survey:
    """What the installed release lacks, of what the program and its packages use."""
    broken: list[breaks.Break] = []
    warned: list[breaks.Break] = []
    for owner, texts in reach.texts.items():
        named = {file: set(_names_in(text)) for file, text in texts.items()}
        # To be quick, a package's file is scanned only if it mentions a name that is missing.
        suspects = [
            (owner, file)
            for file, names in named.items()
            if names and (not owner or any(_is_gone(name, here) for name in names))
        ]
        found = breaks.survey(suspects, in_parallel=False)
        young_enough = _from_the_newest([name for names in named.values() for name in names])
        # Code that knows of a later release than the last that had a name has only forgotten it.
        own = [
            x
            for x in found.breaks
            if x.releases & here
            and young_enough & (~x.releases if x.releases != surface.EVERY else 1)
        ]
        broken += own
        warned += [x for x in found.deprecations if x.name in {one.name for one in own}]
    return breaks.Survey(sorted(broken, key=lambda one: not one.at_import), warned, [])


def _is_gone(name: surface.Name, release: int) -> bool:
    return bool(name.missing & release and name.missing != surface.EVERY) or breaks.is_ancient(name)


def _names_in(text: str) -> Iterator[surface.Name]:
    """JAX's names that the text seems to use, guarded or not."""
    if "jax" not in text:
        return
    held = {variable: path for variable, path in imports_in(text) if re.match(r"jax(lib)?\b", path)}
    yield from map(surface.lookup, held.values())
    held |= {"jax": "jax"} if held else {}
    for root, rest in set(re.findall(r"(?<![\w.])(\w+)((?:\.\w+)+)", text)):
        if root in held:
            yield surface.lookup(held[root] + rest)


def _from_the_newest(names: Sequence[surface.Name]) -> int:
    """The releases from the first that had the youngest of these."""
    present = (surface.EVERY & ~name.missing for name in names)
    return surface.EVERY & -max((mask & -mask for mask in present), default=0) or surface.EVERY
