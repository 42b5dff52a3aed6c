"""Nothing is lost, leaked or left stale, under our transforms or JAX's own."""

import collections
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat import core
from tests.helpers import BARE, BARE_DIRECT, OURS, Counter, assert_close, counted


def each(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table.keys())


around = each("around", {"alone": lambda f: f(), "in_jit": OURS["jit"], "in_grad": OURS["grad"]})


@each("ours", OURS)
def test_edits_in_place_are_writes(ours):
    nested = jc.State({"n": 0, "log": [0.0], "by": collections.OrderedDict(b=1)})
    array = jc.State(np.zeros(2, "f"))
    original = array.value

    def f():
        nested.value["n"] += 1
        nested.value["log"][0] += 0.5
        array.value += 1

    with jax.checking_leaks():
        ours(f)
        ours(f)
    assert_close(nested.value, {"n": 2, "log": [1.0], "by": collections.OrderedDict(b=1)})
    assert (array.value.tolist(), original.tolist()) == ([2, 2], [0, 0])


def test_a_jitted_function_may_grow_a_container():
    log = jc.State([])
    f = jc.jit(lambda x: log.value.append(x))
    f(1.0)
    f(2.0)
    assert log.value == [1, 2]


@each("ours", OURS)
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_changes_nothing(ours, error):
    model, box = Counter(), jc.State({"n": 0})

    def f():
        model.add(1.0)
        box.value["n"] += 1
        raise error

    with pytest.raises(error):
        ours(f)
    assert (model.total.value, box.value) == (0, {"n": 0})
    assert model.jitted_add(1.0) == 1


@pytest.mark.parametrize("wrap", [jc.jit, jc.StatefulFunction])
def test_an_interrupt_at_any_line_writes_all_or_nothing(wrap):
    models = [Counter() for _ in range(3)]
    f = wrap(lambda: [model.add(1.0) for model in models])
    f()
    lines_left = 0

    def interrupt(frame, event, arg):
        nonlocal lines_left
        if "jaxcompat" not in frame.f_globals.get("__name__", ""):
            return None
        if event == "line" and (lines_left := lines_left - 1) == 0:
            raise KeyboardInterrupt
        return interrupt

    interrupted, previous = 0, sys.gettrace()
    while lines_left <= 0:
        lines_left = interrupted = interrupted + 1
        sys.settrace(interrupt)
        try:
            f()
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(previous)
        assert len({float(model.total.value) for model in models}) == 1
    assert interrupted > 5


@each("bare", BARE)
@around
def test_a_write_under_a_bare_transform_is_refused(bare, around):
    state, flag = jc.State(0.0, name="membrane"), jc.StaticState(True, name="membrane")
    rng = jc.RandomState(0, name="membrane")
    array = jc.State(np.zeros(2), name="membrane")

    def increment():
        array.value += 1

    writes = (
        increment,
        lambda: setattr(state, "value", 1.0),
        lambda: setattr(flag, "value", False),
        lambda: jc.set_values([state], [1.0]),
        lambda: jc.jit(lambda: setattr(state, "value", 1.0))(),
        lambda: rng.split_key(),
    )
    cure = "shard_map" if bare is BARE["pmap"] else "scan"
    for write in writes:
        with pytest.raises(jc.TraceContextError, match=rf"'membrane'.*jaxcompat\.{cure}"):
            around(lambda write=write: bare(write))
    assert (state.value, flag.value, array.value.tolist()) == (0.0, True, [0, 0])


@each("bare", BARE)
def test_an_edit_in_place_under_a_bare_transform_is_refused(bare):
    box = jc.State({"n": 0}, name="box")
    with pytest.raises(jc.TraceContextError, match=r"'box'.*edited in place"):
        jc.jit(lambda: bare(lambda: box.value.update(n=1)))()
    assert box.value == {"n": 0}


def test_an_edit_in_place_with_nothing_of_ours_around_is_refused_at_the_next_use():
    box, model = jc.State({"n": 0.0}, name="box"), Counter()
    model.jitted_add(1.0)
    jax.grad(lambda x: (box.value.update(n=x), x)[1])(1.0)
    with pytest.raises(jc.TraceContextError, match=r"'box'.*edited in place"):
        model.jitted_add(1.0)
    assert (box.value, model.total.value) == ({"n": 0.0}, 1)


@each("bare", BARE)
@around
def test_a_state_made_under_a_bare_transform_may_be_written_there(bare, around):
    def local():
        model = Counter()
        model.add(1.0)
        seen.append(jnp.shape(model.jitted_add(jnp.ones(2))))

    seen = []
    around(lambda: (bare(local), None)[1])
    assert seen[0] == (2,)


@each("bare", BARE_DIRECT)
def test_a_read_under_bare_grad_or_vmap_is_fine(bare):
    state, seen = jc.State({"w": 2.0}), []
    bare(lambda: seen.append(state.value))
    assert seen == [{"w": 2.0}] == [state.value]


@pytest.mark.parametrize("inner", ["jit", "scan"])
def test_a_bare_transform_inside_ours_never_sees_an_old_value(inner):
    w, flag = jc.State(jnp.float32(1)), jc.StaticState(1)

    def body(carry, _):
        return w.value * flag.value, None

    jitted = jax.jit(lambda: body(0, 0)[0])
    read = jitted if inner == "jit" else lambda: jax.lax.scan(body, jnp.float32(0), None, 1)[0]
    once = counted(lambda: 0)
    nested = jc.jit(once)

    @jc.jit
    def f(x):
        before = read() + nested()
        w.value += 1
        return before, read() + nested()

    assert f(0.0) == (1, 2)
    assert f(jnp.zeros(2)) == (2, 3)
    flag.value = 10
    assert f(0.0) == (30, 40)
    assert len(once.runs) == 1


def test_un_jitted_grad_reaches_through_a_bare_scan():
    w = jc.State(jnp.float32(2))
    cube = lambda: jax.lax.scan(lambda c, _: (c * w.value, None), 1.0, None, 3)[0]
    assert jc.grad(cube, wrt=w)() == 12


@each("ours", OURS)
def test_a_state_made_while_tracing_is_a_temporary(ours):
    out = jc.State(jnp.float32(0))

    def f():
        scratch = Counter(1.0)
        scratch.cycle = scratch
        jc.for_loop(scratch.add, jnp.ones(3))
        out.value += scratch.total.value

    with jax.checking_leaks():
        ours(f)
    assert out.value == 4


@each("ours", OURS)
def test_a_state_that_outlives_its_trace_is_refused_every_time(ours):
    model = Counter()

    def count():
        model.add(1.0)
        if not hasattr(model, "calls"):
            model.calls = jc.State(0, name="calls")
        model.calls.value += 1

    for _ in range(2):
        with pytest.raises(jc.TraceContextError, match=r"'calls'.*outlives"):
            ours(count)
    assert model.total.value == 0
    model.calls.value = 0
    ours(count)
    assert model.calls.value == 1


@each("ours", OURS)
def test_returning_a_state_is_an_error(ours):
    model = Counter()
    with pytest.raises(TypeError, match=r"returned State 'total'.*\.value"):
        ours(lambda: (model.add(1.0), [model.total]))
    assert model.total.value == 0


@each("ours", OURS)
def test_a_state_that_holds_a_string_is_named(ours):
    model, label = Counter(), jc.State("cat", name="label")
    with pytest.raises(TypeError, match=r"'label'.*str.*StaticState"):
        ours(lambda: (model.add(1.0), label.value)[0])
    label.value = 0.0
    with pytest.raises(TypeError, match=r"'label'.*str"):
        ours(lambda: (model.add(1.0), setattr(label, "value", "dog"))[0])
    assert (model.total.value, label.value) == (0, 0)


def test_threads_that_trace_over_one_model_see_no_foreign_tracer():
    w, count = jc.State(jnp.arange(3.0)), 8
    totals = [Counter() for _ in range(count)]
    all_inside, looked = (
        threading.Barrier(count + 1, timeout=60),
        threading.Barrier(count + 1, timeout=60),
    )

    def work(k):
        def f(x):
            w.value = w.value * k
            all_inside.wait()
            looked.wait()
            return totals[k].add(w.value.sum() + x)

        stateful = jc.StatefulFunction(f)
        return stateful.jaxpr_call([jnp.arange(3.0), jnp.float32(0)], 1.0)[1]

    with ThreadPoolExecutor(count) as pool:
        results = pool.map(work, range(count))
        all_inside.wait()
        meanwhile = w.value
        looked.wait()
        assert list(results) == [3 * k + 1 for k in range(count)]
    assert not isinstance(meanwhile, core.Tracer)
    assert meanwhile is w.value


def test_threads_share_one_jitted_method():
    def work(step):
        model = Counter()
        return [float(model.jitted_add(float(step))) for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[k * n for n in range(1, 21)] for k in range(8)]


@pytest.mark.parametrize(
    ("error", "builtin"),
    [
        (jc.TraceContextError, RuntimeError),
        (jc.BatchAxisError, ValueError),
        (jc.CheckError, RuntimeError),
        (jc.UnsupportedFeatureError, NotImplementedError),
    ],
)
def test_errors_are_ours_and_builtin(error, builtin):
    assert issubclass(error, jc.JaxCompatError)
    assert issubclass(error, builtin)
