"""Look for JAX's names without making JAX warn, and stand in for those that are missing."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from typing import Any, NoReturn

import jax

from jaxcompat._errors import UnsupportedFeatureError

# Every path that a probe has settled on, for `jaxcompat info` and the rehearsal of a future JAX.
FOUND: dict[str, Any] = {}


def find(*paths: str) -> Any:
    """The object at the first of these dotted paths that exists and is not deprecated, or None."""
    for path in paths:
        module_name, _, name = path.rpartition(".")
        try:
            module = importlib.import_module(module_name)
        except ImportError:
            continue
        # Deprecated names are served by the module's __getattr__, which warns once per process.
        # Reading __dict__ passes them over, and leaves that one warning to the user.
        if name in vars(module):
            return FOUND.setdefault(path, vars(module)[name])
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


def native(ours: str) -> Any:
    """JAX's own object behind one of our names, such as `"core.Var"`, or a stand-in."""
    from jaxcompat._adapters.spellings import spelling  # kept out of `import jaxcompat`

    row = spelling(ours)
    return require(ours, *row.theirs, releases=in_words(row.releases))


def in_words(releases: str) -> str | None:
    """A range from the table of spellings, as `unsupported` takes it."""
    if releases.startswith(">="):
        return f"{releases[2:]} or later"
    return releases.replace("<", "older than ") or None
