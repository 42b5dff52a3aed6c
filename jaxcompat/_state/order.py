"""Keep the order of dicts, which JAX sorts whenever it takes a pytree apart.

Leaves stay in JAX's order. We note the order of the keys beside them, and put it back into each
tree that is built from those leaves.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from jax.tree_util import all_leaves, tree_flatten

T = TypeVar("T")

_SORTED_BY_JAX = (dict, collections.defaultdict)


class Order(NamedTuple):
    """The keys of one node of a pytree, and of the nodes below it that have any."""

    keys: tuple[Any, ...]  # Empty, unless it is a dict with two or more.
    below: tuple[tuple[Any, Order], ...]  # By key, or by position.


def _children(node: Any) -> Any:
    """What a node holds, in a form that can be indexed."""
    if type(node) in _SORTED_BY_JAX or type(node) in (list, tuple):
        return node
    return tree_flatten(node, lambda x: x is not node)[0]


def order_of(node: Any) -> Order | None:
    """None if no dict in this node, or below it, has two keys."""
    is_dict = type(node) in _SORTED_BY_JAX
    if is_dict and all_leaves(node.values()):
        return Order(tuple(node), ()) if len(node) > 1 else None
    if not is_dict and all_leaves([node]):
        return None
    children = _children(node)
    keys = tuple(node) if is_dict and len(node) > 1 else ()
    if not is_dict and all_leaves(children):
        return None
    places = children if is_dict else range(len(children))
    return joined(((place, order_of(children[place])) for place in places), keys)


def joined(below: Iterable[tuple[Any, Order | None]], keys: tuple[Any, ...] = ()) -> Order | None:
    """The order of a node, from those of its children."""
    kept = tuple((place, order) for place, order in below if order is not None)
    return Order(keys, kept) if keys or kept else None


def keys_in(order: Order) -> Iterator[Any]:
    yield from order.keys
    for _, child in order.below:
        yield from keys_in(child)


def unsorted(order: Order | None) -> Order | None:
    """The part of an order that JAX would not keep."""
    if order is None:
        return None
    keys = () if list(order.keys) == sorted(order.keys) else order.keys
    return joined(((place, unsorted(child)) for place, child in order.below), keys)


def arrange(tree: T, order: Order | None) -> T:
    """Put the dicts of a tree that JAX has just built in this order. It is edited in place."""
    if order is not None:
        node: Any = tree
        for key in order.keys:
            node[key] = node.pop(key)
        children = _children(node) if order.below else ()
        for place, child in order.below:
            arrange(children[place], child)
    return tree


class Structure(NamedTuple):
    """A pytree without its leaves: JAX's `PyTreeDef`, and the order that this leaves out."""

    treedef: Any
    order: Order | None

    @property
    def num_leaves(self) -> int:
        return int(self.treedef.num_leaves)

    @property
    def num_nodes(self) -> int:
        return int(self.treedef.num_nodes)

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return arrange(self.treedef.unflatten(leaves), self.order)

    def flatten_up_to(self, tree: object) -> Any:
        return self.treedef.flatten_up_to(tree)

    def __repr__(self) -> str:
        return repr(self.treedef)


LEAF = Structure(tree_flatten(0)[1], None)


def flatten(
    tree: object, is_leaf: Callable[[Any], bool] | None = None
) -> tuple[list[Any], Structure]:
    """`tree_flatten`, with a structure that remembers the order of dicts."""
    treedef: Any
    leaves, treedef = tree_flatten(tree, is_leaf)
    if leaves and leaves[0] is tree:
        return leaves, LEAF
    return leaves, Structure(treedef, order_of(tree) if treedef.num_nodes > 2 else None)


def map_leaves(function: Callable[[Any], Any], tree: object) -> Any:
    """`tree_map`, which keeps the order of dicts."""
    leaves, structure = flatten(tree)
    return structure.unflatten(list(map(function, leaves)))


def order_test(order: Order, *, of_cells: bool = False) -> Callable[[Any], bool]:
    """A quick test of whether a tree has this order, for warm calls. It is written out as code.

    With `of_cells`, the tree is a list of cells, whose values are meant.
    """
    constants: dict[str, Any] = {"children": _children, "direct": {*_SORTED_BY_JAX, list, tuple}}
    numbers = itertools.count(1)

    def lines(order: Order, n: int) -> Iterator[str]:
        if order.keys:
            constants[f"keys{n}"] = list(order.keys)
            yield f"if type(x{n}) not in direct or [*x{n}] != keys{n}: return False"
        elif order.below:
            yield f"if type(x{n}) not in direct: x{n} = children(x{n})"
        for place, child in order.below:
            constants[f"place{(m := next(numbers))}"] = place
            yield f"x{m} = x{n}[place{m}]" + (".value" if of_cells and not n else "")
            yield from lines(child, m)

    body = "".join(f"\n  {line}" for line in lines(order, 0))
    source = (
        f"def test(x0):\n try:{body}\n except (LookupError, TypeError): return False\n return True"
    )
    exec(source, constants)
    test: Callable[[Any], bool] = constants.pop("test")
    return test
