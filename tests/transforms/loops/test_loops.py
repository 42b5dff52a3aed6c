import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, assert_close, compilations, counted

XS = np.linspace(-1, 1, 23, dtype="f")

# Each runs a function of no arguments `n` times.
LOOPS = {
    "scan": lambda f, n: jc.scan(lambda c, _: (c, f()), None, length=n),
    "for_loop": lambda f, n: jc.for_loop(f, length=n),
    "checkpointed_for_loop": lambda f, n: jc.checkpointed_for_loop(f, length=n, base=2),
    "fori_loop": lambda f, n: jc.fori_loop(0, n, lambda i, _: (f(), None)[1], None),
    "while_loop": lambda f, n: jc.while_loop(lambda i: i < n, lambda i: (f(), i + 1)[1], 0),
    "bounded_while_loop": lambda f, n: jc.bounded_while_loop(
        lambda i: i < n, lambda i: (f(), i + 1)[1], 0, max_steps=5, base=2
    ),
}
every_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS.keys())


class Cell:
    def __init__(self):
        self.w, self.h = jc.State(jnp.float32(0.7)), jc.State(jnp.float32(0.1))

    def step(self, carry, x):
        self.h.value = jnp.tanh(self.w.value * self.h.value + x)
        return carry + self.h.value, {"y": self.h.value * carry}

    def results(self, loop):
        """The output, its gradient and the final state."""

        def loss():
            out = loop(self.step)
            return sum(jnp.sum(leaf**2) for leaf in jax.tree_util.tree_leaves(out)), out

        return jc.jit(jc.grad(loss, wrt=[self.w, self.h], has_aux=True))(), self.h.value


def plain_results(xs, reverse=False):
    """`Cell.results` of a scan, threaded by hand through plain JAX."""

    def loss(params):
        def step(both, x):
            h = jnp.tanh(params[0] * both[0] + x)
            return (h, both[1] + h), {"y": h * both[1]}

        (h, carry), ys = jax.lax.scan(step, (params[1], 1.0), xs, reverse=reverse)
        return carry**2 + jnp.sum(ys["y"] ** 2), ((carry, ys), h)

    grads, (out, h) = jax.jit(jax.grad(loss, has_aux=True))([jnp.float32(0.7), jnp.float32(0.1)])
    return (grads, out), h


@pytest.mark.parametrize(("reverse", "unroll"), [(False, 1), (True, 4), (False, True)])
def test_scan_matches_plain_jax(reverse, unroll):
    got = Cell().results(lambda step: jc.scan(step, 1.0, XS[:6], reverse=reverse, unroll=unroll))
    assert_close(got, plain_results(XS[:6], reverse))


@pytest.mark.parametrize(
    ("length", "base", "reverse"), [(0, 2, False), (1, 2, False), (9, 3, False), (23, 3, True)]
)
def test_checkpointed_scan_takes_any_length(length, base, reverse):
    xs = XS[:length]
    got = Cell().results(lambda step: jc.checkpointed_scan(step, 1.0, xs, None, reverse, base=base))
    assert_close(got, plain_results(xs, reverse), 1e-4)


def test_the_gradient_of_a_long_checkpointed_scan_needs_a_tenth_of_the_memory():
    def temporary_bytes(scan):
        w, h = jc.State(jnp.ones(256)), jc.State(jnp.ones(256))

        def step(carry, x):
            h.value = jnp.tanh(w.value * h.value + x)
            return carry + h.value.sum(), None

        gradient = jc.jit(jc.grad(lambda xs: scan(step, 0.0, xs)[0], wrt=w))
        analysis = gradient.lower(jnp.zeros(4096)).compile().memory_analysis()
        return analysis.temp_size_in_bytes

    if not (plain := temporary_bytes(jc.scan)):
        pytest.skip("XLA reports no temporary memory on this backend")
    assert 0 < temporary_bytes(jc.checkpointed_scan) < plain / 10


@pytest.mark.parametrize("length", [4096, 1000])
def test_a_checkpointed_scan_saves_a_tenth_of_the_values_for_its_gradient(length):
    def saved(scan):
        final = lambda h: scan(lambda h, _: (jnp.tanh(h), None), h, length=length)[0]
        pullback = jax.eval_shape(lambda h: jax.vjp(final, h)[1], jnp.ones(8))
        return sum(leaf.size for leaf in jax.tree_util.tree_leaves(pullback))

    assert 0 < saved(jc.checkpointed_scan) < saved(jc.scan) / 10


@pytest.mark.parametrize("loop", [jc.for_loop, functools.partial(jc.checkpointed_for_loop, base=2)])
def test_for_loop_takes_several_xs_and_stacks(loop):
    model, xs = Counter(), XS[:5]
    ys = loop(lambda a, b: (model.add(a * b["k"]), a), xs, {"k": xs}, reverse=True)
    assert_close(ys, ((xs**2)[::-1].cumsum()[::-1], xs))


@every_loop
@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize("context", [jax.checking_leaks, jax.disable_jit])
def test_a_python_scalar_is_promoted_as_lax_scan_does(loop, steps, context):
    count, half = jc.State(0), jnp.float16(0.5)
    expected, _ = jax.lax.scan(lambda c, _: (c + half, None), 0, None, steps)
    with context():
        loop(lambda: setattr(count, "value", count.value + half), steps)
    assert count.value == expected
    assert steps == 0 or count.value.dtype == expected.dtype


def test_promotion_follows_a_chain_through_states_and_the_carry():
    a, b = jc.State(0), jc.State(0)

    def step(carry, _):
        new, b.value, a.value = b.value + carry, a.value, a.value + jnp.float32(0.5)
        return new, None

    assert (jc.scan(step, 0, length=4)[0], a.value, b.value) == (1.5, 2, 1.5)


@every_loop
@pytest.mark.parametrize(
    ("new", "shown"),
    [
        (lambda v: jnp.zeros(3), r"float32\[3\]"),
        (lambda v: v.astype(jnp.int32), r"int32\[2\]"),
        (lambda v: {"v": v}, r"\{'v': float32\[2\]\}"),
    ],
)
def test_a_state_that_changes_type_is_named_with_both_types(loop, new, shown):
    count, h = jc.State(0), jc.State(first := jnp.zeros(2), name="h")

    def f():
        count.value += 0.5
        h.value = new(h.value)

    with pytest.raises(TypeError, match=rf"'h'.* is float32\[2\] before .* {shown} after"):
        loop(f, 2)
    assert h.value is first
    assert type(count.value) is int


@every_loop
def test_a_static_state_may_change_in_a_loop_only_if_it_changes_back(loop):
    flag, model = jc.StaticState(True, name="flag"), Counter()

    def briefly():
        flag.value = False
        model.add(1.0 if flag.value else 2.0)
        flag.value = True

    loop(briefly, 2)
    with pytest.raises(TypeError, match=r"'flag'.* is True before .* False after"):
        loop(lambda: setattr(flag, "value", False), 2)
    assert (flag.value, model.total.value) == (True, 4)


def test_only_written_states_are_carried():
    cell = Cell()
    closed, _ = jc.make_jaxpr(lambda: jc.scan(cell.step, 1.0, XS))()
    (eqn,) = (eqn for eqn in jc.ir.walk(closed) if jc.ir.kind(eqn) == "scan")
    layout = jc.ir.scan_layout(eqn)
    assert (layout.num_consts, layout.num_carry) == (1, 2)


def test_a_second_un_jitted_call_traces_and_compiles_nothing():
    cell, model = Cell(), Counter()
    add = counted(model.add)
    body, going = lambda i, x: add(x), lambda x: x < 0

    def run():
        jc.scan(cell.step, 1.0, XS)
        jc.grad(lambda: jc.checkpointed_scan(cell.step, 1.0, XS)[0], wrt=cell.w)()
        jc.for_loop(model.jitted_add, XS)
        jc.map(jnp.sin, XS, batch_size=4)
        jc.fori_loop(0, 3, body, jnp.float32(1))
        jc.while_loop(going, add, jnp.float32(1))
        jc.bounded_while_loop(going, add, jnp.float32(1), max_steps=3)
        jc.cond(True, add, model.add, jnp.float32(1))
        jc.switch(1, [add, model.add], jnp.float32(1))

    with compilations() as first:
        run()
    cell.w.value, runs = jnp.float32(0.3), len(add.runs)
    with compilations() as second:
        run()
    assert first
    assert (second, len(add.runs)) == ([], runs)


@pytest.mark.parametrize("wrap", [lambda f: f, jc.jit])
@pytest.mark.parametrize(("lower", "upper"), [(2, 5), (5, 2), (np.int8(1), 4), (1, np.uint8(4))])
def test_fori_loop_with_known_and_traced_bounds(wrap, lower, upper):
    model = Counter()
    run = wrap(lambda a, b: jc.fori_loop(a, b, lambda i, x: x + model.add(i), 0))
    assert run(lower, upper) == np.cumsum(range(lower, upper)).sum()
    assert model.total.value == sum(range(lower, upper))


def test_fori_loop_between_known_bounds_has_a_gradient():
    w = jc.State(2.0)
    assert (
        jc.grad(lambda: jc.fori_loop(0, 3, lambda i, x: x * w.value, 1.0, unroll=2), wrt=w)() == 12
    )


@pytest.mark.parametrize(
    "loop", [jc.while_loop, functools.partial(jc.bounded_while_loop, max_steps=9)]
)
def test_a_while_condition_reads_states_and_may_not_write_them(loop):
    model = Counter()
    assert loop(lambda _: model.total.value < 3, lambda n: (model.add(1.0), n + 1)[1], 0) == 3
    with pytest.raises(jc.TraceContextError, match=r"'total'.*condition"):
        loop(lambda _: model.add(1.0) < 9, lambda n: n + 1, 0)
    with pytest.raises(TypeError, match=r"one boolean.*int32\[\]"):
        loop(lambda n: n, lambda n: n - 1, 1)
    assert model.total.value == 3


@pytest.mark.parametrize(("max_steps", "base"), [(0, 2), (1, 2), (5, 2), (100, 16)])
@pytest.mark.parametrize("context", [contextlib.nullcontext, jax.disable_jit])
def test_bounded_while_loop_matches_python_and_has_a_gradient(max_steps, base, context):
    w, model = jc.State(jnp.float32(1.5)), Counter()
    steps = min(max_steps, 6)  # 1.5 ** 6 is the first power over 10.

    def grow():
        body = lambda x: (model.add(1.0), x * w.value)[1]
        return jc.bounded_while_loop(lambda x: x < 10, body, 1.0, max_steps=max_steps, base=base)

    with context():
        assert_close(jc.value_and_grad(grow, wrt=w)(), (1.5**steps, steps * 1.5 ** (steps - 1)))
    assert model.total.value == steps


def test_lanes_of_a_bounded_while_loop_stop_on_their_own():
    steps = jc.State(jnp.zeros(3))

    def halve(x):
        steps.value += 1
        return x / 2

    shrink = lambda x: jc.bounded_while_loop(lambda x: x > 1, halve, x, max_steps=7, base=2)
    slopes = jc.vmap(jc.grad(shrink), in_states=steps)(jnp.array([0.5, 6.0, 1000.0]))
    assert_close((slopes, steps.value), (np.array([1, 1 / 8, 1 / 128]), np.array([0, 3, 7])))


@every_loop
def test_disable_jit_gives_the_body_real_values(loop):
    model, seen = Counter(), []
    with jax.disable_jit():
        loop(lambda: seen.append(float(model.add(1.0))), 3)
    assert seen == [1, 2, 3]


@pytest.mark.parametrize("context", [contextlib.nullcontext, jax.disable_jit])
def test_outputs_from_before_a_promotion_are_stacked_with_the_rest(context):
    state = jc.State(0)

    def step(x):
        before, state.value = state.value, state.value + x
        return before

    with context():
        assert jc.for_loop(step, np.array([1, 0.5], "f"), reverse=True).tolist() == [0.5, 0]


def test_bad_input_changes_nothing():
    model = Counter()
    step = lambda c, x: (c, model.add(1.0))
    cases = [
        (ValueError, "one number of steps", lambda: jc.scan(step, 0, (XS, XS[1:]))),
        (ValueError, "one number of steps", lambda: jc.scan(step, 0, XS, length=2)),
        (ValueError, "one number of steps", lambda: jc.scan(step, 0, 1.0)),
        (ValueError, "one number of steps", lambda: jc.scan(step, 0, length=-1)),
        (ValueError, "one number of steps", lambda: jc.for_loop(model.add)),
        (TypeError, "pair.*for_loop", lambda: jc.scan(lambda c, x: model.add(x), 0.0, XS)),
        (TypeError, "Close over States", lambda: jc.scan(step, model, XS)),
        (TypeError, r"carry.*float32\[23\]", lambda: jc.scan(lambda c, x: (XS, x), 0.0, XS)),
        (TypeError, "needs a callable", lambda: jc.while_loop(True, model.add, 0.0)),
        (TypeError, "must be integers", lambda: jc.fori_loop(0, 2.5, step, 0)),
        (TypeError, "pbar must be", lambda: jc.scan(step, 0, XS, pbar=10)),
        (ValueError, "base must be", lambda: jc.checkpointed_scan(step, 0, XS, base=1)),
        (ValueError, "max_steps", lambda: jc.bounded_while_loop(bool, abs, 0, max_steps=-1)),
    ]
    for error, message, call in cases:
        with pytest.raises(error, match=message):
            call()
    assert model.total.value == 0
