"""What a piece of code may do with the values that it is given or names."""

from __future__ import annotations

import re
from types import CodeType
from typing import Any, NamedTuple

Step = tuple[str, Any]
"""One of the actions below, and a name or a key."""

GET = "get"  # x.name
PROBE = "probe"  # hasattr(x, "name"), or getattr with a default
INHERIT = "inherit"  # super().name
SET = "set"  # x.name = ...
INDEX = "index"  # x[key]
LOOK_UP = "look up"  # x.get(key)
HAS = "has"  # "key" in x
SET_ITEM = "set item"  # x[...] = ...
LENGTH = "length"  # len(x)
CLASS = "class"  # type(x)
VARS = "vars"  # vars(x)
ANY = "any"  # getattr(x, name), with a name that is computed
MATCH = "match"  # case x(a, b)
SEARCH = "search"  # states(x)
UNSEEN = "unseen"  # A CLASS, VARS or ANY of an object that we could not be told.
FIND = "find"  # A module or a logger was asked for, by this function and these arguments.
RECALL = "recall"  # A `functools.lru_cache` gave the results for these keys.
GLOBAL = "global"
# These are facts about the code, and are kept among the steps of its unknown values.
STORES = "stores"  # It assigns to an attribute or a variable of this name.
IMPORTS = "imports"  # It imports the module of this name, and uses it so.
CATCHES = "catches"  # It may catch an AttributeError.
COMPARES = "compares"  # It uses `==` or `in` on two values, neither of them a constant.
IDENTIFIES = "identifies"  # It uses `is` on two such values.
CACHES = "caches"  # It hands functions to something of JAX's that may not run them again.
THREADS = "threads"  # It hands work to other threads.
WAITS = "waits"  # It takes something from a queue.
ADDRESSES = "addresses"  # It calls `id`.
RELATES = "relates"  # It asks which classes derive from which, as `isinstance` does.
GROUPS = "groups"  # It may make a SimpleNamespace.
SHOWS = "shows"  # It turns a value into text, and is no installed package's code.

COMPUTED: Any = object()
"""The key of an INDEX that is not a constant."""


WATCHED: Any = object()
"""The key of a CLASS, VARS or ANY whose object is told to us when the code runs."""


class Watch(NamedTuple):
    """A look into the object in a variable. Taken of an unknown value, it would cover too much."""

    variable: str
    names: tuple[str, ...]  # The attributes that lead from there to the object.
    action: str
    name: str | None  # The variable that holds the attribute's name, if one does.


class Use:
    """All that is done with one value. `self.config.rate` is a use of `self`, two steps deep."""

    __slots__ = ("aliases", "inner", "is_counted", "is_seen", "is_whole", "steps")

    def __init__(self) -> None:
        self.steps: dict[Step, Use] = {}
        self.aliases: list[Use] = []  # The local variables that it is assigned to.
        self.inner: list[tuple[CodeType, Use]] = []  # What nested functions do, should they run.
        self.is_whole = False  # It goes where we do not follow: into a call, a sum, a result.
        self.is_seen = False  # It is compared with None, or captured by a nested function.
        self.is_counted = False  # It is updated where it stands, as by `calls += 1`.

    def step(self, action: str, key: Any = None) -> Use:
        if (use := self.steps.get((action, key))) is None:
            use = self.steps[action, key] = Use()
        return use

    @property
    def is_read(self) -> bool:
        """Whether the code itself, and not only a nested function, depends on the value."""
        return bool(self.is_whole or self.is_seen or self.steps or self.aliases)

    @property
    def keys_read(self) -> list[str] | None:
        """For a `__dict__`, the keys that are read. None if any of them may be."""
        reads = [step for step in self.steps if step not in ((SET_ITEM, None), (GET, "update"))]
        is_narrow = all(how in (HAS, INDEX, LOOK_UP) and type(key) is str for how, key in reads)
        is_passed_on = self.is_whole or self.aliases
        return [key for _, key in reads] if is_narrow and not is_passed_on else None


class Uses(NamedTuple):
    """The uses in one function's code."""

    parameters: list[Use]  # The positional ones.
    variables: dict[str, Use]  # Those of its closure too.
    module: Use
    unknown: Use  # Of values that may come from anywhere, such as what a call returns.
    watches: list[Watch]


WHOLE, SEEN = Use(), Use()
WHOLE.is_whole = SEEN.is_seen = True


def attributes_in(template: str) -> list[str]:
    """The attributes that `template.format` would read, such as `rate` for `"{0.rate}"`."""
    fields = re.findall(r"\{\w*([.\[][^\s{}!:]*)[}!:]", template)
    return re.findall(r"\.([^\W\d]\w*)", "".join(fields))
