"""Who asks for a restored name, and whether they only want to know if it exists.

Code that supports many releases probes for a name to learn which JAX it runs on. A probe that
found a stand-in would send working code down its path for old releases, so it finds nothing.
"""

from __future__ import annotations

import dis
import functools
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType

# Where each package first used each restored thing: `USED[package, name]` is `(file, line)`.
USED: dict[tuple[str, str], tuple[str, int]] = {}
# Each is told of such a first use, as `(package, name, file, line)`.
LISTENERS: list[Callable[[str, str, str, int], object]] = []

_GO_BETWEENS = re.compile(rf"(importlib|_frozen_importlib\w*|pkgutil|typing|{__package__})\b")
_NOT_USERS = ("jax", "jaxlib", "jaxcompat")
_MISSING = frozenset({"AttributeError", "ImportError", "ModuleNotFoundError"})
_ANY_ERROR = _MISSING | {"Exception", "BaseException"}
_IN_A_CLAUSE = "PUSH_EXC_INFO DUP_TOP LOAD_GLOBAL LOAD_NAME LOAD_ATTR BUILD_TUPLE CHECK_EXC_MATCH"


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and _GO_BETWEENS.match(str(frame.f_globals.get("__name__"))):
        frame = frame.f_back
    return frame


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_user() -> bool:
    """Whether the caller is neither JAX nor jaxcompat."""
    return _package(_caller()) not in _NOT_USERS


def note(name: str, through_jax: bool = False) -> None:
    """Record that the calling package uses this restored thing.

    With `through_jax`, a call that JAX makes, as in `vmap(jnp.floor)`, counts for JAX's caller.
    """
    frame = _caller()
    while through_jax and frame.f_back and _package(frame) in _NOT_USERS:
        frame = frame.f_back
    if (package := _package(frame)) not in _NOT_USERS and (package, name) not in USED:
        place = USED[package, name] = frame.f_code.co_filename, frame.f_lineno
        for listener in LISTENERS:
            listener(package, name, *place)


def is_probe(of_any_error: bool = False) -> bool:
    """Whether the caller is ready for the name that it is looking up to be missing.

    `except Exception` counts only with `of_any_error`, because it may also be there to log
    whatever goes wrong in code that needs the name.
    """
    frame = _caller()
    return _is_probe(frame.f_code, frame.f_lasti, _ANY_ERROR if of_any_error else _MISSING)


def only_finds() -> bool:
    """Whether a module is being looked for by `importlib.util.find_spec`, and not imported."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _GO_BETWEENS.match(str(frame.f_globals.get("__name__"))):
        if frame.f_code.co_name == "_find_and_load":
            return False
        frame = frame.f_back
    return True


def unpacks_a_pair() -> bool:
    """Whether the caller goes on to unpack what it is given, as in `a, b = f()`."""
    frame = _caller()
    return _unpacks_a_pair(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=4096)
def _unpacks_a_pair(code: CodeType, offset: int) -> bool:
    following = next(step for step in dis.get_instructions(code) if step.offset > offset)
    return (following.opname, following.arg) == ("UNPACK_SEQUENCE", 2)


@functools.lru_cache(maxsize=4096)
def _is_probe(code: CodeType, offset: int, errors: frozenset[str]) -> bool:
    bytecode = dis.Bytecode(code)
    steps = list(bytecode)
    if _asks_politely([step for step in steps if step.offset <= offset]):
        return True
    # A `try` is an entry of the exception table from Python 3.11, and an instruction before.
    tries = [(e.start, e.end, e.target) for e in getattr(bytecode, "exception_entries", ())]
    tries += [
        (step.offset, step.argval, step.argval)
        for step in steps
        if step.opname in ("SETUP_FINALLY", "SETUP_WITH")
    ]
    places = [offset]
    for place in places:  # It grows: the table has only the innermost handler of each place.
        places += {handler for start, end, handler in tries if start <= place < end} - {*places}
    return any(errors.intersection(_caught(code, steps, handler)) for handler in places[1:])


def _asks_politely(steps: list[dis.Instruction]) -> bool:
    """Whether these instructions end in a call of `hasattr`, or of `getattr` with a default."""
    if "CALL" not in steps[-1].opname:
        return False
    loaded = (s.argval for s in reversed(steps) if s.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    builtin = next((name for name in loaded if name in ("hasattr", "getattr")), None)
    return (builtin, steps[-1].arg) in (("hasattr", 2), ("getattr", 3))


def _caught(code: CodeType, steps: list[dis.Instruction], start: int) -> Iterator[object]:
    """The names of the errors that the handler at this offset swallows, in any of its clauses."""
    for step in (step for step in steps if step.offset >= start):
        if step.opname not in _IN_A_CLAUSE.split():
            break
        yield step.argval
    if step.opname in ("POP_JUMP_IF_FALSE", "POP_JUMP_FORWARD_IF_FALSE", "JUMP_IF_NOT_EXC_MATCH"):
        yield from _caught(code, steps, step.argval)
    elif step.opname == "POP_TOP":  # a bare `except`
        yield "BaseException"
    elif step.opname == "WITH_EXCEPT_START" and "suppress" in code.co_names:
        yield from code.co_names
