"""Say why a function is traced again: in the log when asked, and in a warning when it is often."""

from __future__ import annotations

import collections
import logging
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from jax.tree_util import keystr, tree_flatten_with_path

from jaxcompat._errors import JaxCompatError, RetraceWarning
from jaxcompat._graph.values import shown
from jaxcompat._state.arrays import ValueType, show_type, type_of
from jaxcompat._state.cache_tag import untagged_settings
from jaxcompat._state.cell import Cell, user_frame
from jaxcompat._state.order import LEAF, keys_in
from jaxcompat._tracing.arguments import Arguments, argument_name, name_of
from jaxcompat._tracing.program import Program

_OFTEN = 8  # Traces that one value has forced.
_logger = logging.getLogger("jaxcompat")


class _Given:
    """A call's arguments without their values, which are put into words only if need be."""

    def __init__(self, call: Arguments) -> None:
        self.roots = len(call.roots)
        self._tree, self._avals = call.tree, call.avals
        self._objects = {place: type(obj).__name__ for place, obj in call.objects.items()}
        self._statics = {at: shown(value) for at, value in call.statics.items()}

    def by_name(self, fun: Callable[..., Any]) -> dict[str, str]:
        avals = (_shown((LEAF, [aval])) for aval in self._avals)
        places = range(self._tree.num_leaves)
        leaves = [f"a {self._objects[i]}" if i in self._objects else next(avals) for i in places]
        try:
            args, kwargs = self._tree.unflatten(leaves)
            found = {
                argument_name(fun, at) + keystr(path): text
                for at, arg in [*enumerate(args), *kwargs.items()]
                for path, text in tree_flatten_with_path(arg)[0]
            }
        except Exception:  # A pytree class may insist on real arrays.
            found = {"list": f"{self._tree} of {leaves}"}
        if self._tree.order is not None:
            found["order of keys"] = str(list(keys_in(self._tree.order)))
        return found | {argument_name(fun, at): text for at, text in self._statics.items()}


class Record:
    """What a function was traced with. It holds no jaxpr, State or model."""

    def __init__(self, call: Arguments, program: Program, settings: object, owners: list[object]):
        trace = program.trace
        self.given, self.settings = _Given(call), settings
        self.guard, self.doubt = trace.guard, trace.doubt
        self.builds_models = program.new_models is not None
        self.types: dict[int, ValueType] = {**trace.layout[0], **trace.layout[1]}
        self.owners = list(map(weakref.ref, owners))


class History:
    """One function's latest trace, and how often each value has forced one."""

    def __init__(self) -> None:
        self.latest: Record | None = None
        self._counts: collections.Counter[tuple[object, str]] = collections.Counter()
        self._warned: set[str] = set()

    def explain(
        self,
        alike: Record | None,
        fun: Callable[..., Any],
        call: Arguments,
        traced_for: str,
        peek: Callable[[Cell], Any],
    ) -> None:
        """`alike` is the latest trace for such arguments, if there is one."""
        reasons = ["this function has not been traced before"]
        if (last := alike or self.latest) is not None:
            reasons = list(_changes(last, fun, call, peek)) or ["its trace was dropped"]
        frame, _ = user_frame()
        where = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        _logger.warning(
            "TRACING CACHE MISS at %s: %s of %s, because:%s",
            *(where, traced_for, name_of(fun), "".join(f"\n  {reason}" for reason in reasons)),
        )

    def mind_speed(
        self, last: Record | None, fun: Callable[..., Any], call: Arguments, owners: list[object]
    ) -> None:
        if last is None:
            return
        before = [owner() for owner in last.owners]
        is_same = list(map(id, before)) == list(map(id, owners))
        if not is_same and all(owner is not None for owner in before):
            return  # Each of many layers may well have values of its own.
        if last.doubt is not None:
            subject = cause = last.doubt
            cure = (
                "Hold what changes in a State, and keep each State in an attribute or a variable."
            )
        elif (difference := last.guard.difference(fun, call.roots)) is not None:
            subject, cause = difference.path, f"a value keeps changing: {difference.text}"
            cure = "Hold the value in a State, or pass it as an array argument."
        else:
            return
        key = hash((call.key, *map(id, owners if is_same else ()))), subject
        if len(self._counts) > 1000:
            self._counts.clear()
        self._counts[key] += 1
        if self._counts[key] >= _OFTEN and subject not in self._warned:
            self._warned.add(subject)
            message = (
                f"{name_of(fun)} is traced again and again, which is right but slow, because "
                f"{cause}. {cure}"
            )
            warnings.warn(message, RetraceWarning, stacklevel=user_frame()[1])


def _changes(
    last: Record, fun: Callable[..., Any], call: Arguments, peek: Callable[[Cell], Any]
) -> Iterator[str]:
    then, now = last.given.by_name(fun), _Given(call).by_name(fun)
    for name in {**then, **now}:
        before, after = (side.get(name, "absent") for side in (then, now))
        if before != after:
            yield f"argument {name} was {before}, and is now {after}"
    if last.doubt is not None or last.builds_models:
        yield last.doubt or "it returns new States, and so its Python runs at each call"
    elif last.given.roots == len(call.roots):
        if (difference := last.guard.difference(fun, call.roots)) is not None:
            yield difference.text
        for place, cell in enumerate(last.guard.cells(fun, call.roots) or ()):
            try:
                if (current := type_of(cell, peek(cell))) != (old := last.types[place]):
                    yield f"{cell.label} was {_shown(old)}, and is now {_shown(current)}"
            except JaxCompatError:
                yield f"{cell.label} no longer has a usable value"
    if last.settings != untagged_settings():
        yield "a JAX setting, such as x64, a named axis or the mesh, has changed"


def _shown(value_type: ValueType) -> str:
    is_weak = any(getattr(aval, "weak_type", False) for aval in value_type[1])
    return show_type(value_type) + (" (weakly typed)" if is_weak else "")
