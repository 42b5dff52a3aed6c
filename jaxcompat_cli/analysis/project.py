"""Go through the files that a command names."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis.scanner import Scanner
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.errors import CommandError, our_fault
from jaxcompat_cli.files import discovery, requirements, settings
from jaxcompat_cli.files.blocks import Unreadable
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.sources import Source
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.terminal import Progress


class Skipped(NamedTuple):
    path: Path
    reason: str


class File(NamedTuple):
    path: Path
    releases: int
    line_length: int
    protection: str  # why a fix must not be written to it; empty if it may be


class Project:
    """`releases` are those that each named path is checked against, and `reasons` say why."""

    def __init__(
        self,
        paths: Sequence[Path],
        specifier: str | None,
        exclude: Sequence[str] = (),
        *,
        may_be_empty: bool = False,
    ) -> None:
        if absent := [path for path in paths if not os.path.lexists(path)]:
            raise CommandError(f"No such file or folder: {', '.join(map(str, absent))}")
        self.scanner = Scanner()
        self.skipped: list[Skipped] = []
        self.releases = surface.EVERY
        self.reasons: dict[str, None] = {}
        self.count = 0  # of the files read so far
        self.other_cells = 0  # of notebooks, that are not in Python
        self._files: dict[str, File] = {}  # by their real paths
        self._any_excluded = False
        self._around = functools.cache(settings.around)
        self._of_folder = functools.cache(requirements.of_folder)
        for path in paths:
            self._add(path, specifier, settings.Exclusion(Path(), exclude))
        if not (self._files or self.skipped or self._any_excluded or may_be_empty):
            raise CommandError(f"No .py or .ipynb file in {', '.join(map(str, paths))}")

    def _add(self, path: Path, specifier: str | None, exclusion: settings.Exclusion) -> None:
        """Each file answers to the nearest project around it, however it was reached."""
        self._around(path if path.is_dir() else path.parent)  # A mistake there stops the run.
        self.releases &= self._releases(path, specifier)
        doubts: dict[Path, str] = {}
        for file in discovery.discover(path, self.skip, doubts.__setitem__):
            try:
                around, whole = self._around(file.parent), file.parent.resolve() / file.name
                if exclusion.covers(file) or any(own.exclude.covers(whole) for own in around):
                    self._any_excluded = True
                    continue
                releases = self._releases(file, specifier)
            except CommandError as error:
                self.skip(file, str(error))
                continue
            protection = next((why for at, why in doubts.items() if file.is_relative_to(at)), "")
            if file != path and file.is_symlink():
                protection = "it is a link to a file that is not among those checked"
            known = self._files.get(real := os.path.realpath(file))
            if known is None or (known.protection and not protection):
                width = next((own.line_length for own in around if own.line_length), 88)
                self._files[real] = File(file, releases, width, protection)

    def _releases(self, path: Path, specifier: str | None) -> int:
        if specifier is not None:
            releases, reason = requirements.matching(specifier), f"--jax {specifier}"
        else:
            releases, reason = requirements.declared(path, self._of_folder)
        self.reasons[reason] = None
        return releases

    def skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))

    def file(self, path: Path) -> File:
        return self._files[os.path.realpath(path)]

    @functools.cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(file.path for file in self._files.values())

    def scan(self) -> Iterator[tuple[Source, Uses, int]]:
        """Each file that can be read, with its uses and the releases that it must run on."""
        with _fewer_collections(), Progress(len(self._files)) as progress:
            for path, releases, *_ in self._files.values():
                progress.step()
                try:
                    source = Source(path)
                    uses = self.scanner.scan(source)
                except Unreadable as error:
                    self.skip(path, str(error))
                    continue
                except Exception as error:  # One file does not stop the rest.
                    self.skip(path, our_fault(error))
                    continue
                for reason in source.broken_cells:
                    self.skip(path, reason)
                self.count += 1
                self.other_cells += source.other_cells
                yield source, uses, releases
                uses.module.names.clear()  # This breaks the cycle that keeps the tree alive.


@contextlib.contextmanager
def _fewer_collections() -> Iterator[None]:
    """By default the collector walks each growing tree again and again, and frees nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
