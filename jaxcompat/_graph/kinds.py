"""Tell users' objects, which are looked into, from plain values and from those of libraries."""

from __future__ import annotations

import array
import collections
import contextvars
import enum
import functools
import inspect
import sys
import sysconfig
import weakref
from collections.abc import Callable
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GenericAlias,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    TracebackType,
    UnionType,
)
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
import numpy as np

from jaxcompat._adapters.ir.python_in_jaxprs import wraps_a_function
from jaxcompat._adapters.values.types import Tracer

T = TypeVar("T")

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
PAIRS: type = type({}.items())
SEQUENCES: tuple[type, ...] = (
    list,
    tuple,
    set,
    frozenset,
    collections.deque,
    bytearray,
    array.array,
)
SEQUENCES += (type({}.keys()), type({}.values()), PAIRS)
MAPPINGS = (collections.OrderedDict, dict, MappingProxyType)

_NUMERICAL = {"jax", "jaxlib", "ml_dtypes", "numpy", "scipy"}
# Their objects keep records of their own, on which no result depends.
_MACHINERY = {"asyncio", "concurrent", "dataclasses", "inspect", "logging", "multiprocessing"}
_MACHINERY |= {"operator", "re", "typing", "unittest", "_io"}
_DESCRIPTIONS = (GenericAlias, UnionType, CodeType, FrameType, TracebackType)
_STANDARD_FOLDER = sysconfig.get_path("stdlib")
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Holder:
    """What State and StaticState have in common: a cell."""

    __slots__ = ("__dict__", "__weakref__", "_cell", "_static_box", "_token")
    _is_static: ClassVar[bool] = False
    _cell: Any
    _token: object  # Stands for the State, and holds nothing.
    _static_box: object  # Keeps a StaticState's value alive. Its cell, which caches hold, does not.

    def _held_object(self) -> object:
        """The value of a StaticState, without counting as a read. Arrays are no such object."""
        return None


class Opaque:
    """A part of jaxcompat that nothing looks into."""

    __slots__ = ()


class Placeholder(Opaque):
    """Stands for a value that is gone. To a guard, any is as good as another."""


class Wrapper(functools.partial[Any]):
    """A transformed model or method. Its States are those of `__wrapped__`."""


def remembered(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember an answer for each class or code object, without keeping that alive."""
    answers: dict[int, tuple[T, object]] = {}

    def answer(subject: Any) -> T:
        key = id(subject)
        if (entry := answers.get(key)) is None:
            forget = weakref.ref(subject, lambda _: answers.pop(key, None))
            entry = answers[key] = function(subject), forget
        return entry[0]

    return answer


def package_of(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether the module of this name is part of JAX, NumPy, jaxcompat or Python itself."""
    package = package_of(module)
    if package not in sys.stdlib_module_names:
        is_generated = package.startswith("namedtuple_")  # The constructor of one.
        return package in _NUMERICAL or package == "jaxcompat" or is_generated
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(_STANDARD_FOLDER)  # Not a user's `code.py`.


@functools.cache
def is_installed(module: str | None) -> bool:
    """Whether the module of this name came from a package index, and is no script or checkout."""
    file = str(getattr(sys.modules.get(package_of(module)), "__file__", None))
    file = str(getattr(sys.modules.get(module or ""), "__file__", file))
    return "site-packages" in file or "dist-packages" in file


def is_library_class(cls: type) -> bool:
    module = getattr(cls, "__module__", None)
    if module in ("abc", "types") and cls.__flags__ & _HEAP_TYPE:  # They make classes for others.
        return vars(sys.modules[module]).get(cls.__name__) is cls
    return isinstance(module, str) and is_library(module)


def is_library_code(code: CodeType, namespace: dict[str, Any]) -> bool:
    """Before Python 3.12, `make_dataclass` writes a user's methods into the module `types`."""
    module = namespace.get("__name__")
    return is_library(module) and not (module == "types" and code.co_filename == "<string>")


def is_library_function(function: FunctionType) -> bool:
    return is_library_code(function.__code__, function.__globals__)


class Kind(NamedTuple):
    """What all objects of one class have in common."""

    is_leaf: bool  # They hold nothing of a user's.
    may_be_leaf: bool  # Some do and some do not, as with functions and modules.
    container: Any  # The built-in container that they are, if any.
    parts: tuple[str, ...]  # What they hold beside their attributes and items.
    slots: tuple[tuple[int, str], ...]  # Each with the place in the MRO of its class.
    fields: tuple[str, ...]  # The other attributes that C code keeps, such as an error's `args`.
    is_state: bool
    is_users: bool
    is_unique: bool  # Part of them is hidden from us, so no other object can stand for one.
    reads_itself: bool  # Methods whose code is not followed use their attributes.


_PARTS: dict[type, tuple[str, ...]] = {
    Wrapper: (),
    MethodType: ("__self__", "__func__"),
    BuiltinFunctionType: ("__self__",),
    MethodWrapperType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    collections.defaultdict: ("default_factory",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
    array.array: ("typecode",),
}
POINTERS: tuple[type, ...] = (weakref.ref, *weakref.ProxyTypes, contextvars.ContextVar)
_SEEN_WHOLE = {object, SimpleNamespace, weakref.ref, *SEQUENCES, *MAPPINGS, *_PARTS}
_SEEN_WHOLE -= {BuiltinFunctionType, MethodWrapperType, Wrapper}
_SPECIAL_FIELDS = {"__annotations__", "__closure__", "__code__", "__defaults__", "__doc__"}
_SPECIAL_FIELDS |= {"__globals__", "__kwdefaults__", "__name__", "__qualname__"}


@remembered
def kind_of(cls: type) -> Kind:
    package, is_users = package_of(cls.__module__), not is_library_class(cls)
    container = next((base for base in (*SEQUENCES, *MAPPINGS) if issubclass(cls, base)), None)
    is_wrapper = wraps_a_function(cls)
    # SciPy's objects, and JAX's sparse matrices, hold a user's arrays and numbers.
    is_open = is_wrapper or package == "scipy" or "sparse" in str(cls.__module__).split(".")
    is_closed = package in _MACHINERY and cls is not inspect.BoundArguments
    is_closed |= package in _NUMERICAL and not is_open
    is_leaf = issubclass(cls, (Tracer, jax.Array, np.generic, Opaque)) or cls in PLAIN
    if not (is_users or container or issubclass(cls, np.ndarray)):
        is_leaf |= is_closed or issubclass(cls, (enum.Enum, *_DESCRIPTIONS))
    may_be_leaf = issubclass(cls, (type, ModuleType, np.ndarray))
    bases = [base for base in cls.__mro__ if base not in _SEEN_WHOLE]
    return Kind(
        is_leaf=is_leaf and not issubclass(cls, type),
        may_be_leaf=may_be_leaf or (not is_users and not is_leaf and is_wrapper),
        container=container,
        parts=next((names for base, names in _PARTS.items() if issubclass(cls, base)), ()),
        slots=tuple(
            (place, name)
            for place, base in enumerate(cls.__mro__)
            if base is not Holder and "__slots__" in vars(base)
            for name, member in vars(base).items()
            if type(member) is MemberDescriptorType
        ),
        fields=tuple(name for base in cls.__mro__ for name in _fields(base)),
        is_state=issubclass(cls, Holder),
        is_users=is_users,
        is_unique=cls is object or any(map(_hides_something, bases)),
        reads_itself=not issubclass(cls, Holder) and any(map(_reads_itself, bases)),
    )


def _fields(base: type) -> list[str]:
    members = {} if base in _PARTS or "__slots__" in vars(base) else vars(base)
    return [
        name
        for name, member in members.items()
        if type(member) in (GetSetDescriptorType, MemberDescriptorType)
        and (name in _SPECIAL_FIELDS or not name.startswith("_"))
    ]


def _is_compiled(cls: type) -> bool:
    has_own_new = isinstance(vars(cls).get("__new__"), BuiltinFunctionType)
    return has_own_new or not cls.__flags__ & _HEAP_TYPE


def _hides_something(base: type) -> bool:
    return _is_compiled(base) or base in (enum.Enum, Wrapper)


def _reads_itself(base: type) -> bool:
    if base is enum.Flag:  # Its operators hand out the other members.
        return True
    if not is_library_class(base):  # A package's compiled code, as behind pydantic's `model_dump`.
        classes = {id(x): x for x in (base, *map(type, vars(base).values()))}.values()
        return any(_is_compiled(x) and not is_library_class(x) for x in classes)
    makers = vars(base).get("__init__"), vars(base).get("__new__")
    has_attributes = any(isinstance(maker, (FunctionType, staticmethod)) for maker in makers)
    return has_attributes and base.__module__ not in ("argparse", "enum", "typing")


def is_leaf(obj: Any) -> bool:
    """Whether there is nothing of a user's inside the object."""
    kind = kind_of(type(obj))
    if not kind.may_be_leaf:
        return kind.is_leaf
    if type(obj) is FunctionType and not is_library(obj.__module__):
        return False
    if isinstance(obj, np.ndarray):
        return not (kind.is_users or obj.dtype == object)
    if isinstance(obj, type):
        return is_library_class(obj)
    if isinstance(obj, ModuleType):
        return is_library(vars(obj).get("__name__"))
    if isinstance(obj, BuiltinFunctionType):
        return isinstance(obj.__self__, ModuleType) or is_leaf(obj.__self__)
    if type(obj) in POINTERS:
        return False
    # A library's own function, such as `jnp.tanh`, and not one that it made from a user's.
    module, name = getattr(obj, "__module__", None), getattr(obj, "__name__", None)
    if not (isinstance(module, str) and isinstance(name, str) and is_library(module)):
        return isinstance(obj, np.ufunc)
    return getattr(sys.modules.get(module), "__dict__", {}).get(name) is obj
