"""Which releases to check: those of `--jax`, or else of the project's own requirement."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from packaging.specifiers import InvalidSpecifier

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import pins, settings
from jaxcompat_cli.recorded import surface
from jaxcompat_history.releases import RELEASES, Release


def matching(spec: str) -> int:
    """The releases that a PEP 440 specifier admits. A bare version stands for itself."""
    if releases := _admitted(spec):
        return releases
    known = surface.describe(surface.EVERY)
    raise CommandError(f"{spec!r} matches none of the recorded JAX releases, {known}.")


def one_release(version: str) -> Release:
    for release in RELEASES:
        if release.jax == version.removeprefix("=="):
            return release
    known = surface.describe(surface.EVERY)
    raise CommandError(f"{version!r} is not one of the JAX releases from {known}. Name just one.")


def _admitted(spec: str) -> int:
    try:
        return surface.admitted(f"=={spec}" if spec[:1].isdigit() else spec)
    except InvalidSpecifier:
        raise CommandError(
            f"{spec!r} is not a version specifier. Write one like '>=0.4.30,<0.8' or '==0.6.2'."
        ) from None


def declared(
    path: Path, in_folder: Callable[[Path], tuple[int, str]] | None = None
) -> tuple[int, str]:
    """The releases that a script or the project around it asks for, and where it says so.

    `in_folder` is `of_folder` with a cache, for a caller that asks about many files.
    """
    if pin := pins.of_script(path):
        return _releases(pin)
    return (in_folder or of_folder)(path if path.is_dir() else path.parent)


def of_folder(start: Path) -> tuple[int, str]:
    """A lock file counts only where nothing else limits JAX, since a library supports more."""
    silence = ""
    for folder in settings.folders_around(start):
        if (own := settings.of_folder(folder)).jax is not None:
            return matching(own.jax), f"jax{own.jax} in {own.file}"
        if not silence and (project := pins.of_folder(folder)):
            if pin := project.declared or project.locked:
                releases, reason = _releases(pin)
                return releases, "; ".join(
                    filter(None, [reason, project.declared and project.remark])
                )
            silence = project.remark
    return surface.EVERY, silence or "all that are recorded"


def _releases(pin: pins.Pin) -> tuple[int, str]:
    if pin.releases:
        return pin.releases, f"{pin.text} in {pin.file}"
    oldest, known = surface.RELEASES[0].jax, surface.describe(surface.EVERY)
    raise CommandError(
        f"{pin.file} asks for {pin.text}, and no recorded release ({known}) is among those. "
        f"To see what a move to them would break, pass --jax '>={oldest}'."
    )
