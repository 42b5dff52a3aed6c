"""The installed packages that use JAX, as their metadata describes them."""

from __future__ import annotations

import contextlib
import difflib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from jaxcompat_cli.errors import CommandError

_JAX_ITSELF = re.compile(r"jax|jaxlib|jaxcompat|jax-(cuda|rocm).*")
_NOT_LIBRARY = re.compile(
    r"(^|/)(tests?|examples|docs|benchmarks)/|(^|/)(test_|conftest)|_test\.py$"
)


class Package:
    """One installed distribution."""

    def __init__(self, distribution: metadata.Distribution) -> None:
        self.distribution = distribution
        self._fields = distribution.metadata
        self.name: str = canonicalize_name(self._fields["Name"])
        self.version: str = self._fields["Version"]

    @property
    def release(self) -> tuple[int, ...]:
        """Empty if the version is not one that can be compared."""
        with contextlib.suppress(InvalidVersion):
            return Version(self.version).release
        return ()

    @functools.cached_property
    def _requirements(self) -> list[Requirement]:
        found = []
        for line in self.distribution.requires or ():
            with contextlib.suppress(InvalidRequirement):  # Installers pass over these too.
                found.append(requirement := Requirement(line))
                requirement.name = canonicalize_name(requirement.name)
        return found

    @property
    def _extras_for_jax(self) -> list[str]:
        """A package that serves several frameworks lists JAX under an extra of that name."""
        return [extra for extra in self._fields.get_all("Provides-Extra", []) if extra == "jax"]

    def requires(self, *extras: str) -> list[Requirement]:
        """What it needs on this machine when it is used with JAX."""
        wanted = [{"extra": extra} for extra in ("", *extras, *self._extras_for_jax)]
        return [
            r for r in self._requirements if not r.marker or any(map(r.marker.evaluate, wanted))
        ]

    def requirement_on(self, name: str, *extras: str) -> SpecifierSet:
        specifiers = (r.specifier for r in self.requires(*extras) if r.name == name)
        return functools.reduce(SpecifierSet.__and__, specifiers, SpecifierSet())

    @property
    def needs_jax(self) -> bool:
        return "jax" in self.name or any(r.name in ("jax", "jaxlib") for r in self.requires())

    @property
    def may_use_jax(self) -> bool:
        return self.needs_jax or any(r.name == "jax" for r in self._requirements)

    def sources(self) -> list[Path]:
        """Its Python files, less its tests and examples."""
        origin = json.loads(self.distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            root = Path(url2pathname(urlparse(origin["url"]).path))
            packages = [*root.glob("*/__init__.py"), *root.glob("src/*/__init__.py")]
            files = [
                f.relative_to(root).as_posix() for p in packages for f in p.parent.rglob("*.py")
            ]
        else:
            root = Path(str(self.distribution.locate_file("")))
            files = [str(file) for file in self.distribution.files or () if file.suffix == ".py"]
        return [root / file for file in files if not _NOT_LIBRARY.search(file)]


Installed = dict[str, Package]


def installed() -> Installed:
    """Of two with one name, the one that Python would import."""
    found: Installed = {}
    for distribution in metadata.distributions():
        if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
            package = Package(distribution)
            found.setdefault(package.name, package)
    return found


def using_jax(everything: Installed, names: Sequence[str]) -> list[Package]:
    """The named packages, or else all that need JAX, with the dependencies that may use it."""
    if names:
        chosen = [_named(everything, name) for name in names]
    else:
        needs = lambda package: any(p.needs_jax for p in with_dependencies(everything, package))
        chosen = list(filter(needs, everything.values()))
    reached = (p for package in chosen for p in with_dependencies(everything, package))
    found = {p.name: p for p in [*chosen, *(p for p in reached if p.may_use_jax)]}
    return [found[name] for name in sorted(found) if not _JAX_ITSELF.fullmatch(name)]


def with_dependencies(everything: Installed, package: Package) -> Iterator[Package]:
    """The package, and every installed one that it requires in turn, short of JAX's own."""
    queue: list[tuple[str, tuple[str, ...]]] = [(package.name, ())]
    for name, extras in queue:
        if name in everything:
            yield everything[name]
        if name in everything and not _JAX_ITSELF.fullmatch(name):
            needed = ((r.name, tuple(sorted(r.extras))) for r in everything[name].requires(*extras))
            queue.extend(entry for entry in needed if entry not in queue)


def _named(everything: Installed, name: str) -> Package:
    """By the name that installs it, or else by the one that imports it."""
    if (found := everything.get(canonicalize_name(name))) is not None:
        return found
    for owner in metadata.packages_distributions().get(name, ()):
        return everything[canonicalize_name(owner)]
    close = difflib.get_close_matches(name, everything, 1)
    cure = f"Did you mean {close[0]}?" if close else "Install it, then run this again."
    raise CommandError(f"No package named {name!r} is installed for this Python. {cure}")
