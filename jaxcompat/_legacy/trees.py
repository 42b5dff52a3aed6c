"""Pytree functions as they were."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from jax.tree_util import tree_flatten, tree_map

from jaxcompat._adapters.util.pytrees import is_tree_node
from jaxcompat._legacy import callers


def letting_none_through(native: Callable[..., Any]) -> Callable[..., Any]:
    """A `tree_map` in which a None in the first tree matches anything in the others."""

    def lenient(f: Any, tree: object, *rest: Any, is_leaf: Any = None, **kwargs: Any) -> Any:
        if not rest or kwargs:
            return native(f, tree, *rest, is_leaf=is_leaf, **kwargs)
        treedef: Any
        leaves, treedef = tree_flatten(tree, is_leaf)
        try:
            columns = [treedef.flatten_up_to(other) for other in rest]
        except ValueError:
            columns = None
        if columns is None:
            # Treat each None as a leaf, and blank what it meets. Any other mismatch raises here.
            shell = treedef.unflatten([0] * len(leaves))
            blank = lambda ours, theirs: None if ours is None else theirs
            rest = tuple(native(blank, shell, r, is_leaf=lambda x: x is None) for r in rest)
            callers.note("jax.tree_util.tree_map(None against a value)")
            columns = [treedef.flatten_up_to(other) for other in rest]
        return treedef.unflatten(f(*row) for row in zip(leaves, *columns, strict=True))

    return lenient


def with_one_structure(native: Callable[..., Any]) -> Callable[..., Any]:
    """A `register_pytree_with_keys` for which `flatten_func` alone says how to rebuild a node.

    JAX used to ignore what `flatten_with_keys` said of that, so a mistake there went unseen.
    """

    def register(
        nodetype: type, flatten_with_keys: Any, unflatten_func: Any, flatten_func: Any = None
    ) -> Any:
        if flatten_func is None:
            return native(nodetype, flatten_with_keys, unflatten_func)
        they_agree = False

        def with_keys(node: Any) -> Any:
            nonlocal they_agree
            pairs, said = flatten_with_keys(node)
            if they_agree:
                return pairs, said
            pairs, (_, meant) = list(pairs), flatten_func(node)
            with contextlib.suppress(TypeError, ValueError):  # Arrays have no plain `==`.
                if said == meant:
                    they_agree = bool(pairs)  # An empty node proves nothing.
                    return pairs, said
                callers.note("jax.tree_util.register_pytree_with_keys(two that disagree)")
            return pairs, meant

        return native(nodetype, with_keys, unflatten_func, flatten_func)

    return register


def build_tree(treedef: Any, xs: Any) -> Any:
    """The tree of this structure, from nested iterables that hold its leaves."""

    def leaves(node: Any, nested: Any) -> list[Any]:
        if node.node_data() is None:
            return [nested]
        pairs = zip(node.children(), nested, strict=True)
        return [leaf for child, part in pairs for leaf in leaves(child, part)]

    return treedef.unflatten(leaves(treedef, xs))


class _Registry:
    """JAX kept the registered classes in a dict, which libraries ask whether it has one."""

    def __contains__(self, cls: type) -> bool:
        is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
        return is_tree_node(cls) and not is_named_tuple


registry = _Registry()


def replace_nones(sentinel: object, tree: object) -> Any:
    return tree_map(lambda x: sentinel if x is None else x, tree, is_leaf=lambda x: x is None)
