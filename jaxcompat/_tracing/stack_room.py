"""Let transforms nest as deeply as JAX's own, though each level of ours takes more frames."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

_OWN_FRAMES = 17  # in each level. JAX's and the user's still count, so recursion still ends.
_SHALLOW = 8  # levels, for which Python's limit is left alone

_lock = threading.Lock()


class _Thread(threading.local):
    depth = 0


_thread = _Thread()


def _move_limit(frames: int) -> None:
    with _lock:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)


@contextlib.contextmanager
def one_more_level() -> Iterator[None]:
    _thread.depth += 1
    if is_deep := _thread.depth > _SHALLOW:
        _move_limit(_OWN_FRAMES)
    try:
        yield
    finally:
        _thread.depth -= 1
        if is_deep:
            with contextlib.suppress(RecursionError):  # The stack is still above the old limit.
                _move_limit(-_OWN_FRAMES)
