"""Call `legacy` the moment that the program has imported JAX, and no sooner.

JAX reads its environment variables as it is imported, and scripts often set them first.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any, NamedTuple

VARIABLE = "JAXCOMPAT_RUN"


class Plan(NamedTuple):
    """It goes from the command to the program and its children, in an environment variable."""

    prefix: str  # of the Python that it is for
    release: list[int]
    is_guess: bool
    log: str  # the file that takes each use of something restored, if a report is wanted


def plan() -> Plan:
    return Plan(*json.loads(os.environ[VARIABLE]))


def install() -> None:
    sys.meta_path[:] = [x for x in sys.meta_path if not isinstance(x, _AfterJax)]
    sys.meta_path.insert(0, _AfterJax(plan()))


class _AfterJax:
    """An import hook that waits for the outermost import of JAX, jaxlib or jaxcompat to end."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def find_spec(self, name: str, path: object, target: object = None) -> Any:
        if name not in ("jax", "jaxlib", "jaxcompat"):
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.meta_path.remove(self)
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)

        from jaxcompat._legacy import callers, patching, table

        if self._plan.log:
            callers.LISTENERS.append(self._log)
        patching.imitate(table.Choice(tuple(self._plan.release), self._plan.is_guess))

    def _log(self, *use: object) -> None:
        """At once, because a worker may be ended with no chance to clean up."""
        try:
            handle = os.open(self._plan.log, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:  # This child has outlived the report.
            return
        with open(handle, "w", encoding="utf-8") as file:
            file.write(json.dumps(use) + "\n")
