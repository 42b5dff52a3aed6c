"""Whether JAX and the packages under it belong together, and the command that mends them."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxcompat_cli.doctor.packages import Installed
from jaxcompat_cli.recorded import surface

# `jax:minor` says that this was the package's newest minor version from that JAX's day on.
_OF_THE_DAY = {
    "numpy": "0.4.25:1.26 0.4.30:2.0 0.4.33:2.1 0.4.37:2.2 0.6.2:2.3 0.8.3:2.4 0.11.0:2.5",
    "scipy": "0.4.25:1.12 0.4.26:1.13 0.4.31:1.14 0.5.0:1.15 0.7.0:1.16 0.8.3:1.17 0.10.2:1.18",
    "ml-dtypes": "0.4.25:0.3 0.4.26:0.4 0.4.33:0.5 0.11.1:0.6 0.12.1:0.7",
}
# The first JAX with wheels for each later Python, and the last for each earlier one.
_FIRST_FOR_PYTHON = {(3, 13): "0.4.34", (3, 14): "0.7.1", (3, 15): "0.11.1"}
_LAST_FOR_PYTHON = {(3, 10): "0.6.2", (3, 11): "0.10.2"}
_FIRST_WITH_CUDA_13 = "0.7.2"
_PLUGIN = re.compile(r"jax-(cuda\d+)-(plugin|pjrt)")

VERSIONS = [Version(release.jax).release for release in surface.RELEASES]
SHOWN = "jax", "jaxlib", *_OF_THE_DAY


def recorded_index(everything: Installed) -> int | None:
    """The installed JAX's place among the recorded releases, or that of the last one before it."""
    release = everything["jax"].release if "jax" in everything else ()
    return max((index for index, known in enumerate(VERSIONS) if known <= release), default=None)


def of_the_day(package: str, jax: tuple[int, ...]) -> tuple[int, ...]:
    """The package's newest minor version when this JAX came out."""
    changes = (change.split(":") for change in _OF_THE_DAY[package].split())
    return max(Version(minor).release for since, minor in changes if Version(since).release <= jax)


def installable(python: tuple[int, int] = sys.version_info[:2]) -> int:
    """The releases that have wheels for this Python."""
    firsts = (Version(jax).release for needs, jax in _FIRST_FOR_PYTHON.items() if needs <= python)
    first, last = max(firsts, default=()), Version(_LAST_FOR_PYTHON.get(python, "99")).release
    return surface.mask_of(first <= version <= last for version in VERSIONS)


def problems(everything: Installed, failure: str | None) -> Iterator[str]:
    """What is wrong, given how JAX failed when it was tried, if it did."""
    if absent := [name for name in ("jax", "jaxlib") if name not in everything]:
        yield from (f"{name} is not installed." for name in absent)
        return
    jax, jaxlib = everything["jax"], everything["jaxlib"]
    if jax.release < VERSIONS[0]:
        yield f"jax {jax.version} is below {surface.RELEASES[0].jax}, the oldest that we support."
        return
    if jaxlib.release[:3] > jax.release[:3]:
        yield f"jaxlib {jaxlib.version} is newer than jax {jax.version}, which refuses it."
    else:
        yield from _unmet(everything)
    yield from _plugins(everything)
    for name in filter(everything.__contains__, _OF_THE_DAY):
        package, then = everything[name], of_the_day(name, jax.release)
        # jaxlib was built for NumPy 1 only, through 0.4.25. Otherwise only a trial shows harm.
        is_unloadable = name == "numpy" and package.release >= (2,) and jaxlib.release < (0, 4, 26)
        if package.release[:2] > then and (failure or is_unloadable):
            verdict = "is" if is_unloadable else "may be"
            yield (
                f"{name} {package.version} {verdict} too new for jax {jax.version}, "
                f"which came out beside {name} {_dotted(then)}."
            )
    if failure:
        yield f"JAX does not run here: {failure}"


def _unmet(everything: Installed) -> Iterator[str]:
    jax = everything["jax"]
    for name in "jaxlib", *_OF_THE_DAY:
        needed = jax.requirement_on(name)
        if not needed and name == "jaxlib":  # Before 0.4.30, only an extra names the oldest.
            oldest = jax.requirement_on(name, "minimum-jaxlib")
            needed = SpecifierSet(str(oldest).replace("==", ">="))
        package = everything.get(name)
        if package and package.release and not needed.contains(_dotted(package.release)):
            yield f"jax {jax.version} needs {name}{needed}, and {package.version} is installed."


def plugins(everything: Installed) -> list[str]:
    return sorted(filter(_PLUGIN.fullmatch, everything))


def _cuda_extras(everything: Installed) -> list[str]:
    """Old builds of jaxlib held CUDA themselves, and say so in their version."""
    texts = [*plugins(everything), everything["jaxlib"].version if "jaxlib" in everything else ""]
    return sorted({extra for text in texts for extra in re.findall(r"cuda1[2-9]", text)})


def _plugins(everything: Installed) -> Iterator[str]:
    jaxlib = everything["jaxlib"]
    for name in plugins(everything):
        if everything[name].release != jaxlib.release:
            yield f"{name} {everything[name].version} is not built for jaxlib {jaxlib.version}."
        if name.endswith("plugin") and (pjrt := name.replace("plugin", "pjrt")) not in everything:
            yield f"{name} needs {pjrt}, which is not installed."
    if len(extras := _cuda_extras(everything)) > 1:
        yield f"There are plugins for {' and '.join(extras)}, and JAX can load only one."


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def install_command(everything: Installed, index: int) -> str:
    """One line that installs this release, with the dependencies of its day."""
    version, extra = VERSIONS[index], max(_cuda_extras(everything), default="cpu")
    if extra != "cpu" and version < Version(_FIRST_WITH_CUDA_13).release:
        extra = "cuda12"
    wanted = [f"jax[{extra}]=={surface.RELEASES[index].jax}"]
    for name in _OF_THE_DAY:
        major, minor = of_the_day(name, version)
        wanted.append(f"{name}<{major}.{minor + 1}")
    commands = [["install", *wanted]]
    if stale := [name for name in plugins(everything) if extra not in name]:
        commands.insert(0, ["uninstall", *stale])
    return " && ".join(shlex.join(_installer(everything, *command)) for command in commands)


def _installer(everything: Installed, verb: str, *names: str) -> list[str]:
    if "pip" in everything:
        return [sys.executable, "-m", "pip", verb, *["-y"] * (verb == "uninstall"), *names]
    return ["uv", "pip", verb, "--python", sys.executable, *names]
