"""What takes the place of a name that cannot be restored."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcompat._adapters.probe import unavailable, unsupported
from jaxcompat._errors import UnsupportedFeatureError


class NotRestored(UnsupportedFeatureError, AttributeError):
    """JAX's own error for a lost name or option is an `AttributeError`, which code may catch."""


def _needs(last: str) -> str:
    return f"{last} or earlier, which `jaxcompat run --jax RELEASE` installs"


def refusal(feature: str, last: str) -> UnsupportedFeatureError:
    """The error for something that no release after `last` can do."""
    return unsupported(feature, _needs(last))


def absence(name: str, last: str) -> NotRestored:
    """The same, for a name or an option that is looked up."""
    return NotRestored(*refusal(name, last).args)


def gone(path: str, last: str) -> Any:
    """A class that can be imported, named in annotations and subclassed, and raises on use."""
    stand_in = unavailable(path, _needs(last))
    del stand_in.__init_subclass__  # A library still imports, though one of its classes is lost.
    return stand_in


def for_isinstance(path: str, last: str, test: Callable[[object], bool] = lambda _: False) -> Any:
    """Like `gone`, for a class of which we know which of today's objects would be instances."""
    base = gone(path, last)
    checks = {
        "__instancecheck__": lambda cls, value: cls is stand_in and test(value),
        "__subclasscheck__": type.__subclasscheck__,
    }
    stand_in: type = type("ForIsinstance", (type(base),), checks)(path, (base,), {})
    return stand_in
