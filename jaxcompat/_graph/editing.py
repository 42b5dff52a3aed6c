"""Change what an object holds, and run none of a user's code."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from jaxcompat._graph.children import (
    ATTRIBUTE,
    CELL,
    ENTRY,
    ITEM,
    PART,
    Children,
    attributes,
    instance_dict,
    is_namespace,
)


def replaced(child: Any, change: Callable[[Any], Any]) -> Any:
    """The child, changed. A tuple cannot be edited, so it is made anew from its changed items."""
    if not issubclass(type(child), tuple):
        return change(child)
    items = [replaced(item, change) for item in child]
    is_same = all(new is old for new, old in zip(items, child, strict=True))
    return child if is_same else tuple.__new__(type(child), items)


def put(holder: Any, way: str, key: Any, child: Any) -> bool:
    """Returns whether it could be done."""
    if way == ATTRIBUTE and issubclass(type(holder), type):
        type.__setattr__(holder, key, child)
    elif way == ATTRIBUTE:
        own = instance_dict(holder)
        own.update({key: child}) if key in own else object.__setattr__(holder, key, child)
    elif way == CELL:
        holder.__closure__[holder.__code__.co_freevars.index(key)].cell_contents = child
    elif way == PART and key == "__defaults__":
        holder.__defaults__ = child
    elif way == PART and key == "args":
        holder.__setstate__((holder.func, child, holder.keywords, vars(holder)))
    elif way in (ITEM, ENTRY) and isinstance(holder, (list, dict, collections.deque)):
        holder[key] = child
    else:
        return False
    return True


def restore(holder: Any, then: Children) -> None:
    """Give a model, a container or a closure the children that it had."""
    if isinstance(holder, (list, collections.deque)):
        holder.clear()
        holder.extend(then[ITEM])
    elif isinstance(holder, dict):
        holder.clear()
        holder.update(then[ENTRY])
    if not (is_namespace(holder) or CELL in then):
        for name in attributes(holder).keys() - then.get(ATTRIBUTE, {}).keys():
            object.__delattr__(holder, name)
    now = attributes(holder)
    for way in (ATTRIBUTE, CELL):
        for key, child in then.get(way, {}).items():
            if way == CELL or now.get(key) is not child:
                put(holder, way, key, child)
