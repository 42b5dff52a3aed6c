"""Random stateful programs, run through the transforms and as plain Python.

A program is a tree. The reference interpreter is Python loops and `if`s over plain boxes of NumPy
doubles, with central differences for derivatives, so it shares nothing with jaxcompat or JAX.
"""

import contextlib
import copy
import functools
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcompat as jc
from tests.helpers import Scale, assert_close, random_test

NAMES = ("a", "b", "box")
OFFSETS = (0.25, -0.5, 0.75)
Box = lambda value: types.SimpleNamespace(value=value)


class World(dict):
    """The States that programs write, and a library whose bare transforms JAX caches."""

    def __init__(self, box, states):
        super().__init__(states)
        self.gain = box(np.float64(0.75))  # Only rules and edits between calls use this one.
        body = lambda x, _: (jnp.sin(x + get(self, "a")), None)
        ruled = jax.custom_jvp(lambda x: jnp.sin(x * self.gain.value))
        slope = lambda x: self.gain.value * jnp.cos(x * self.gain.value)
        ruled.defjvp(lambda xs, ts: (ruled(*xs), slope(*xs) * ts[0]))
        self.library = {
            "bare jit": jax.jit(lambda x: body(x, None)[0]),
            "bare scan": lambda x: jax.lax.scan(body, x, None, 1)[0],
            "rule": ruled,
        }

    def states(self):
        return dict(self)


def make_world(box):
    states = {
        "a": box(np.float64(0.3)),
        "b": box(np.float64(-0.6)),
        "box": box({"v": np.float64(0.9)}),
    }
    return World(box, states)


def get(world, name):
    return world[name].value["v"] if name == "box" else world[name].value


def put(world, name, value):
    if name == "box":
        world[name].value["v"] = value
    else:
        world[name].value = value


def count_to(loop, f, x):
    return loop(lambda both: both[0] < 2, lambda both: (both[0] + 1, f(both[1])), (0, x))[1]


def our_vmap(f, world, x):
    """Each lane gets its own copy of the states, and the copies are averaged afterwards."""
    world = world.states()
    jc.set_values(world, jax.tree_util.tree_map(lambda v: jnp.stack([v] * 3), jc.get_values(world)))
    ys = jc.vmap(f, in_states=world)(x + jnp.array(OFFSETS))
    jc.set_values(world, jax.tree_util.tree_map(jnp.mean, jc.get_values(world)))
    return ys.mean()


def through_pure(f, world, x):
    states = {**world, "gain": world.gain}
    new, y = jax.jit(jc.pure(f, states))(jc.get_values(states), x)
    jc.set_values(world.states(), {name: new[name] for name in NAMES})
    return y


def over_stacked_state(f, world, x):
    offset = jc.State(jnp.array(OFFSETS))
    return jc.for_loop(lambda: f(x + offset.value), in_states=offset).sum()


def in_a_shard(f, world, x):
    if jc.core.axis_is_bound("i"):
        return f(x)
    mesh, whole = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("i",)), jc.sharding.P()
    specs = {"in_specs": whole, "out_specs": whole, "state_specs": {whole: world.states()}}
    return jc.shard_map(f, mesh=mesh, check_vma=False, **specs)(x)


def python_vmap(f, world, x):
    start, ends = {name: get(world, name) for name in NAMES}, []
    for offset in OFFSETS:
        for name in NAMES:
            put(world, name, start[name])
        ends.append([f(x + offset), *(get(world, name) for name in NAMES)])
    y, *means = np.mean(ends, 0)
    for name, mean in zip(NAMES, means, strict=True):
        put(world, name, mean)
    return y


def slope(f, world, x, step=1e-3):
    """Of `f` at `x`, leaving the states as one call would."""
    start = {name: get(world, name) for name in NAMES}

    def at(point):
        for name in NAMES:
            put(world, name, start[name])
        return f(point)

    result = (at(x + step) - at(x - step)) / (2 * step)
    at(x)
    return result


twice = lambda f, world, x: f(f(x))
once = lambda f, world, x: f(x)
over_offsets = lambda f, world, x: sum(f(x + offset) for offset in OFFSETS)
# The condition reads the argument, and is far from flipping.
is_small = lambda x: abs(x) < 1e3

# For each transform: how jaxcompat applies it to `f`, and what that means in Python.
TRANSFORMS = {
    "jit": (lambda f, w, x: jc.jit(f)(x), once),
    "checkpoint": (lambda f, w, x: jc.checkpoint(f)(x), once),
    "grad": (lambda f, w, x: jc.grad(f)(x), slope),
    "vmap": (our_vmap, python_vmap),
    "scan": (lambda f, w, x: jc.scan(lambda c, _: (f(c), None), x, length=2)[0], twice),
    "fori_loop": (lambda f, w, x: jc.fori_loop(0, 2, lambda i, c: f(c), x), twice),
    "map": (lambda f, w, x: jc.map(f, x + jnp.array(OFFSETS), batch_size=2).sum(), over_offsets),
    "checkpointed_for_loop": (
        lambda f, w, x: jc.checkpointed_for_loop(f, x + jnp.array(OFFSETS), base=2).sum(),
        over_offsets,
    ),
    "while_loop": (lambda f, w, x: count_to(jc.while_loop, f, x), twice),
    "bounded_while_loop": (
        lambda f, w, x: count_to(lambda *a: jc.bounded_while_loop(*a, max_steps=3), f, x),
        twice,
    ),
    "cond": (lambda f, w, x: jc.cond(is_small(x), f, lambda x: x, x), once),
    "untaken": (
        lambda f, w, x: jc.switch(1 * is_small(x), [f, jnp.sin], x),
        lambda f, w, x: np.sin(x),
    ),
}


# These nest in random programs only: every pair of them would take too long.
MORE = {
    "jvp": (lambda f, w, x: jc.jvp(f, (x,), (jnp.ones_like(x),))[1], slope),
    "vjp": (lambda f, w, x: jc.vjp(f, x)[1](jnp.ones_like(x))[0], slope),
    "jacfwd": (lambda f, w, x: jc.jacfwd(f)(x), slope),
    "jacrev": (lambda f, w, x: jc.jacrev(f)(x), slope),
    "pure": (through_pure, once),
    "in_states": (over_stacked_state, over_offsets),
    "shard_map": (in_a_shard, once),
    "new model": (lambda f, w, x: jc.jit(lambda x: Scale(f(x)))(x)(1.0), once),
}
EVERY = TRANSFORMS | MORE
REVERSE = ("grad", "vjp", "jacrev")


def run(program, world, x, ours):
    kind, *rest = program
    if kind in world.library:
        if ours:
            return world.library[kind](x)
        return np.sin(x * world.gain.value if kind == "rule" else x + get(world, "a"))
    if kind == "then":
        return run(rest[1], world, run(rest[0], world, x, ours), ours)
    if kind == "mix":
        y = (jnp if ours else np).sin(x * get(world, rest[0]) + 0.5)
        if rest[1] is not None:
            put(world, rest[1], 0.5 * get(world, rest[1]) + y)
        return y
    return EVERY[kind][not ours](lambda x: run(rest[0], world, x, ours), world, x)


def uses(program, kind):
    return program[0] == kind or any(isinstance(p, tuple) and uses(p, kind) for p in program)


def copied(reference):
    twin = make_world(Box)
    twin.update(copy.deepcopy(reference.states()))
    twin.gain = reference.gain
    return twin


def values_of(reference):
    return {name: box.value for name, box in reference.items()}


class Trial:
    """One program, on our States and on the reference's boxes."""

    def __init__(self, program):
        self.program, self.reference, self.world = program, make_world(Box), make_world(jc.State)
        self.synchronise()
        self.f = lambda: run(program, self.world, jnp.float32(0.4), True)
        self.ways = {"eager": self.with_slope, "jit": jc.jit(self.with_slope)}
        self.ways["grad of jit"] = lambda f=jc.jit(self.f): self.with_slope(f)

    def synchronise(self):
        values = jax.tree_util.tree_map(jnp.float32, values_of(self.reference))
        jc.set_values(self.world.states(), values)

    def with_slope(self, f=None):
        if uses(self.program, "while_loop"):  # JAX has no reverse mode for it.
            return jc.jvp(f or self.f, (), (), wrt=self.world["a"], state_tangents=np.float32(1))
        return jc.value_and_grad(f or self.f, wrt=self.world["a"])()

    def expected(self):
        def from_a(a):
            start = copied(self.reference)
            put(start, "a", a)
            return run(self.program, start, 0.4, False)

        a = get(self.reference, "a")
        slope = (from_a(a + 0.001) - from_a(a - 0.001)) / 0.002
        return (run(self.program, self.reference, 0.4, False), slope), values_of(self.reference)

    def got(self, way):
        return self.ways[way](), jc.get_values(self.world.states())


def check(program, context=contextlib.nullcontext, way="jit"):
    trial = Trial(program)
    with context():
        got = trial.got(way)
    assert_close(got, trial.expected(), 2e-3)


LEAF = ("then", ("mix", "a", "box"), ("mix", "box", "b"))


@pytest.mark.parametrize("outer", TRANSFORMS)
def test_every_transform_nests_in_every_other(outer):
    inner = [kind for kind in TRANSFORMS if kind not in ("while_loop", "untaken")]
    body = LEAF
    for kind in inner:
        body = ("then", body, (kind, ("mix", *(("a", "box") if len(kind) % 2 else ("box", "b")))))
    check((outer, body), jax.checking_leaks)


def test_while_loop_nests_in_every_other():
    body = LEAF
    for kind in TRANSFORMS.keys() - {"grad"}:
        body = ("then", body, (kind, ("while_loop", LEAF)))
    check(body, jax.checking_leaks)


@pytest.mark.parametrize("kind", MORE)
def test_the_others_nest_between_a_loop_and_a_branch(kind):
    check(("scan", (kind, ("cond", LEAF))))


@functools.cache
def shards_keep_scalar_residuals():
    """Old releases cannot differentiate a `shard_map` that has a scan or a `grad` of scalars."""
    mesh, whole = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("i",)), jc.sharding.P()
    scan = lambda a: jax.lax.scan(lambda x, _: (jnp.sin(x * a), None), a, None, 2)[0]
    options = {"mesh": mesh, "in_specs": whole, "out_specs": whole, "check_vma": False}
    try:
        for f in (scan, jax.grad(lambda a: jnp.sin(a * a))):
            jax.make_jaxpr(jax.grad(jc.sharding.shard_map(f, **options)))(jnp.float32(1))
    except Exception:
        return False
    return True


def is_possible(program):
    if uses(program, "shard_map") and not shards_keep_scalar_residuals():
        return False
    return not (uses(program, "while_loop") and any(uses(program, kind) for kind in REVERSE))


def programs(leaves):
    kinds = st.sampled_from(sorted(EVERY))
    grow = lambda inner: st.tuples(kinds, inner) | st.tuples(st.just("then"), inner, inner)
    return st.tuples(kinds, st.recursive(leaves, grow, max_leaves=2)), kinds


mixes = st.tuples(st.just("mix"), st.sampled_from(NAMES), st.sampled_from([*NAMES, None]))
library_calls = st.tuples(st.sampled_from(["bare jit", "bare scan", "rule"]))


@random_test(10)
@given(
    st.tuples(*programs(mixes)[::-1]).filter(is_possible),
    st.sampled_from([jax.checking_leaks, jax.disable_jit]),
    st.sampled_from(["eager", "jit"]),
)
def test_random_programs_match_python(program, context, way):
    check(program, context, way)


def edit(kind, world, box):
    if kind == "swap":
        world["a"], world["b"] = world["b"], world["a"]
    elif kind == "replace":
        world["a"] = box(np.float64(-0.25))
    elif kind == "set gain":
        world.gain.value = world.gain.value * -1.25
    else:
        world.gain = box(np.float64(0.5))


EDITS = ["swap", "replace", "set gain", "replace gain"]


@random_test(8)
@given(
    programs(st.tuples(st.just("then"), library_calls, mixes))[0].filter(is_possible),
    st.lists(
        st.tuples(st.sampled_from(["eager", "jit", "grad of jit"]), st.sampled_from(EDITS)),
        min_size=3,
        max_size=4,
    ),
)
@pytest.mark.filterwarnings("ignore:.*inside a bare jax.jit:jaxcompat.RetraceWarning")
def test_random_calls_between_edits_of_the_model(program, steps):
    trial, held = Trial(program), []
    for way, change in steps:
        assert_close(trial.got(way), trial.expected(), 2e-3)
        held.append((trial.world.states(), trial.world.gain))  # As an optimiser would.
        edit(change, trial.world, jc.State)
        edit(change, trial.reference, Box)
        trial.synchronise()
