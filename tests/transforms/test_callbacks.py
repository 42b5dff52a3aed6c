"""`jit_error_if` and `ProgressBar`."""

import io
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, apart, assert_close, compilations

XS = np.arange(10.0, dtype="f")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        jc.jit,
        jc.StatefulFunction,
        jc.grad,
        lambda f: jc.grad(jc.jit(f)),
        lambda f: jc.jit(jc.grad(f)),
        lambda f: lambda x: jc.for_loop(f, jnp.array([x])),
    ],
)
def test_a_failed_check_raises_and_leaves_the_states(wrap):
    model = Counter()

    def f(x):
        jc.jit_error_if(x < 0, "x is {:.1f}", x)
        return model.add(x)

    checked = wrap(f)
    checked(1.0)
    with pytest.raises(jc.CheckError, match=r"x is -2\.0"):
        checked(-2.0)
    checked(1.0)
    assert model.total.value == 2


@pytest.mark.parametrize(
    "loop",
    [
        lambda f, x: jc.for_loop(lambda: jc.for_loop(lambda: f(x), length=2), length=2).sum(),
        lambda f, x: jc.fori_loop(0, 3, lambda i, x: f(x), x),
        lambda f, x: jc.map(f, x * XS, batch_size=5).sum(),
        lambda f, x: jc.checkpointed_scan(lambda x, _: (f(x), x), x, length=4, base=2)[0],
        lambda f, x: jc.bounded_while_loop(lambda x: x < 9, f, x, max_steps=4, base=2),
    ],
)
def test_a_check_in_a_loop_survives_grad(loop):
    def f(x):
        jc.jit_error_if(x < 0, "negative")
        return 2 * x

    slope = jc.jit(jc.grad(lambda x: loop(f, x)))
    with jax.checking_leaks():
        assert slope(1.0) == jax.grad(lambda x: loop(lambda x: 2 * x, x))(1.0)
    with pytest.raises(jc.CheckError, match="negative"):
        slope(-1.0)


@pytest.mark.parametrize("wrap", [jc.jit, jc.StatefulFunction, jc.checkpoint])
def test_a_loop_with_a_callback_is_no_leak_and_hides_none(wrap):
    def step(x, _):
        jax.debug.callback(lambda x: None, x)
        return x * x, None

    power = wrap(lambda x: jc.scan(step, x, length=2)[0])

    def reports_a_leak(grad, f):
        kept = []
        try:
            grad(lambda x: (kept.append(x), f(x))[1])(2.0)
        except Exception as error:
            return "Leaked" in str(error)
        return False

    with jax.checking_leaks():
        assert jc.grad(power)(2.0) == 4 * 2**3
        assert jax.jacfwd(jc.grad(power))(2.0) == 12 * 2**2
        assert reports_a_leak(jc.grad, power) == reports_a_leak(jax.grad, jnp.sin)


def test_a_check_with_no_output_to_wait_for_still_raises():
    with pytest.raises(jc.CheckError, match=r"\{braces\} stay"):
        jc.jit(lambda x: jc.jit_error_if(x > 5, "{braces} stay"))(XS)


@pytest.mark.parametrize("wrap", [lambda f: f, jc.jit])
def test_under_vmap_the_callback_gets_the_first_lane_that_fails(wrap):
    def complain(x, limit):
        raise OverflowError(f"{x:.0f} is over {limit}")

    f = wrap(jc.vmap(jc.vmap(jc.jit(lambda x: jc.jit_error_if(x > 6, complain, x, 6)))))
    f(XS.reshape(2, 5) / 2)
    with pytest.raises(OverflowError, match="7 is over 6"):
        f(XS.reshape(2, 5))


def test_a_callback_that_returns_still_raises():
    with pytest.raises(jc.CheckError, match="got 3"):
        jc.jit_error_if(True, lambda n: f"got {n}", 3)
    with pytest.raises(TypeError, match="message or a callback"):
        jc.jit_error_if(False, None)


class Shown:
    """A bar, and the carry that it was given at each update."""

    def __init__(self, **options):
        self.file, self.carries = io.StringIO(), []
        self.bar = jc.ProgressBar(desc=self.describe, file=self.file, **options)

    def describe(self, carry, y):
        self.carries.append(float(carry))
        return "run"

    def finished_bars(self):
        return [line for line in self.file.getvalue().split("\n") if "10/10" in line]


count_up = lambda carry, x: (carry + 1, x)


@pytest.mark.parametrize(
    ("options", "carries"),
    [({"freq": 4}, [4, 8, 10]), ({"count": 2}, [5, 10]), ({"freq": 99}, [10])],
)
def test_the_bar_moves_as_often_as_asked_and_ends_full(options, carries):
    shown = Shown(**options)
    assert_close(jc.scan(count_up, 0.0, XS, pbar=shown.bar), (10.0, XS))
    assert (shown.carries, len(shown.finished_bars())) == (carries, 1)


@pytest.mark.parametrize(
    "run",
    [
        lambda bar: jc.fori_loop(5, 15, lambda i, x: x + 1, 0.0, pbar=bar),
        lambda bar: jc.jit(lambda n: jc.fori_loop(0, n, lambda i, x: x + 1, 0.0, pbar=bar))(10),
        lambda bar: jc.vmap(lambda c: jc.scan(count_up, c, XS, pbar=bar))(XS[:3]),
        lambda bar: jc.grad(lambda c: jc.scan(count_up, c, XS, pbar=bar)[0])(0.0),
        lambda bar: jc.grad(
            lambda c: jc.checkpointed_scan(count_up, c, XS, base=5, pbar=bar)[0] ** 2
        )(0.0),
    ],
)
def test_one_bar_in_every_loop_and_under_every_transform(run):
    shown = Shown(freq=5)
    with jax.checking_leaks():
        run(shown.bar)
    assert (shown.carries, len(shown.finished_bars())) == ([5, 10], 1)


def test_a_format_string_and_a_second_run_with_an_equal_bar():
    file = io.StringIO()
    run = lambda: jc.for_loop(
        jnp.square, XS, pbar=jc.ProgressBar(desc="{step}: {y:.1f}", file=file)
    )
    run()
    with compilations() as compiled:
        run()
    lines = file.getvalue().splitlines(keepends=True)
    assert sum("10: 81.0" in line and line.endswith("\n") for line in lines) == 2
    assert compiled == []


def test_bad_bars_are_refused(monkeypatch):
    for options in ({"freq": 0}, {"count": 1.5}, {"freq": 1, "count": 1}, {"desc": "{loss}"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            jc.ProgressBar(**options)
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="`progress` extra"):
        jc.ProgressBar()


@pytest.mark.parametrize(
    "result", [lambda x: None, lambda x: x, lambda x: x[:0]], ids=["none", "input", "empty"]
)
def test_warm_calls_keep_their_checks_and_prints_whatever_they_return(result):
    limit, seen = jc.State(jnp.float32(5)), []

    @jc.jit
    def f(x):
        jax.debug.callback(lambda: seen.append(None))
        jc.jit_error_if(x > limit.value, "too large")
        return result(x)

    for count in range(1, 4):
        f(jnp.ones(1))
        assert len(seen) == count
    for _ in range(2):
        with pytest.raises(jc.CheckError, match="too large"):
            f(6 * jnp.ones(1))


def test_a_callback_with_no_cpu_backend_is_told_the_cure(monkeypatch):
    def unknown_backend(*args, **kwargs):
        raise RuntimeError("Unknown backend cpu")

    f = jc.jit(lambda x: jax.debug.callback(unknown_backend) or x + 1)
    monkeypatch.setattr(jax, "local_devices", unknown_backend)
    with pytest.raises(jc.UnsupportedFeatureError, match="JAX_PLATFORMS=cuda,cpu"):
        f(1.0)


def test_a_callback_may_not_use_a_state_behind_its_functions_back():
    n, log = jc.State(0.0, name="steps"), []

    def reads():
        n.value += 1
        jax.debug.callback(lambda: log.append(n.value))

    def writes():
        jax.debug.callback(lambda: setattr(n, "value", 5.0))
        return n.value + 1

    for step, cure in [(reads, "as an argument"), (writes, "Return the value")]:
        for f in [jc.jit(step)] * 2:
            with pytest.raises(jc.TraceContextError, match=f"'steps'.*{cure}"):
                f()
    assert (n.value, log) == (0, [])


@apart
def test_a_failed_check_on_sharded_input_raises_and_the_next_call_works():
    mesh, total = jax.sharding.Mesh(np.array(jax.devices()), ("i",)), jc.State(0.0)
    spread = jax.sharding.NamedSharding(mesh, jc.sharding.P("i"))
    x = jax.device_put(np.ones(2 * mesh.size, "f"), spread)

    @jc.jit
    def step(x):
        jc.jit_error_if(x < 0, "negative in {}", x)
        total.value += x.mean()
        return x / x.sum()

    for calls in (1, 2):
        step(x)
        with pytest.raises(jc.CheckError, match="negative"):
            step(-x)
        assert total.value == calls
