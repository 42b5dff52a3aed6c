"""The box that holds a State's value. Caches hold cells, and so keep no State alive."""

from __future__ import annotations

import itertools
import operator
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from jaxcompat._adapters.traces.running_traces import Token
from jaxcompat._state.labels import Label

PACKAGE = os.path.join(sys.modules["jaxcompat"].__path__[0], "")

UNSET: Any = object()
"""The value of a cell made under a transform: the real one lasts only as long as that does."""


births = itertools.count()
"""Numbers the cells in the order in which they are made."""


class Cell:
    __slots__ = (
        "__weakref__",
        "began_under",
        "first_path",
        "in_jax_cache",
        "is_frozen",
        "is_random",
        "is_static",
        "is_unseen",
        "is_wide",
        "jaxpr_trace",
        "label",
        "number",
        "owner",
        "places",
        "shared",
        "site",
        "traced",
        "value",
    )

    def __init__(self, owner: object, label: Label, *, is_static: bool, is_random: bool) -> None:
        self.value: Any = UNSET
        self.owner: weakref.ref[Any] = weakref.ref(owner)
        self.label = label
        self.number = next(births)
        self.is_static = is_static
        self.is_random = is_random
        # The innermost transform, and the innermost staging one, when the State was made.
        self.began_under: Token = None
        self.jaxpr_trace: Token = None
        # The value, while it holds tracers of the bare transform that the State was made under.
        self.traced: Any = UNSET
        self.in_jax_cache = False  # Whether a bare `jit` or loop has read it with no tag.
        self.is_frozen = False  # Whether JAX's compiled code may have its value built in.
        self.is_wide = False  # Whether it was given 64-bit NumPy integers, which JAX may cut.
        self.is_unseen = False  # Whether a donating call wrote it, and no one has read it since.
        self.site: int | None = None  # Stands for the call that made it. None if it was unpickled.
        # The latest models in which `states` found it, by weak reference, each with the path.
        self.places: tuple[tuple[Callable[[], object], Any], ...] = ()
        self.first_path: str | None = None  # In the latest, if `states` gave it another.
        # If `vmap` made it, stacked: the numbers of the States in its model that the lanes shared.
        self.shared: frozenset[int] = frozenset()


care_is_needed: list[bool] = []
"""Empty until a cell is first frozen or wide. From then on warm calls look out for such cells."""


def need_care() -> None:
    care_is_needed[:] = [True]


set_value = vars(Cell)["value"].__set__
_call = operator.methodcaller("__call__")


def assign(cells: Iterable[Cell], values: Iterable[Any], steps: Iterable[object] = ()) -> None:
    """Take the steps and set the cells, all or none: no signal handler interrupts a loop in C."""
    any(itertools.chain(map(_call, steps), map(set_value, cells, values)))


def user_frame() -> tuple[FrameType, int]:
    """The innermost frame outside this package, and its `stacklevel` for our caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    return frame, level


def _is_ours(frame: FrameType) -> bool:
    """JAX's wrapper that filters tracebacks sits between our own frames."""
    code = frame.f_code
    return code.co_filename.startswith(PACKAGE) or "__tracebackhide__" in code.co_varnames
