"""A cache whose entries go when an object that they depend on does."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from jaxcompat._graph.kinds import Opaque

V = TypeVar("V")


class WeakCache(Opaque, Generic[V]):
    """Holds a few values under each key. Keys may contain the ids of an entry's referents."""

    def __init__(self) -> None:
        # Each step is one dict operation, as other threads and the collector may cut in anywhere.
        self._buckets: dict[Hashable, dict[object, tuple[V, list[object]]]] = {}

    def get(self, key: Hashable) -> list[V]:
        """The values under `key`, oldest first."""
        return [value for value, _ in self._buckets.get(key, {}).copy().values()]

    def add(self, key: Hashable, value: V, referents: Iterable[object]) -> Callable[[], None]:
        """Store the value until a referent dies. Returns a function that drops it sooner."""
        ticket, cache, is_dropped = object(), weakref.ref(self), False

        def drop(_: object = None) -> None:
            nonlocal is_dropped
            # A model's States die together, and hashing the key for each would be quadratic.
            if not is_dropped and (alive := cache()) is not None:
                is_dropped = True
                alive._drop(key, ticket)

        watches = [watch(referent, drop) for referent in referents]
        self._buckets.setdefault(key, {})[ticket] = value, watches
        return drop

    def discard(self, key: Hashable) -> None:
        self._buckets.pop(key, None)

    def trim(self, most: int) -> None:
        """Discard the oldest keys, until no more than this many are left."""
        for key in list(self._buckets)[:-most] if len(self._buckets) > most else ():
            self.discard(key)

    def values(self) -> list[V]:
        return [value for key in self._buckets.copy() for value in self.get(key)]

    def __deepcopy__(self, memo: object) -> WeakCache[V]:
        """A copy of a model has other States, so nothing here would serve it."""
        return type(self)()

    def __len__(self) -> int:
        return sum(map(len, self._buckets.copy().values()))

    def _drop(self, key: Hashable, ticket: object) -> None:
        bucket = self._buckets.get(key, {})
        bucket.pop(ticket, None)
        if not bucket:
            self._buckets.pop(key, None)


def watch(referent: object, drop: Callable[[object], None]) -> object:
    try:
        return weakref.ref(referent, drop)
    except TypeError:  # It takes no weak reference. Holding it keeps its id from being reused.
        return referent
