"""Equal programs compile once, and programs that differ in anything never share."""

import dataclasses
import functools
import gc
import itertools
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jax.experimental import io_callback

import jaxcompat as jc
from jaxcompat._transforms import sharing
from tests.helpers import Scale, assert_close, compilations

X = jnp.array([0.5, -1.0, 2.0, 0.25])


class Neuron(Scale):
    def __init__(self, w):
        super().__init__(w)
        self.v = jc.State(jnp.float32(0))

    def plain(self, x):
        jc.jit_error_if(x > 99, "too large")
        self.v.value += jax.nn.relu(self(x)).sum()
        return self.v.value

    step = jc.jit(plain)


def test_twenty_instances_cost_one_compilation_for_each_signature():
    neurons, twins = ([Neuron(w) for w in range(20)] for _ in range(2))
    inputs = [X, X[:2], X, X[:2]]
    with compilations() as compiled:
        got = [neuron.step(x) for x in inputs for neuron in neurons]
    assert len(compiled) == 2
    assert_close(got, [twin.plain(x) for x in inputs for twin in twins])


@pytest.mark.parametrize(
    "run",
    [
        lambda model: jc.for_loop(lambda x: jax.nn.relu(model(x)), X),
        lambda model: jc.checkpoint(lambda x: jax.nn.relu(model(x)))(X),
        lambda model: jc.grad(jc.checkpoint(lambda x: jax.nn.relu(model(x)).sum()))(X),
    ],
    ids=["for_loop", "checkpoint", "grad of checkpoint"],
)
def test_fresh_closures_compile_nothing_more(run):
    models = [Scale(w) for w in range(1, 21)]
    first = np.asarray(run(models[0]))
    with compilations() as compiled:
        got = list(map(run, models[1:]))
    assert compiled == []
    assert_close(got, [first * w for w in range(2, 21)])


def with_slope(slope, kind):
    f = kind(lambda x: x)
    if kind is jax.custom_jvp:
        f.defjvp(lambda xs, ts: (f(*xs), slope * ts[0]))
    else:
        f.defvjp(lambda x: (x, None), lambda _, g: (slope * g,))
    return f


def logging_to(log, entry):
    return lambda x: (jax.debug.callback(lambda: log.append(entry)), x)[1]


# Each makes a fresh function from a number, and a list that it may write to.
PARTS = {
    "literal": lambda n, log: lambda x: x * float(n),
    "zero's sign": lambda n, log: lambda x: x + jnp.copysign(1.0, [0.0, -0.0][n]),
    "NumPy constant": lambda n, log: lambda x: x + np.arange(4.0, dtype="float32") * n,
    "JAX constant": lambda n, log: lambda x, table=X * n: x + table,
    "parameter": lambda n, log: lambda x: jax.lax.cumsum(x, reverse=bool(n)),
    "inner literal": lambda n, log: jax.jit(lambda x: x + n),
    "jvp": lambda n, log: with_slope(n + 2.0, jax.custom_jvp),
    "vjp": lambda n, log: with_slope(n + 2.0, jax.custom_vjp),
    "callback": lambda n, log: logging_to(log, n),
    "operand order": lambda n, log: lambda x: jnp.subtract(*[x, jnp.sin(x)][:: 1 - 2 * n]),
}


@pytest.mark.filterwarnings("ignore:It looks like `register_random`")
@settings(
    max_examples=10,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(st.sampled_from(sorted(PARTS)), min_size=1, max_size=2),
    st.sampled_from([jc.jit, jc.checkpoint]),
)
def test_programs_that_differ_in_one_part_do_not_share(names, transform):
    check_against_plain_jax(names, transform)


@pytest.mark.parametrize("name", PARTS)
def test_each_kind_of_difference(name):
    check_against_plain_jax([name], jc.jit)


def check_against_plain_jax(names, transform):
    def observe(numbers, wrap):
        log = []
        parts = [PARTS[name](n, log) for name, n in zip(names, numbers, strict=True)]
        f = wrap(lambda x: sum(jnp.sum(part(x) * X) for part in parts))
        value = f(X)
        jax.effects_barrier()
        return value, sorted(log), jax.grad(f)(X)

    for numbers in itertools.product([0, 1], repeat=len(names)):
        assert_close(observe(numbers, transform), observe(numbers, lambda f: f))


def test_an_edit_to_a_numpy_constant_is_seen_by_a_new_trace():
    class Table:
        rows = np.ones(4, "float32")

        def add(self, x):
            return x + self.rows

    table = Table()
    for value in (1, 2):
        table.rows[:] = value
        assert_close(jc.checkpoint(lambda x: table.add(x))(X), X + value)
        assert_close(jc.checkpoint(table.add)(X), X + value)


@pytest.mark.parametrize("inner", [lambda f: f, jax.jit, jc.jit], ids=["plain", "bare jit", "jit"])
@pytest.mark.parametrize("shape", [(), (3,), (20_000,)], ids=str)
@pytest.mark.parametrize("library", [np, jnp], ids=["edited", "deleted"])
def test_what_happens_to_one_programs_constant_does_not_reach_another(library, shape, inner):
    tables = [library.full(shape, 7.0, "float32") for _ in range(2)]
    f, g = (jc.jit(inner(lambda x, table=table: (x * table).max())) for table in tables)
    f(1.0), g(1.0), jax.vmap(f)(X), jax.vmap(g)(X)
    tables[0].fill(5) if library is np else tables[0].delete()
    assert jax.grad(g)(1.0) == pytest.approx(7, rel=1e-3)


@pytest.mark.parametrize("library", [np, jnp])
def test_equal_small_constants_still_share(library):
    f, g = (jc.jit(lambda x, table=library.arange(4.0) * 1: x * table) for _ in range(2))
    f(X)
    with compilations() as compiled:
        g(X)
    assert not compiled


def flat(top, order):
    """Its derivatives are zero below this order, which has `top`."""
    if not order:
        return lambda x: top + 0 * x
    f, below = jax.custom_jvp(lambda x: 0 * x), flat(top, order - 1)
    f.defjvp(lambda xs, ts: (f(*xs), below(*xs) * ts[0]))
    return f


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def counting_down(top, order, x):
    return 0 * x + (0 if order else top)


counting_down.defjvp(
    lambda top, n, xs, ts: (counting_down(top, n, *xs), counting_down(top, n - 1, *xs) * ts[0])
)


@pytest.mark.parametrize("make", [flat, lambda top, n: lambda x: counting_down(top, n, x)])
def test_rules_that_differ_only_in_a_high_derivative_do_not_share(make):
    for top in (1.0, 2.0):
        f = jc.jit(lambda x, f=make(top, 4): f(x))
        assert jax.grad(jax.grad(jax.grad(jax.grad(f))))(1.0) == top


def test_a_rule_with_no_further_rule_inside_is_shared():
    spike = jax.custom_jvp(lambda x: x)
    spike.defjvp(lambda xs, ts: (xs[0], 2 * ts[0]))
    run = lambda: jc.grad(jc.checkpoint(lambda x: spike(x)))(1.0)
    assert run() == 2
    with compilations() as compiled:
        assert run() == 2
    assert not compiled


def test_callbacks_that_count_in_their_own_closures():
    def count():
        calls = 0

        def bump():
            nonlocal calls
            calls += 1

        return jc.jit(lambda: io_callback(bump, None)), lambda: calls

    (first, first_calls), (second, second_calls) = count(), count()
    first.lower(), second(), second(), first()
    assert (first_calls(), second_calls()) == (1, 2)


def test_options_and_settings_are_part_of_a_program():
    def step(**options):
        state = jc.State(X + 1)
        old = state.value.unsafe_buffer_pointer()
        out = jc.jit(lambda: setattr(state, "value", state.value * 2) or X / 3, **options)()
        return options.keys() == {
            "donate_states"
        } and state.value.unsafe_buffer_pointer() == old, out.sharding

    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    spread = jax.sharding.NamedSharding(mesh, jc.sharding.P("i"))
    assert [step(donate_states=flag)[0] for flag in (False, True, False)] == [False, True, False]
    assert step(out_shardings=spread)[1].is_equivalent_to(spread, 1)
    for flag in (False, True):
        with jc.enable_x64(flag):
            assert jc.jit(lambda: jnp.ones(()))().dtype.itemsize == 4 * (1 + flag)
    assert [type(*jc.jit(lambda key=key: {key: X})()) for key in (1, True)] == [int, bool]


def test_states_that_trade_roles_do_not_share():
    a, b = jc.State(jnp.float32(1)), jc.State(jnp.float32(2))

    def add_into(target):
        target.value = a.value + b.value

    jc.jit(lambda: add_into(a))(), jc.jit(lambda: add_into(b))()
    assert (a.value, b.value) == (3, 5)


@pytest.mark.skipif(jax.__version__ == "0.7.0", reason="This JAX itself keeps every callback.")
def test_no_model_is_kept_alive_by_a_callback():
    class Logged(Scale):
        def run(self, x):
            jax.debug.callback(self.log, x)
            return self(x)

        def log(self, x):
            pass

    model = Logged(2)
    jc.jit(lambda x, model=model: model.run(x))(X)
    reference = weakref.ref(model)
    del model
    for _ in range(3):
        gc.collect()
    assert reference() is None


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(sharing, "MOST_ENTRIES", 3)
    monkeypatch.setattr(sharing, "MOST_BYTES", 1000)
    for n in range(5):
        jc.jit(lambda x, n=n: x + n).lower(X)
    assert len(sharing._entries) == 3
    tables = [np.full(150, n, "float32") for n in range(3)]  # 600 bytes each
    for table in tables:
        jc.jit(lambda i, table=table: jnp.take(table, i)).lower(0)
    assert len(sharing._entries) == 1


def warm(f, monkeypatch):
    """Whether `f()` ran with no look at the cache of programs."""
    with monkeypatch.context() as patch:
        looks = []
        original = jc._tracing.program_cache.ProgramCache.program
        spy = lambda *args, **kwargs: looks.append(None) or original(*args, **kwargs)
        patch.setattr(jc._tracing.program_cache.ProgramCache, "program", spy)
        f()
    return not looks


def test_states_inside_pytrees_take_the_warm_path_and_are_told_apart(monkeypatch):
    a, b = jc.State(jnp.float32(1)), jc.State(jnp.float32(10))
    f = jc.jit(lambda p: jnp.stack([x.value if isinstance(x, jc.State) else x or -1 for x in p]))
    calls = [([a, b], [1, 10]), ([b, a], [10, 1]), ([a, None], [1, -1]), ([None, a], [-1, 1])]
    for arg, expected in calls * 2:
        assert f(arg).tolist() == f(arg).tolist() == expected
        assert warm(lambda arg=arg: f(arg), monkeypatch)


def test_track_states_takes_the_warm_path(monkeypatch):
    neuron = Neuron(1)
    neuron.step(X)
    with jc.track_states() as record:
        assert warm(lambda: neuron.step(X), monkeypatch)
    assert record.states == (neuron.v, neuron.w)
    assert (record.read_states, record.write_states) == ((neuron.w,), (neuron.v,))


def test_alternating_calls_stay_right_and_become_warm_again(monkeypatch):
    model = Scale(2)
    f = jc.jit(model)
    for x in [X, X[:2]] * 5:
        assert_close(f(x), 2 * x)
    assert warm(lambda: (f(X), f(X[:2])), monkeypatch)
    for w in [jnp.float32(3), X] * 5 + [X] * 12:
        model.w.value = w
        assert_close(f(X), w * X)
    assert warm(lambda: f(X), monkeypatch)


def test_a_pytree_of_states_may_be_passed_by_name_or_given_shardings():
    params = {"a": jc.State(jnp.float32(2)), "b": [jc.State(jnp.float32(3))]}
    f = lambda params, x: params["a"].value * x + params["b"][0].value
    by_name, placed = jc.jit(f), jc.jit(f, in_shardings=({"a": None, "b": [None]}, None))
    compiled = placed.lower(params, X).compile()
    for _ in range(2):
        results = [by_name(params=params, x=X), placed(params, X), compiled(params, X)]
        assert_close(results, [2 * X + 3] * 3)


def test_callbacks_that_are_equal_objects_do_not_share():
    @dataclasses.dataclass
    class Log:
        lines: list

        def __call__(self, x):
            self.lines.append(int(x))

    logs = Log([]), Log([])
    first, second = (jc.jit(lambda x, log=log: jax.debug.callback(log, x)) for log in logs)
    first.lower(0), second(2), first(1)
    assert logs == (Log([1]), Log([2]))
