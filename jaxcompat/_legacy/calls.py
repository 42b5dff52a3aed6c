"""Let functions and classes that JAX still has take the arguments that they once took.

Each is replaced by a thin wrapper, and only on the releases that refuse the old form.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxcompat._adapters.probe import accepts, is_available
from jaxcompat._adapters.values import types
from jaxcompat._legacy import callers, trees
from jaxcompat._legacy.caches import with_any_bodies
from jaxcompat._legacy.stand_ins import refusal
from jaxcompat._legacy.table import is_lost

Function = Callable[..., Any]
# Puts an old keyword's value into today's `args` and `kwargs`. False if it has no place there.
Rule = Callable[[Any, list[Any], dict[str, Any]], bool]
MORE_POSITIONS = "positions"  # among a wrapper's old keywords: it takes more by position too


class Change(NamedTuple):
    last: str  # the last release that took the old form
    keywords: dict[str, Rule]
    wrap: Callable[[Function], Function] = lambda function: function  # for all else that changed


def _positional(value: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    args.append(value)
    return True


def _renamed(new: str) -> Rule:
    def rule(value: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
        if new in kwargs:
            raise TypeError(f"{new!r} was given twice, once under its old name.")
        kwargs[new] = value
        return True

    return rule


def _never_mattered(value: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    return True


def _only_if_off(value: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    return not value


def _vectorized(value: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    kwargs.setdefault("vmap_method", "legacy_vectorized" if value else "sequential")
    return True


def _pure_callback(native: Function) -> Function:
    """With neither option, `vmap` looped. Later releases hand `vectorized` on to the callback."""

    def call(*args: Any, **kwargs: Any) -> Any:
        callback = args[0] if args else kwargs.get("callback")
        if "vectorized" in kwargs and not _names_vectorized(callback):
            callers.note("jax.pure_callback(vectorized=)")
            _vectorized(kwargs.pop("vectorized"), [], kwargs)
        kwargs.setdefault("vmap_method", "sequential")
        return native(*args, **kwargs)

    vars(call)["_old_keywords"] = {"vectorized"}
    return call


def _names_vectorized(callback: Any) -> bool:
    try:
        return accepts(callback, "vectorized")
    except ValueError:  # A compiled function has no signature.
        return False


def _unmapped_aval(native: Function) -> Function:
    """The axis name came second."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 4 and not hasattr(args[2], "str_short"):
            callers.note("jax.core.unmapped_aval(axis_name)")
            args = args[:1] + args[2:]
        return native(*args, **kwargs)

    vars(call)["_old_keywords"] = {MORE_POSITIONS}
    return call


def _var(native: Function) -> Function:
    """A suffix, which was only ever printed, came before the type."""

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        if args and type(args[0]) is str:
            callers.note("jax.core.Var(suffix)")
            args = args[1:]
        native(self, *args, **kwargs)

    vars(init)["_old_keywords"] = {MORE_POSITIONS}
    return init


def _by_keyword_after(count: int, *names: str | None) -> Callable[[Function], Function]:
    """These came by position after the first `count`. None is for one that never mattered."""

    def wrap(native: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if len(args) > count + len(names):
                return native(*args, **kwargs)  # for its error
            if len(args) > count:
                callers.note(f"{native.__name__}(more arguments by position)")
            named = {name: x for name, x in zip(names, args[count:], strict=False) if name}
            return native(*args[:count], **named, **kwargs)

        vars(call)["_old_keywords"] = {MORE_POSITIONS}
        return call

    return wrap


def _each(paths: str, last: str, **keywords: Rule) -> dict[str, Change]:
    return {f"jax.{path}": Change(last, keywords) for path in paths.split()}


_QUANTILES = "numpy.quantile numpy.nanquantile numpy.percentile numpy.nanpercentile"
_GENNORM = "scipy.stats.gennorm.cdf scipy.stats.gennorm.logpdf scipy.stats.gennorm.pdf"
FUNCTIONS = {
    **_each("jit", "0.6.2", fun=_positional, abstracted_axes=_only_if_off),
    **_each("make_jaxpr experimental.pjit.pjit", "0.8.1", abstracted_axes=_only_if_off),
    **_each("pmap", "0.9.2", global_arg_shapes=_only_if_off),
    **_each(
        "checkpoint remat",
        "0.9.2",
        concrete=_only_if_off,
    ),
    **_each("make_mesh", "0.11.0", axis_shapes=_positional),
    **dict.fromkeys(
        ["jax.nn.softmax", "jax.nn.log_softmax"],
        Change("0.4.35", {"initial": _never_mattered}, _by_keyword_after(3, None)),
    ),
    "jax.lax.dot": Change("0.9.2", {}, _by_keyword_after(2, "precision", "preferred_element_type")),
    **_each("numpy.clip", "0.9.2", a=_positional, a_min=_renamed("min"), a_max=_renamed("max")),
    **_each("numpy.from_dlpack", "0.4.26", x=_positional),
    **_each("numpy.reshape", "0.4.35", newshape=_renamed("shape")),
    **_each("numpy.sort numpy.argsort", "0.4.27", kind=_never_mattered),  # They were always stable.
    **_each("numpy.where", "0.4.26", condition=_positional, x=_positional, y=_positional),
    **_each(_QUANTILES, "0.7.2", interpolation=_renamed("method")),
    **_each("scipy.special.beta", "0.4.29", x=_renamed("a"), y=_renamed("b")),
    **_each(_GENNORM, "0.4.26", p=_renamed("beta")),
    **_each("export.export", "0.4.35", lowering_platforms=_renamed("platforms")),
    **_each("ffi.ffi_call extend.ffi.ffi_call", "0.5.3", vectorized=_vectorized),
    **_each("experimental.shard_map.shard_map", "0.7.2", auto=_only_if_off),
    "jax.pure_callback": Change("0.5.3", {}, _pure_callback),
    "jax.core.unmapped_aval": Change("0.5.0", {}, _unmapped_aval),
    "jax.lax.cond": Change(
        "0.4.29", {"linear": _never_mattered}, with_any_bodies(1, 2, "true_fun", "false_fun")
    ),
    "jax.lax.fori_loop": Change("0.4.29", {}, with_any_bodies(2, "body_fun")),
    "jax.lax.scan": Change("0.4.29", {}, with_any_bodies(0, "f")),
    "jax.lax.while_loop": Change("0.4.29", {}, with_any_bodies(0, 1, "cond_fun", "body_fun")),
    "jax.tree_util.register_pytree_with_keys": Change("0.4.35", {}, trees.with_one_structure),
    **dict.fromkeys(
        ["jax.tree.map", "jax.tree_map", "jax.tree_util.tree_map"],
        Change("0.4.33", {}, trees.letting_none_through),
    ),
}
_CLASSES: dict[str, tuple[Any, Change]] = {
    "jax.core.ClosedJaxpr": (types.Jaxpr, Change("0.10.2", {"jaxpr": _positional})),
    "jax.core.ShapedArray": (types.ShapedArray, Change("0.4.33", {"named_shape": _only_if_off})),
    "jax.core.Var": (types.Var, Change("0.6.1", {"suffix": _never_mattered}, _var)),
}

_wrappers: dict[str, Function] = {}


def _taking(path: str, change: Change, native: Function) -> Function:
    function, rules = change.wrap(native), change.keywords

    def call(*args: Any, **kwargs: Any) -> Any:
        if not kwargs or rules.keys().isdisjoint(kwargs):
            return function(*args, **kwargs)
        moved = list(args)
        for keyword in [keyword for keyword in rules if keyword in kwargs]:
            callers.note(f"{path}({keyword}=)")
            value = kwargs.pop(keyword)
            if not rules[keyword](value, moved, kwargs):
                raise refusal(f"{path}({keyword}={value!r})", change.last)
        return function(*moved, **kwargs)

    wrapper = functools.wraps(native)(call if rules else function)
    vars(wrapper)["_old_keywords"] = {*rules, *getattr(function, "_old_keywords", ())}
    return wrapper


def published_as(path: str, wrapper: Function, native: Function) -> Function:
    """Let a wrapper pass for the function at `path`."""
    wrapper.__module__, _, wrapper.__qualname__ = path.rpartition(".")  # Pickle looks there.
    for method in "lower", "trace", "eval_shape", "clear_cache":  # Some are jitted.
        if hasattr(native, method):
            setattr(wrapper, method, getattr(native, method))
    return wrapper


def with_old_arguments(path: str, native: Any) -> Any:
    """What takes the place of the object at `path`. That is one wrapper, if any is needed."""
    if path not in FUNCTIONS or not is_lost(FUNCTIONS[path].last):
        return native
    if path not in _wrappers:
        _wrappers[path] = published_as(path, _taking(path, FUNCTIONS[path], native), native)
    return _wrappers[path]


def restore_constructors() -> None:
    """Classes are changed in place, since `isinstance` must go on working."""
    for path, (cls, change) in _CLASSES.items():
        if not is_lost(change.last) or not is_available(cls):
            continue
        if "__new__" in vars(cls):
            cls.__new__ = staticmethod(_taking(path, change, cls.__new__))
        if "__init__" in vars(cls):
            cls.__init__ = _taking(path, change, cls.__init__)
    if is_lost("0.4.30"):
        _restore_named_shape(jax.ShapeDtypeStruct)


def _restore_named_shape(cls: Any) -> None:
    """It was the third argument, and libraries kept notes in it. The class has no slot left."""
    native = cls.__init__

    @functools.wraps(native)
    def init(
        self: Any, shape: Any, dtype: Any, named_shape: Any = None, *rest: Any, **kw: Any
    ) -> None:
        native(self, shape, dtype, **dict(zip(["sharding"], rest, strict=False)), **kw)
        if named_shape:
            callers.note("jax.ShapeDtypeStruct(named_shape=)")
            vars(self)["named_shape"] = dict(named_shape)

    def new(made: type, *args: Any, named_shape: Any = None, **kwargs: Any) -> Any:
        is_named = made is cls and (named_shape or any(args[2:3]))
        return object.__new__(with_room if is_named else made)

    vars(init)["_old_keywords"] = {"named_shape", MORE_POSITIONS}
    with_room = type(cls.__name__, (cls,), {})
    cls.__new__, cls.__init__ = staticmethod(new), init


def takes(function: Any, keyword: str) -> bool:
    """Whether this function or class has been given the keyword back."""
    parts = function, function.__init__, function.__new__
    return any(keyword in getattr(part, "_old_keywords", ()) for part in parts)
