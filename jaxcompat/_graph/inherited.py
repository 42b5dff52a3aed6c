"""What the methods that a user's class inherits from a library may read of it.

Their code is not followed, yet it calls back: `JSONEncoder.encode` calls the user's `default`, and
an enum's metaclass hands out its members. So each name in that code counts as read.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from jaxcompat._graph.bytecode import names_in
from jaxcompat._graph.children import class_dict, mro
from jaxcompat._graph.kinds import is_library_class, package_of, remembered
from jaxcompat._graph.nodes import Node, is_ordinary

_READ_BY_ANY = frozenset({"_value_", "dtype", "keys", "shape"})  # Of any object that it is given.
_NEVER_CALL_BACK = ("abc", "jaxcompat", "typing")


def read_by_libraries(node: Node, cls: Node | None) -> list[str]:
    """The attributes of this object, or of its class, that a library's code may take."""
    owner = node if issubclass(type(node.obj), type) else cls
    if owner is None:
        return sorted(_READ_BY_ANY.intersection(node.attributes))
    names = _names_for_class(node.obj) if owner is node else _names_for_instance(owner.obj)
    if not owner.is_internal:
        owner.must_lack(names)  # It may yet override one.
    own = node.attributes
    members = own if cls is None else cls.attributes
    if "getattr" in names:  # The name is computed, as in a visitor.
        names = names.union(name for name in owner.attributes if _is_method(owner, name))
    return sorted(name for name in names | _READ_BY_ANY if name in own or name in members)


def _is_method(cls: Node, name: str) -> bool:
    return is_ordinary(name) and type(cls.attributes[name]) is FunctionType


@remembered
def _names_for_class(cls: type) -> frozenset[str]:
    return frozenset().union(*map(_names_used_by, (*mro(cls), *mro(type(cls)))))


@remembered
def _names_for_instance(cls: type) -> frozenset[str]:
    """A member of an enum is a common setting, which must not cost a check of all the others."""
    bases = (base for base in mro(cls) if base.__module__ != "enum")
    return frozenset().union(*map(_names_used_by, bases))


@remembered
def _names_used_by(base: type) -> frozenset[str]:
    if not is_library_class(base) or package_of(base.__module__) in _NEVER_CALL_BACK:
        return frozenset()
    functions = map(_function_in, class_dict(base).values())
    codes = (x.__code__ for x in functions if type(x) is FunctionType)
    return frozenset(name for code in codes for name in names_in(code) if is_ordinary(name))


def _function_in(member: Any) -> object:
    if type(member) in (classmethod, staticmethod):
        return member.__func__
    return member.fget if type(member) is property else member
