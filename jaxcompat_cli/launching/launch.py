"""Start a program as Python would: `python launch.py (module|script) NAME ARG...`."""

from __future__ import annotations

import atexit
import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
from types import ModuleType

from jaxcompat_cli.launching import hook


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
    _, kind, *sys.argv = sys.argv
    if (plan := hook.plan()).log:
        from jaxcompat_cli.launching import report

        atexit.register(report.finish, plan, os.getpid())
    hook.install()
    for_children = os.path.join(os.path.dirname(__file__), "children"), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, for_children))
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
