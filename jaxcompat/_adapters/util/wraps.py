"""The `wraps` that `jax.util` used to export."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def wraps(
    wrapped: Callable[..., Any],
    namestr: str | None = None,
    docstr: str | None = None,
    **kwargs: Any,
) -> Callable[[T], T]:
    """Like `functools.wraps`, with templates for the name and the docstring.

    Args:
        wrapped: The function whose attributes are copied.
        namestr: The new name. It may use `{fun}`, the old one.
        docstr: The new docstring. It may use `{fun}`, `{doc}` and the names of `kwargs`.
        **kwargs: Further values for `docstr`.

    Returns:
        A decorator that updates its argument and returns it.
    """
    named = wrapped
    while isinstance(named, functools.partial) and not hasattr(named, "__name__"):
        named = named.func
    name = getattr(named, "__name__", "<unnamed function>")
    doc = getattr(wrapped, "__doc__", None) or ""

    def decorate(wrapper: Any) -> Any:
        with contextlib.suppress(AttributeError, TypeError):  # some callables take no attributes
            functools.update_wrapper(wrapper, wrapped)
            wrapper.__name__ = (namestr or "{fun}").format(fun=name)
            wrapper.__qualname__ = getattr(wrapped, "__qualname__", wrapper.__name__)
            wrapper.__doc__ = doc if docstr is None else docstr.format(fun=name, doc=doc, **kwargs)
        return wrapper

    return decorate
