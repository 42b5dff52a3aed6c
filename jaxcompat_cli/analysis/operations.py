"""The few pure operations and probes that the scanner carries out, each on one release's values."""

from __future__ import annotations

import ast
import functools
import json
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxcompat_cli.analysis.values import (
    ANYTHING,
    GATE,
    UNKNOWN,
    Function,
    Outside,
    Ref,
    Value,
    apply,
    either,
    just,
)
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.surface import EVERY, Name, Signature
from jaxcompat_history.features import FIELDS

OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: lambda a, b: a is b if b is None or isinstance(b, bool) else UNKNOWN,
    ast.IsNot: lambda a, b: a is not b if b is None or isinstance(b, bool) else UNKNOWN,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.Add: operator.add,
    ast.Mult: lambda a, b: a * b if abs(a) + abs(b) < 10**9 else UNKNOWN,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{f.__name__}": f for f in (bool, float, int, len, str)},
    **dict.fromkeys(["builtins.list", "builtins.tuple"], tuple),
    "builtins.map": lambda f, items: tuple(map(FUNCTIONS[f.path], items)),
    "packaging.specifiers.SpecifierSet": SpecifierSet,
    "re.findall": re.findall,
    "re.split": re.split,
    **dict.fromkeys(
        [
            "distutils.version.LooseVersion",
            "looseversion.LooseVersion",
            "packaging.version.Version",
            "packaging.version.parse",
            "pkg_resources.parse_version",
        ],
        Version,
    ),
}
_ATTRIBUTES: dict[type, set[str]] = {
    Version: {"base_version", "major", "micro", "minor", "public", "release"},
    Signature: {"parameters"},
}
METHODS: dict[str, type] = {
    **dict.fromkeys(["isdigit", "join", "partition", "rsplit", "split", "startswith"], str),
    "contains": SpecifierSet,
    "keys": frozenset,
}
_FIELDS = {f"jaxcompat.features.{field}": row for field, row in FIELDS.items()}
AN_ARRAY = just(Ref(surface.ARRAY, None))
IMPORTERS = ("importlib.import_module", "pytest.importorskip")


class _Listing(NamedTuple):
    """What `dir` gives for one of JAX's objects."""

    name: Name


class Something(NamedTuple):
    """A value of which only the truth is known."""

    truth: bool

    def __bool__(self) -> bool:
        return self.truth


IMPORTED = (Outside, Ref)
_OPAQUE = (Function, Outside, Ref, _Listing, Something)


def is_jax(path: object) -> bool:
    return isinstance(path, str) and path.partition(".")[0] in surface.ROOTS


def is_private(path: str) -> bool:
    return path.startswith(("jax._src", "jaxlib._"))


@functools.cache
def version_value(path: str) -> Value | None:
    """The value of a version constant."""
    if path == "jaxcompat.jax_version":
        return apply(Version, version_value("jax.__version__") or ANYTHING)
    if feature := _FIELDS.get(path):
        span, there, elsewhere = feature
        releases = surface.admitted(span.specifier)
        return Value(((releases, there), (EVERY & ~releases, elsewhere)), GATE)
    if not any(texts := surface.column("versions", path)):
        return None
    return apply(json.loads, Value(tuple(surface.runs(text or UNKNOWN for text in texts)), GATE))


def _if_present(name: Name, present: Any, absent: Value) -> Value:
    value = either(just(present).within(~name.missing), absent.within(name.missing))
    return value.gated(frozenset([name.path]))


def _compare(op: type, left: Any, right: Any) -> Any:
    if isinstance(right, _Listing) and op in (ast.In, ast.NotIn):
        name = right.name.child(left)
        hidden = name.missing | name.deprecated  # Only `__getattr__` has the deprecated ones.
        return Value(((EVERY & ~hidden, op is ast.In), (hidden, op is ast.NotIn)), GATE)
    if isinstance(left, Version) and isinstance(right, str) and op not in (ast.Eq, ast.NotEq):
        right = Version(right)  # LooseVersion allows this.
    opaque = (Outside, Something) if op in (ast.Is, ast.IsNot) else _OPAQUE
    if isinstance(left, opaque) or isinstance(right, opaque):
        return UNKNOWN
    return OPERATORS[op](left, right)


@functools.lru_cache(maxsize=256)  # A project repeats a few tests, and each has a case per release.
def operate(op: str, left: Value, right: Value) -> Value:
    return apply(functools.partial(_compare, getattr(ast, op)), left, right)


def attribute_of(attribute: str, item: Any) -> Any:
    if isinstance(item, Ref):
        if attribute == "__dict__":
            return _Listing(item.name)
        return Ref(item.name.child(attribute), item.origin)
    if isinstance(item, Outside):
        return item.child(attribute)
    return getattr(item, attribute) if attribute in _ATTRIBUTES[type(item)] else UNKNOWN


def call_method(name: str, item: Any, *arguments: Any) -> Any:
    if not isinstance(item, METHODS[name]):
        return UNKNOWN
    return item if name == "keys" else getattr(item, name)(*arguments)


def _signature(item: Ref) -> Value:
    return Value(tuple(surface.runs(s or UNKNOWN for s in item.name.signatures)), GATE)


def with_getattr(item: Ref, attribute: str, default: Value | None = None) -> Any:
    found = Ref(item.name.child(attribute), item.origin)
    return found if default is None else _if_present(found.name, found, default)


def is_of_an_array(item: object) -> bool:
    return isinstance(item, Ref) and not item.origin and item.name.path.startswith("jax.Array")


def _is_callable(name: Name) -> Any:
    """An array's `device` was a method, and is now an attribute."""
    if not (name.raising and name.path.startswith(f"{surface.ARRAY.path}.")):
        return True
    return Value(((name.raising, False), (EVERY & ~name.raising, True)), GATE)


def _find_spec(path: str) -> Any:
    return _if_present(surface.module(path), True, just(None)) if is_jax(path) else UNKNOWN


PROBES: dict[str, Callable[..., Any]] = {
    "builtins.dir": lambda item: _Listing(item.name),
    "builtins.vars": lambda item: _Listing(item.name),
    "builtins.callable": lambda item: False if item is None else _is_callable(item.name),
    "builtins.getattr": with_getattr,
    "builtins.hasattr": lambda item, name: _if_present(item.name.child(name), True, just(False)),
    "inspect.signature": _signature,
    "importlib.util.find_spec": _find_spec,
    **dict.fromkeys(
        ["importlib.metadata.version", "importlib_metadata.version"],
        lambda path: (is_jax(path) and version_value(f"{path}.__version__")) or UNKNOWN,
    ),
    **dict.fromkeys(
        IMPORTERS, lambda path: Ref(surface.module(path), None) if is_jax(path) else UNKNOWN
    ),
}
