"""Choose the executable for a warm call from its static and by-reference arguments alone."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any

from jaxcompat._state.static_values import value_key
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._transforms.jit.executable import Executable

Split = Callable[[Any, dict[str, Any]], tuple[Hashable, Any, dict[str, Any]]]
"""From a call's arguments to its key, and the arguments with None for all that is in the key."""

Table = dict[Hashable, list[Executable]]

_MOST_SWAPS = 4


class Routes:
    """Maps a call's models and static values to the executables that served them last.

    That is only a guess, which `jax.jit` then checks. It is emptied whenever a cache entry goes.
    """

    def __init__(self, static: Selection) -> None:
        self._static = static
        self._swaps: dict[Hashable, int] = {}
        # One attribute, so that another thread never pairs a splitter with the wrong table.
        self.quick: tuple[Split | None, Table, tuple[int | str, ...]] = None, {}, ()
        self.by_signature: Table = {}

    def clear(self) -> None:
        self.quick[1].clear()
        self.by_signature.clear()
        self._swaps.clear()

    def learn(
        self, args: Sequence[Any], kwargs: dict[str, Any], call: Arguments, executable: Executable
    ) -> None:
        """Lead calls like this one to this executable."""
        _put_first(self.by_signature, call.key, executable)
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        objects = {id(obj) for obj in call.objects.values() if not isinstance(obj, MethodType)}
        references = tuple(at for at, arg in given if id(arg) in objects and at not in call.statics)
        if len(references) != len(call.objects):  # One is inside a pytree, out of quick reach.
            return
        _, table, known = self.quick
        split, table = _splitter(self._static, references), table if references == known else {}
        self.quick = split, table, references
        key = None if split is None else split(args, kwargs)[0]
        # Signatures that touch different States would keep missing each other's executable.
        swaps = self._swaps.get(key, 0)
        if swaps < _MOST_SWAPS:
            self._swaps[key] = swaps + _put_first(table, key, executable)
        else:
            table.pop(key, None)


def _put_first(table: Table, key: Hashable, first: Executable) -> bool:
    """Returns whether it took the place of another that would have been chosen."""
    others = [other for other in table.get(key, ()) if other is not first]
    kept = [other for other in others if not other.is_current()]
    table[key] = [first, *kept]
    return len(kept) < len(others)


def _splitter(static: Selection, references: tuple[int | str, ...]) -> Split | None:
    if not static.numbers and not static.names:
        if not references:
            return None
        if references == (0,):  # A method, or a model and then arrays.
            return lambda args, kwargs: (id(args[0]), (None,) + args[1:], kwargs)
    names = sorted(static.names)

    def split(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        key: list[Hashable] = []
        args, kwargs = list(args), dict(kwargs)
        for at in references:
            holder: Any = kwargs if isinstance(at, str) else args
            key.append(id(holder[at]))
            holder[at] = None
        for i in static.numbers:
            if i < len(args):
                key += i, value_key(args[i], [])
                args[i] = None
        for name in names:
            if name in kwargs:
                key += name, value_key(kwargs.pop(name), [])
        return tuple(key), args, kwargs

    return split
