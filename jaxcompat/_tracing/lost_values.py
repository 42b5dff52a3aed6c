"""What is left in a plain attribute that a transformed function set to a traced value.

The value ended with its transform. A program that never looks at it is right, so the error waits
until one does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import TraceContextError
from jaxcompat._graph.children import ATTRIBUTE, each_child
from jaxcompat._graph.editing import put, replaced
from jaxcompat._graph.held import walk_in_reach
from jaxcompat._graph.kinds import Placeholder
from jaxcompat._graph.nodes import name_of

_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift"
_OTHERS = "eq ne lt le gt ge neg pos abs invert round bool int float complex index len iter getitem"
_USES = [
    *_BINARY.split(),
    *(f"r{x}" for x in _BINARY.split()),
    *_OTHERS.split(),
    "array",
]


class LostValueError(TraceContextError):
    """A `Lost` was used."""


class Lost(Placeholder):
    """Stands where a tracer was. Any use of it raises, and names the place."""

    def __init__(self, place: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._place, self.shape, self.dtype = place, shape, dtype

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise LostValueError(
            f"{self._place} was given a traced value, and is a plain attribute, which cannot carry "
            "one out of a transform. Hold the value in a State, or return it."
        )

    __jax_array__ = property(_refuse)  # JAX only looks for it, and then raises an error of its own.

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "aval":  # Python and JAX probe for such names.
            raise AttributeError(name)
        self._refuse()

    def __format__(self, spec: str) -> str:
        return self._refuse() if spec else repr(self)

    def __repr__(self) -> str:
        return f"<{self._place}: a traced value, lost with its transform. Hold it in a State>"


for _name in _USES:
    setattr(Lost, f"__{_name}__", Lost._refuse)


def lost(place: str, tracer: Any) -> Lost:
    return Lost(place, getattr(tracer, "shape", ()), getattr(tracer, "dtype", None))


def tracers_in_reach(roots: Iterable[object]) -> list[Any]:
    found: list[Any] = []

    def note(place: str, tracer: Any) -> Any:
        found.append(tracer)
        return tracer

    replace_tracers(roots, note)
    return found


def replace_tracers(roots: Iterable[object], change: Callable[[str, Any], Any]) -> None:
    """Change each tracer in the models that `roots` reach. `change` also gets its place."""
    places: dict[int, str] = {}  # Of the containers that are part of a model.
    for _, holder, held in walk_in_reach(roots):
        for way, key, child in each_child(held):
            if way == ATTRIBUTE and key != "__wrapped__":
                place = f"{name_of(holder)}.{key}"
            elif id(holder) in places:
                place = f"{places[id(holder)]}[{key!r}]"
            else:
                continue
            if isinstance(child, (list, tuple, dict)):
                places.setdefault(id(child), place)
            new = replaced(child, lambda x, at=place: change(at, x) if _is_tracer(x) else x)  # type: ignore[misc]
            if new is not child:
                put(holder, way, key, new)


def _is_tracer(x: object) -> bool:
    return issubclass(type(x), Tracer)
