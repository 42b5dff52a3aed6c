import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import OURS, Counter, assert_close, counted, key_bits

XS = np.arange(3.0, dtype="f")
GRID = np.arange(6.0, dtype="f").reshape(2, 3)


def noise(rng):
    return jax.random.uniform(rng.split_key())


def all_differ(*arrays):
    values = np.concatenate([np.ravel(a) for a in arrays])
    return len(set(values.tolist())) == values.size


@pytest.mark.parametrize(
    ("in_axes", "out_axes"), [(0, 0), ((0, None), 1), ([-1, {"y": 1}], -1), ((None, 0), 0)]
)
def test_axes_of_arguments_mean_what_they_do_in_jax(in_axes, out_axes):
    f = lambda x, d: jnp.outer(x, d["y"]).sum(0)
    args = GRID, {"y": GRID + 1}
    assert_close(jc.vmap(f, in_axes, out_axes)(*args), jax.vmap(f, in_axes, out_axes)(*args))


def test_keywords_are_mapped_and_unmapped_arguments_are_the_same_objects():
    model, seen = Counter(), []
    others = model, collections.namedtuple("Held", "state")(model.total), {"k": 1}, "text", 3
    f = lambda *args, x: (seen.extend(args), x)[1]
    assert_close(jc.vmap(f, in_axes=None)(*others, x=XS), XS)
    assert all(a is b for a, b in zip(seen, others, strict=True))


def test_a_method_is_mapped_over_its_arrays_only():
    class Scale(Counter):
        @jc.vmap
        def times(self, x):
            return self.total.value * x

    assert_close(Scale(2.0).times(XS), 2 * XS)


def test_written_in_states_keep_their_axes_and_need_no_argument():
    rows, columns, out = jc.State(GRID.T), jc.State({"v": GRID}), jc.State(0.0)

    def f():
        columns.value["v"] += rows.value
        out.value = 2 * rows.value

    jc.vmap(f, in_states={0: rows, 1: [columns]}, out_states={-1: out})()
    assert_close((columns.value, out.value), ({"v": 2 * GRID}, 2 * GRID))


def test_a_constant_written_to_a_mapped_state_fills_its_lanes():
    a, b = jc.State(XS), jc.State(0.0)
    jc.vmap(lambda: jc.set_values([a, b], [1.0, 2.0]), in_states={"a": a}, out_states=b)()
    assert_close([a.value, b.value], [np.ones(3), np.full(3, 2.0)])


def test_a_shared_state_as_long_as_the_batch_stays_shared():
    shared = jc.State(XS)

    def f(x):
        shared.value += 1
        return shared.value * x

    assert_close((jc.vmap(f)(XS), shared.value), (np.outer(XS, XS + 1), XS + 1))


@pytest.mark.parametrize("inner", ["jit", "StatefulFunction", "scan", "cond", "checkpoint"])
def test_a_batched_write_to_a_shared_state_is_refused(inner):
    model, lanes = Counter(), jc.State(XS)

    def f():
        lanes.value += 1
        model.add(lanes.value)

    with pytest.raises(jc.BatchAxisError, match=r"'total'.*out_states"):
        jc.vmap(lambda: OURS[inner](f), in_states=lanes)()
    assert_close((model.total.value, lanes.value), (0.0, XS))


def test_a_reduction_over_lanes_may_be_written_to_a_shared_state():
    model = Counter()
    jc.vmap(lambda x: model.add(jax.lax.psum(x, "i")), axis_name="i")(XS)
    assert model.total.value == 3


def test_a_state_may_be_mapped_by_the_outer_vmap_and_shared_by_the_inner():
    per_row = jc.State(jnp.zeros(2))

    def row(xs):
        return jc.vmap(lambda x: setattr(per_row, "value", per_row.value + xs.sum()))(xs)

    jc.vmap(row, in_states=per_row)(GRID)
    assert_close(per_row.value, GRID.sum(1))


def test_six_deep_runs_the_body_once_and_every_lane_draws_its_own():
    rng = jc.RandomState(0)
    f = body = counted(lambda: noise(rng))
    for _ in range(6):
        f = jc.vmap(f, axis_size=2)
    f = jc.jit(f)
    assert all_differ(f(), f())
    assert (len(body.runs), rng.value.shape) == (1, ())


@pytest.mark.parametrize("inner", ["jit", "grad", "scan", "cond", "checkpoint"])
def test_lanes_steps_and_calls_all_draw_different_numbers(inner):
    rng = jc.RandomState(0)
    lanes = jc.vmap(lambda _: OURS[inner](lambda: jnp.stack([noise(rng), noise(rng)])))
    assert all_differ(jc.for_loop(lambda: lanes(XS), length=2), noise(rng))


def test_jit_changes_no_draw():
    def draws(outer, inner):
        rng = jc.RandomState(0)
        return outer(jc.vmap(inner(lambda _: noise(rng))))(XS), key_bits(rng.value)

    plain = lambda f: f
    assert_close(draws(jc.jit, jc.jit), draws(plain, plain))


def test_an_array_of_keys_is_mapped_like_any_state_and_folded_when_shared():
    keys = jax.random.split(jax.random.key(0), 3)
    rng = jc.RandomState(keys, name="rng")
    each = jc.vmap(lambda: noise(rng), in_states=rng)
    assert_close(each(), np.array([noise(jc.RandomState(key)) for key in keys]))
    assert all_differ(jc.vmap(each, axis_size=2)())
    assert rng.value.shape == (3,)
    with pytest.raises(ValueError, match=r"'rng'.*shape \(3,\)"):
        rng.split_key()


@pytest.mark.parametrize("inner", [lambda f: f, jc.jit])
def test_lanes_may_set_only_the_keys_in_rngs(inner):
    rng, seeds = jc.RandomState(0, name="rng"), np.array([4, 4, 5])

    @inner
    def f(seed):
        rng.set_key(jax.random.key(seed))
        return noise(rng)

    for call in (lambda: jc.vmap(f)(seeds), lambda: jc.vmap(lambda _: f(1))(seeds)):
        with pytest.raises(jc.BatchAxisError, match=r"'rng'.*rngs="):
            call()
    assert key_bits(rng.value) == key_bits(jax.random.key(0))
    expected = np.array([noise(jc.RandomState(seed)) for seed in seeds])
    assert_close(jc.vmap(f, rngs=rng)(seeds), expected)
    assert rng.value.shape == ()
    assert key_bits(rng.value) != key_bits(jax.random.key(0))


def test_track_states_sees_through_jit_and_vmap():
    w, h, rng, idle = jc.State(2.0), jc.State(XS), jc.RandomState(0), jc.State(XS)

    def f():
        h.value += w.value * noise(rng)

    with jc.track_states() as record:
        jc.jit(jc.vmap(f, in_states=[h, idle]))()
    assert (set(record.read_states), set(record.write_states)) == ({w, idle}, {h, rng})


def test_bad_axes_name_the_state_or_argument():
    s, scalar = jc.State(XS, name="s"), jc.State(0.0, name="scalar")
    rng, f = jc.RandomState(0, name="rng"), lambda *args: 0.0
    cases = [
        (lambda: jc.vmap(f, in_states={0: s, 1: s}), r"'s'.*two axes, 0 and 1"),
        (lambda: jc.vmap(f, in_states=s, out_states={1: s}), r"'s'.*two axes"),
        (lambda: jc.vmap(f, in_states=rng, rngs=rng), r"'rng'.*one place"),
        (lambda: jc.vmap(f, in_states=scalar)(), r"'scalar'.*no axis 0"),
        (lambda: jc.vmap(f, in_states=s)(GRID), r"\[0\] has size 2.*'s'.*size 3"),
        (lambda: jc.vmap(f, axis_size=2)(XS), "axis_size has size 2"),
        (lambda: jc.vmap(f)(Counter()), "nothing to map"),
    ]
    for call, message in cases:
        with pytest.raises(jc.BatchAxisError, match=message):
            call()
    with pytest.raises(ValueError, match="in_axes must be a prefix"):
        jc.vmap(f, (0, 0))(XS)
    with pytest.raises(TypeError, match="rngs takes RandomStates"):
        jc.vmap(f, rngs=s)


@pytest.mark.parametrize("batch_size", [None, 1, 2, 5, 9])
def test_map_gives_the_python_loop_for_any_batch_size(batch_size):
    w, model, rng = jc.State(2.0), Counter(), jc.RandomState(0)
    xs = np.arange(5.0, dtype="f")
    f = lambda x: (w.value * x["x"], noise(rng))
    ys, draws = jc.map(f, {"x": xs}, batch_size=batch_size)
    assert_close(ys, 2 * xs)
    assert all_differ(draws, noise(rng))
    assert_close(jc.map(model.add, xs, batch_size=batch_size), xs.cumsum())
    assert model.total.value == 10


def test_map_really_batches_and_takes_no_rows():
    closed, _ = jc.make_jaxpr(lambda xs: jc.map(jnp.sin, xs, batch_size=4))(np.ones(11, "f"))
    sines = [eqn.outvars[0].aval.shape for eqn in jc.ir.walk(closed) if jc.ir.kind(eqn) == "sin"]
    assert sines == [(4,), (3,)]
    assert jc.map(jnp.sin, np.ones((0, 2), "f"), batch_size=4).shape == (0, 2)
    with pytest.raises(ValueError, match="batch_size"):
        jc.map(jnp.sin, XS, batch_size=0)


@pytest.mark.parametrize("batch_size", [None, 2], ids=["vmap", "map"])
def test_lanes_reuse_no_key(batch_size):
    rng = jc.RandomState(0)
    draw = lambda x: x + jax.random.uniform(rng.split_key()) + jax.random.uniform(rng.split_key())
    f = jc.vmap(draw) if batch_size is None else lambda xs: jc.map(draw, xs, batch_size=2)
    name = "debug_key_reuse" if hasattr(jax, "debug_key_reuse") else "enable_key_reuse_checks"
    with getattr(jax, name)(True):
        assert len(set(jc.jit(f)(jnp.zeros(5)).tolist())) == 5


def test_an_equal_write_in_a_mapped_branch_is_told_the_cure():
    calls = jc.State(0)

    def count():
        calls.value += 1

    with pytest.raises(jc.BatchAxisError, match="move it out of the branch"):
        jc.vmap(lambda flag: jc.cond(flag, count, count))(jnp.array([True, False]))
