"""Cache keys for plain Python values, which tell apart what `==` does not."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import weakref
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxcompat._errors import InvalidTypeError
from jaxcompat._graph.children import attributes
from jaxcompat._graph.kinds import kind_of
from jaxcompat._graph.search import holds_state

_PLAIN = frozenset({type(None), bool, int, str, bytes})


def identity_key(obj: object, referents: list[object]) -> Hashable:
    """A key that holds for as long as the objects that this adds to `referents` live."""
    if isinstance(obj, MethodType):  # Each lookup makes a new one.
        return identity_key(obj.__func__, referents), identity_key(obj.__self__, referents)
    referents.append(obj)
    return id(obj)


Keyer = Callable[[Any, list[object]], Hashable]


def _key(value: Any, objects: list[object], of_object: Keyer) -> Hashable:
    """A key under which `1`, `1.0` and `True` differ, at any depth, as do `0.0` and `-0.0`."""
    kind: Any = type(value)
    if kind in _PLAIN:
        return kind, value
    if isinstance(value, (float, complex, np.inexact)):
        return kind, repr(value)
    if kind is tuple and _PLAIN.issuperset(kinds := tuple(map(type, value))):
        return kinds, value
    if kind is tuple:
        return kind, *[_key(item, objects, of_object) for item in value]
    if kind is frozenset:
        return kind, frozenset([_key(item, objects, of_object) for item in value])
    if isinstance(value, jax.Array):  # Some releases let a tracer be hashed.
        raise TypeError("an array is not hashable")
    return of_object(value, objects)


def argument_key(value: Any, roots: list[object]) -> Hashable:
    """A key for a static argument. Its objects join `roots`, for a guard to look into."""
    return _key(value, roots, _root_key)


def _root_key(value: Any, roots: list[object]) -> Hashable:
    kind: Any = type(value)
    if kind.__hash__ is object.__hash__ or kind is MethodType:
        roots.append(value)
        return kind, None
    number = hash(value)
    if kind_of(kind).is_unique and not isinstance(value, enum.Enum):
        return kind, value  # Only its own `==` can see what it holds.
    roots.append(value)
    return kind, number


def value_key(value: Any, referents: list[object]) -> Hashable:
    """A key for a StaticState's value, which holds for as long as `referents` live."""
    return _key(value, referents, _object_key)


def _object_key(value: Any, referents: list[object]) -> Hashable:
    kind: Any = type(value)
    if isinstance(value, enum.Enum):
        return kind, value
    if isinstance(value, (tuple, frozenset)):
        return kind, value_key((tuple if isinstance(value, tuple) else frozenset)(value), referents)
    if kind.__hash__ is object.__hash__ or kind is MethodType:
        return identity_key(value, referents)
    is_model = holds_state(value)  # Then `==` does not mean that it has the same States.
    if kind.__hash__ is not None and hasattr(kind, "__dataclass_fields__"):
        fields = [getattr(value, f.name) for f in dataclasses.fields(kind) if f.compare]
        if is_model:
            fields = list(attributes(value).values())
        with contextlib.suppress(TypeError):  # Its own hash may cover fields that have none.
            return kind, None if is_model else value, value_key(tuple(fields), referents)
    if is_model:
        return identity_key(value, referents)
    hash(value)
    return kind, value


def checked_key(key: Keyer, value: Any, objects: list[object], what: object, cure: str) -> Hashable:
    try:
        return key(value, objects)
    except TypeError as error:
        raise InvalidTypeError(
            f"{what} must be hashable, and got a value of type {type(value).__name__} "
            f"({error}). {cure}"
        ) from None


class _Contents(NamedTuple):
    value: Any
    referents: tuple[object, ...]


@jax.tree_util.register_static
class Static:
    """The value of a StaticState, as a pytree with no leaves, so that it travels as others do."""

    __slots__ = ("__weakref__", "_contents", "key")

    def __init__(self, key: Hashable, contents: _Contents | weakref.ref[Static]) -> None:
        self.key = key
        self._contents = contents

    @classmethod
    def of(cls, value: Any, what: object) -> Static:
        referents: list[object] = []
        key = checked_key(value_key, value, referents, what, "Put arrays in a State.")
        return cls(key, _Contents(value, tuple(referents)))

    def strong(self) -> Static:
        """This box, or the one that it refers to. If that has gone, a box with only the key."""
        if isinstance(self._contents, _Contents):
            return self
        return self._contents() or Static(self.key, _Contents("<another object>", ()))

    def weak(self) -> Static:
        """An equal box that keeps no model alive, for whatever a cache holds."""
        return Static(self.key, weakref.ref(self.strong())) if self.referents else self

    @property
    def value(self) -> Any:
        return cast(_Contents, self.strong()._contents).value

    @property
    def referents(self) -> tuple[object, ...]:
        """The objects in the value that are keyed by identity."""
        return cast(_Contents, self.strong()._contents).referents

    def __eq__(self, other: object) -> bool:
        return type(other) is Static and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return repr(self.value)
