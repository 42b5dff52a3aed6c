"""Random stateful programs, run through the transforms and as plain Python.

A program is a tree. The reference interpreter is Python loops and `if`s over plain boxes of NumPy
doubles, with central differences for derivatives, so it shares nothing with jaxcompat or JAX.
"""

import contextlib
import copy
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jaxcompat as jc
from tests.helpers import assert_close

NAMES = ("a", "b", "box")
OFFSETS = (0.25, -0.5, 0.75)


def make_world(box):
    return {
        "a": box(np.float64(0.3)),
        "b": box(np.float64(-0.6)),
        "box": box({"v": np.float64(0.9)}),
    }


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
    jc.set_values(world, jax.tree_util.tree_map(lambda v: jnp.stack([v] * 3), jc.get_values(world)))
    ys = jc.vmap(f, in_states=world)(x + jnp.array(OFFSETS))
    jc.set_values(world, jax.tree_util.tree_map(jnp.mean, jc.get_values(world)))
    return ys.mean()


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


def run(program, world, x, ours):
    kind, *rest = program
    if kind == "then":
        return run(rest[1], world, run(rest[0], world, x, ours), ours)
    if kind == "mix":
        y = (jnp if ours else np).sin(x * get(world, rest[0]) + 0.5)
        if rest[1] is not None:
            put(world, rest[1], 0.5 * get(world, rest[1]) + y)
        return y
    return TRANSFORMS[kind][not ours](lambda x: run(rest[0], world, x, ours), world, x)


def uses(program, kind):
    return program[0] == kind or any(isinstance(p, tuple) and uses(p, kind) for p in program)


def check(program, context=contextlib.nullcontext, outer=jc.jit):
    reference = make_world(lambda value: types.SimpleNamespace(value=value))
    world = make_world(jc.State)
    jc.set_values(world, jax.tree_util.tree_map(jnp.float32, jc.get_values(world)))

    def from_a(a):
        start = copy.deepcopy(reference)
        put(start, "a", a)
        return run(program, start, 0.4, False)

    expected_slope = (from_a(0.301) - from_a(0.299)) / 0.002
    expected = run(program, reference, 0.4, False)
    f = lambda: run(program, world, jnp.float32(0.4), True)
    with context():
        if uses(program, "while_loop"):  # JAX has no reverse mode for it.
            got = outer(f)()
        else:
            got, got_slope = outer(jc.value_and_grad(f, wrt=world["a"]))()
            assert_close(got_slope, expected_slope, 2e-3)
    assert_close(got, expected, 2e-3)
    assert_close(jc.get_values(world), {name: box.value for name, box in reference.items()}, 2e-3)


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


programs = st.recursive(
    st.tuples(st.just("mix"), st.sampled_from(NAMES), st.sampled_from([*NAMES, None])),
    lambda inner: (
        st.tuples(st.sampled_from(sorted(TRANSFORMS)), inner)
        | st.tuples(st.just("then"), inner, inner)
    ),
    max_leaves=2,
)
nested = st.tuples(
    st.sampled_from(sorted(TRANSFORMS)), st.tuples(st.sampled_from(sorted(TRANSFORMS)), programs)
).filter(lambda p: not (uses(p, "grad") and uses(p, "while_loop")))


# Hypothesis looks for what refers to its generator, and cannot see the objects that are frozen.
@pytest.mark.filterwarnings("ignore:It looks like `register_random`")
@settings(
    max_examples=12,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(nested, st.sampled_from([jax.checking_leaks, jax.disable_jit]), st.booleans())
def test_random_programs_match_python(program, context, jitted):
    check(program, context, jc.jit if jitted else lambda f: f)
