"""Choose the executable for a warm call from its static and by-reference arguments alone."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any, NamedTuple

from jax.tree_util import tree_flatten, tree_leaves

from jaxcompat._state.static_values import identity_key, value_key
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._transforms.jit.executable import Executable

Split = Callable[[Any, dict[str, Any]], tuple[Hashable, Any, dict[str, Any]]]
"""From a call's arguments to its key, and the arguments with None for all that is in the key."""

Table = dict[Hashable, list[Executable]]

_MOST_SWAPS = 3
_STEADY = 8  # How many calls in a row earn an executable its place again.


class _Pattern(NamedTuple):
    """What the key of a call is made of, beside its static arguments."""

    whole: tuple[int | str, ...] = ()  # The arguments that are models.
    trees: tuple[int | str, ...] = ()  # Those that are pytrees of nothing but models.
    nested: tuple[tuple[int | str, tuple[int, ...]], ...] = ()  # Which leaves of others are.
    has_methods: bool = False
    by_type: bool = False  # Whether the shapes and dtypes of the arrays are in the key.


class Routes:
    """Maps a call's models and static values to the executables that served them last.

    That is only a guess, which `jax.jit` then checks. A wrong guess is dear, so where calls
    alternate between programs the key is made finer, and failing that no guess is made. It is
    emptied whenever a program leaves the cache.
    """

    def __init__(self, static: Selection) -> None:
        self._static = static
        self._pattern: _Pattern | None = None
        self._by_type = False
        self._swaps: dict[Hashable, int] = {}
        self._streaks: dict[Hashable, tuple[Executable, int]] = {}
        # One attribute, so that another thread never pairs a splitter with the wrong table.
        self.quick: tuple[Split | None, Table] = None, {}

    def clear(self) -> None:
        self.quick[1].clear()
        self._swaps.clear()
        self._streaks.clear()

    def learn(
        self, args: Sequence[Any], kwargs: dict[str, Any], call: Arguments, executable: Executable
    ) -> None:
        """Lead calls like this one to this executable."""
        pattern = _pattern_of(args, kwargs, call)._replace(by_type=self._by_type)
        split = _splitter(self._static, pattern)
        if pattern != self._pattern:
            self.clear()
            self._pattern, self.quick = pattern, (split, {})
        (_, table), key = self.quick, None if split is None else split(args, kwargs)[0]
        swaps = self._swaps.get(key, 0)
        if swaps < _MOST_SWAPS:
            self._swaps[key] = swaps + _put_first(table, key, executable)
        elif not self._by_type:
            self._by_type = True
        else:
            last, length = self._streaks.get(key, (None, 0))
            self._streaks[key] = executable, length + 1 if last is executable else 0
            table.pop(key, None)
            if last is executable and length >= _STEADY:
                self._swaps[key] = _MOST_SWAPS - 1


def _put_first(table: Table, key: Hashable, first: Executable) -> bool:
    """Returns whether it took the place of another that would have been chosen."""
    others = [other for other in table.get(key, ()) if other is not first]
    kept = [other for other in others if not other.is_current()]
    table[key] = [first, *kept]
    return len(kept) < len(others)


def _pattern_of(args: Sequence[Any], kwargs: dict[str, Any], call: Arguments) -> _Pattern:
    objects = set(map(id, call.objects.values()))
    given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
    whole, trees, nested = [], [], []
    for at, arg in given if objects else ():
        if at in call.statics:
            continue
        leaves = tree_leaves(arg)
        places = tuple(i for i, leaf in enumerate(leaves) if id(leaf) in objects)
        if id(arg) in objects:
            whole.append(at)
        elif places and len(places) == len(leaves):
            trees.append(at)
        elif places:
            nested.append((at, places))
    has_methods = any(isinstance(obj, MethodType) for obj in call.objects.values())
    return _Pattern(tuple(whole), tuple(trees), tuple(nested), has_methods)


def _splitter(static: Selection, pattern: _Pattern) -> Split | None:
    if not static.numbers and not static.names:
        if pattern == _Pattern():
            return None
        if pattern == _Pattern(whole=(0,)):  # A method, or a model and then arrays.
            return lambda args, kwargs: (id(args[0]), (None,) + args[1:], kwargs)
    (whole, trees, nested, has_methods, by_type), numbers = pattern, static.numbers
    names = sorted(static.names)
    identify: Callable[[object], Hashable] = (lambda x: identity_key(x, [])) if has_methods else id

    def split(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        key: list[object] = []
        args, kwargs = [*args], {**kwargs}
        for at in whole:
            holder: Any = kwargs if type(at) is str else args
            key.append(identify(holder[at]))
            holder[at] = None
        tree: Any
        for at in trees:
            holder = kwargs if type(at) is str else args
            leaves, tree = tree_flatten(holder[at])
            key += tree, *map(identify, leaves)
            holder[at] = None
        for at, places in nested:
            holder = kwargs if type(at) is str else args
            leaves, tree = tree_flatten(holder[at])
            key.append(tree)
            for place in places:
                key.append(identify(leaves[place]))
                leaves[place] = None
            holder[at] = tree.unflatten(leaves)
        for i in numbers:
            if i < len(args):
                key += i, value_key(args[i], [])
                args[i] = None
        for name in names:
            if name in kwargs:
                key += name, value_key(kwargs.pop(name), [])
        if by_type:
            for leaf in tree_leaves((args, kwargs)):
                key.append((leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else type(leaf))
        return tuple(key), args, kwargs

    return split
