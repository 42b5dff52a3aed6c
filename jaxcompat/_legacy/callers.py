"""Who asks for a restored name, and whether they only want to know if it exists.

Code that supports many releases probes for a name to learn which JAX it runs on. A probe that
found a stand-in would send working code down its path for old releases, so it finds nothing.
"""

from __future__ import annotations

import dis
import functools
import itertools
import re
import sys
from types import CodeType, FrameType

# Where each package first used each restored thing: `USED[package, name]` is `(file, line)`.
USED: dict[tuple[str, str], tuple[str, int]] = {}

_GO_BETWEENS = re.compile(rf"(importlib|_frozen_importlib\w*|pkgutil|typing|{__package__})\b")
_NOT_USERS = ("jax", "jaxlib", "jaxcompat")
_MISSING = {"AttributeError", "ImportError", "ModuleNotFoundError"}


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and _GO_BETWEENS.match(str(frame.f_globals.get("__name__"))):
        frame = frame.f_back
    return frame


def note(name: str) -> None:
    """Record that the calling package uses this restored thing."""
    frame = _caller()
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if package not in _NOT_USERS and (package, name) not in USED:
        USED[package, name] = frame.f_code.co_filename, frame.f_lineno


def is_probe() -> bool:
    """Whether the caller is ready for the name that it is looking up to be missing."""
    frame = _caller()
    return _is_probe(frame.f_code, frame.f_lasti)


def unpacks_a_pair() -> bool:
    """Whether the caller goes on to unpack what it is given, as in `a, b = f()`."""
    frame = _caller()
    return _unpacks_a_pair(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=4096)
def _unpacks_a_pair(code: CodeType, offset: int) -> bool:
    following = next(step for step in dis.get_instructions(code) if step.offset > offset)
    return (following.opname, following.arg) == ("UNPACK_SEQUENCE", 2)


@functools.lru_cache(maxsize=4096)
def _is_probe(code: CodeType, offset: int) -> bool:
    bytecode = dis.Bytecode(code)
    steps = list(bytecode)
    if _asks_politely([step for step in steps if step.offset <= offset]):
        return True
    # A `try` is an entry of the exception table from Python 3.11, and an instruction before.
    tries = [(e.start, e.end, e.target) for e in getattr(bytecode, "exception_entries", ())]
    tries += [(s.offset, s.argval, s.argval) for s in steps if s.opname == "SETUP_FINALLY"]
    return any(
        _catches_missing([step for step in steps if step.offset >= handler])
        for start, end, handler in tries
        if start <= offset < end
    )


def _asks_politely(steps: list[dis.Instruction]) -> bool:
    """Whether these instructions end in a call of `hasattr`, or of `getattr` with a default."""
    if "CALL" not in steps[-1].opname:
        return False
    loaded = (s.argval for s in reversed(steps) if s.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    builtin = next((name for name in loaded if name in ("hasattr", "getattr")), None)
    return (builtin, steps[-1].arg) in (("hasattr", 2), ("getattr", 3))


def _catches_missing(handler: list[dis.Instruction]) -> bool:
    """Whether the `except` clause that starts here names the error of a missing name."""
    prelude = ("PUSH_EXC_INFO", "DUP_TOP", "LOAD_GLOBAL", "LOAD_NAME")
    clause = itertools.takewhile(lambda step: step.opname in prelude, handler)
    return any(step.argval in _MISSING for step in clause)
