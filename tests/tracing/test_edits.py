"""Whatever a trace read may be edited between calls. The untransformed function is the oracle."""

import argparse
import collections
import concurrent.futures
import contextlib
import contextvars
import copy
import cProfile
import dataclasses
import enum
import functools
import inspect
import logging
import operator
import os
import queue
import sys
import threading
import types
import typing
import weakref
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Scale, assert_close
from tests.tracing.edits import CASES, PRELUDE

X = np.float32(0.5)


@pytest.fixture
def script(monkeypatch):
    """Runs source as a user's module."""
    monkeypatch.setitem(sys.modules, "settings", types.ModuleType("settings"))
    monkeypatch.setenv("GAIN", "1")
    modules = [argparse, collections, concurrent, contextlib, contextvars, copy, dataclasses, enum]
    modules += [functools, inspect, jax, operator, os, sys, threading, types, typing, weakref]
    modules.append(sys.modules["settings"])

    def run(source):
        space = {module.__name__: module for module in modules}
        space.update(__name__="script", jc=jc, jnp=jnp, np=np)
        space["patch"] = lambda *how: patches.enter_context(mock.patch.object(*how, create=True))
        exec(PRELUDE + source, space)
        return space

    with contextlib.ExitStack() as patches:
        yield run


def check_edit(space, edit, cached):
    before = [cached(X) for _ in range(3)]
    assert_close(before, [space["f"](X)] * 3)
    exec(edit, space)
    expected = space["f"](X)
    assert not np.allclose(expected, before[0])
    assert_close(cached(X), expected)


@pytest.mark.parametrize("case", CASES)
def test_the_next_call_sees_the_edit(case, script):
    source, edit = CASES[case]
    space = script(source)
    check_edit(space, edit, jc.jit(space["f"]))


@pytest.mark.parametrize("case", CASES)
def test_a_new_trace_around_an_old_one_sees_the_edit(case, script):
    source, edit = CASES[case]
    space = script(source)
    inner = jc.StatefulFunction(space["f"])
    inner(X), inner(X)
    check_edit(space, edit, jc.StatefulFunction(lambda x: inner(x)))


@pytest.mark.parametrize("case", CASES)
def test_the_edit_is_seen_where_python_reports_no_code(case, script, monkeypatch):
    monkeypatch.setattr(jc._graph.recorder, "_report", lambda frame: True)
    source, edit = CASES[case]
    space = script(source)
    check_edit(space, edit, jc.StatefulFunction(space["f"]))


@pytest.mark.parametrize("case", CASES)
def test_nothing_is_traced_again_without_an_edit(case, script):
    f, runs = script(CASES[case][0])["f"], []
    cached = jc.StatefulFunction(lambda x: (runs.append(None), f(x))[1])
    f(X), cached(X), cached(X)
    assert len(runs) == 1


@pytest.mark.parametrize("read", ["'b' in m", "m == n", "len(repr(m))"])
def test_the_methods_of_a_namespace_read_all_of_it(read, script):
    space = script(f"m, n = argparse.Namespace(), argparse.Namespace()\nf = lambda x: x + ({read})")
    check_edit(space, "m.b = 2", jc.jit(space["f"]))


def counted(f):
    runs = []
    return jc.jit(lambda x: (runs.append(None), f(x))[1]), runs


@pytest.mark.parametrize(("size", "traces"), [(None, 1), (20, 1), (3, 2)])
def test_a_busy_cache_costs_one_trace_if_it_drops_the_result(size, traces, script):
    space = script(f"g = functools.lru_cache({size})(lambda k: 2 * k)\nf = lambda x: x * g(1)")
    assert [space["g"](key) for key in [*range(20, 40), 1]][-1] == 2
    cached, runs = counted(space["f"])
    assert [(cached(X), space["g"](key))[0] for key in range(2, 14)] == [1] * 12
    assert len(runs) == traces


HARMLESS = {
    "another name is patched": ("f = jnp.sin", "patch(jnp, 'arctan', jnp.cos)"),
    "the output is redirected": (
        "import io\nf = lambda x: print(end='', file=sys.stdout) or x",
        "patch(sys, 'stdout', io.StringIO())",
    ),
    "another class is registered": (
        "f = lambda x: x + isinstance(x, collections.abc.Sequence)",
        "collections.abc.Sequence.register(Box)",
    ),
    "a global changes, and a module is imported by name": (
        "import importlib; a = settings.a = 1\n"
        "f = lambda x: x * importlib.import_module('settings').a",
        "a = 2",
    ),
    "a generator that is only passed on advances": (
        "m = (i for i in range(3))\nf = lambda x: x * next(iter([through(m) and 1]))",
        "next(m)",
    ),
    "a log's level changes": (
        "import logging; m = logging.Logger('a')\nf = lambda x: m.debug('traced') or x",
        "m.setLevel(30)",
    ),
    "a log in memory grows": (
        "import io; m = io.StringIO()\nf = lambda x: print('traced', file=m) or x",
        "m.write('more')",
    ),
    "a queue that is only put into is emptied": (
        "import queue; m = queue.SimpleQueue()\nf = lambda x: m.put(1) or x",
        "m.get()",
    ),
    "another module is loaded": (
        "f = lambda x: x + ('absent' in sys.modules)",
        "sys.modules['settings'] = types.ModuleType('settings')",
    ),
    "a mock is called": (
        "from unittest.mock import Mock; m = Mock(return_value=1)\nf = lambda x: x * m()",
        "m()",
    ),
    "a namespace's counter advances": (
        "m = types.SimpleNamespace(a=1, n=0); g = lambda o: o.a * (o.a == o.a)\n"
        "f = lambda x: x * g(m)",
        "m.n += 1",
    ),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_nothing_is_traced_again_when(case, script):
    source, edit = HARMLESS[case]
    space = script(source)
    cached, runs = counted(space["f"])
    before = cached(X)
    exec(edit, space)
    assert (cached(X), len(runs)) == (before, 1)


def test_a_loop_may_patch_a_module_for_a_while(script):
    space = script(
        "from unittest import mock\ng = lambda x: jnp.arctan(x)\n"
        "def f(x):\n with mock.patch('jax.numpy.arctan', jnp.cos): return g(x)"
    )
    assert_close([jc.for_loop(space["f"], X[None])[0] for _ in range(2)], [np.cos(X)] * 2)


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(jc.jit(lambda xp, x: xp.arctan(x)), jnp),
        functools.partial(jc.jit(lambda x, xp: xp.arctan(x)), xp=jnp),
        functools.partial(jc.jit(lambda tree, x: tree["xp"].arctan(x)), {"xp": jnp, "a": X}),
        functools.partial(jc.jit(lambda xp, x: xp.arctan(x), static_argnums=0), jnp),
    ],
    ids=["position", "keyword", "pytree", "static"],
)
def test_a_patch_is_seen_in_a_module_that_is_an_argument(call, monkeypatch):
    assert_close([call(X), call(X)], [np.arctan(X)] * 2)
    monkeypatch.setattr(jnp, "arctan", jnp.cos)
    assert_close(call(X), np.cos(X))


def test_a_logger_that_is_asked_for_by_name_is_followed(caplog):
    inner = jc.jit(lambda x: x * logging.getLogger("by name").getEffectiveLevel())
    f = jc.jit(lambda x: inner(x))
    for level in (10, 20, 10):
        with caplog.at_level(level, "by name"):
            assert [inner(X), f(X), f(X)] == [level / 2] * 3


def test_an_option_that_is_in_none_of_jaxs_keys_is_followed():
    f = jc.jit(lambda: len(jax.config.jax_traceback_filtering))
    before = jax.config.jax_traceback_filtering
    try:
        for mode in ("off", "off", "auto"):
            jax.config.update("jax_traceback_filtering", mode)
            assert f() == len(mode)
    finally:
        jax.config.update("jax_traceback_filtering", before)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("patched constant", r"numpy\.euler_gamma was 0\.577\d*, and is now 3\.0"),
        ("patched name that is computed", r"jax\.nn has been patched"),
        ("full cache that lost the result", "g no longer remembers a result"),
        ("registered class", "abc has registered a class"),
        ("a future is done", r"Future has changed in its done\(\)"),
        ("C struct", "s has changed in its bytes"),
        ("bases", "B now derives from other classes"),
        ("subclasses", r"Box\.__subclasses__\(\) was \[\], and is now \[<A "),
        ("numbers in a subclass of NumPy's array", r"m was float64\[2\] \[1\.0, 1\.0\], and"),
    ],
)
def test_a_compiled_function_says_what_has_changed(case, reason, script):
    source, edit = CASES[case]
    space = script(source)
    compiled = jc.jit(space["f"]).lower(X).compile()
    exec(edit, space)
    with pytest.raises(TypeError, match=reason):
        compiled(X)


def test_the_result_of_a_future_that_the_trace_waited_for_is_followed():
    job, settings = concurrent.futures.Future(), {"gain": 1}
    started = queue.SimpleQueue()
    worker = threading.Thread(target=lambda: started.get() and job.set_result(settings))
    worker.start()
    f = jc.jit(lambda x: started.put(True) or x * job.result()["gain"])
    assert f(1) == 1
    worker.join()
    settings["gain"] = 2
    assert f(1) == 2


def test_a_running_thread_is_asked_at_each_call():
    requests, replies, gain = queue.Queue(), queue.Queue(), [1]

    def serve():
        while requests.get():
            replies.put(gain[0])

    inner = jc.jit(lambda x: (requests.put(True), x * replies.get())[1])
    f, worker = jc.jit(lambda x: inner(x)), threading.Thread(target=serve)
    worker.start()
    try:
        assert [f(X) for gain[0] in (2, 2, 4)] == [1, 1, 2]
    finally:
        requests.put(False)
        worker.join()


MESH = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("i",))
WHOLE = jc.sharding.P()
CACHES = {
    "checkpoint": jc.checkpoint,
    "loop": lambda f: lambda x: jc.for_loop(f, x[None])[0],
    "while": lambda f: lambda x: jc.bounded_while_loop(jnp.isfinite, f, x, max_steps=1),
    "branch": lambda f: lambda x: jc.cond(True, f, jnp.sin, x),
    "jit of loop": lambda f: jc.jit(lambda x: jc.for_loop(f, x[None])[0]),
    "jit of grad": lambda f: jc.jit(lambda x: x * jc.grad(f)(x)),
    "jit of vmap": lambda f: jc.jit(lambda x: jc.vmap(f)(x[None])[0]),
    "shard_map": lambda f: jc.jit(jc.shard_map(f, mesh=MESH, in_specs=WHOLE, out_specs=WHOLE)),
}


@pytest.mark.parametrize("cache", CACHES)
def test_every_cache_sees_an_edit(cache, script):
    space = script("m = Box(a=1.0, w=jc.State(3.0))\nf = lambda x: x * m.a * m.w.value")
    check_edit(space, "m.a = 2.0", CACHES[cache](space["f"]))


RULES = {
    "jvp": "g = jax.custom_jvp(through); g.defjvp(lambda xs, ts: (xs[0], slope() * ts[0]))",
    "vjp": "g = jax.custom_vjp(through); g.defvjp(lambda x: (x, ()), lambda _, t: (slope() * t,))",
    "made in the call": "def g(x):\n h = jax.custom_jvp(through); h.defjvp(rule)\n return h(x)\n"
    "def rule(xs, ts): return xs[0], slope() * ts[0]",
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("depth", [0, 60], ids=["short", "a framework"])
def test_what_a_rule_reads_is_followed(rule, depth, script):
    helpers = "".join(f"def s{i + 1}(): return s{i}()\n" for i in range(depth))
    space = script(
        f"m = Box(a=1.0)\ndef s0(): return m.a\n{helpers}slope = s{depth}\n{RULES[rule]}"
    )
    f = jc.jit(lambda x: space["g"](x))
    ways = [jax.grad(f), jc.jit(jc.grad(f))]
    f(X)
    for space["m"].a in (2.0, 3.0, 1.0):
        assert [way(X) for way in ways] == [space["m"].a] * 2


def test_a_method_of_a_pytree_argument_is_followed(script):
    space = script("K = 1\nclass N(collections.namedtuple('N', 'a')):\n g = lambda s: s.a * K")
    f, arg = jc.jit(lambda n: n.g()), space["N"](3.0)
    assert f(arg) == f(arg) == 3
    space["K"] = 2
    assert f(arg) == 6


def test_a_static_argument_that_is_edited_is_followed():
    @dataclasses.dataclass(unsafe_hash=True)
    class Config:
        size: int
        table: list = dataclasses.field(compare=False)

    f, config = jc.jit(lambda c: c.size * c.table[0], static_argnums=0), Config(2, [1])
    assert [f(config), f(config), f(Config(2, [4]))] == [2, 2, 8]
    config.table[0] = 3
    assert f(config) == 6


class Gain:
    def __init__(self, gain):
        self.gain, self.step = gain, self.__call__

    def __call__(self, x, _=None):
        return self.gain * x, None


@pytest.mark.parametrize(
    "use",
    [
        lambda model, f=functools.cache(lambda model: model.gain): f(model) * X,
        lambda model, f=jax.jit(Gain.__call__, static_argnums=0): f(model, X)[0],
        lambda model: jax.lax.scan(model, X, None, 1)[0],
        lambda model: jax.lax.scan(model.step, X, None, 1)[0],
    ],
    ids=["functools", "jax.jit", "lax.scan", "a kept method"],
)
def test_a_model_whose_code_another_cache_skips_is_not_taken_for_the_next(use):
    f, models = jc.jit(use), [Gain(2), Gain(3)]
    for model in models:
        jax.make_jaxpr(lambda model=model: use(model))()
    assert [f(model) for model in models] == [1, 1.5]


def test_a_profiler_and_a_debugger_go_on_working():
    model, seen = Scale(2), []
    model.gain = 1.0

    def body(x):
        return model(x) * model.gain

    def afterwards():
        pass

    def debugger(frame, event, arg):
        seen.append(frame.f_code.co_name)

    f, profiler, previous = jc.jit(body), cProfile.Profile(), sys.gettrace()
    sys.settrace(debugger)
    try:
        assert profiler.runcall(lambda: (f(1.0), afterwards())) == (2, None)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(previous)
    assert "body" in seen
    assert afterwards.__code__ in [entry.code for entry in profiler.getstats()]
    model.gain = 2.0
    assert f(1.0) == 4
