"""Go through the files that a command names."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis.scanner import Scanner
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import requirements, sources
from jaxcompat_cli.files.sources import Source, Unreadable
from jaxcompat_cli.recorded import surface


class Skipped(NamedTuple):
    path: Path
    reason: str


class Project:
    """`releases` are those that every path is checked against, and `reasons` say why those."""

    def __init__(self, paths: Sequence[Path], specifier: str | None) -> None:
        if absent := [path for path in paths if not os.path.lexists(path)]:
            raise CommandError(f"No such file or folder: {', '.join(map(str, absent))}")
        self.scanner = Scanner()
        self.skipped: list[Skipped] = []
        self.releases = surface.EVERY
        self.reasons: dict[str, None] = {}
        self._files: dict[str, tuple[Path, int]] = {}
        given = (
            None if specifier is None else (requirements.matching(specifier), f"--jax {specifier}")
        )
        for path in paths:
            releases, reason = given or requirements.required(path)
            self.releases &= releases
            self.reasons[reason] = None
            for file in sources.discover(path, self.skip):
                self._files.setdefault(os.path.realpath(file), (file, releases))
        if not self._files and not self.skipped:
            raise CommandError(f"No .py or .ipynb file in {', '.join(map(str, paths))}")
        self.count = 0  # of the files read so far

    def skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))

    def scan(self) -> Iterator[tuple[Source, Uses, int]]:
        """Each file that can be read, with its uses and the releases that it must run on."""
        with _fewer_collections():
            for path, releases in self._files.values():
                try:
                    source = Source(path)
                    uses = self.scanner.scan(source)
                except Unreadable as error:
                    self.skip(path, str(error))
                    continue
                for reason in source.broken_cells:
                    self.skip(path, reason)
                self.count += 1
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
