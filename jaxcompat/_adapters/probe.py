"""Look for JAX's names without making JAX warn, and stand in for those that are missing."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import jax

from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import UnsupportedFeatureError
from jaxcompat_history.features import FEATURES
from jaxcompat_history.spellings import rows

# Every path that a probe has settled on, for `jaxcompat info` and the rehearsal of a future JAX.
FOUND: dict[str, Any] = {}
# JAX's own object at each path where `legacy` has put one with an older meaning.
REPLACED: dict[str, Any] = {}


def _cost(path: str) -> int:
    """How much it would disturb the process to import the module of this path."""
    module = path.rpartition(".")[0]
    if module in sys.modules:
        return 0
    # `jax.extend` is slow to import, and from 0.12.0 it adds to JAX's cache keys, so that every
    # warm `jit` compiles again.
    return 2 if module.startswith("jax.extend") else 1


def find(*paths: str) -> Any:
    """The object at the first of these dotted paths that exists and is not deprecated, or None.

    The paths are spellings of one object, so those that need no import are tried first.
    """
    for path in sorted(paths, key=_cost):
        module_name, _, name = path.rpartition(".")
        if module_name.startswith("jax.lib.") and module_name not in sys.modules:
            continue  # from 0.8.0 importing one of these warns, and other paths lead to its names
        try:
            module = importlib.import_module(module_name)
        except ImportError:
            continue
        # Deprecated names are served by the module's __getattr__, which warns once per process.
        # Reading __dict__ passes them over, and leaves that one warning to the user.
        if name in vars(module):
            return FOUND.setdefault(path, REPLACED.get(path, vars(module)[name]))
    return None


def require(feature: str, *paths: str, releases: str | None = None) -> Any:
    """Like `find`, but give a stand-in that raises on use when no path exists."""
    found = find(*paths)
    return unavailable(feature, releases) if found is None else found


def accepts(function: Callable[..., Any] | None, parameter: str) -> bool:
    """Whether `function` exists and names this parameter."""
    if function is None or not is_available(function):
        return False
    return parameter in inspect.signature(function).parameters


def unsupported(feature: str, releases: str | None = None) -> UnsupportedFeatureError:
    """The error for a feature that only `releases` have. By default: all the tested ones."""
    if releases is None:
        cure = "Every JAX release that this jaxcompat was tested on has it: upgrade jaxcompat"
        cure += ", or install one of those"
    else:
        cure = f"It needs JAX {releases}"
    return UnsupportedFeatureError(f"{feature} is not available on JAX {jax.__version__}. {cure}.")


def needs(feature: str) -> str:
    """The releases that have a feature of the history's table, in words."""
    return FEATURES[feature].releases.in_words


class _Unavailable(type):
    """A stand-in is a class, so that it can still be imported and named in annotations."""

    _releases: str | None

    def _refuse(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported(cls.__name__, cls._releases)

    __call__ = __instancecheck__ = __subclasscheck__ = _refuse
    __getitem__ = __setitem__ = __contains__ = __iter__ = _refuse

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):  # inspect, doctest and pytest look for such names on everything
            raise AttributeError(name)
        cls._refuse()


def unavailable(feature: str, releases: str | None = None) -> Any:
    """A stand-in that raises `UnsupportedFeatureError` when it is called or looked into."""

    def refuse_subclass(cls: type, **kwargs: Any) -> NoReturn:
        raise unsupported(feature, releases)

    return _Unavailable(feature, (), {"_releases": releases, "__init_subclass__": refuse_subclass})


def is_available(obj: object) -> bool:
    return not isinstance(obj, _Unavailable)


def native(ours: str, theirs: str | None = None) -> Any:
    """JAX's own object behind one of our names, such as `"core.Var"`, or a stand-in.

    The paths come from the name's first row in the table of spellings. Where one name of ours
    replaces several of JAX's, `theirs` picks one of those.
    """
    own_rows = rows(ours)
    paths, releases = own_rows[0].theirs, own_rows[0].releases
    if theirs is not None:
        paths = tuple(p for row in own_rows for p in row.theirs if p.endswith(f".{theirs}"))
    if releases.holds(jax_version.release):
        return require(ours, *paths)
    # This release is known to lack the name, so no module is imported in the hope of finding it.
    return require(ours, *(path for path in paths if not _cost(path)), releases=releases.in_words)


def optional(ours: str, theirs: str | None = None) -> Any:
    """Like `native`, but None where JAX lacks the name."""
    found = native(ours, theirs)
    return found if is_available(found) else None
