"""Check, at each call, that all that a trace read still holds, and fetch its States.

The facts are written down as straight-line Python. For `self.layers[0].w.value * self.rate`:

    n2 = n1[0]                       # the model, which is the first argument
    n3 = type(n2)
    if n3 is not k1() or n3 is None: raise Changed
    n4 = n2.layers
    if type(n4) is not k2: raise Changed
    x = n2.rate
    if x is not k3 and not same(x, k3): raise Changed
    ...
    return [n6._cell]

Nothing in it names a particular model, so it serves any that has the same shape and values.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from jaxcompat._graph import facts
from jaxcompat._graph.children import (
    MISSING,
    attributes,
    class_dict,
    contents,
    instance_dict,
    member,
    mro,
    target,
)
from jaxcompat._graph.facts import Fact, Facts
from jaxcompat._graph.kinds import Opaque
from jaxcompat._graph.nodes import CONTENTS, path_text
from jaxcompat._graph.recorder import listeners, observe
from jaxcompat._graph.search import attributes_with_states, places_with_states
from jaxcompat._graph.values import Identity, NumpyContents, same, same_items, shown

Check = Callable[[object, Sequence[object]], list[Any]]
"""From a function and the objects among its arguments to cells. It raises if a fact is untrue."""

_FILE = "<jaxcompat: what a trace read>"
# Python's compiler needs some 10 kB for each fact, so a larger guard is made of small parts.
_MOST_FACTS, _FACTS_IN_A_PART = 2000, 250


class Changed(Exception):
    """A fact no longer holds."""


class Difference(NamedTuple):
    path: str
    text: str


def _tell(variables: Any, steps: Sequence[tuple[int, Any]]) -> None:
    for variable, step in steps:
        observe(variables[variable], step)


_HELPERS: dict[str, Any] = {
    "__name__": __name__,
    "MISSING": MISSING,
    "member": member,
    "mro": mro,
    "class_dict": class_dict,
    "of_class": type.__getattribute__,
    "of_object": object.__getattribute__,
    **{
        helper.__name__: helper
        for helper in (
            *(Changed, attributes, attributes_with_states, contents, instance_dict, listeners),
            *(_tell, places_with_states, same, same_items, target),
        )
    },
}


class Guard(Opaque):
    def __init__(self, found: Facts) -> None:
        self._facts, self._names = found.facts, found.names
        self._states, self._distinct = list(found.states.values()), found.distinct
        self._observed = found.observed

    @functools.cached_property
    def check(self) -> Check:
        """Compiled when it is first needed, since many traces are never looked up again."""
        if max(len(self._facts), len(self._names)) <= _MOST_FACTS:
            name = "n{}".format
            return self._function("n0, n1", 0, _MOST_FACTS, name, list(self._ending(name)))
        name = "v[{}]".format
        starts = range(0, len(self._facts), _FACTS_IN_A_PART)
        parts = [self._function("v", start, _FACTS_IN_A_PART, name, []) for start in starts]
        states, distinct, observed = self._states, self._distinct, self._observed
        count = len(self._names)

        def check(fun: object, roots: Sequence[object]) -> list[Any]:
            v = [fun, roots, *[None] * count]
            for part in parts:
                part(v)
            for group in distinct:
                if len({id(v[i]) for i in group or states}) != len(group or states):
                    raise Changed
            _tell(v, observed if listeners() else ())
            return [v[i]._cell for i in states]  # type: ignore[attr-defined]

        return check

    def cells(self, fun: object, roots: Sequence[object]) -> list[Any] | None:
        """The cells that the trace would touch now, or None if it does not hold."""
        try:
            return self.check(fun, roots)
        except Exception:
            return None

    def _function(
        self, head: str, start: int, count: int, name: Callable[[int], str], end: list[str]
    ) -> Callable[..., Any]:
        """Each fact takes two lines, which is how a failure is traced back to it."""
        constants = {**_HELPERS, "START": start, "LAST": [None], "OBSERVED": self._observed}
        lines = [f"def check({head}):"]
        for i, fact in enumerate(self._facts[start : start + count]):
            expected = fact.expected
            if "{k}" in fact.test or "{k}" in fact.source:
                constants[f"k{i}"] = expected.get if type(expected) is Identity else expected
            if fact.test == facts.ROW:
                lines += _row(fact, name, is_indexed=head == "v")
                continue
            x = "x" if fact.variable is None else name(fact.variable)
            other = name(expected) if "{other}" in fact.test else ""
            source = fact.source.format(n=name(fact.parent), key=fact.key, k=f"k{i}")
            if source.isidentifier() and fact.variable is None:  # It needs no second name.
                test = fact.test.format(x=source, k=f"k{i}", other=other)
                lines += "", f" if {test}: x = {source}; raise Changed" if test else ""
                continue
            test = fact.test.format(x=x, k=f"k{i}", other=other)
            lines += f" {x} = {source}", f" if {test}: raise Changed" if test else ""
        # Python tunes code to the globals that it runs with, so each guard has a copy.
        return FunctionType(_code("\n".join(lines + end)).replace(), constants)

    def _ending(self, name: Callable[[int], str]) -> Iterator[str]:
        yield f" cells = [{', '.join(f'{name(i)}._cell' for i in self._states)}]"
        for group in self._distinct:
            if len(members := group or self._states) == 2:
                yield f" if {name(members[0])} is {name(members[1])}: raise Changed"
            elif group:
                ids = ", ".join(f"id({name(i)})" for i in group)
                yield f" if len({{{ids}}}) != {len(group)}: raise Changed"
            else:  # It is quicker to see that the States are those of the last call.
                yield f" x = [{', '.join(f'{name(i)}._token' for i in members)}]"
                yield " if x != LAST[0]:"
                yield f"  if len({{*x}}) != {len(members)}: raise Changed"
                yield "  LAST[0] = x"
        if self._observed:
            objects = ", ".join(f"{i}: {name(i)}" for i in dict(self._observed))
            yield f" if listeners(): _tell({{{objects}}}, OBSERVED)"
        yield " return cells"

    def state_paths(self) -> list[str]:
        """Where each State was found, in the order of `cells`."""
        return list(map(self._path, self._states))

    @functools.cached_property
    def _origins(self) -> dict[int | None, Fact]:
        origins = {fact.variable: fact for fact in self._facts}
        for row in (fact for fact in self._facts if fact.test == facts.ROW):
            origins |= {
                (row.variable or 0) + i: row._replace(label=i + 1) for i in range(row.label)
            }
        return origins

    def _path(self, variable: int, *last: tuple[str, Any]) -> str:
        steps = [(way, key, self._names[variable]) for way, key in last]
        while (fact := self._origins.get(variable)) is not None and fact.parent != facts.ROOTS:
            variable = fact.parent
            steps.append((fact.way, fact.label, self._names[variable]))
        return path_text(reversed(steps)) or self._names[variable]

    def difference(self, fun: object, roots: Sequence[object]) -> Difference | None:
        """The first fact that no longer holds, in words."""
        try:
            self.check(fun, roots)
        except Exception as error:
            trace = error.__traceback__
            while trace is not None and trace.tb_frame.f_code.co_filename != _FILE:
                trace = trace.tb_next
            line = trace.tb_lineno - 2 if trace else 0
            place = trace.tb_frame.f_globals["START"] + line // 2 if trace else len(self._facts)
            if trace is None or place >= len(self._facts):
                return Difference("a model", "two of its parts that were distinct are now one")
            fact, values = self._facts[place], trace.tb_frame.f_locals
            if fact.test == facts.ROW:
                path = "an argument" if fact.parent == facts.ROOTS else self._path(fact.parent)
                return Difference(path, f"{path} held objects of one class, and now holds others")
            if line % 2 == 0:  # The step itself failed.
                return self._in_words(fact, MISSING)
            if fact.variable is None:
                return self._in_words(fact, values["x"])
            now = values["v"][fact.variable] if "v" in values else values[f"n{fact.variable}"]
            return self._in_words(fact, now)
        return None

    def _in_words(self, fact: Fact, now: Any) -> Difference:
        way, label, then = fact.way, fact.label, shown(fact.expected)
        if fact.test in (facts.HAS, facts.HAS_ANY):
            keys = [label] if fact.test == facts.HAS else sorted(fact.expected.intersection(now))
            label, then, now = keys[0], shown(MISSING), now[keys[0]]
            is_global = self._origins.get(fact.parent, fact).source.endswith("__globals__")
            way = "global" if is_global else way
        elif fact.test == facts.OTHER_ITEMS and len(now) == len(fact.expected):
            place = [*map(same, now, fact.expected)].index(False)
            label, then, now = f"{label or ''}[{place}]", shown(fact.expected[place]), now[place]
        elif fact.test == facts.OTHER_TYPE:
            then = f"a {fact.expected.__name__}"
        elif fact.test == facts.OTHER_VARIABLE_TYPE or fact.test == facts.NEVER:
            then = f"a {self._names[fact.variable or 0]}"
        elif fact.test == facts.OTHER_VARIABLE and way != "class":
            then = f"the same object as {self._path(fact.expected)}"
        if fact.parent == facts.ROOTS:
            path = "an argument"
        elif way == "class":
            path = f"the class of {self._path(fact.parent)}"
            then = then if fact.variable else self._names[fact.expected]
        elif label == "__bases__" and fact.test == facts.UNEQUAL:
            path = self._names[fact.parent]
            return Difference(path, f"{path} now derives from other classes")
        elif way == CONTENTS and type(fact.expected) is not NumpyContents:
            path = self._path(fact.parent)
            return Difference(path, f"{path} {fact.expected.change}")
        elif label in ("__len__()", "states()"):
            path = f"{label.strip('_()')}({self._path(fact.parent)})"
            if label == "states()":
                return Difference(path, f"{path} has gained, lost or moved a State")
        else:
            path = self._path(fact.parent, (way, label)).replace(".[", "[")
        return Difference(path, f"{path} was {then}, and is now {shown(now)}")


def _row(fact: Fact, name: Callable[[int], str], *, is_indexed: bool) -> tuple[str, str]:
    places = range(fact.variable or 0, (fact.variable or 0) + fact.label)
    items, first = name(fact.parent), f"x = type({name(fact.expected)})"
    if is_indexed:
        take = f" v[{places.start}:{places.stop}] = {items}[1:]; {first}"
        return take, f" if {{*map(type, {items})}} != {{x}}: raise Changed"
    test = " or ".join(f"type({name(i)}) is not x" for i in places)
    return f" x, {', '.join(map(name, places))} = {items}; {first}", f" if {test}: raise Changed"


@functools.lru_cache(128)
def _code(source: str) -> CodeType:
    (code,) = (x for x in compile(source, _FILE, "exec").co_consts if isinstance(x, CodeType))
    return code
