"""How errors refer to a State."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from jaxcompat._graph.held import walk_in_reach
from jaxcompat._graph.kinds import Holder, package_of
from jaxcompat._graph.search import keys_of

# The variables in which a transform keeps its function, and the arguments for it.
_FUNCTIONS, _ARGUMENTS = ("fun", "f", "body_fun"), "args"


class Label(NamedTuple):
    kind: str
    name: str | None
    file: str
    line: int
    path: str = ""  # where `states` last found it

    def __repr__(self) -> str:
        """All the layers of a model are made on one line, so the path tells which is meant."""
        path = max(self.path, _path_in_running_calls(self), key=lambda text: text.count("."))
        words = [self.kind] if self.name is None else [self.kind, repr(self.name)]
        words += [f"at {path}"] if "." in path else []
        return f"{' '.join(words)} (made at {os.path.basename(self.file)}:{self.line})"


class _Thread(threading.local):
    is_searching = False  # The search looks into StaticStates, whose errors have labels too.


_thread = _Thread()


def _path_in_running_calls(label: Label) -> str:
    """It is slow, and is looked for only when a message is written."""
    if _thread.is_searching:
        return ""
    _thread.is_searching = True
    try:
        for path, obj, _ in walk_in_reach(list(_models_in_use())):
            if (
                issubclass(type(obj), Holder)
                and getattr(obj, "_cell", None)
                and obj._cell.label is label
            ):
                return ".".join(str(key) for key in keys_of(path) if key != "__self__")
        return ""
    finally:
        _thread.is_searching = False


def _models_in_use() -> Iterator[object]:
    """What the running transforms were given, and each `self` under them, outermost first."""
    frames, frame = [], sys._getframe()
    outer: FrameType | None = frame
    while outer is not None:
        frames.append(outer)
        outer = outer.f_back
    is_inside = False
    for frame in reversed(frames[2:]):
        package = package_of(frame.f_globals.get("__name__"))
        is_inside |= package in ("jax", "jaxcompat")
        if is_inside and package != "jax":
            names = ("self",) if package != "jaxcompat" else (*_FUNCTIONS, _ARGUMENTS)
            for name in {*names} & {*frame.f_code.co_varnames, *frame.f_code.co_freevars}:
                value = frame.f_locals.get(name)
                yield from value if name == _ARGUMENTS and isinstance(value, tuple) else [value]
