"""Tell the surveys of running traces which code starts.

From Python 3.12 that costs next to nothing, through `sys.monitoring`. Before, it takes the hook for
profilers or the one for debuggers, whichever is free. A tool that is in use is left alone.
"""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from types import CodeType, FrameType
from typing import Any, Protocol

from jaxcompat._graph import uses
from jaxcompat._graph.bytecode import uses_in
from jaxcompat._graph.children import attributes
from jaxcompat._graph.kinds import is_library_code
from jaxcompat._graph.reflection import FINDERS, READS_ALL, WAITING
from jaxcompat._graph.uses import Step
from jaxcompat._graph.values import is_plain


class Listener(Protocol):
    def code_starts(self, code: CodeType, namespace: int) -> None: ...
    def assume_all(self) -> None: ...
    def observe(self, obj: object, step: Step) -> None: ...
    def add_constants(self, objects: Iterable[object]) -> None: ...


_monitoring: Any = getattr(sys, "monitoring", None)  # from Python 3.12
_FREE_CHANNELS = (4, 3)

_lock = threading.RLock()
_channel: int | None = None
_threads: set[int] = set()  # Those that need the channel.
_recording: set[Listener] = set()
_watched: dict[int, CodeType] = {}
_library_code: dict[int, Any] = {}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.listeners: list[Listener] = []  # Outermost first.
        self.is_heard = False


_thread = _Thread()


def listeners() -> list[Listener]:
    """The surveys of this thread's running traces."""
    return _thread.listeners


def observe(obj: object, step: Step) -> None:
    """The running traces have taken this step from this object."""
    for listener in _thread.listeners:
        listener.observe(obj, step)


def _probe() -> None:
    """Called only to see whether its start is reported."""


def _report(frame: FrameType) -> bool:
    """Returns whether this code is worth reporting again."""
    code, namespace = frame.f_code, frame.f_globals
    if code is _probe.__code__:
        _thread.is_heard = True
    elif id(code) in READS_ALL:
        for action in (uses.VARS, uses.CLASS) if _thread.listeners else ():
            for name in (code.co_varnames[0], "other"):
                observe(frame.f_locals.get(name), (action, None))
    elif code is WAITING:
        observe(None, (uses.WAITS, None))
    elif id(code) in FINDERS:
        caller = frame.f_back
        if _thread.listeners and caller and not is_library_code(caller.f_code, caller.f_globals):
            arguments = tuple(frame.f_locals[x] for x in code.co_varnames[: code.co_argcount])
            if is_plain(arguments):
                observe(None, (uses.FIND, (FINDERS[id(code)], arguments)))
    elif is_library_code(code, namespace):
        return False
    elif _thread.listeners:
        for listener in _thread.listeners:
            listener.code_starts(code, id(namespace))
        if _look_at_variables(frame) and id(code) not in _watched:
            _watched[id(code)] = code
            _set_local_events(code, is_on=True)
    return True


def _set_local_events(code: CodeType, *, is_on: bool) -> None:
    if _channel is not None:
        events = _monitoring.events.CALL | _monitoring.events.PY_RETURN
        _monitoring.set_local_events(_channel, code, events if is_on else 0)


def _look_at_variables(frame: FrameType) -> bool:
    """Returns whether the code has any that are watched."""
    watches = uses_in(frame.f_code, frame.f_globals).watches
    values = frame.f_locals if watches else {}
    for variable, names, action, name in watches:
        obj = functools.reduce(_attribute, names, values.get(variable))
        if name is None:
            observe(obj, (action, None))
        elif isinstance(key := values.get(name), str):
            observe(obj, (uses.PROBE, str.__str__(key)))
    return bool(watches)


def _attribute(obj: object, name: str) -> object:
    """It runs no property. Where it would have to, we no longer know what is looked into."""
    if name == "__class__":
        return type(obj)
    if name in (own := attributes(obj)):
        return own[name]
    member = attributes(type(obj)).get(name)
    if hasattr(type(member), "__get__") or hasattr(type(obj), "__getattr__"):
        observe(None, (uses.UNSEEN, None))
    return member


def _is_reflective(function: object) -> bool:
    return function is getattr or function is hasattr or function is vars


def _on_start(code: CodeType, offset: int) -> object:
    return None if _report(sys._getframe(1)) else _monitoring.DISABLE


def _on_call(code: CodeType, offset: int, function: object, argument: object) -> None:
    if _is_reflective(function) and _thread.listeners:
        _look_at_variables(sys._getframe(1))


def _on_return(code: CodeType, offset: int, result: object) -> None:
    if _thread.listeners:
        _look_at_variables(sys._getframe(1))


def _on_event(frame: FrameType, event: str, function: object) -> None:
    if event == "call":
        if id(code := frame.f_code) not in _library_code and not _report(frame):
            _library_code[id(code)] = weakref.ref(
                code, functools.partial(_library_code.pop, id(code))
            )
    elif id(frame.f_code) in _watched and (event == "return" or _is_reflective(function)):
        _look_at_variables(frame)


def _is_heard() -> bool:
    _thread.is_heard = False
    _probe()
    return _thread.is_heard


@contextmanager
def recording(listener: Listener) -> Iterator[None]:
    """Where starts are not reported, as at a debugger's prompt, the listener assumes them all."""
    stack = _thread.listeners
    depth = len(stack)
    hooks = _hooks() if _monitoring is None else _monitor()
    with nullcontext() if depth else hooks:
        try:
            with _lock:
                _recording.add(listener)
            stack.append(listener)
            if not _is_heard():
                listener.assume_all()
            if _monitoring is None and sys.getprofile() is not _on_event:
                listener.observe(None, (uses.UNSEEN, None))  # The other hook shows no builtins.
            yield
            if not _is_heard():  # The function has started a profiler of its own.
                listener.assume_all()
        finally:
            del stack[depth:]
            with _lock:
                _recording.discard(listener)
                while _watched and not _recording:
                    _set_local_events(_watched.popitem()[1], is_on=False)


@contextmanager
def _monitor() -> Iterator[None]:
    """The channel is kept afterwards, or Python would forget which code is not to be reported."""
    global _channel
    events, thread = _monitoring.events, threading.get_ident()
    try:
        with _lock:
            _threads.add(thread)
            for channel in _FREE_CHANNELS:
                if _channel is None and _monitoring.get_tool(channel) is None:
                    _monitoring.use_tool_id(_channel := channel, "jaxcompat")
                    _monitoring.register_callback(channel, events.PY_START, _on_start)
                    _monitoring.register_callback(channel, events.PY_RESUME, _on_start)
                    _monitoring.register_callback(channel, events.PY_RETURN, _on_return)
                    _monitoring.register_callback(channel, events.CALL, _on_call)
            if _channel is not None:
                _monitoring.set_events(_channel, events.PY_START | events.PY_RESUME)
        yield
    finally:
        with _lock:
            _threads.discard(thread)
            if _channel is not None and not _threads:
                _monitoring.set_events(_channel, 0)


@contextmanager
def _hooks() -> Iterator[None]:
    hooks: list[Any] = [(sys.getprofile, sys.setprofile), (sys.gettrace, sys.settrace)]
    free = [(get, put) for get, put in hooks if get() is None][:1]
    try:
        for _, put in free:
            put(_on_event)
        yield
    finally:
        for get, put in free:
            if get() is _on_event:
                put(None)
