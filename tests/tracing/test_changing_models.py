"""A call uses the States that its model has now. The eager call is the oracle."""

import collections
import copy
import functools
import gc
import sys
import types
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat._tracing.weak_cache import WeakCache
from tests.helpers import Scale, assert_close, compilations, counted


class Net:
    def __init__(self):
        self.first, self.layers = Scale(2), [Scale(3), Scale(5)]
        self.heads, self.extra, self.later = {"a": Scale(7), "b": Scale(0.5)}, None, []

    def __call__(self, x):
        more = [self.extra] if self.extra else []
        for layer in [self.first, *self.layers, *self.heads.values(), *more, *self.later]:
            x = layer(x) + 1
        return x


def swap(net):
    net.first, net.layers[1] = net.layers[1], net.first


EDITS = {
    "replace a State": lambda net: setattr(net.first, "w", jc.State(jnp.float32(11))),
    "replace a layer": lambda net: net.heads.update(a=Scale(11)),
    "append": lambda net: net.layers.append(Scale(11)),
    "remove": lambda net: net.layers.pop(),
    "tie": lambda net: setattr(net.layers[0], "w", net.first.w),
    "swap": swap,
    "add a key": lambda net: net.heads.update(c=Scale(11)),
    "reorder keys": lambda net: net.heads.update(a=net.heads.pop("a")),
    "fill None": lambda net: setattr(net, "extra", Scale(11)),
    "fill an empty list": lambda net: net.later.append(Scale(11)),
    "repeat a layer": lambda net: net.later.append(net.first),
}


def in_a_branch(net):
    return lambda x: jc.cond(True, net, jnp.sin, x)


def as_argument(net):
    return functools.partial(jc.jit(lambda net, x: net(x)), net)


def in_a_pytree(net):
    f = jc.jit(lambda parts: parts["net"](parts["x"]))
    return lambda x: f({"net": net, "x": x})


def as_global(net):
    space = {"net": net, "__name__": "script"}
    return jc.jit(eval("lambda x: net(x)", space))


def nested(net):
    inner = jc.jit(lambda x: net(x))
    return jc.jit(lambda x: jc.for_loop(inner, x[None])[0])


CALLERS = {
    "jit": jc.jit,
    "closure": lambda net: jc.jit(lambda x: net(x)),
    "method": lambda net: jc.jit(net.__call__),
    "argument": as_argument,
    "pytree": in_a_pytree,
    "global": as_global,
    "nested": nested,
    "StatefulFunction": jc.StatefulFunction,
    "loop": lambda net: lambda x: jc.for_loop(net, x[None])[0],
    "branch": in_a_branch,
    "checkpoint": jc.checkpoint,
}


@pytest.mark.parametrize("caller", CALLERS)
def test_every_edit_is_seen_while_an_optimiser_holds_the_old_states(caller):
    net, x, held = Net(), jnp.float32(1), []
    f = CALLERS[caller](net)
    f(x)
    for name, edit in EDITS.items():
        held.append(jc.states(net))
        assert f(x) == net(x)
        edit(net)
        assert f(x) == net(x), name


@pytest.mark.parametrize("edit", EDITS)
def test_each_edit_gives_the_eager_gradient_and_no_wrong_compiled_result(edit):
    net, x = Net(), jnp.float32(1)
    f, held = jc.jit(net), jc.states(net)
    compiled = f.lower(x).compile()
    assert compiled(x) == f(x) == f(x)
    EDITS[edit](net)
    assert_close(jc.grad(f, wrt=jc.states(net))(x), jc.grad(net, wrt=jc.states(net))(x))
    if edit in ("replace a State", "replace a layer", "swap"):  # The model has the same shape.
        assert compiled(x) == net(x)
    else:
        with pytest.raises(TypeError, match="Lower it again"):
            compiled(x)
    assert held


def test_a_model_that_changes_back_is_not_traced_again():
    net = Net()
    body = counted(lambda x: net(x))
    f = jc.jit(body)
    for _ in range(6):
        assert f(1.0) == net(1.0)
        net.extra = None if net.extra else Scale(11)
    assert len(body.runs) == 2


def test_a_function_that_swaps_its_own_layers_does_so_on_each_call():
    net, twin = Net(), Net()
    step = lambda net, x: (swap(net), net(x))[1]
    f = jc.jit(step)
    assert [f(net, 1.0) for _ in range(3)] == [step(twin, 1.0) for _ in range(3)]


def test_changes_that_touch_no_state_cost_no_trace():
    net = Net()
    net.log = []
    body = counted(lambda x: net(x))
    f = jc.jit(body)
    f(1.0)
    with compilations() as compiled:
        for step in range(10):
            net.log.append(step)
            setattr(net, f"note_{step}", "text")
            f(1.0)
    assert (len(body.runs), compiled) == (1, [])


@pytest.mark.parametrize(
    "box",
    [
        lambda layer: (collections.deque([layer]), lambda box, new: box.__setitem__(0, new)),
        lambda layer: (collections.OrderedDict({0: layer}), lambda box, new: box.update({0: new})),
        lambda layer: (
            collections.defaultdict(list, {0: layer}),
            lambda box, new: box.update({0: new}),
        ),
    ],
    ids=["deque", "OrderedDict", "defaultdict"],
)
def test_other_containers(box):
    old = Scale(2)
    layers, replace = box(old)
    f = jc.jit(lambda x: layers[0](x))
    assert f(1.0) == f(1.0) == 2
    replace(layers, Scale(3))
    assert f(1.0) == 3


@pytest.mark.parametrize("wrap", [jc.jit, jc.vmap, jc.checkpoint, jc.grad, jc.jacfwd])
def test_a_wrapped_block_is_found_and_is_copied_with_its_model(wrap):
    model = types.SimpleNamespace(block=wrap(Scale(2)))
    twin = copy.deepcopy(model)
    (ours,), (theirs,) = jc.states(model).values(), jc.states(twin).values()
    theirs.value = jnp.float32(3)
    x = jnp.ones(1) if wrap is jc.vmap else 1.0
    assert (model.block(x), twin.block(x), ours.value) == (2, 3, 2)


def test_a_copy_runs_its_own_jitted_method():
    model = Scale(2)
    model.run = jc.jit(model.__call__)
    model.run(1.0)
    twin = copy.deepcopy(model)
    twin.w.value = jnp.float32(3)
    assert (model.run(1.0), twin.run(1.0)) == (2, 3)


def test_a_batch_that_is_no_pytree_is_not_frozen():
    class Batch(dict):
        pass

    f, batch = jc.jit(lambda batch: batch["x"].sum()), Batch(x=jnp.ones(2))
    assert f(batch) == f(batch) == 2
    batch["x"] = jnp.full(2, 3.0)
    assert f(batch) == 6


def test_vmap_says_that_it_cannot_map_a_record_of_arrays():
    batch = types.SimpleNamespace(x=np.ones(3))
    with pytest.raises(jc.BatchAxisError, match="no pytree"):
        jc.vmap(lambda batch, y: batch.x * y)(batch, jnp.ones(3))
    assert jc.vmap(lambda b, y: b.x * y, (None, 0))(batch, jnp.ones(3)).shape == (3, 3)


def test_a_static_state_keeps_no_model_alive():
    model = Scale(2)
    model.mode = jc.StaticState(model.__call__)
    run = jc.jit(lambda model, x: jc.for_loop(model.mode.value, x))
    assert run(model, jnp.ones(1)) == 2
    reference = weakref.ref(model)
    del model
    gc.collect(), gc.collect()
    assert reference() is None


def test_an_entry_hashes_its_key_a_few_times_however_many_states_die_together():
    hashes = []
    key = type("Key", (), {"__hash__": lambda self: hashes.append(None) or 0})()
    cache, cycle = WeakCache(), [jc.State(0) for _ in range(200)]
    cache.add(key, "program", cycle)
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert (len(cache), len(hashes) < 5) == (0, True)


def test_a_deep_model_needs_no_deep_recursion():
    head = tail = Scale(2)
    for _ in range(sys.getrecursionlimit()):
        head = types.SimpleNamespace(next=head)

    def last(x):
        node = head
        while hasattr(node, "next"):
            node = node.next
        return node(x)

    f, old = jc.jit(last), tail.w
    assert f(1.0) == 2
    tail.w = jc.State(jnp.float32(3))
    assert (f(1.0), old.value) == (3, 2)


def test_what_is_only_peeked_at_is_in_the_key():
    size, table = jc.StaticState(2), jc.State(jnp.zeros(3))

    def failing():
        raise KeyError(size.value)

    def through_a_failure():
        try:
            jc.jit(failing)()
        except KeyError as error:
            return error.args[0]

    functions = [
        jc.jit(lambda: jc.eval_shape(lambda: jnp.zeros(size.value)).size),
        jc.jit(through_a_failure),
        jc.jit(lambda: jc.make_jaxpr(lambda: table.value)()[0].out_avals[0].size),
    ]
    assert [f() for f in functions * 2] == [2, 2, 3] * 2
    size.value, table.value = 4, jnp.zeros(5)
    assert [f() for f in functions] == [4, 4, 5]


def test_a_loop_over_a_method_sees_a_plain_attribute_as_lax_does():
    class Clock:
        dt = 1.0

        def tick(self, t, _):
            return t + self.dt, None

    clock = Clock()
    run = lambda scan: scan(clock.tick, 0.0, length=2, xs=None)[0]
    outer = jc.jit(lambda: run(jc.scan))
    assert run(jc.scan) == outer() == 2
    with compilations() as compiled:
        run(jc.scan)
    assert compiled == []
    clock.dt = 4.0
    assert run(jc.scan) == outer() == run(jax.lax.scan) == 8
