"""State and StaticState."""

from __future__ import annotations

import contextlib
import copy
from types import FrameType
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from jaxcompat._errors import InvalidTypeError, TraceContextError
from jaxcompat._graph.children import attributes
from jaxcompat._graph.kinds import Holder
from jaxcompat._graph.values import is_plain
from jaxcompat._state import access, frozen, storage
from jaxcompat._state.arrays import are_arrays, new_containers, show_type
from jaxcompat._state.cell import Cell, user_frame
from jaxcompat._state.frames import thread
from jaxcompat._state.labels import Label
from jaxcompat._state.order import flatten
from jaxcompat._state.static_values import Static

T = TypeVar("T")
S = TypeVar("S", bound="StateBase[Any]")


class StateBase(Holder, Generic[T]):
    """A named cell that is compared by identity, and can be copied and pickled."""

    _cell: Cell
    _is_random: ClassVar[bool] = False

    def __init__(self, value: T, *, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise InvalidTypeError(f"A State's name must be a string or None, and got {name!r}.")
        self._begin(value, name)

    def _begin(self, value: Any, name: str | None) -> None:
        frame = _birthplace(self)
        label = Label(type(self).__name__, name, frame.f_code.co_filename, frame.f_lineno)
        self._cell = Cell(self, label, is_static=self._is_static, is_random=self._is_random)
        self._cell.site = hash((label.file, label.line, frame.f_lasti))
        self._token = object()
        access.adopt(self._cell, self._boxed(value))

    def _boxed(self, value: Any) -> Any:
        """What the cell holds for this value."""
        return value

    def _unboxed(self, held: Any) -> Any:
        return held

    @property
    def value(self) -> T:
        """What it holds. Under a transform that is a traced value, and setting it is a write."""
        held = access.read(cell := self._cell)
        if cell.is_frozen and not cell.is_static and not are_arrays([held]):
            frozen.lend(cell, held)
        value: T = self._unboxed(held)
        return value

    @value.setter
    def value(self, value: T) -> None:
        access.write((self._cell,), (self._boxed(value),))

    @property
    def name(self) -> str | None:
        """What errors and lowered programs call it. It can be set."""
        return self._cell.label.name

    @name.setter
    def name(self, name: str | None) -> None:
        self._cell.label = self._cell.label._replace(name=name)

    def __repr__(self) -> str:
        try:
            shown = _shown(thread.top.peek(self._cell))
        except TraceContextError:
            shown = "<lost with its trace>"
        name = "" if self.name is None else f", name={self.name!r}"
        return f"{type(self).__name__}({shown}{name})"

    def _held_value(self) -> Any:
        """The value as it is stored, whatever a subclass makes of `.value`."""
        return self._unboxed(access.read(self._cell))

    def _become(
        self, value: Any, name: str | None, others: dict[str, Any], original: Cell | None = None
    ) -> None:
        self._begin(value, name)
        self._cell.site = None
        if original is not None:
            self._cell.label, self._cell.site = original.label._replace(), original.site
        for attribute, other in others.items():
            object.__setattr__(self, attribute, other)

    def __copy__(self: S) -> S:
        twin = object.__new__(type(self))
        value = self._held_value()
        if not self._is_static:
            value = new_containers(value)
        twin._become(value, self.name, attributes(self), self._cell)
        return twin

    def __deepcopy__(self: S, memo: dict[int, Any]) -> S:
        twin = memo[id(self)] = object.__new__(type(self))
        value, others = copy.deepcopy((self._held_value(), attributes(self)), memo)
        twin._become(value, self.name, others, self._cell)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        value = self._held_value()
        stored = value if self._is_static else storage.portable(value)
        return storage.record(stored, self.name, attributes(self))

    def __setstate__(self, record: dict[str, Any]) -> None:
        self._become(*storage.fields(record))


class _ValueOf(NamedTuple):
    """Its text is slow to make, and only an error needs it."""

    label: Label

    def __repr__(self) -> str:
        return f"The value of {self.label}"


_MOST_SHOWN = 64  # Numbers. A State with more shows only its type.


def _shown(value: Any) -> str:
    try:
        leaves, tree = flatten(value)
    except (TypeError, ValueError):
        return repr(value)
    if sum(getattr(leaf, "size", 1) for leaf in leaves) <= _MOST_SHOWN:
        return repr(value)
    return show_type((tree, leaves))


def _birthplace(state: object) -> FrameType:
    """The code that made the State, passing over the constructors of its own classes."""
    frame, _ = user_frame()
    while frame.f_back is not None and frame.f_code.co_name == "__init__":
        inits = (vars(cls).get("__init__") for cls in type(state).__mro__)
        if not any(getattr(init, "__code__", None) is frame.f_code for init in inits):
            break
        frame = frame.f_back
    return frame


class State(StateBase[T]):
    """A pytree of arrays that transformed functions may read and write, as `.value`.

    States are compared by identity, and go by reference wherever they are passed. Subclass it to
    mark kinds of state, and select them with `states(model, kind)`.

    Args:
        value: Any pytree of arrays and numbers.
        name: What errors call it, beside the line that made it.

    Raises:
        TraceContextError: When `.value` is set under one of JAX's own transforms.

    Examples:
        >>> total = jc.State(jnp.zeros(2), name="total")
        >>> total.value += 1
        >>> total.value.tolist()
        [1.0, 1.0]
    """

    __module__ = "jaxcompat"  # Pickles name the class by this, so it must never move.


class StaticState(StateBase[T]):
    """A hashable Python value, such as a training flag, as `.value`.

    A function that reads it is traced once for each value, and may branch on it in Python.

    Args:
        value: Anything hashable, or a model. `1`, `1.0` and `True` count as different.
        name: What errors call it, beside the line that made it.

    Raises:
        TypeError: If the value is not hashable.

    Examples:
        >>> training = jc.StaticState(True)
        >>> scale = jc.jit(lambda x: x / 2 if training.value else x)
        >>> float(scale(1.0))
        0.5
        >>> training.value = False
        >>> float(scale(1.0))
        1.0
    """

    __module__ = "jaxcompat"
    _is_static = True

    def _boxed(self, value: Any) -> Static:
        return Static.of(value, _ValueOf(self._cell.label))

    def _held_object(self) -> object:
        with contextlib.suppress(AttributeError, TraceContextError):  # It has no value, or not yet.
            value = thread.top.peek(self._cell).value
            return None if is_plain(value) else value
        return None

    def __bool__(self) -> bool:
        with contextlib.suppress(TraceContextError):
            if not thread.top.peek(self._cell).value:
                raise InvalidTypeError(
                    f"{self._cell.label} holds a false value, and was itself used as a condition, "
                    "where it would count as true. Test its .value, or compare it with None."
                )
        return True

    def _unboxed(self, held: Static) -> Any:
        return held.value
