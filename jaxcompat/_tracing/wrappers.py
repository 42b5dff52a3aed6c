"""Make a transformed model or method follow its model through `copy.deepcopy`.

Python never copies a function. So `self.step = jit(self._step)`, in a copy of a model, would
still run on the original. Only a transformed plain function that lists no States stays a plain
function, which is the fastest thing to call.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast

from jax.tree_util import tree_leaves

from jaxcompat._graph.kinds import Holder, Wrapper

F = TypeVar("F", bound=Callable[..., Any])


class _Copyable(Wrapper):
    _remake: functools.partial[Any]  # The call of the transform that made it.

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __copy__(self) -> _Copyable:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        def copied(option: Any) -> Any:
            """Options such as `wrt` hold States. Others, such as shardings, cannot be copied."""
            if not any(isinstance(leaf, Holder) for leaf in _leaves(option)):
                return option
            return copy.deepcopy(option, memo)

        fun, *options = self._remake.args
        fun = copy.deepcopy(fun, memo)
        if id(self) not in memo:  # The model may hold this wrapper, and so have copied it.
            named = {name: copied(option) for name, option in self._remake.keywords.items()}
            memo[id(self)] = self._remake.func(fun, *map(copied, options), **named)
        return memo[id(self)]

    def __repr__(self) -> str:
        return f"<{self._remake.func.__name__} of {self._remake.args[0]!r}>"


def _leaves(option: Any) -> list[Any]:
    """The keys of `{axis: states}` need not be sortable."""
    if option is None or type(option) in (bool, int, str):
        return []
    return tree_leaves(list(option.values()) if isinstance(option, dict) else option)


def wrapping(transform: F) -> F:
    """For a transform whose first parameter is the function that it wraps."""
    first = transform.__code__.co_varnames[0]

    @functools.wraps(transform)
    def wrap(*args: Any, **options: Any) -> Any:
        if not args and first in options:
            args = (options.pop(first),)
        wrapper = transform(*args, **options)
        # A guard finds here the States that an option such as `wrt` lists, used or not.
        given = [leaf for x in (*args[1:], *options.values()) for leaf in _leaves(x)]
        listed = tuple(leaf for leaf in given if isinstance(leaf, Holder))
        if args and listed:
            vars(wrapper)["_listed_states"] = listed
        if not args or (isinstance(args[0], FunctionType) and not listed):
            return wrapper
        copyable = functools.update_wrapper(_Copyable(wrapper), wrapper)
        vars(copyable).update(
            __wrapped__=args[0], _remake=functools.partial(wrap, *args, **options)
        )
        return copyable

    return cast(F, wrap)
