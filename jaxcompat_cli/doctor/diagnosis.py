"""Everything that `jaxcompat doctor` finds, in the form that `--format json` prints."""

from __future__ import annotations

import functools
import platform
from collections.abc import Iterable, Sequence
from typing import Any

from jaxcompat_cli.doctor import breaks, environment, packages, trial
from jaxcompat_cli.doctor.breaks import Break
from jaxcompat_cli.doctor.packages import Package
from jaxcompat_cli.recorded import surface


def diagnose(names: Sequence[str]) -> dict[str, Any]:
    """Look at the named packages, or else at all that need JAX."""
    everything = packages.installed()
    chosen = packages.using_jax(everything, names)
    index = environment.recorded_index(everything)
    here = 0 if index is None else 1 << index

    with trial.start() as child:
        found = breaks.survey([(p.name, file) for p in chosen for file in p.sources()])
        broken = _grouped([one for one in found.breaks if one.releases & here])
        imports = [one for one in found.imports if one.releases & here]
        modules = sorted({one.module for one in imports})
        outcome = trial.finish(child, modules, list({one.question: 0 for one, _ in broken}))

    problems = list(environment.problems(everything, outcome.failure))
    allowed, fits = surface.EVERY, {}
    for package in chosen:
        own = [one for one in found.breaks if one.package == package.name]
        allowed &= (required := _required(package))
        fits[package.name] = required & breaks.unbroken(own)
        needed = package.requirement_on("jax")
        if index is not None and not needed.contains(everything["jax"].version, prereleases=True):
            problems.append(f"{package.name} {package.version} requires jax{needed}.")

    def suiting(some: Iterable[Package]) -> int:
        masks = (fits.get(package.name, surface.EVERY) for package in some)
        return functools.reduce(int.__and__, masks, surface.EVERY)

    suits = suiting(chosen)
    possible = environment.installable()
    best = index if suits & here else breaks.best(found, allowed & possible or possible)
    assert best is not None
    is_well = best == index and not problems
    # No other JAX would cure these.
    for (name, needed_package), module in {
        (one.package, outcome.lacking[one.module]): one.module
        for one in reversed(imports)
        if one.module in outcome.lacking
    }.items():
        problems.append(f"{name} imports {module}, which needs {needed_package}. Install that.")
    shown = [*environment.SHOWN, *environment.plugins(everything)]
    return {
        "environment": {
            "python": platform.python_version(),
            **{name: everything[name].version for name in shown if name in everything},
        },
        "problems": problems,
        "packages": [
            {
                "name": package.name,
                "version": package.version,
                "suits": _versions(suiting(packages.with_dependencies(everything, package))),
            }
            for package in chosen
        ],
        "checked_against": None if index is None else surface.RELEASES[index].jax,
        "breaks": [_described(one, places, outcome) for one, places in broken],
        "suits": _versions(suits),
        "recommended": surface.RELEASES[best].jax,
        "install": None if is_well else environment.install_command(everything, best),
        "unread": found.unread,
    }


def _versions(releases: int) -> list[str]:
    return [release.jax for release in surface.among(releases, surface.RELEASES)]


def _required(package: Package) -> int:
    needed = package.requirement_on("jax") & package.requirement_on("jaxlib")
    return surface.mask_of(needed.contains(release.jax) for release in surface.RELEASES)


def _grouped(found: Sequence[Break]) -> list[tuple[Break, int]]:
    """One for each thing that a package uses, and its count. Those met at import come first."""
    groups: dict[tuple[str, ...], list[Break]] = {}
    for one in sorted(found, key=lambda one: (not one.at_import, one[:-1])):
        groups.setdefault((one.package, one.problem, *one.question[:2]), []).append(one)
    return [
        (group[0]._replace(uses=tuple({use: 0 for one in group for use in one.uses})), len(group))
        for group in groups.values()
    ]


def _described(one: Break, places: int, outcome: trial.Outcome) -> dict[str, Any]:
    return {
        "package": one.package,
        "name": one.name,
        "problem": one.problem,
        "keyword": one.keyword,
        "at_import": one.at_import,
        "path": one.file,
        "line": one.line,
        "places": places,
        "run": outcome.coverage.get(one.question),
    }
