"""The attributes that JAX's classes have lost."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax

from jaxcompat._adapters.probe import find
from jaxcompat._adapters.values.types import ShapedArray
from jaxcompat._legacy import callers, pmap
from jaxcompat._legacy.table import is_lost


class _Attribute:
    """Computed on each read. A probe does not find it, and an instance's own value hides it."""

    def __init__(self, path: str, get: Callable[[Any], Any], of_class: bool) -> None:
        self.path, self.get, self.of_class = path, get, of_class

    def __get__(self, instance: Any, cls: type) -> Any:
        if callers.is_probe():
            name = self.path.rpartition(".")[2]
            raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
        if instance is None and not self.of_class:
            return self
        callers.note(self.path)
        return self.get(cls if self.of_class else instance)


def _level(trace: Any) -> int:
    from jaxcompat._legacy.traces import level

    return level(trace)


def _zero_of_tangent(zero: Any) -> Any:
    return lambda value: zero(jax.typeof(value).to_tangent_aval())


def _zero_of_value(zero: Any) -> Any:
    from jaxcompat._adapters.values.types import typeof

    return lambda value: zero(typeof(value))


def _join(aval: ShapedArray) -> Any:
    def join(other: Any) -> Any:
        if (aval.shape, aval.dtype) != (other.shape, other.dtype):
            raise TypeError(aval, other)
        return aval.update(weak_type=aval.weak_type and other.weak_type)  # type: ignore[no-untyped-call]

    return join


def _only_buffer(array: Any) -> Any:
    (buffer,) = pmap.buffers(array)
    return buffer


_ARRAY, _CORE = "jax._src.array.ArrayImpl", "jax._src.core"
_ZERO = "jax._src.ad_util.Zero"

# The class, the attribute, the last release that had it, and how to compute it.
_ATTRIBUTES: list[tuple[str, str, str, Callable[[Any], Any]]] = [
    (_ARRAY, "device_buffer", "0.4.26", _only_buffer),
    (_ARRAY, "device_buffers", "0.4.26", pmap.buffers),
    ("jax.ShapeDtypeStruct", "named_shape", "0.4.33", lambda _: {}),
    (_ARRAY, "layout", "0.6.2", lambda x: x.format),
    ("jax.ShapeDtypeStruct", "layout", "0.6.2", lambda x: x.format),
    ("jax.stages.Compiled", "input_layouts", "0.6.2", lambda x: x.input_formats),
    ("jax.stages.Compiled", "output_layouts", "0.6.2", lambda x: x.output_formats),
    (
        "jax.sharding.NamedSharding",
        "with_spec",
        "0.6.1",
        lambda x: lambda spec: x.update(spec=spec),
    ),
    (f"{_CORE}.ShapedArray", "vma", "0.9.2", lambda aval: aval.manual_axis_type.varying),
    (f"{_CORE}.ShapedArray", "named_shape", "0.4.33", lambda _: {}),
    (f"{_CORE}.ShapedArray", "strip_named_shape", "0.4.30", lambda aval: lambda: aval),
    (f"{_CORE}.ShapedArray", "join", "0.4.35", _join),
    (f"{_CORE}.Primitive", "map_primitive", "0.9.2", lambda _: False),
    (f"{_CORE}.JaxprEqn", "_replace", "0.4.30", lambda eqn: eqn.replace),
    (f"{_CORE}.Var", "suffix", "0.6.1", lambda _: ""),
    # A trace was a view of a "main trace", which stood for one run of a transform. Now it is both.
    (f"{_CORE}.Trace", "trace_type", "0.4.35", type),
    (f"{_CORE}.Trace", "level", "0.4.35", _level),
    (f"{_CORE}.Trace", "sublevel", "0.4.35", lambda _: 0),
    (_ZERO, "from_value", "0.4.33", _zero_of_value),
    (_ZERO, "from_primal_value", "0.9.0", _zero_of_tangent),
]


def is_restored_on_arrays(name: str) -> bool:
    return name == "device" or any(row[:2] == (_ARRAY, name) for row in _ATTRIBUTES)


def restore() -> None:
    """Put the attributes on their classes."""
    for owner, name, last, get in _ATTRIBUTES:
        cls = is_lost(last) and find(owner)
        # JAX keeps the names for an array's buffers, as properties that only raise.
        if cls and (name not in dir(cls) or name.startswith("device_buffer")):
            setattr(cls, name, _Attribute(f"{cls.__name__}.{name}", get, owner == _ZERO))
    if is_lost("0.4.26"):
        _restore_device_method()
    if (var := find(f"{_CORE}.Var")) and "__lt__" not in vars(var):
        var.__lt__ = _is_earlier
    if is_lost("0.9.1") and (primitive := find(f"{_CORE}.Primitive")):
        _restore_bind_params(primitive)
    if is_lost("0.9.1") and (call_primitive := find(f"{_CORE}.CallPrimitive")):
        _restore_function_operand(call_primitive)
    if (tracer := find(f"{_CORE}.Tracer")) and not issubclass(tracer, jax.Array):
        _restore_unions_with_array(tracer)


def _restore_unions_with_array(tracer: type) -> None:
    """A tracer is still an instance of `Array`, but its class is no longer a subclass.

    `isinstance` with a `typing.Union`, such as `ArrayLike`, goes by the class on many Pythons, and
    so came to refuse tracers. Only that question gets its old answer.
    """
    metaclass: Any = type(jax.Array)

    def is_subclass(cls: type, other: type) -> bool:
        if type.__subclasscheck__(cls, other):
            return True
        is_union = sys._getframe(1).f_globals.get("__name__") == "typing"
        if is_union and cls is jax.Array and issubclass(other, tracer):
            callers.note("isinstance(Tracer, Union[Array, ...])")
            return True
        return False

    metaclass.__subclasscheck__ = is_subclass


def _restore_function_operand(cls: Any) -> None:
    """The function that is called came first among the operands, and is now a keyword."""
    native = cls.bind

    def bind(primitive: Any, *args: Any, **params: Any) -> Any:
        if args and hasattr(args[0], "call_wrapped"):
            callers.note("CallPrimitive.bind(fun)")
            return native(primitive, *args[1:], subfuns=args[:1], **params)
        return native(primitive, *args, **params)

    cls.bind = bind


def _is_earlier(one: Any, other: Any) -> bool:
    """Variables had an order, so a dict of them was a pytree. From 0.10.2 any fixed one must do."""
    callers.note("Var.__lt__")
    return bool(getattr(one, "count", id(one)) < getattr(other, "count", id(other)))


def _restore_bind_params(cls: Any) -> None:
    """It gave `(subfuns, params)`, and now gives one dict, to be passed to `bind` as keywords.

    Both forms are in use, so only a caller that unpacks a pair gets one.
    """
    for subclass in cls.__subclasses__():
        _restore_bind_params(subclass)
    if native := vars(cls).get("get_bind_params"):

        @functools.wraps(native)
        def get_bind_params(primitive: Any, params: Any) -> Any:
            found = native(primitive, params)
            if isinstance(found, dict) and callers.unpacks_a_pair():
                callers.note("Primitive.get_bind_params")
                return [], found
            return found

        cls.get_bind_params = get_bind_params


def _restore_device_method() -> None:
    """`x.device()` gave what `x.device` has given since 0.4.31. So a device gives itself."""

    def itself(device: Any) -> Any:
        callers.note("Array.device()")
        return device

    jax.Device.__call__ = itself
    if (cls := find(_ARRAY)) and not hasattr(cls, "device"):
        cls.device = _Attribute("Array.device", lambda x: _only_buffer(x).devices().pop(), False)
