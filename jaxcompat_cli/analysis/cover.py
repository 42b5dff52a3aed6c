"""Where the things that a project uses change, and which releases show it every state."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from jaxcompat_cli.analysis import adapters, behaviours
from jaxcompat_cli.analysis.project import Project
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.recorded import surface

Division = tuple[int, str, str]
"""A set of releases that differ from the rest, and what happens at its start and at its end."""


class Changes:
    """What changes, from release to release, among the things that a project uses."""

    def __init__(self, project: Project) -> None:
        self._divisions = {found for _, uses, _ in project.scan() for found in _divisions(uses)}

    @classmethod
    def under(cls, path: Path) -> Changes:
        return cls(Project([path], "", may_be_empty=True))

    def worth_testing(self, releases: int) -> int:
        """Both ends of these releases, and one from each stretch in which nothing changes."""
        masks = {mask for mask, _, _ in self._divisions}
        indices = surface.among(releases, range(len(surface.RELEASES)))
        state = lambda index: [mask >> index & 1 for mask in masks]
        ends = [[*stretch][-1] for _, stretch in itertools.groupby(indices, state)]
        return sum(1 << index for index in {indices[0], *ends[1:], indices[-1]})

    def between(self, one: str, other: str) -> list[str]:
        """In words, for two releases."""
        before, after = surface.admitted(f"=={one}"), surface.admitted(f"=={other}")
        crossed = (x for x in self._divisions if bool(x[0] & before) != bool(x[0] & after))
        return sorted({begins if mask & after else ends for mask, begins, ends in crossed} - {""})


def _divisions(uses: Uses) -> Iterator[Division]:
    guard = "One of the project's own tests of JAX goes the other way."
    yield from ((mask, guard, guard) for mask in uses.divisions)
    for name, calls in uses.names.items():
        path = name.path
        yield name.missing, f"{path} is gone.", f"{path} is new."
        yield name.deprecated, f"{path} is deprecated.", ""
        for call in calls:
            yield (
                name.rejecting(call),
                f"A call of {path} no longer fits.",
                f"A call of {path} fits.",
            )
            yield name.warning, f"Each call of {path} warns.", ""
            for (word, _), mask in name.marks.items():
                if word in call.keywords:
                    yield mask, f"{path} warns of `{word}`, or refuses it.", ""
            for word in call.keywords:
                yield (
                    name.refusing(word),
                    f"{path} has lost `{word}`.",
                    f"{path} has gained `{word}`.",
                )
    ours = adapters.names_used(uses.blocks)
    for word in ours:
        adapted = f"jaxcompat's `{word}` does its work in another way."
        yield from ((mask, adapted, adapted) for mask in adapters.divisions(word))
    for note in behaviours.notes(Path(), uses):
        yield note.releases, f"{note.change.what} {note.change.cure}", ""
