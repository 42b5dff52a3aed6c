"""Make pytrees of dataclasses, and spread a prefix over a pytree."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

from jax import tree_util

from jaxcompat._adapters.probe import native, optional
from jaxcompat._errors import InvalidTypeError, InvalidValueError

C = TypeVar("C", bound=type)

_register_dataclass = optional("util.register_dataclass")  # from 0.4.27
_is_tree_node = optional("util.is_tree_node")
_registry = None if _is_tree_node else native("util.is_tree_node", "_registry")


def is_tree_node(cls: type) -> bool:
    """Whether JAX flattens the instances of this class, and does not take them as leaves.

    Args:
        cls: A class. A subclass of a registered one is not registered itself.

    Returns:
        True for a registered class, a named tuple, and the likes of `list` and `dict`.

    Raises:
        TypeError: If `cls` is no class.

    Examples:
        >>> util.is_tree_node(dict), util.is_tree_node(set)
        (True, False)
    """
    if not isinstance(cls, type):
        raise InvalidTypeError(f"is_tree_node takes a class, such as type(x), and got {cls!r}.")
    if _registry is None:
        return bool(_is_tree_node(cls))
    return cls in _registry or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def register_dataclass(
    cls: C, data_fields: Sequence[str] | None = None, meta_fields: Sequence[str] | None = None
) -> C:
    """Like `jax.tree_util.register_dataclass`, which older releases lack or need the fields for.

    Args:
        cls: A class whose constructor takes each field as a keyword.
        data_fields: The fields that hold arrays or pytrees.
        meta_fields: The static fields, which must be hashable. If both lists are left out, these
            are the fields of the dataclass that have `metadata={"static": True}`.

    Returns:
        `cls`, so that the function can be a decorator.

    Raises:
        TypeError: If only one list is given, or neither for a class that is no dataclass.
        ValueError: If the lists do not name each of a dataclass's `__init__` fields once.

    Examples:
        >>> import dataclasses
        >>> Point = util.register_dataclass(dataclasses.make_dataclass("Point", ["x", "y"]))
        >>> jax.tree.leaves(Point(1, 2))
        [1, 2]
    """
    is_dataclass = dataclasses.is_dataclass(cls)
    fields = [field for field in dataclasses.fields(cls) if field.init] if is_dataclass else []
    if data_fields is None and meta_fields is None and is_dataclass:
        data_fields = [field.name for field in fields if not field.metadata.get("static")]
        meta_fields = [field.name for field in fields if field.metadata.get("static")]
    if data_fields is None or meta_fields is None:
        raise InvalidTypeError(
            "register_dataclass needs both data_fields and meta_fields. "
            "Only for a dataclass can both be left out."
        )
    data, meta = tuple(data_fields), tuple(meta_fields)
    expected = sorted(field.name for field in fields)
    if is_dataclass and sorted(data + meta) != expected:
        raise InvalidValueError(
            f"data_fields and meta_fields must name each of {expected} once, "
            f"but are {list(data)} and {list(meta)}."
        )
    if _register_dataclass:
        _register_dataclass(cls, data, meta)
        return cls

    def flatten(obj: object) -> tuple[list[Any], tuple[Any, ...]]:
        children = [(tree_util.GetAttrKey(name), getattr(obj, name)) for name in data]
        return children, tuple(getattr(obj, name) for name in meta)

    def unflatten(static: Any, children: Any) -> Any:
        return cls(**dict(zip(meta + data, (*static, *children), strict=True)))

    tree_util.register_pytree_with_keys(cls, flatten, unflatten)
    return cls


def flatten_axes(name: str, treedef: tree_util.PyTreeDef, axis_tree: Any) -> list[Any]:
    """Give each leaf of a tree its entry of a prefix, as `vmap` does with `in_axes`.

    Args:
        name: What an error calls the prefix, such as `"vmap in_axes"`.
        treedef: The structure of the whole tree.
        axis_tree: A prefix of it. None counts as a leaf.

    Returns:
        One entry for each leaf.

    Raises:
        ValueError: If `axis_tree` is not a prefix of the tree.

    Examples:
        >>> util.flatten_axes("in_axes", jax.tree.structure(([1, 2], 3)), (0, None))
        [0, 0, None]
    """
    prefix: Any
    axes, prefix = tree_util.tree_flatten(axis_tree, lambda axis: axis is None)
    try:
        subtrees = prefix.flatten_up_to(treedef.unflatten([object()] * treedef.num_leaves))
    except ValueError:
        raise InvalidValueError(
            f"{name} specification must be a tree prefix of the corresponding value, "
            f"but got {axis_tree} for the structure {treedef}."
        ) from None
    pairs = zip(axes, subtrees, strict=True)
    return [axis for axis, subtree in pairs for _ in tree_util.tree_leaves(subtree)]
