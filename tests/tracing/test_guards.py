"""What a trace did not read costs nothing, and what cannot be checked is never trusted."""

import ctypes
import dataclasses
import gc
import logging
import sys
import types
import warnings
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat._tracing.program_cache import MOST_TRACES
from tests.helpers import Scale, compilations, counted


@dataclasses.dataclass
class Net:
    w: jc.State = dataclasses.field(default_factory=lambda: jc.State(jnp.float32(2)))
    config: object = dataclasses.field(default_factory=lambda: types.SimpleNamespace(heat=1.0))
    training: bool = True
    steps: int = 0
    history: list = dataclasses.field(default_factory=list)
    log: list = dataclasses.field(default_factory=list)
    data: list = dataclasses.field(default_factory=lambda: [[0.0]])

    def __call__(self, x):
        if self.log is not None:
            log = self.log
            log.append("traced")
        if not self.config:
            self.report()
        return self.w.value * x / self.config.heat * (2 if self.training else 1) / len(self.data)

    def report(self):
        print(self.steps, self.history)


def calls_made_by(f):
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(None) if event == "call" else None)
    try:
        f()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: jc.jit(net),
        lambda net: lambda x, f=jc.jit(lambda net, x: net(x)): f(net, x),
        lambda net: jc.jit(lambda x: jc.grad(net, wrt=jc.states(net))(x)["w"]),
        lambda net: lambda x: jc.for_loop(net.__call__, jnp.full(1, x)),
    ],
    ids=["model", "argument", "states", "loop"],
)
def test_counters_logs_and_data_cost_no_trace(wrap):
    net = Net()
    f = wrap(net)
    for step in range(10):
        net.history.append(f(1.0))
        net.steps += 1
        net.data[0] = [step]
        setattr(net, f"note_{step}", "text")
    assert net.log == ["traced"]


def test_what_the_body_only_counts_costs_no_trace():
    calls, counts = 0, {"all": 0, "by": {1: 0}}

    @jc.jit
    def f(x):
        nonlocal calls
        calls += 1
        counts["all"] += 1
        counts["by"][x.size] += 1
        assert x.size == 1
        return x

    assert ([f(1.0) for _ in range(3)], calls, counts) == ([1] * 3, 1, {"all": 1, "by": {1: 1}})


def test_a_framework_that_keeps_its_layers_in_a_dict_may_count_and_log():
    class Module:
        def __init__(self):
            self.layers, self.steps, self.log = {"first": Scale(2)}, 0, []

        def __getattr__(self, name):
            if "layers" in self.__dict__ and name in self.__dict__["layers"]:
                return self.__dict__["layers"][name]
            raise AttributeError(name)

        @jc.jit
        def __call__(self, x):
            self.log += ["traced"]
            return self.first(x)

    model = Module()
    for model.steps in range(3):
        model.layers["first"] = Scale(model.steps)
        assert model(1.0) == model.steps
    assert model.log == ["traced"]


def test_equal_values_cost_no_trace_and_each_mode_costs_one():
    net = Net()
    body = counted(lambda x: net(x) * net.mask * net.table[0] * net.shape[0])
    f = jc.jit(body)
    for net.training in [True, False] * 4:
        net.config = types.SimpleNamespace(heat=float("1"))
        net.mask, net.table, net.shape = jnp.ones(()), np.ones(2), (int("1000"),)
        assert f(1.0) == (4000 if net.training else 2000)
    assert len(body.runs) == 2


def hidden(state):
    """Only C code leads to it."""
    pointer = (ctypes.py_object * 1)(state)
    return pointer, lambda: pointer[0]


def test_a_state_that_no_guard_reaches_is_looked_for_at_each_call():
    pointer, find = hidden(jc.State(2.0))
    f = jc.jit(lambda x: find().value * x)
    assert f(1.0) == 2
    compiled = f.lower(1.0).compile()
    with compilations() as again:
        pointer[0] = jc.State(3.0)
        assert [f(1.0), compiled(1.0)] == [3, 3]
    assert again == []
    with pytest.warns(jc.RetraceWarning, match="State.*cannot be checked"):
        assert [f(1.0) for _ in range(8)] == [3] * 8


class Clock:
    t = 0

    def tick(self, x=1.0):
        self.t += 1
        return x * self.t


@pytest.mark.parametrize(
    "wrap", [jc.jit, jc.StatefulFunction, jc.checkpoint, lambda f: jc.jit(jc.jit(f))]
)
def test_an_attribute_that_the_body_advances_gives_what_python_does(wrap):
    clock = Clock()
    f = wrap(clock.tick)
    assert [f(), f(), f()] == [1, 2, 3]
    clock.t = 0
    assert (f(), clock.t) == (1, 1)


@pytest.mark.parametrize(
    "run",
    [
        lambda f: jc.for_loop(f, length=3),
        lambda f: jc.cond(False, f, lambda: 0.0),
        lambda f: jc.jit(f).lower(),
    ],
    ids=["loop", "branch", "lower"],
)
def test_it_is_refused_by_name_where_a_call_is_not_one_run(run):
    with pytest.raises(jc.TraceContextError, match=r"changes Clock\.t, which it also reads"):
        run(Clock().tick)


def test_a_loop_may_fill_a_cache_but_not_treat_its_first_step_apart():
    model = types.SimpleNamespace(table=None, is_first=True)

    def cached(x):
        if model.table is None:
            model.table = np.arange(3.0)
        return model.table[2] * x

    def uneven(x):
        was_first, model.is_first = model.is_first, False
        return x * was_first

    assert jc.for_loop(cached, jnp.ones(2)).tolist() == [2, 2]
    with pytest.raises(jc.TraceContextError, match=r"model\.is_first"):
        jc.for_loop(uneven, jnp.ones(2))


@pytest.fixture
def package(monkeypatch):
    module = types.ModuleType(f"installed_{id(monkeypatch)}")
    module.__file__ = "/lib/site-packages/installed.py"
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec("count = 0\ndef number():\n global count; count += 1\n return count", vars(module))
    return module


def test_a_packages_own_counter_is_ignored_once_it_has_made_no_difference(package):
    body = counted(lambda x: (package.number(), x)[1])
    f = jc.jit(body)
    assert [f(1.0) + 0 * package.number() for _ in range(5)] == [1] * 5
    assert len(body.runs) == 2
    assert jc.for_loop(body, jnp.ones(2)).tolist() == [1, 1]


def test_a_packages_counter_that_makes_a_difference_is_followed(package):
    f = jc.jit(lambda: min(package.number(), 2) + (package.count > 4))
    assert [f() for _ in range(6)] == [1, 2, 2, 2, 3, 3]
    with pytest.raises(jc.TraceContextError, match="count"):
        jc.for_loop(lambda: package.number(), length=2)


class Cache:
    def __init__(self, size=2):
        self.keys = [jc.State(jnp.zeros(size)) for _ in range(5)]
        self.positions, self.scale = np.arange(size), lambda x: x * size

    def add(self, x):
        for key in self.keys:
            key.value += self.scale(x) + self.positions
        return self.keys[-1].value


@pytest.mark.parametrize("how", ["jit", "compiled", "checkpoint", "static"])
def test_a_new_instance_is_not_a_new_trace(how):
    body = counted(Cache.add)
    f = jc.checkpoint(body) if how == "checkpoint" else jc.jit(body)
    f = jc.jit(body, static_argnums=0) if how == "static" else f
    f = f.lower(Cache(), 1.0).compile() if how == "compiled" else f
    for _ in range(3):
        cache = Cache()
        assert [f(cache, 1.0).tolist() for _ in range(2)] == [[2, 3], [4, 6]]
        assert cache.keys[0].value.tolist() == [4, 6]
    assert len(body.runs) == 1


def test_an_instance_that_differs_gets_its_own_trace():
    def tied(cache):
        cache.keys[0] = cache.keys[-1]

    f = jc.jit(Cache.add)
    edits = [id, tied, id, lambda c: c.positions.fill(7), lambda c: c.keys.pop(), tied]
    for size in (2, 3, 2):
        for edit in edits:
            ours, theirs = Cache(size), Cache(size)
            edit(ours), edit(theirs)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", jc.RetraceWarning)
                assert f(ours, 1.0).tolist() == theirs.add(1.0).tolist()


def test_an_edit_to_one_models_array_does_not_reach_its_twin():
    f, one, other = jc.StatefulFunction(Cache.add), Cache(), Cache()
    f(one, 1.0)
    one.positions[:] = 9
    assert f(other, 1.0).tolist() == [2, 3]


def test_a_model_in_a_pytrees_static_part_is_not_taken_for_an_argument():
    @jax.tree_util.register_static
    @dataclasses.dataclass(frozen=True)
    class Target:
        model: Scale

    f, one, other = jc.jit(lambda model, target: model(target.model(1.0))), Scale(2), Scale(3)
    assert [f(model, Target(one)) for model in (one, other, one)] == [4, 6, 4]


def test_branches_that_share_states_for_one_model_need_not_for_the_next():
    def bump(pair):
        pair.a.value += 1

    def copy(pair):
        pair.b.value *= 2

    one = jc.State(1.0)
    tied, apart = (
        types.SimpleNamespace(a=a, b=b) for a, b in [(one, one), map(jc.State, (1.0, 5.0))]
    )
    for pair in (tied, apart):
        jc.cond(False, bump, copy, pair)
    assert jc.get_values([one, apart.a, apart.b]) == [2, 1, 10]


def test_a_callback_or_a_rule_keeps_to_its_own_model():
    class Logged(Scale):
        def __init__(self):
            super().__init__(1)
            self.seen = []

        @jc.jit
        def log(self, x):
            jax.debug.callback(self.seen.append, x)

        @jc.jit
        def spike(self, x):
            f = jax.custom_jvp(lambda x: x)
            f.defjvp(lambda xs, ts: (xs[0], self.w.value * ts[0]))
            return f(x)

    one, other = Logged(), Logged()
    other.w.value = jnp.float32(5)
    one.log(1), other.log(2)
    old, one.seen = one.seen, []
    one.log(3)
    assert (old, one.seen, other.seen) == ([1], [3], [2])
    assert [jax.grad(model.spike)(1.0) for model in (one, other)] == [1, 5]


def test_each_model_is_given_the_attributes_that_the_body_sets():
    @jc.jit
    def measure(model, x):
        model.width = x.size

    models = [Scale(1), Scale(1)]
    for model in models:
        measure(model, jnp.ones(3))
    assert [model.width for model in models] == [3, 3]


def test_a_compiled_function_names_what_was_edited():
    net = Net()
    compiled = jc.jit(lambda net, x: net(x)).lower(net, 1.0).compile()
    net.config.heat = 2.0
    with pytest.raises(TypeError, match=r"Net\.config\.heat was 1\.0, and is now 2\.0"):
        compiled(net, 1.0)


@pytest.mark.skipif(
    not hasattr(jax.config, "jax_explain_cache_misses"), reason="This JAX lacks the setting."
)
@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda net: setattr(net.config, "heat", 2.0), "Net.config.heat was 1.0, and is now 2.0"),
        (lambda net: net.data.append(0), "len(Net.data) was 1, and is now 2"),
        (lambda net: setattr(net, "report", print), "Net.report was absent, and is now <print"),
        (lambda net: setattr(net.w, "value", np.ones(2)), "was float32[], and is now float32[2]"),
    ],
)
def test_a_miss_is_explained_when_asked_only_afterwards(edit, reason, caplog):
    net, f = Net(), jc.jit(lambda net, x: net(x))
    f(net, 1.0)
    edit(net)
    jax.config.update("jax_explain_cache_misses", True)
    try:
        with caplog.at_level(logging.WARNING):
            f(net, 1.0)
    finally:
        jax.config.update("jax_explain_cache_misses", False)
    assert reason in caplog.text


def test_a_value_that_keeps_changing_stays_right_with_one_warning_and_few_traces():
    net = Net(training=False)
    f = jc.StatefulFunction(net)
    jaxprs = []

    def sweep():
        for net.config.heat in range(1, 2 * MOST_TRACES):
            assert f(float(net.config.heat)) == 2
            jaxprs.append(weakref.ref(f.make_jaxpr(1.0).jaxpr))

    with pytest.warns(jc.RetraceWarning, match=r"Net\.config\.heat.*in a State") as caught:
        sweep()
    gc.collect()
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert sum(jaxpr() is not None for jaxpr in jaxprs) == MOST_TRACES


def test_many_models_keep_a_trace_each():
    body = counted(lambda layer: layer.index)
    f, layers = jc.StatefulFunction(body), [Scale(1) for _ in range(MOST_TRACES + 5)]
    for index, layer in enumerate(layers):
        layer.index = index
    assert [f(layer) for layer in layers * 2] == [*range(len(layers))] * 2
    assert len(body.runs) == len(layers)


def test_a_trace_keeps_neither_a_plain_record_nor_a_dead_models_large_array():
    f = jc.StatefulFunction(lambda model: model.w.value * model.table.sum())
    record = types.SimpleNamespace(w=jc.State(1.0), table=np.ones(2))
    model = Scale(1)
    model.table = jnp.ones(99_999)
    assert (f(record), f(model)) == (2, 99_999)
    references = [weakref.ref(record.w), weakref.ref(model.table)]
    del record, model
    gc.collect()
    assert [reference() for reference in references] == [None, None]


class Layer(Scale):
    def __init__(self, parent):
        super().__init__(1)
        self.parent = parent

    __call__ = jc.jit(Scale.__call__)


def layers_with_a_parent(n):
    layers = []
    layers += [Layer(layers) for _ in range(n)]
    return lambda: jc.make_jaxpr(lambda: [layer(1.0) for layer in layers])()


def states_as_arguments(n):
    states = [jc.State(1.0) for _ in range(20 * n)]
    return lambda: jc.jit(lambda states: states[0].value)(states)


@pytest.mark.parametrize("job", [layers_with_a_parent, states_as_arguments])
def test_the_work_of_tracing_grows_with_the_model_and_no_faster(job):
    job(2)()
    assert calls_made_by(job(120)) < 5 * calls_made_by(job(30))


def test_a_warm_call_does_not_walk_a_static_argument():
    class Words:
        __eq__, __hash__ = lambda self, other: True, lambda self: 0

    def cost(n):
        f, words = jc.jit(lambda words, x: x * len(words.all), static_argnums=0), Words()
        words.all = [[i] for i in range(n)]
        assert f(words, 1.0) == f(words, 1.0) == n
        return calls_made_by(lambda: f(words, 1.0))

    assert cost(5000) < cost(5) + 5


def test_a_nested_function_may_gather_the_states_of_a_temporary_and_an_outer_model():
    model = Scale(2)

    def inner(x):
        temporary = Scale(1)
        temporary.given = x
        return sum(state.value for state in jc.states([temporary, model]).values())

    f = jc.jit(lambda x: jc.jit(inner)(x))
    with jax.checking_leaks():
        assert f(1.0) == 3
    model.extra = Scale(4)
    assert f(1.0) == 7


def test_states_finds_all_that_a_trace_does():
    head, captured, key = Scale(2), Scale(3), Scale(5)
    model = Scale(7)
    model.head, model.act, model.table = jc.StaticState(head), lambda x: captured(x), {key: "a"}
    f = lambda x: next(iter(model.table))(model.act(model.head.value(model(x))))
    found = jc.states(model)
    assert list(found) == ["w", "head.value.w", "act.captured.w", "table.keys.0.w"]
    assert set(found.values()) == set(jc.make_jaxpr(f)(1.0)[1])
