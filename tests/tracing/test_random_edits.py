"""Random models, edited anywhere between calls, against the same code untransformed.

A model is a tree of parts. Each part keeps a number in some kind of place, and has children.
"""

import contextvars
import functools
import random
import types
from unittest.mock import Mock

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcompat as jc
from tests.helpers import assert_close, random_test

# For each kind of place: how a part reads it, and how it is set to `n`.
PLACES = {
    "attribute": ("self.a", "self.a = n"),
    "optional": ("getattr(self, 'b', 1)", "self.b = n"),
    "class": ("self.c", "type(self).c = n"),
    "computed": ("getattr(self, self.key, 1)", "setattr(self, self.key, n)"),
    "item": ("self.items[-1]", "self.items[-1] = n"),
    "length": ("len(self.items)", "self.items.append(n)"),
    "entry": ("self.table.get('k', 1)", "self.table['k'] = n"),
    "order": ("[*self.table.values()][0]", "self.table = {n: n, **self.table}"),
    "record": ("through(self.record).a", "self.record.a = n"),
    "global": ("K", "globals()['K'] = n"),
    "module": ("settings.a", "settings.a = n"),
    "helper": ("helper()", "globals()['helper'] = lambda n=n: n"),
    "method": ("self.method()", "type(self).method = lambda self, n=n: n"),
    "hook": ("self.hook()", "self.hook = (lambda n: lambda: n)(n)"),
    "cell": ("self.hook()", "self.hook.__closure__[0].cell_contents = n"),
    "context": ("variable.get()", "variable.set(n)"),
    "NumPy": ("self.array.sum()", "self.array[-1] = n"),
    "inside an array's attribute": ("self.tagged.unit[0]", "self.tagged.unit[0] = n"),
    "cache": ("cached(0)", "globals()['K'] = n; cached(n)"),
    "mock": ("self.mock.part.a", "self.mock.part.a = n"),
    "State": ("self.w.value", "self.w = jc.State(np.float32(n))"),
    "State's attribute": ("getattr(self.w, 'a', 1)", "self.w.a = n"),
}
CHILDREN = [
    "self.parts",
    "reversed(self.parts)",
    "self.parts[:]",
    "dict(enumerate(self.parts)).values()",
]
SOURCE = """
K, helper, through = 1, lambda: 1, lambda x: x
cached = functools.lru_cache(1)(lambda key: K)
class Tagged(np.ndarray): pass
class Part:
    c, method = 1, lambda self: 1
    def __init__(self, parts):
        self.parts, self.a, self.key, self.items, self.table = parts, 1, "k0", [1] * 40, {{0: 1}}
        self.record, self.hook = Record(a=1), (lambda n: lambda: n)(1)
        self.array, self.w = np.ones(3), jc.State(np.float32(1))
        self.tagged = np.ones(1).view(Tagged)
        self.tagged.unit = [1]
        if self.place == "mock":
            self.mock = Mock(**{{"part.a": 1}})
    def __call__(self, total):
        total = (3 * total + {read}) % 1009
        for part in {children}:
            total = part(total)
        return total
"""


def part_class(place, children):
    space = {"__name__": "script", "np": np, "jc": jc, "Record": types.SimpleNamespace}
    space["settings"], space["variable"] = (
        types.ModuleType("s"),
        contextvars.ContextVar("v", default=1),
    )
    space["settings"].a, space["functools"], space["Mock"] = 1, functools, Mock
    exec(SOURCE.format(read=PLACES[place][0], children=children), space)
    space["Part"].place = place
    return space["Part"]


def edit(parts, classes, rng):
    part, other, n = rng.choice(parts), rng.choice(parts), rng.randrange(2, 50)
    change = rng.choice(["set"] * 4 + ["add", "remove", "reverse", "tie"])
    if change == "set":
        space = type(part).__call__.__globals__
        exec(PLACES[part.place][1], space, {"self": part, "n": n})
    elif change == "add":
        parts.append(rng.choice(classes)([]))
        part.parts.insert(0, parts[-1])
    elif change == "remove":
        del part.parts[-1:]
    elif change == "reverse":
        part.parts.reverse()
    else:
        part.w = other.w


def as_argument(model):
    f = jc.jit(lambda model, x: model(0) + x)
    return lambda x: f(model, x)


def around_a_loop(model):
    body = lambda x: model(0) + x
    loop = lambda x: jc.for_loop(body, x[None])[0]
    loop(jnp.float32(0))
    return jc.jit(loop)


WAYS = {
    "jit": lambda model: jc.jit(lambda x: model(0) + x),
    "argument": as_argument,
    "StatefulFunction": lambda model: jc.StatefulFunction(lambda x: model(0) + x),
    "around a loop": around_a_loop,
}


@pytest.mark.filterwarnings("ignore::jaxcompat.RetraceWarning")
@random_test(25)
@given(
    st.lists(st.tuples(*map(st.sampled_from, [sorted(PLACES), CHILDREN])), min_size=1, max_size=4),
    st.sampled_from([1, 5, 20, 60, 700]),
    st.sampled_from(sorted(WAYS)),
    st.integers(0, 2**32),
)
def test_random_edits_of_random_models(kinds, size, way, seed):
    # The largest models have a guard of several functions. States would only make them slow.
    kinds = [("item" if size > 60 and place == "State" else place, rest) for place, rest in kinds]
    rng, classes = random.Random(seed), [part_class(*kind) for kind in kinds]
    parts = [rng.choice(classes)([]) for _ in range(size)]
    for index, part in enumerate(parts[1:], 1):
        parts[rng.randrange(index) // rng.choice([1, 9])].parts.append(part)
    f = WAYS[way](parts[0])
    for _ in range(5):
        for _ in range(2):
            assert_close(f(jnp.float32(0)), np.float32(parts[0](0)))
        edit(parts, classes, rng)
