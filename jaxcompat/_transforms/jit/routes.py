"""Choose the executable for a warm call from its static and by-reference arguments alone."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from jax.tree_util import tree_flatten, tree_leaves

from jaxcompat._graph.kinds import Opaque
from jaxcompat._state.order import order_of
from jaxcompat._state.static_values import argument_key
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.program import Trace
from jaxcompat._tracing.program_cache import MOST_KEYS, MOST_TRACES
from jaxcompat._transforms.jit.executable import Executable

Split = Callable[[Any, dict[str, Any]], tuple[Any, Sequence[object], Any, dict[str, Any]]]
"""From a call's arguments to its key, its guard's roots, and the arguments with None for those.

A key is all that the guard does not check, and then the ids of some roots.
"""

Table = dict[Hashable, list[Executable]]

_MOST_SWAPS = 3
_STEADY = 8  # How many calls in a row earn an executable its place again.


class _Pattern(NamedTuple):
    """What the key of a call is made of, beside its static arguments."""

    # Each argument that holds models, with the leaves that are: None for itself, () for all.
    models: tuple[tuple[int | str, tuple[int, ...] | None], ...] = ()
    by_order: bool = False  # Whether those arguments have dicts, whose order is in the key.
    by_type: bool = False  # Whether the shapes and dtypes of the arrays are in the key.


class Routes(Opaque):
    """Maps a call's models and static values to the executables that served them last.

    That is only a guess, which the guard and `jax.jit` then check. A wrong guess is dear, so where
    calls alternate between programs the key is made finer, and failing that no guess is made. It
    is emptied whenever a trace leaves the cache.
    """

    def __init__(self, static: Selection) -> None:
        self._static = static
        self._pattern: _Pattern | None = None
        self._by_type = False
        self._swaps: dict[Hashable, int] = {}
        self._streaks: dict[Hashable, tuple[Executable, int]] = {}
        self._watches: dict[int, object] = {}
        # One attribute, so that another thread never pairs a splitter with the wrong tables.
        self.quick: tuple[Split | None, Table, Table] = None, {}, {}

    def clear(self) -> None:
        for table in (*self.quick[1:], self._swaps, self._streaks):
            table.clear()

    def learn(
        self,
        fun: object,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        call: Arguments,
        trace: Trace,
        executable: Executable,
    ) -> None:
        """Lead calls like this one to this executable."""
        pattern = _pattern_of(args, kwargs, call)._replace(by_type=self._by_type)
        if pattern != self._pattern or len(self._swaps) > MOST_KEYS:
            self.clear()
            self._pattern, self.quick = pattern, (_splitter(self._static, pattern), {}, {})
        self._watch(trace)
        split, table, recent = self.quick
        key = None if split is None else split(args, kwargs)[0]
        if call.roots and key is not None:
            recent[key[0]] = [executable, *_without(executable, recent.get(key[0], []))]
        swaps = self._swaps.get(key, 0)
        if swaps < _MOST_SWAPS:
            others = _without(executable, table.get(key, []))
            kept = [other for other in others if not other.is_current(fun, call.roots)]
            table[key] = [executable, *kept]
            self._swaps[key] = swaps + (len(kept) < len(others))
        elif not self._by_type:
            self._by_type = True
        else:
            last, length = self._streaks.get(key, (None, 0))
            self._streaks[key] = executable, length + 1 if last is executable else 0
            table[key] = []
            if last is executable and length >= _STEADY:
                self._swaps[key] = _MOST_SWAPS - 1

    def _watch(self, trace: Trace) -> None:
        key, this = id(trace), weakref.ref(self)

        def forget(_: object = None) -> None:
            if (routes := this()) is not None:
                routes._watches.pop(key, None)
                routes.clear()

        if key not in self._watches:
            self._watches[key] = weakref.ref(trace, forget)
            trace.on_expiry.append(forget)


def _without(executable: Executable, executables: list[Executable]) -> list[Executable]:
    return [other for other in executables if other is not executable][:MOST_TRACES]


def _pattern_of(args: Sequence[Any], kwargs: dict[str, Any], call: Arguments) -> _Pattern:
    objects = set(map(id, call.objects.values()))
    given: list[tuple[int | str, Any]] = [*enumerate(args), *sorted(kwargs.items())]
    models: list[tuple[int | str, tuple[int, ...] | None]] = []
    for at, arg in given if objects else ():
        leaves = [] if at in call.statics else tree_leaves(arg)
        if places := tuple(i for i, leaf in enumerate(leaves) if id(leaf) in objects):
            some = places if len(places) < len(leaves) else ()
            models.append((at, None if id(arg) in objects else some))
    holders = (arg for at, arg in given if at in call.holders)
    return _Pattern(tuple(models), any(map(order_of, holders)))


def _splitter(static: Selection, pattern: _Pattern) -> Split | None:
    """It lists the roots in the order in which `Arguments` does."""
    if not static.numbers and not static.names:
        if pattern == _Pattern():
            return None
        if pattern == _Pattern(((0, None),)):  # A method, or a model and then arrays.
            return lambda args, kwargs: ((None, id(args[0])), args, (None,) + args[1:], kwargs)
    (models, by_order, by_type), names = pattern, sorted(static.names)
    positions = functools.cache(static.positions)

    def split(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        key: list[object] = []
        roots: list[object] = []
        args, kwargs = [*args], {**kwargs}
        for i in positions(len(args)) if static.numbers else ():
            key += i, argument_key(args[i], roots)
            args[i] = None
        for name in names:
            if name in kwargs:
                key += name, argument_key(kwargs.pop(name), roots)
        tree: Any
        for at, places in models:
            holder: Any = kwargs if type(at) is str else args
            arg, holder[at] = holder[at], None
            if places is None:
                roots.append(arg)
                continue
            leaves, tree = tree_flatten(arg)
            key.append((tree, order_of(arg)) if by_order else tree)
            if not places:
                roots += leaves
                continue
            for place in places:
                roots.append(leaves[place])
                leaves[place] = None
            holder[at] = tree.unflatten(leaves)
        if by_type:
            for leaf in tree_leaves((args, kwargs)):
                key.append((leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else type(leaf))
        # The first and last are enough for a guess, however many there are.
        return (tuple(key), *map(id, roots[:2] + roots[-1:])), roots, args, kwargs

    return split
