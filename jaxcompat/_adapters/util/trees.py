"""Tree functions with paths, as `jax.tree` has had them since 0.6.2."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jax import tree_util

from jaxcompat._adapters.probe import accepts, optional
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

_IsLeaf = Callable[..., bool] | None
_Path = tuple[Any, ...]


def tree_map(f: Callable[..., Any], tree: object, *rest: object, is_leaf: _IsLeaf = None) -> Any:
    """Like the newest `jax.tree.map`, in place of `jax.tree_map`, which is gone.

    Args:
        f: Takes a leaf, and what each of `rest` has in its place.
        tree: A pytree.
        *rest: Trees that have `tree` as a prefix.
        is_leaf: Says of a node whether to stop there.

    Returns:
        A tree of the results, with the structure of `tree`.

    Raises:
        ValueError: If the trees do not match, as where `tree` has None and another has a value.

    Examples:
        >>> util.tree_map(max, {"a": 1}, {"a": 2})
        {'a': 2}
    """
    if rest:  # Before 0.4.34, JAX lets None match anything.
        stops = lambda x: x is None or bool(is_leaf and is_leaf(x))
        outline: Any
        ours, outline = tree_util.tree_flatten(tree, stops)
        for other in rest:
            for own, theirs in zip(ours, outline.flatten_up_to(other), strict=True):
                if own is None and theirs is not None and not (is_leaf and is_leaf(None)):
                    raise InvalidValueError(
                        f"Expected None, got {theirs!r}. To take None as a leaf, pass "
                        "is_leaf=lambda x: x is None."
                    )
    return tree_util.tree_map(f, tree, *rest, is_leaf=is_leaf)


def flatten_with_path(
    tree: object, is_leaf: _IsLeaf = None, is_leaf_takes_path: bool = False
) -> tuple[list[tuple[_Path, Any]], tree_util.PyTreeDef]:
    """Like the newest `jax.tree.flatten_with_path`.

    Args:
        tree: A pytree.
        is_leaf: Says of a node whether to stop there.
        is_leaf_takes_path: Whether `is_leaf` takes the node's path before the node.

    Returns:
        The leaves, each with its path, and the tree's structure.
    """
    if is_leaf is None or not is_leaf_takes_path:
        return tree_util.tree_flatten_with_path(tree, is_leaf)
    pairs, verdicts = [], []

    def visit(path: tuple[Any, ...], node: Any) -> None:
        verdicts.append(bool(is_leaf(path, node)))
        if verdicts[-1] or tree_util.all_leaves([node]):
            pairs.append((path, node))
            return
        for key, child in tree_util.tree_flatten_with_path(node, lambda x: x is not node)[0]:
            visit(path + key, child)

    visit((), tree)
    replay = iter(verdicts)  # JAX asks about the nodes in the order that we visited them
    return pairs, tree_util.tree_structure(tree, lambda _: next(replay))


def leaves_with_path(
    tree: object, is_leaf: _IsLeaf = None, is_leaf_takes_path: bool = False
) -> list[tuple[_Path, Any]]:
    """Like the newest `jax.tree.leaves_with_path`.

    Args:
        tree: A pytree.
        is_leaf: Says of a node whether to stop there.
        is_leaf_takes_path: Whether `is_leaf` takes the node's path before the node.

    Returns:
        The leaves, each with its path.
    """
    return flatten_with_path(tree, is_leaf, is_leaf_takes_path)[0]


def map_with_path(
    f: Callable[..., Any],
    tree: object,
    *rest: Any,
    is_leaf: _IsLeaf = None,
    is_leaf_takes_path: bool = False,
) -> Any:
    """Like the newest `jax.tree.map_with_path`.

    Args:
        f: Takes a path, the leaf there, and what each of `rest` has there.
        tree: A pytree.
        *rest: Trees that have `tree` as a prefix.
        is_leaf: Says of a node whether to stop there.
        is_leaf_takes_path: Whether `is_leaf` takes the node's path before the node.

    Returns:
        A tree of the results, with the structure of `tree`.
    """
    pairs, treedef = flatten_with_path(tree, is_leaf, is_leaf_takes_path)
    rows = zip(pairs, *map(treedef.flatten_up_to, rest), strict=True)
    return treedef.unflatten([f(*pair, *others) for pair, *others in rows])


def _complete(name: str) -> Any:
    found = optional(f"util.{name}")
    return found if accepts(found, "is_leaf_takes_path") else None


if not TYPE_CHECKING:
    tree_map = tree_util.tree_map if jax_version.release >= (0, 4, 34) else tree_map
    flatten_with_path = _complete("flatten_with_path") or flatten_with_path
    leaves_with_path = _complete("leaves_with_path") or leaves_with_path
    map_with_path = _complete("map_with_path") or map_with_path
