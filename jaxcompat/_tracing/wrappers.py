"""Make a transformed model or method follow its model through `copy.deepcopy` and pickle.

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

from jaxcompat._graph.kinds import Wrapper
from jaxcompat._graph.search import holds_state, may_be_a_model
from jaxcompat._state.storage import restore_transform

F = TypeVar("F", bound=Callable[..., Any])

_OWN = "_remake", "_listed_states"


class _Copyable(Wrapper):
    _remake: functools.partial[Any]  # The call of the transform that made it.

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def _model(self, attribute: str) -> Any:
        """The model whose attribute this is, or None if it is the wrapper's own."""
        inner: Any = self
        while isinstance(inner, _Copyable):
            inner = vars(inner).get("__wrapped__")
        is_own = attribute.startswith("__") or attribute in vars(self) or attribute in _OWN
        return None if is_own or isinstance(inner, FunctionType | MethodType) else inner

    def __getattr__(self, name: str) -> Any:
        if (model := self._model(name)) is None:
            raise AttributeError(f"A transformed function has no attribute {name!r}.")
        return getattr(model, name)

    def __setattr__(self, name: str, value: object) -> None:
        model = self._model(name)
        super().__setattr__(name, value) if model is None else setattr(model, name, value)

    def __delattr__(self, name: str) -> None:
        model = self._model(name)
        super().__delattr__(name) if model is None else delattr(model, name)

    def __reduce__(self) -> tuple[Any, ...]:
        remake = self._remake
        return restore_transform, (remake.func.__name__, remake.args, remake.keywords)

    def __copy__(self) -> _Copyable:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        def copied(option: Any) -> Any:
            """Options such as `wrt` hold States. Others, such as shardings, cannot be copied."""
            if not any(map(holds_state, _leaves(option))):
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
        listed = tuple(leaf for leaf in given if may_be_a_model(leaf))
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
