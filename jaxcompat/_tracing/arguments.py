"""Sort a call's arguments into arrays, static values and objects that go by reference."""

from __future__ import annotations

import collections
import functools
import inspect
import numbers
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jax.tree_util import (
    keystr,
    tree_flatten,
    tree_flatten_with_path,
    tree_leaves,
)

from jaxcompat._adapters.util.own_frames import hide_frames
from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._errors import InvalidTypeError, InvalidValueError, TraceContextError
from jaxcompat._graph.children import children
from jaxcompat._graph.editing import restore
from jaxcompat._state.cell import PACKAGE
from jaxcompat._state.order import flatten
from jaxcompat._state.static_values import argument_key, checked_key

Numbers = int | Iterable[int] | None
Names = str | Iterable[str] | None

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_NAMED = (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)


def name_of(fun: object) -> str:
    while isinstance(fun, functools.partial) and not hasattr(fun, "__name__"):
        fun = fun.func
    return str(getattr(fun, "__name__", type(fun).__name__))


def argument_name(fun: Callable[..., Any], at: int | str) -> str:
    """The name of the parameter at this position, or of this keyword."""
    if isinstance(at, str):
        return at
    try:
        names = [
            p.name for p in inspect.signature(fun).parameters.values() if p.kind in _POSITIONAL
        ]
    except (TypeError, ValueError):
        names = []
    return names[at] if at < len(names) else f"args_{at}"


def check_function(fun: object, transform: str) -> None:
    hide_frames(PACKAGE)  # Not sooner, because importing jaxcompat changes nothing in JAX.
    if not callable(fun):
        raise InvalidTypeError(
            f"{transform} needs a callable, and got a value of type {type(fun).__name__}. "
            "Pass the function itself, without calling it."
        )
    lazy = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(test(fun) for test in lazy):
        raise InvalidTypeError(
            f"{transform} cannot trace {name_of(fun)}: it is a generator or async function, so "
            "calling it runs nothing. Pass a function that returns its results."
        )


def checked_count(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InvalidValueError(
            f"{name} must be an integer of at least {least}, and got {value!r}."
        )
    return int(value)


class Selection(NamedTuple):
    """Some of a function's parameters, by position and by name, however they are passed."""

    option: str = ""
    numbers: tuple[int, ...] = ()
    names: frozenset[str] = frozenset()
    declared: int = 0  # How many positional parameters the function names.
    sees_keyword_order: bool = False  # Whether the function has `**kwargs`.

    def positions(self, count: int) -> list[int]:
        """Which of `count` positional arguments are selected."""
        for number in self.numbers:
            if not -count <= number < max(count, self.declared):
                raise InvalidValueError(
                    f"{self.option}_argnums has {number}, which is out of range for a call with "
                    f"{count} positional arguments."
                )
        return sorted({number % count for number in self.numbers if number < count})


def select(fun: Callable[..., Any], option: str, numbers: Numbers, names: Names) -> Selection:
    """Complete and check a pair of options such as `static_argnums` and `static_argnames`."""
    chosen = as_tuple(numbers, int, f"{option}_argnums")
    named = as_tuple(names, str, f"{option}_argnames")
    try:
        parameters = inspect.signature(fun).parameters.values()
    except (TypeError, ValueError):
        return Selection(option, chosen, frozenset(named))
    kinds = {p.kind for p in parameters}
    positional = [p for p in parameters if p.kind in _POSITIONAL]
    for number in chosen:
        in_range = -len(positional) <= number < len(positional)
        if not in_range and _Parameter.VAR_POSITIONAL not in kinds:
            raise InvalidValueError(
                f"{option}_argnums has {number}, which is out of range: {name_of(fun)} takes "
                f"{len(positional)} positional arguments."
            )
    for name in set(named) - {p.name for p in parameters if p.kind in _NAMED}:
        if _Parameter.VAR_KEYWORD not in kinds:
            raise InvalidValueError(
                f"{option}_argnames has {name!r}, and {name_of(fun)} takes no such keyword. Its "
                f"parameters are: {', '.join(p.name for p in parameters)}."
            )
    both = [(i, p) for i, p in enumerate(positional) if i in chosen or p.name in named]
    return Selection(
        option,
        tuple({*chosen, *(i for i, _ in both)}),
        frozenset({*named, *(p.name for _, p in both if p.kind in _NAMED)}),
        len(positional),
        _Parameter.VAR_KEYWORD in kinds,
    )


def as_tuple(given: Any, kind: type, option: str) -> tuple[Any, ...]:
    if given is None:
        return ()
    items = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(x, numbers.Integral if kind is int else kind) for x in items):
        raise InvalidTypeError(
            f"{option} must be one {kind.__name__} or a sequence of them, and got {given!r}."
        )
    return tuple(map(kind, items))


def static_key(value: Any, where: int | str, roots: list[object]) -> Hashable:
    cure = "Use a tuple or a frozen dataclass, or do not mark it static."
    return checked_key(argument_key, value, roots, f"Static argument {where!r}", cure)


class Arguments:
    """One call's arguments. Only the arrays are traced; the rest are passed on as they are."""

    def __init__(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], static: Selection | None = None
    ) -> None:
        self.static, given = static, args
        self.roots: list[object] = []  # The objects in static values, and then those by reference.
        self.statics: dict[Any, Any] = {}  # By position or by name.
        if static is not None and (static.numbers or static.names):
            self.statics = {i: args[i] for i in static.positions(len(args))}
            self.statics.update({n: kwargs[n] for n in sorted(static.names & kwargs.keys())})
            args = [None if i in self.statics else arg for i, arg in enumerate(args)]
            kwargs = {name: arg for name, arg in kwargs.items() if name not in self.statics}
        self.arity = len(args), tuple(sorted(kwargs))
        if static is None or not static.sees_keyword_order:
            kwargs = {name: kwargs[name] for name in self.arity[1]}
        self._given = tuple(args), dict(kwargs)
        leaves, self.tree = flatten(self._given)
        avals = list(map(aval_or_none, leaves))
        self.objects = {i: leaves[i] for i, aval in enumerate(avals) if aval is None}
        paths: dict[int, Any] = {}
        if self.objects:  # Their paths are in `fixed`, which is compared without the tree.
            with_paths = tree_flatten_with_path((tuple(args), dict(kwargs)))[0]
            paths = {i: tuple(with_paths[i][0]) for i in self.objects}
            for i, obj in self.objects.items():
                _refuse_plain_value(obj, paths[i])
            leaves = [leaf for i, leaf in enumerate(leaves) if i not in self.objects]
            avals = [aval for aval in avals if aval is not None]
        self._paths = paths
        self.arrays: list[Any] = leaves
        self.avals = tuple(avals)
        keys = tuple((at, static_key(v, at, self.roots)) for at, v in self.statics.items())
        self.fixed: Hashable = keys, tuple(paths.values())
        """What neither `jax.jit` nor a guard can check."""
        self.roots += self.objects.values()
        self._positional = given
        self._lent: list[tuple[int | str, Any, list[Any], Any]] = []
        self.undo: list[Callable[[], None]] = []

    def by_position(self) -> tuple[list[object], list[object]]:
        """The roots that are whole positional arguments, with None between them, and the rest."""
        roots = set(map(id, self.roots))
        first = [arg if id(arg) in roots else None for arg in self._positional]
        places = collections.Counter(map(id, self.roots))
        places.subtract(map(id, first))
        return first, [root for root in self.roots if places[id(root)] > 0]

    @property
    def key(self) -> Hashable:
        return self.fixed, self.tree, self.avals

    @functools.cached_property
    def holders(self) -> set[int | str]:
        """The positions and keywords of the arguments that hold models."""
        return {_place(path) for path in self._paths.values()}

    def traced(self, arrays: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments around these arrays, with None for all that is not traced."""
        return self._unflatten(arrays, dict.fromkeys(self.objects))

    def for_jit(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """As `traced`, and an argument that holds only models is one None, which is quicker."""
        args, kwargs = self.traced(self.arrays)
        holders = self.holders

        def short(at: int | str, arg: Any) -> Any:
            return None if at in holders and not tree_leaves(arg) else arg

        named = {name: short(name, arg) for name, arg in kwargs.items()}
        return tuple(short(*pair) for pair in enumerate(args)), named

    def whole(self, arrays: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments around these arrays, as the function is to get them."""
        args, kwargs = self._unflatten(arrays, self.objects)
        if self.objects:
            args = tuple(self._lend(i, arg, self._given[0][i]) for i, arg in enumerate(args))
            kwargs = {at: self._lend(at, arg, self._given[1][at]) for at, arg in kwargs.items()}
        if self.statics:
            args = tuple(self.statics.get(i, arg) for i, arg in enumerate(args))
            kwargs.update({at: v for at, v in self.statics.items() if isinstance(at, str)})
        return args, kwargs

    def _lend(self, at: int | str, rebuilt: Any, given: Any) -> Any:
        """A container of models alone goes by reference, as they do. With arrays it is a copy."""
        if at not in self.holders or rebuilt is given:
            return rebuilt
        leaves, tree = flatten(rebuilt)
        if all(aval_or_none(leaf) is None for leaf in leaves):
            nodes: list[Any] = []
            tree_flatten(given, nodes.append)  # type: ignore[arg-type]
            mutable = (node for node in nodes if isinstance(node, (list, dict)))
            self.undo += [functools.partial(restore, node, children(node)) for node in mutable]
            rebuilt = given
        self._lent.append((at, rebuilt, leaves, tree))
        return rebuilt

    def rearranged(self, fun: Callable[..., Any]) -> str | None:
        """The argument whose models the function has moved since `whole` was called, if any."""
        lent, self._lent = self._lent, []
        for at, arg, leaves, tree in lent:
            if arg is not self._given[type(at) is str][at]:  # type: ignore[index]
                refuse_lost_moves(fun, at, arg, leaves, tree)
            elif (now := flatten(arg))[1] != tree or not all(map(operator.is_, now[0], leaves)):
                return f"its argument {argument_name(fun, at)}"
        return None

    def _unflatten(
        self, arrays: Sequence[Any], others: Mapping[int, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        leaves, rest = arrays, iter(arrays)
        if others:
            leaves = [others[i] if i in others else next(rest) for i in range(self.tree.num_leaves)]
        args, kwargs = self.tree.unflatten(leaves)
        return args, kwargs


def refuse_lost_moves(
    fun: Callable[..., Any], at: int | str, copy: Any, leaves: list[Any], tree: Any
) -> None:
    """The function had a copy of this argument, which began with these leaves and this tree."""

    def models(tree: object) -> list[tuple[Any, int]]:
        found = tree_flatten_with_path(tree)[0]
        return [(path, id(leaf)) for path, leaf in found if aval_or_none(leaf) is None]

    if models(copy) != models(tree.unflatten(leaves)):
        raise TraceContextError(
            f"{name_of(fun)} changes which States are in its argument {argument_name(fun, at)}. "
            "That also holds arrays, so the function is given a copy, and the change would be "
            "lost. Pass the States as an argument of their own."
        )


def _place(path: tuple[Any, ...]) -> int | str:
    """The position or keyword of the argument that a path into `(args, kwargs)` leads to."""
    place: int | str = path[1].key if path[0].idx else path[1].idx
    return place


def _refuse_plain_value(leaf: object, path: tuple[Any, ...]) -> None:
    """Identity is the wrong key for a string, or a number that is not an array."""
    plain = isinstance(leaf, (str, bytes, numbers.Number, range, slice, set, frozenset))
    if plain or hasattr(type(leaf), "__array__") or inspect.isgenerator(leaf):
        raise InvalidTypeError(
            f"Argument {keystr(path[1:])} has type {type(leaf).__name__}, which is neither a JAX "
            "array nor a model. Convert it to an array, mark it static (static_argnums or "
            "static_argnames), or close over it."
        )
