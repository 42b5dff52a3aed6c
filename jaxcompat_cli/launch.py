"""Start a program as Python would: `python launch.py (report|quiet) (module|script) NAME ARG...`.

`legacy.enable()` is called the moment that the program has imported JAX, and no sooner. JAX reads
its environment variables as it is imported, and scripts often set them first.
"""

from __future__ import annotations

import atexit
import builtins
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import sys
from types import ModuleType
from typing import Any


class _EnableAfterJax:
    """An import hook that waits for the outermost import of JAX, jaxlib or jaxcompat to end."""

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
        importlib.import_module("jaxcompat.legacy").enable()


def _report() -> None:
    from jaxcompat_cli.terminal import note

    callers = sys.modules.get("jaxcompat._legacy.callers")
    used = sorted(callers.USED.items()) if callers else []
    note(f"jaxcompat restored {'these' if used else 'nothing'} for this run{':' if used else '.'}")
    width = max((len(name) for (_, name), _ in used), default=0)
    previous = None
    for (package, name), (file, line) in used:
        if package != previous:
            note(previous := package)
        note(f"  {name:<{width}}  {file}:{line}")


def _start_at(folder: str) -> None:
    """Python has put this file's folder first on the path, unless it was told to add none."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder


def _run(kind: str, name: str, main: ModuleType) -> None:
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]  # what `python -m` calls
    if kind == "module":
        _start_at(os.getcwd())
        run_module(name)
    elif pkgutil.get_importer(name):  # a folder or a zip file with a __main__.py
        _start_at(os.path.abspath(name))
        run_module("__main__", alter_argv=False)
    else:
        file = os.path.abspath(name)
        _start_at(os.path.dirname(os.path.realpath(file)))
        main.__file__ = file
        main.__loader__ = loader = importlib.machinery.SourceFileLoader("__main__", file)
        try:
            source = loader.get_data(file)
        except OSError as error:
            print(f"jaxcompat: cannot open {name!r}: {error.strerror}", file=sys.stderr)
            sys.exit(2)
        exec(compile(source, file, "exec", dont_inherit=True), vars(main))


def _main() -> None:
    _, mode, kind, *sys.argv = sys.argv
    if mode == "report":
        atexit.register(_report)
    sys.meta_path.insert(0, _EnableAfterJax())
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    try:
        _run(kind, sys.argv[0], main)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


if __name__ == "__main__":
    _main()
