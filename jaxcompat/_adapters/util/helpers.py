"""The small helpers that `jax.util` used to export. They stand on nothing in JAX."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from jaxcompat._errors import InvalidTypeError, InvalidValueError

T = TypeVar("T")
U = TypeVar("U")


def safe_zip(*iterables: Iterable[Any]) -> list[tuple[Any, ...]]:
    """Like `zip`, but gives a list, and refuses iterables of different lengths."""
    if not iterables:
        raise InvalidTypeError("Expected at least one iterable, but got none.")
    columns = [list(iterable) for iterable in iterables]
    if len(set(map(len, columns))) > 1:
        raise InvalidValueError(f"Expected equal lengths, but got {[*map(len, columns)]}.")
    return list(zip(*columns, strict=True))


def safe_map(f: Callable[..., T], /, *iterables: Iterable[Any]) -> list[T]:
    """Like `map`, but gives a list, and refuses iterables of different lengths."""
    return list(itertools.starmap(f, safe_zip(*iterables)))


def unzip2(xys: Iterable[tuple[T, U]]) -> tuple[tuple[T, ...], tuple[U, ...]]:
    """The first and the second members of some pairs, as two tuples."""
    pairs = [(x, y) for x, y in xys]
    return tuple(x for x, _ in pairs), tuple(y for _, y in pairs)


def split_list(args: Iterable[T], ns: Iterable[int]) -> list[list[T]]:
    """Lists of the lengths `ns` from the front of `args`, and then a list of what is left."""
    parts = [list(args)]
    for n in ns:
        parts[-1:] = parts[-1][:n], parts[-1][n:]
    return parts


def wraps(
    wrapped: Callable[..., Any],
    namestr: str | None = None,
    docstr: str | None = None,
    **kwargs: Any,
) -> Callable[[T], T]:
    """Like `functools.wraps`, with templates that may use `{fun}`, the old name, and `{doc}`."""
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
