import functools
import inspect
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat._transforms.jit import executable
from tests.helpers import Counter, assert_close, compilations, counted, key_bits


def test_reads_and_writes_match_eager_python():
    def run(wrap):
        w, total, rng = jc.State(jnp.arange(3.0)), jc.State(jnp.zeros(3)), jc.RandomState(0)

        @wrap
        def step(x, *, bias):
            total.value += w.value * x + bias["b"] + jax.random.normal(rng.split_key(), (3,))
            return total.value.sum(), None

        outs = [step(float(i), bias={"b": 1.0}) for i in range(3)]
        w.value = -w.value
        return outs, step(1.0, bias={"b": 0.0}), total.value, key_bits(rng.value)

    assert_close(run(jc.jit), run(lambda f: f))
    with jax.disable_jit():
        assert_close(run(jc.jit), run(lambda f: f))


def test_warm_calls_stay_on_the_fast_path():
    model, flag, zeros = Counter(), jc.StaticState(True), jnp.zeros(2)
    a, b = jc.State(zeros), jc.State(zeros)
    closure = jc.jit(lambda x: model.add(x.sum() * flag.value))
    static = jc.jit(lambda n, x, model: model.add(x.sum() * n), static_argnums=0)
    donating = jc.jit(lambda: jc.set_values([a, b], [a.value + 1, b.value + 2]), donate_states=True)
    one, two, three = jnp.float32(1), jnp.ones(2), jnp.ones(3)

    def calls():
        for flag.value in (True, False):
            closure(two), closure(three), static(1, two, model), static(n=2, x=three, model=model)
        model.jitted_add(one), model.jitted_add(one), donating()

    for _ in range(3):
        calls()
    called = set()
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code.co_name))
    try:
        closure(two), closure(three), model.jitted_add(one), donating()
        static(n=2, x=three, model=model)
    finally:
        sys.setprofile(None)
    assert "jitted" in called
    assert not called & {"call", "cache_miss"}


def test_a_nested_call_is_the_equation_that_jax_would_make():
    def step(x):
        return x * np.arange(3.0)

    ours, _ = jc.make_jaxpr(lambda x: jc.jit(step)(x))(1.0)
    assert str(ours) == str(jax.make_jaxpr(lambda x: jax.jit(step)(x))(1.0))


def test_a_state_that_is_only_read_keeps_its_array():
    w = jc.State(array := jnp.ones(3))
    jc.jit(lambda: w.value * 2, donate_states=True)()
    assert w.value is array
    assert not array.is_deleted()


def test_it_looks_like_the_function_and_works_as_a_decorator_with_options():
    @jc.jit(static_argnames="n")
    def repeat(x, n=2):
        """Tile."""
        return jnp.tile(x, n)

    assert (repeat.__name__, repeat.__doc__) == ("repeat", "Tile.")
    assert list(inspect.signature(repeat).parameters) == ["x", "n"]
    x = jnp.ones(1)
    assert [len(y) for _ in range(2) for y in (repeat(x), repeat(x, 3), repeat(x, n=4))] == [
        2,
        3,
        4,
    ] * 2


def test_static_argnums_may_count_from_the_end():
    f = jc.jit(lambda *args: jnp.zeros(args[-1]), static_argnums=-1)
    assert [len(f(*args)) for args in [(1.0, 2), (3,), (1.0, 1.0, 2)] * 2] == [2, 3, 2] * 2


def test_states_and_models_go_by_reference_wherever_they_are_passed():
    f = jc.jit(lambda x, to: jax.tree_util.tree_leaves(to)[0].add(x))
    bump = jc.jit(lambda state: setattr(state, "value", state.value + 1))
    a, b = Counter(), Counter()
    for model in (a, b, a):
        f(1.0, model)
        f(1.0, to=model)
        f(1.0, {"m": model})
        bump(model.total)
    assert (a.total.value, b.total.value) == (8, 4)


def test_a_model_that_takes_no_weak_reference_works():
    f = jc.jit(lambda model: model.w.value)
    assert [f(types.SimpleNamespace(w=jc.State(k))) for k in range(3)] == [0, 1, 2]


def test_one_position_may_take_an_array_and_then_a_model():
    f = jc.jit(lambda x: x.total.value if isinstance(x, Counter) else x)
    assert [f(x) for x in (1.0, Counter(2), 3.0, Counter(4), 5.0)] == [1, 2, 3, 4, 5]


def test_clear_cache_lets_in_what_no_guard_sees(tmp_path):
    (file := tmp_path / "gain").write_text("1")
    f = jc.jit(lambda: int(file.read_text()))
    assert f() == 1
    file.write_text("2")
    f.clear_cache()
    assert f() == 2


def test_disable_jit_gives_real_values_and_keeps_the_laws():
    model = Counter()

    @jc.jit
    def f(x):
        if model.add(x.astype(jnp.float32)) > 2:
            raise OverflowError

    with jax.disable_jit():
        f(2)
        with pytest.raises(OverflowError):
            f(1)
    assert model.total.value == 2


def test_a_warm_function_obeys_disable_jit():
    body = counted(Counter().add)
    f = jc.jit(body)
    f(1.0)
    with jax.disable_jit():
        assert [f(1.0), f(1.0), len(body.runs)] == [2, 3, 3]


def test_a_nested_call_may_be_evaluated_at_trace_time():
    double = jc.jit(lambda n: n * np.array([2]))

    def f():
        with jax.ensure_compile_time_eval():
            size = int(double(2)[0])
        return jnp.zeros(size)

    assert jc.jit(f)().shape == (4,)


@pytest.mark.parametrize("option", [{"donate_argnums": 2}, {"donate_argnames": "x"}])
def test_donated_arguments_by_number_and_name(option):
    f = jc.jit(lambda model, n, x, y: (x + n, y + model.add(1.0)), static_argnums=1, **option)
    model = Counter()
    for by_name in (False, True, False):
        x, y = jnp.ones(4), jnp.ones(4)
        f(model, 1, x=x, y=y) if by_name else f(model, 1, x, y)
        assert (x.is_deleted(), y.is_deleted()) == (True, False)


def test_compiler_options_work_or_are_refused():
    options = {"compiler_options": {"no_such_flag": True}}
    error = jc.JaxRuntimeError if jc.features.compiler_options else jc.UnsupportedFeatureError
    with pytest.raises(error, match=r"no_such_flag|compiler_options"):
        jc.jit(lambda: 1.0, **options)()


def test_debug_nans_finds_the_nan_and_keeps_the_state():
    model = Counter()
    f = jc.jit(lambda x: model.add(jnp.log(x)))
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        f(-1.0)
    assert model.total.value == 0


def test_lowering_changes_nothing_and_the_compiled_function_writes():
    model = Counter()
    f = jc.jit(lambda x, n: model.add(x.sum() * n), static_argnums=1)
    lowered = f.lower(jax.ShapeDtypeStruct((2,), jnp.float32), 3)
    compiled, x = lowered.compile(), jnp.ones(2)
    assert "reduce" in lowered.as_text()
    assert compiled.as_text()
    assert model.total.value == 0
    with compilations() as again:
        outs = [compiled(x), compiled(x, 3)]
    assert (outs, model.total.value, again) == ([6, 12], 12, [])
    with pytest.raises(ValueError, match="static values"):
        compiled(x, 4)


def test_a_method_can_be_lowered():
    model = Counter()
    compiled = model.jitted_add.lower(model, 1.0).compile()
    assert [compiled(model, 1.0), compiled(model, 1.0)] == [1, 2]
    assert (compiled(Counter(10), 1.0), model.total.value) == (11, 2)
    with pytest.raises(TypeError, match="Lower it again"):
        compiled(types.SimpleNamespace(total=model.total), 1.0)


def test_a_compiled_function_never_runs_on_states_that_it_does_not_fit():
    model, flag = types.SimpleNamespace(w=jc.State(300.0, name="w")), jc.StaticState(1, name="flag")
    compiled = jc.jit(lambda: model.w.value * jnp.float16(300) * flag.value).lower().compile()
    model.w.value = jnp.float32(300)
    assert compiled() == 90000
    flag.value = 2
    with pytest.raises(TypeError, match=r"'flag'.* is 1 when .* and 2 now"):
        compiled()
    flag.value, model.w.value = 1, jnp.ones(2)
    with pytest.raises(TypeError, match=r"'w'.*float32\[\].*float32\[2\]"):
        compiled()
    model.w = jc.State(300.0)
    assert compiled() == np.inf  # A weak type, as when it was lowered.


def generator(x):
    yield x


@pytest.mark.parametrize("wrap", [jc.jit, jc.make_jaxpr, jc.StatefulFunction, jc.checkpoint])
@pytest.mark.parametrize(
    ("fun", "options", "args", "error", "message"),
    [
        (3, {}, (), TypeError, "needs a callable.*int"),
        (generator, {}, (1.0,), TypeError, "generator"),
        (functools.partial(generator, 1), {}, (), TypeError, "generator"),
        (lambda x: generator(x), {}, (1.0,), TypeError, "returned.*generator"),
        (lambda x: x, {"static_argnums": 0}, ([1],), TypeError, "argument 0 must be hashable"),
        (lambda x: x, {"static_argnums": 0}, (np.ones(1),), TypeError, "hashable"),
        (lambda x: x, {"static_argnums": 1}, (1.0,), ValueError, "has 1.*out of range"),
        (lambda x: x, {"static_argnums": -2}, (1.0,), ValueError, "out of range"),
        (lambda *x: x, {"static_argnums": 1}, (1.0,), ValueError, "out of range"),
        (lambda x: x, {"static_argnums": "x"}, (1.0,), TypeError, "must be one int"),
        (lambda x: x, {"static_argnames": "y"}, (1.0,), ValueError, "'y'.*no such"),
        (lambda x: x, {}, ({"act": "relu"},), TypeError, r"\['act'\] has type str.*static"),
        (lambda x: x, {}, (np.array(["a"]),), TypeError, "ndarray"),
        (lambda x: x, {}, (Counter(),), TypeError, "returned.*Counter"),
    ],
)
def test_bad_input_names_its_cause(wrap, fun, options, args, error, message):
    with pytest.raises(error, match=message) as caught:
        wrap(fun, **options)(*args)
    assert isinstance(caught.value, jc.JaxCompatError)


def test_bad_input_to_a_warm_function_names_its_cause():
    model = Counter()
    f = jc.jit(lambda x, n: model.add(x * n), static_argnums=1)
    f(1.0, 1)
    with pytest.raises(jc.JaxCompatError, match="type str"):
        f("one", 1)
    with pytest.raises(jc.JaxCompatError, match="hashable"):
        f(1.0, [1])
    assert model.total.value == 1
    model.total.value = "one"
    with pytest.raises(jc.JaxCompatError, match=r"'total'.*str"):
        f(1.0, 1)


def test_bad_options_are_refused_at_once():
    with pytest.raises(TypeError, match="no option 'static_args'"):
        jc.jit(abs, static_args=0)
    with pytest.raises(ValueError, match="both static and donated"):
        jc.jit(lambda x: x, static_argnums=0, donate_argnames="x")
    with pytest.raises(ValueError, match="donate_argnums has 3"):
        jc.jit(lambda x: x, donate_argnums=3)


def test_an_inlined_function_may_return_the_value_that_it_writes():
    model = Counter()
    assert jc.jit(lambda x: jc.jit(model.add, inline=True)(x) * 2)(3.0) == 6
    assert model.total.value == 3


def test_a_warm_call_on_more_states_than_are_written_out(monkeypatch):
    monkeypatch.setattr(executable, "_MOST_WRITTEN_OUT", 1)
    gain, total = jc.State(jnp.float32(2)), jc.State(jnp.float32(0))
    step = jc.jit(lambda x: setattr(total, "value", total.value + gain.value * x))
    step(1.0), step(1.0), step(1.0)
    assert (gain.value, total.value) == (2, 6)
