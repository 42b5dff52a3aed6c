"""Dicts keep Python's order, in States, arguments and results."""

import collections
import copy
import functools
import pickle

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from jaxcompat.sharding import P, make_mesh
from tests.helpers import OURS, Scale, assert_close, compilations

KEYS = ["input", "hidden", "output"]


def weights(keys=KEYS):
    return {key: jnp.float32({"input": 2, "hidden": 3, "output": 5}[key]) for key in keys}


def chain(values):
    return functools.reduce(lambda x, w: w * x + 1, values, 1.0)


@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, inner):
        self.inner = inner

    def tree_flatten(self):
        return (self.inner,), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


NESTS = {
    "plain": (lambda d: d, lambda x: x),
    "deep": (lambda d: {"z": [None, (d,)], "a": 0.0}, lambda x: x["z"][1][0]),
    "default": (lambda d: collections.defaultdict(int, d), lambda x: x),
    "class": (Box, lambda x: x.inner),
}


@pytest.mark.parametrize("nest", NESTS)
@pytest.mark.parametrize("transform", OURS)
def test_a_state_is_read_and_written_in_its_order(transform, nest):
    wrap, unwrap = NESTS[nest]
    state = jc.State(wrap(weights()))

    def step():
        old = unwrap(state.value)
        state.value = wrap({key: x + 1 for key, x in old.items()})
        return {"value": chain(old.values()), "count": 3}

    out = OURS[transform](step)
    assert list(out) == ["value", "count"]
    assert out["value"] == 51
    assert list(unwrap(state.value).items()) == [(k, x + 1) for k, x in weights().items()]


@pytest.mark.parametrize("nest", NESTS)
def test_a_warm_call_sees_a_new_order(nest):
    wrap, unwrap = NESTS[nest]
    state = jc.State(None)
    of_state = jc.jit(lambda: chain(unwrap(state.value).values()))
    of_arrays = jc.jit(lambda x: chain(unwrap(x).values()))
    of_layers = jc.jit(lambda x: chain(layer(1.0) for layer in unwrap(x).values()))
    of_keywords = jc.jit(lambda **named: chain(named.values()))
    layers = {key: Scale(w) for key, w in weights().items()}
    for keys in [KEYS] * 3 + [sorted(KEYS)] * 3 + [KEYS[::-1], KEYS] * 6:
        state.value, expected = wrap(weights(keys)), chain(weights(keys).values())
        assert of_state() == of_arrays(state.value) == of_keywords(**weights(keys)) == expected
        assert of_layers(wrap({key: layers[key] for key in keys})) == expected


def test_a_compiled_function_takes_another_order_and_equal_programs_compile_once():
    f, g = jc.jit(lambda d: chain(d.values())), jc.jit(lambda d: d["input"] - d["hidden"])
    compiled, other = f.lower(weights()).compile(), weights(KEYS[::-1])
    assert (compiled(weights()), compiled(other)) == (51, chain(other.values()))
    g(weights())
    with compilations() as seen:
        out = g(other)
    assert out == -1
    assert not seen


def carried(d):
    return {key: chain(d.values()) + 0 * x for key, x in d.items()}


def sharded(d):
    mesh = make_mesh((1,), ("i",), devices=jax.devices()[:1])
    return jc.shard_map(carried, mesh=mesh, in_specs=P(), out_specs=P())(d)


def rows(d):
    return {key: x[None] for key, x in d.items()}


CALLS = {
    "jit": lambda d: jc.jit(carried)(d),
    "checkpoint": lambda d: jc.checkpoint(carried)(d),
    "cond": lambda d: jc.cond(True, carried, carried, d),
    "scan": lambda d: jc.scan(lambda c, _: (carried(c), None), d, length=1)[0],
    "for_loop": lambda d: jc.for_loop(carried, rows(d)),
    "map": lambda d: jc.map(carried, rows(d), batch_size=1),
    "fori_loop": lambda d: jc.fori_loop(0, 1, lambda _, c: carried(c), d),
    "while_loop": lambda d: jc.while_loop(lambda c: c["input"] < 3, carried, d),
    "vmap": lambda d: jc.vmap(carried)(rows(d)),
    "shard_map": sharded,
    "jvp": lambda d: jc.jvp(carried, [d], [d])[0],
    "vjp": lambda d: jc.vjp(carried, d)[0],
    "aux": lambda d: jc.grad(lambda d: (0.0, carried(d)), has_aux=True)(d)[1],
}


@pytest.mark.parametrize("call", CALLS)
def test_arguments_and_results_keep_their_order(call):
    assert list(CALLS[call](weights()).items()) == [(key, 51) for key in KEYS]


@pytest.mark.parametrize("call", ["jit", "cond", "scan", "for_loop", "fori_loop", "while_loop"])
def test_they_do_so_with_jit_disabled(call):
    with jax.disable_jit():
        assert list(CALLS[call](weights()).items()) == [(key, 51) for key in KEYS]


def test_values_and_derivatives_come_in_the_order_of_the_states():
    params = {key: jc.State(w) for key, w in weights().items()}
    loss = lambda: chain(state.value for state in params.values())
    expected = jax.grad(chain)(list(weights().values()))
    assert list(jc.get_values(params)) == KEYS
    for gradient in (jc.grad(loss, wrt=params), jc.jit(jc.jacrev(loss, wrt=params))):
        assert list(gradient().values()) == expected
    assert list(jc.vjp(loss, wrt=params)[1](jnp.float32(1))[0].values()) == expected
    assert list(jc.grad(lambda d: chain(d.values()))(weights()).values()) == expected
    hessian = jc.hessian(loss, wrt=params)()
    assert list(hessian) == list(hessian["input"]) == KEYS
    jacobian = jc.jacfwd(carried)(weights())
    assert list(jacobian) == list(jacobian["input"]) == KEYS


def test_a_differentiated_or_lent_state_has_its_own_order():
    state = jc.State(weights())
    loss = lambda: chain(state.value.values())
    value, gradient = jc.value_and_grad(loss, wrt=state)()
    assert (value, list(gradient)) == (51, KEYS)
    assert jax.jit(jc.pure(loss, state))(weights())[1] == 51
    assert jax.jit(jc.StatefulFunction(loss).jaxpr_call)([weights()])[1] == 51


def test_copies_and_pickles_keep_the_order():
    state = jc.State(weights())
    built = jc.jit(lambda: {"z": jc.State(weights()), "a": jc.State(0.0)})()
    assert list(built) == ["z", "a"]
    twins = copy.copy(state), copy.deepcopy(state), pickle.loads(pickle.dumps(state)), built["z"]
    assert [list(twin.value) for twin in twins] == [KEYS] * 4


def rotated(d):
    """The first entry goes to the end, and grows."""
    first, *rest = d
    return {**{key: d[key] for key in rest}, first: d[first] + chain(d.values()) / 64}


REORDERINGS = {
    "sort": lambda d: jax.tree.map(lambda x: x + chain(d.values()) / 64, d),
    "sort, unread": lambda d: jax.tree.map(lambda x: 2 * x, d),
    "rotate": rotated,
}


def python_loop(step, n, d):
    for _ in range(n):
        d = step(d)
    return d


def while_loop(step, n, d, loop=jc.while_loop):
    return loop(lambda c: c[0] < n, lambda c: (c[0] + 1, step(c[1])), (0, d))[1]


LOOPS = {
    "scan": lambda step, n, d: jc.scan(lambda c, _: (step(c), None), d, length=n)[0],
    "fori_loop": lambda step, n, d: jc.fori_loop(0, n, lambda _, c: step(c), d),
    "while_loop": while_loop,
    "bounded": functools.partial(
        while_loop, loop=functools.partial(jc.bounded_while_loop, max_steps=8)
    ),
}


def in_a_state(loop, step, n, d):
    state = jc.State(d)

    def advance(_):
        state.value = step(state.value)

    loop(advance, n, None)
    return state.value


def assert_same_items(ours, theirs):
    assert list(ours) == list(theirs)
    assert_close(ours, theirs)


@pytest.mark.parametrize("step", REORDERINGS)
@pytest.mark.parametrize("loop", LOOPS)
def test_each_step_sees_the_order_that_the_last_one_left(loop, step):
    for run in LOOPS[loop], functools.partial(in_a_state, LOOPS[loop]):
        call = functools.partial(run, REORDERINGS[step])
        if step == "rotate" and loop in ("while_loop", "bounded"):
            with pytest.raises(jc.TraceContextError, match="order of a dict"):
                call(2, weights())
            continue
        for n in 1, 2, 5:
            assert_same_items(call(n, weights()), python_loop(REORDERINGS[step], n, weights()))


def test_a_reordering_loop_under_other_transforms():
    def loss(loop, d):
        return chain(loop(rotated, 4, d).values())

    ours = jc.jit(jc.grad(functools.partial(loss, LOOPS["scan"])))(weights())
    assert_close(ours, jax.grad(lambda d: loss(python_loop, {k: d[k] for k in KEYS}))(weights()))
    step = REORDERINGS["sort"]
    lanes = jc.vmap(lambda n: while_loop(step, n, weights())["input"])(jnp.arange(3))
    assert_close(lanes, jnp.stack([python_loop(step, n, weights())["input"] for n in range(3)]))


def test_a_condition_sees_the_new_order_and_a_held_dict_gets_it():
    test, step = lambda d: next(iter(d.values())) < 10, REORDERINGS["sort, unread"]
    assert jc.while_loop(test, step, weights())["hidden"] == 12
    state = jc.State(held := weights())

    def rotate():
        first = next(iter(state.value))
        state.value[first] = state.value.pop(first) + 1

    jc.for_loop(rotate, length=4)
    assert list(held.items()) == [("hidden", 4), ("output", 6), ("input", 4)]


def test_orders_that_compute_the_same_need_no_branch():
    def has_branch(step):
        closed, _ = jc.make_jaxpr(lambda d: LOOPS["scan"](REORDERINGS[step], 3, d))(weights())
        return "cond" in map(jc.ir.kind, jc.ir.walk(closed))

    assert (has_branch("sort, unread"), has_branch("sort")) == (False, True)


def test_a_loop_refuses_orders_that_it_cannot_follow():
    counts = {key: jc.State(0) for key in KEYS}

    def count_first(d):
        counts[next(iter(d))].value += 1
        return rotated(d)

    with pytest.raises(jc.TraceContextError, match="which States"):
        LOOPS["scan"](count_first, 2, weights())
    assert not any(jc.get_values(counts).values())
    with pytest.raises(jc.TraceContextError, match="more than 32 orders"):
        LOOPS["scan"](
            lambda d: dict([*d.items()][1:] + [*d.items()][:1]), 40, dict.fromkeys(range(40), 1)
        )


@pytest.mark.parametrize("pred", [True, False])
def test_the_branch_that_is_taken_gives_the_order(pred):
    state = jc.State(weights())

    def rotate(d):
        state.value = rotated(state.value)
        return rotated(d)

    expected = rotated(weights()) if pred else weights()
    assert_same_items(jc.cond(jnp.bool_(pred), rotate, lambda d: d, weights()), expected)
    assert_same_items(state.value, expected)
