"""The functions on sequences that `jax.util` used to export. They stand on nothing in JAX."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

from jaxcompat._errors import InvalidTypeError, InvalidValueError

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


@overload
def safe_zip(a: Iterable[T], /) -> list[tuple[T]]: ...
@overload
def safe_zip(a: Iterable[T], b: Iterable[U], /) -> list[tuple[T, U]]: ...
@overload
def safe_zip(a: Iterable[T], b: Iterable[U], c: Iterable[V], /) -> list[tuple[T, U, V]]: ...
@overload
def safe_zip(*iterables: Iterable[Any]) -> list[tuple[Any, ...]]: ...
def safe_zip(*iterables: Iterable[Any]) -> list[Any]:
    """Like `zip`, but it refuses iterables of different lengths.

    Args:
        *iterables: At least one iterable.

    Returns:
        A list of tuples.

    Raises:
        ValueError: If the lengths differ.

    Examples:
        >>> util.safe_zip([1, 2], "ab")
        [(1, 'a'), (2, 'b')]
    """
    if not iterables:
        raise InvalidTypeError("Expected at least one iterable, but got none.")
    columns = [list(iterable) for iterable in iterables]
    if len(set(map(len, columns))) > 1:
        raise InvalidValueError(f"Expected equal lengths, but got {[*map(len, columns)]}.")
    return list(zip(*columns, strict=True))


def safe_map(f: Callable[..., T], /, *iterables: Iterable[Any]) -> list[T]:
    """Like `map`, but it refuses iterables of different lengths.

    Args:
        f: Takes one item of each iterable.
        *iterables: At least one iterable.

    Returns:
        A list of the results.

    Raises:
        ValueError: If the lengths differ.

    Examples:
        >>> util.safe_map(max, [1, 4], [3, 2])
        [3, 4]
    """
    return list(itertools.starmap(f, safe_zip(*iterables)))


def unzip2(xys: Iterable[tuple[T, U]]) -> tuple[tuple[T, ...], tuple[U, ...]]:
    """Undo a `zip` of two iterables, even an empty one.

    Args:
        xys: Pairs.

    Returns:
        Their first members, and their second members.

    Examples:
        >>> util.unzip2([(1, "a"), (2, "b")])
        ((1, 2), ('a', 'b'))
    """
    pairs = [(x, y) for x, y in xys]
    return tuple(x for x, _ in pairs), tuple(y for _, y in pairs)


def split_list(args: Iterable[T], ns: Iterable[int]) -> list[list[T]]:
    """Cut items into consecutive groups.

    Args:
        args: The items.
        ns: The lengths of all groups but the last.

    Returns:
        Lists of those lengths, and then a list of what is left.

    Examples:
        >>> util.split_list([1, 2, 3, 4], [1, 2])
        [[1], [2, 3], [4]]
    """
    parts = [list(args)]
    for n in ns:
        parts[-1:] = parts[-1][:n], parts[-1][n:]
    return parts
