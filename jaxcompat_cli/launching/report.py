"""What `jaxcompat run --report` prints as the program ends."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from jaxcompat_cli.launching.hook import Plan
from jaxcompat_cli.terminal import note
from jaxcompat_history.behaviours import CHANGES


def finish(plan: Plan, process: int) -> None:
    if os.getpid() == process:  # A forked child inherits this call.
        uses = [json.loads(line) for line in Path(plan.log).read_text("utf-8").splitlines()]
        os.unlink(plan.log)
        for line in (*_used(uses), *_behaviours({name for _, name, *_ in uses})):
            note(line)


def _used(uses: list[list[str]]) -> Iterator[str]:
    places = {(package, name): f"{file}:{line}" for package, name, file, line in reversed(uses)}
    yield f"jaxcompat restored {'these for this run:' if places else 'nothing that was used.'}"
    width = max((len(name) for _, name in places), default=0)
    previous = None
    for (package, name), place in sorted(places.items()):
        if package != previous:
            yield (previous := package)
        yield f"  {name:<{width}}  {place}"


def _behaviours(used: set[str]) -> Iterator[str]:
    import jax

    from jaxcompat._legacy import meanings

    crossed = list(filter(meanings.is_undone, CHANGES))
    undone = [key for key in crossed if key in meanings.RESTORED and key in used]
    left = [key for key in crossed if key not in meanings.RESTORED]
    if "random stream" in crossed:  # It is a setting, which the user may have chosen.
        (left if jax.config.values["jax_threefry_partitionable"] else undone).append(
            "random stream"
        )
    for heading, keys in ("These changes were undone:", undone), ("These still differ:", left):
        if keys:
            yield heading
            yield from (f"  {key} ({CHANGES[key].since}): {CHANGES[key].what}" for key in keys)
