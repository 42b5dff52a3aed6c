"""Tell whether a plain value, an array or a library's object is the one that a trace saw."""

from __future__ import annotations

import abc
import operator
import reprlib
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import BuiltinFunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxcompat._adapters.ir.same_jaxpr import same_array
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._graph.children import MISSING, cached_results, instance_dict, member
from jaxcompat._graph.kinds import PLAIN, Placeholder, is_leaf, package_of

SMALL = 1 << 16
"""Arrays of up to this many bytes are compared by content, and larger ones by identity."""


def is_plain(value: Any) -> bool:
    """Whether it is a number, a string or the like, or a tuple or frozenset of them."""
    cls = type(value)
    if cls is tuple or cls is frozenset:
        return PLAIN.issuperset(map(type, value)) or all(map(is_plain, value))
    return cls in PLAIN


def same(one: Any, other: Any) -> bool:
    """Equality under which `1`, `1.0` and `True` differ, at any depth, as do `0.0` and `-0.0`."""
    cls = type(one)
    if one is other or cls is not type(other):
        return one is other
    if cls is float:
        return bool(one == other != 0) or repr(one) == repr(other)
    if cls is tuple or cls is list or cls is frozenset:
        return same_items([*one], [*other])
    if cls is complex or cls is range or issubclass(cls, np.generic):
        return repr(one) == repr(other)
    return (one == other) is True


def same_items(one: Sequence[Any], other: Sequence[Any]) -> bool:
    is_same_length = len(one) == len(other)
    return is_same_length and (all(map(operator.is_, one, other)) or all(map(same, one, other)))


class Identity:
    """Stands for one object, and keeps it alive only if that takes no weak reference."""

    __slots__ = ("get", "text")

    def __init__(self, obj: object) -> None:
        self.text = shown(obj)
        try:
            self.get: Any = weakref.ref(obj)
        except TypeError:
            self.get = lambda: obj

    def __call__(self, now: object) -> bool:
        return now is self.get() and now is not None

    def __repr__(self) -> str:
        return self.text


class Identities:
    """The values in a package's registry, which the package keeps alive in any case."""

    __slots__ = ("objects",)

    def __init__(self, objects: Iterable[object]) -> None:
        self.objects = list(objects)

    def __call__(self, now: Iterable[object]) -> bool:
        return all(map(operator.is_, now, self.objects))


class NumpyContents:
    """What a small NumPy array held."""

    __slots__ = ("array", "contents")

    def __init__(self, array: Any) -> None:
        self.array, self.contents = array, _contents(array)

    def __call__(self, now: Any) -> bool:
        if type(now) is not type(self.array) or now.nbytes > SMALL:
            return False
        # The jaxpr refers to the first array, so that must not have been edited either.
        is_intact = now is self.array or _contents(self.array) == self.contents
        return is_intact and _contents(now) == self.contents

    def __repr__(self) -> str:
        shape, dtype, data, *_ = self.contents
        return shown(np.frombuffer(data, dtype).reshape(shape) if data else self.array)


def _contents(array: Any) -> tuple[Any, ...]:
    if type(array) is np.ndarray or type(array) is np.void:
        return array.shape, array.dtype, array.tobytes()
    found = _contents(np.asarray(array))  # The methods of a subclass may be a user's code.
    if "_mask" in instance_dict(array) and issubclass(type(array), np.ma.MaskedArray):
        return *found, array._mask.tobytes(), np.ma.MaskedArray.filled(array).tobytes()
    return found


class JaxContents:
    """A small JAX array, or any that equals it."""

    __slots__ = ("array", "twin")

    def __init__(self, array: Any) -> None:
        self.array = self.twin = array

    def __call__(self, now: Any) -> bool:
        array = self.array
        if now is array:
            return True
        if type(now) is not type(array) or array.is_deleted():
            return False
        if now is not self.twin:
            if now.is_deleted() or now.aval != array.aval or not same_array(now, array):
                return False
            self.twin = now
        return True

    def __repr__(self) -> str:
        return shown(self.array)


class Members:
    """All that a module held. It may gain more, as when a part of it is loaded."""

    __slots__ = ("values",)
    change = "has been patched"

    def __init__(self, module: object) -> None:
        self.values = Identities(instance_dict(module).values())

    def __call__(self, module: object) -> bool:
        return self.values(instance_dict(module).values())


class NotRegistered:
    """The classes that these abstract classes were asked about, and that were none of theirs."""

    __slots__ = ("pairs", "token")
    change = "has registered a class that `isinstance` had turned down"

    def __init__(self, bases: Iterable[type]) -> None:
        self.token = abc.get_cache_token()  # It changes whenever a class is registered.
        self.pairs = [(weakref.ref(x), no) for x in bases if (no := _turned_down(x))]

    def __call__(self, _: object) -> bool:
        if (token := abc.get_cache_token()) != self.token:
            pairs = [(cls(), base()) for base, classes in self.pairs for cls in classes]
            if any(x is not None and y is not None and issubclass(x, y) for x, y in pairs):
                return False
            self.token = token
        return True


def _turned_down(base: type) -> list[Any]:
    """Weak references to them. Python remembers its answers, and has no public way to list them."""
    return list(vars(abc)["_get_dump"](base)[2])


class CachedResults:
    """The numbers and arrays that a `functools.cache` held, and so gave with no code running."""

    __slots__ = ("calls", "computed", "recalled")
    change = "no longer remembers a result that it gave"

    def __init__(self, cache: Any) -> None:
        self.calls = sum(cache.cache_info()[:2])
        self.recalled = {k: expectation(x) for k, x in _results(cache).items() if is_leaf(x)}
        self.computed: dict[Hashable, Any] = {}  # These may go, since their code was followed.

    def narrow(self, cache: Any, told: Iterable[Hashable]) -> None:
        """The trace has ended. A bounded cache drops results, so keep only those that it used."""
        now, calls = _results(cache), sum(cache.cache_info()[:2]) - self.calls
        new = [key for key in now if key not in self.recalled and is_leaf(now[key])]
        self.computed = {key: expectation(now[key]) for key in new}
        if cache.cache_parameters()["maxsize"] is not None and calls >= 0:
            used = {*[*now][::-1][:calls], *told}
            self.recalled = {key: x for key, x in self.recalled.items() if key in used}

    def __call__(self, cache: Any) -> bool:
        now = _results(cache)
        return all(matches(x, now.get(key, MISSING)) for key, x in self.recalled.items()) and all(
            matches(x, now[key]) for key, x in self.computed.items() if key in now
        )


def _results(cache: Any) -> dict[Hashable, Any]:
    """A key that holds an object goes by its id, so that the object is not kept alive."""
    return {(key,) if is_plain(key) else id(key): x for key, x in cached_results(cache)}


class Answer:
    """What an object said of its own state, as a future does to `done()`."""

    __slots__ = ("ask", "change", "value")

    def __init__(self, obj: object, about: str, ask: Callable[[Any], object]) -> None:
        self.ask, self.value, self.change = ask, ask(obj), f"has changed in its {about}"

    def __call__(self, obj: object) -> bool:
        return self.ask(obj) == self.value


class AnyPlaceholder:
    def __call__(self, now: object) -> bool:
        return issubclass(type(now), Placeholder)

    def __repr__(self) -> str:
        return "a traced value"


_OF_CONTENTS = (Answer, CachedResults, Members, NotRegistered)
MATCHERS = (Identity, NumpyContents, JaxContents, AnyPlaceholder, *_OF_CONTENTS)


def expectation(leaf: Any) -> Any:
    """What to keep of a leaf: itself, if `same` can compare it, or else one of the matchers."""
    cls: Any = type(leaf)
    if cls is np.void:  # A record, which is a view of its array.
        return NumpyContents(leaf)
    if is_plain(leaf) or issubclass(cls, (type, ModuleType, BuiltinFunctionType, np.generic)):
        return leaf
    if issubclass(cls, Tracer):
        return Identity(leaf)
    if issubclass(cls, Placeholder):
        return AnyPlaceholder()
    if issubclass(cls, np.ndarray):
        return NumpyContents(leaf) if leaf.nbytes <= SMALL else Identity(leaf)
    if issubclass(cls, jax.Array):
        is_small = leaf.size * leaf.dtype.itemsize <= SMALL
        return JaxContents(leaf) if is_small else Identity(leaf)
    hashing = member(cls, "__hash__")
    is_value = hashing is not None and hashing is not object.__hash__
    return leaf if is_value or (callable(leaf) and is_leaf(leaf)) else Identity(leaf)


def matches(expected: Any, now: Any) -> bool:
    return bool(expected(now)) if type(expected) in MATCHERS else same(expected, now)


def shown(value: Any) -> str:
    """A short text for messages. It runs none of a user's code."""
    cls = type(value)
    if cls is bytes:  # The environment's variables are bytes, and may be secrets.
        return f"{len(value)} bytes"
    if value is MISSING or type(value) in MATCHERS or issubclass(cls, np.generic):
        return repr(value)
    if cls in (list, tuple) and len(value) <= 4:
        text = ", ".join(map(shown, value))
        return f"[{text}]" if cls is list else f"({text})"
    if cls in PLAIN:
        return reprlib.repr(value)
    if issubclass(cls, (np.ndarray, jax.Array, Tracer)):
        text = f"{value.dtype}[{','.join(map(str, value.shape))}]"
        is_gone = issubclass(cls, Tracer) or (cls is not np.ndarray and _is_deleted(value))
        is_short = not is_gone and value.size <= 4 and getattr(value.dtype, "kind", "O") in "biuf"
        return f"{text} {np.asarray(value).tolist()}" if is_short else f"an array {text}"
    if cls in (list, tuple, dict, set, frozenset):
        return f"a {cls.__name__} of {len(value)}"
    is_named = issubclass(cls, type) or package_of(cls.__module__) in ("builtins", "jax", "jaxlib")
    name = getattr(value, "__name__", None) if is_named else None
    return f"<{name or cls.__name__} at {id(value):#x}>"


def _is_deleted(array: Any) -> bool:
    return not getattr(array, "is_fully_addressable", False) or bool(array.is_deleted())
