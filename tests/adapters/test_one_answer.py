"""Where releases of JAX give different answers, an adapter gives the newest one's, or refuses."""

import collections
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxcompat as jc
from jaxcompat import core, rules, sharding, util
from jaxcompat.sharding import P
from jaxcompat_history.features import FEATURES

XS = np.array([1.0, 3.0], "f")


def mapped(step, **options):
    mesh = sharding.make_mesh((2,), ("i",), devices=jax.devices("cpu")[:2])
    run = sharding.shard_map(step, mesh=mesh, in_specs=(P(), P("i")), out_specs=P("i"), **options)
    return run(np.float32(2), XS).tolist()


def slope(loss, at):
    """Not `jax.grad`, which 0.6.0 refuses here."""
    value, back = jax.vjp(loss, at)
    return back(sharding.vary_like(jnp.ones_like(value), value))[0]


def own(w):
    return sharding.pvary(w, "i")


def each(value, x):
    return value + 0 * x


def in_a_loop(f):
    return lambda w, x: lax.map(lambda x: f(w, x[None])[0], x)


# What each shard's step gives, by hand. The first are refused by releases that give another value.
MAY_REFUSE = {
    "shared input": (lambda w, x: each(slope(lambda w: (w * x).sum(), w), x), [4, 4]),
    "shared summand": (lambda w, x: each(slope(lambda w: w + x[0], w), x), [2, 2]),
    "literal": (lambda w, x: each(slope(lambda w: (w * x).sum(), 1.0), x), [4, 4]),
    "jit inside": (lambda w, x: each(slope(jax.jit(lambda w: (w * x).sum()), w), x), [4, 4]),
    "sum inside": (lambda w, x: each(slope(lambda w: lax.psum(w * x[0], "i"), own(w)), x), [1, 3]),
}
MUST_RUN = {
    "marked outside": (lambda w, x: each(slope(lambda w: (w * x).sum(), own(w)), x), [1, 3]),
    "marked inside": (lambda w, x: each(slope(lambda w: (own(w) * x).sum(), w), x), [4, 4]),
    "sharded input": (lambda w, x: slope(lambda x: (2.0 * w * x * x).sum(), x), [8, 24]),
    "forward mode": (lambda w, x: jax.jvp(lambda w: w * x, (w,), (w,))[1], [2, 6]),
    "centred": (lambda w, x: slope(lambda x: ((x - lax.pmean(x, "i")) ** 2).sum(), x), [-2, 2]),
    "all shared": (lambda w, x: each(slope(lambda w: w * w, w), x), [4, 4]),
}


@pytest.mark.parametrize("around", [lambda f: f, jax.jit, in_a_loop], ids=["plain", "jit", "loop"])
@pytest.mark.parametrize("case", [*MAY_REFUSE, *MUST_RUN])
@pytest.mark.usefixtures("on_cpu")
def test_a_gradient_inside_shard_map(case, around):
    step, expected = (MAY_REFUSE | MUST_RUN)[case]
    try:
        found = mapped(around(step))
    except jc.UnsupportedFeatureError as error:
        found = expected if case in MAY_REFUSE and "Apply pvary" in str(error) else error
    assert found == expected


@pytest.mark.usefixtures("on_cpu")
def test_a_jitted_function_follows_the_check_of_each_shard_map():
    step = jax.jit(MUST_RUN["marked inside"][0])
    assert [mapped(step, check_vma=check) for check in (True, False, True)] == [
        [4, 4],
        [1, 3],
        [4, 4],
    ]


@pytest.mark.usefixtures("on_cpu")
def test_varying_axes_inside_jit_are_right_or_refused():
    try:
        found = mapped(jax.jit(lambda w, x: 0 * x + len(sharding.varying_axes(x))))
    except jc.UnsupportedFeatureError as error:
        found = [1, 1] if "vary_like" in str(error) else error
    assert found == [1, 1]


@pytest.mark.parametrize("value", [1 + 1e-12, 2**40 + 1, 1 + 1e-12 + 3e-13j])
def test_a_callback_keeps_64_bits_whichever_thread_runs_it(value):
    def run(x, small):
        late = x + (jnp.eye(300) @ jnp.zeros((300, 300)))[0, 0].astype(
            x.dtype
        )  # long enough to be async
        twice = lambda x, small: {"x": 2 * np.asarray(x), "small": small}
        shapes = {"x": x, "small": small}
        return jc.pure_callback(twice, shapes, late, small=small, vmap_method="broadcast_all")

    with jc.enable_x64():
        x, small = np.full(2, value), np.ones(2, "f")
        for _ in range(3):
            for out in jax.jit(run)(x, small), jax.vmap(run)(x, small):
                assert (out["x"].tolist(), out["small"].dtype) == ([2 * value] * 2, "float32")


def test_a_64_bit_callback_has_no_silent_gradient():
    with jc.enable_x64(), pytest.raises(ValueError, match="do not support JVP"):
        jax.grad(lambda x: jc.pure_callback(np.sin, x, x))(1.0)


def test_none_matches_only_none():
    with pytest.raises(ValueError, match="None"):
        util.tree_map(max, [None, 1], [1, 1])
    assert util.tree_map(max, [None, 1], [None, 2]) == [None, 2]
    assert util.tree_map(lambda a, b: b, [None], [1], is_leaf=lambda x: x is None) == [1]


def test_is_array():
    closed = jax.make_jaxpr(lambda x: x * XS)(1.0)
    assert all(map(core.is_array, [*closed.consts, XS, XS[0], jnp.ones(1), jax.random.key(0)]))
    assert jax.jit(core.is_array)(1.0)
    assert not any(map(core.is_array, [1, 1.0, True, [1], None, core.typeof(XS)]))


def test_is_tree_node():
    registered = jax.tree_util.register_static(type("Registered", (), {}))
    nodes = [list, type(None), collections.OrderedDict, collections.namedtuple("N", ""), registered]
    for cls in [*nodes, set, type("Sub", (list,), {}), type("Sub", (registered,), {})]:
        assert util.is_tree_node(cls) == (not jax.tree_util.all_leaves([cls()])) == (cls in nodes)
    with pytest.raises(TypeError, match="takes a class"):
        util.is_tree_node([])


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, jax.grad, jax.pmap])
def test_has_ended(transform):
    seen = []

    def look(x):
        seen.extend([x, core.has_ended(x), jax.jit(lambda: seen.append(core.has_ended(x)))()])
        return x.sum()

    transform(look)(XS[:1])
    inside, tracer, running, _ = seen
    assert (inside, running, core.has_ended(tracer), core.has_ended(XS)) == (
        False,
        False,
        True,
        False,
    )


def test_an_integer_argument_stands_for_its_jvp():
    seen = []

    def f(n, x):
        seen.extend(rules.is_perturbed(value, like=n) for value in (n, n * x))
        return x

    jax.jvp(f, (1, 1.0), (np.zeros((), jax.dtypes.float0), 1.0))
    assert seen == [False, True]


def test_frames_and_effects(tmp_path):
    util.register_exclusion(tmp_path)
    hidden = eval(compile("sys._getframe()", str(tmp_path / "m.py"), "eval"))
    assert (util.include_frame(hidden), util.include_frame(sys._getframe())) == (False, True)
    seen = []
    jax.jit(lambda x: jax.debug.callback(seen.append, x))(1.0)
    util.wait_for_tokens()
    assert seen == [1]


def test_a_format_holds_a_layout_and_a_sharding():
    if not FEATURES["Format"].releases.holds(jc.jax_version.release):
        with pytest.raises(jc.UnsupportedFeatureError, match=r"0\.4\.27"):
            sharding.Format(None, None)
        return
    place = jnp.asarray(XS).sharding
    double = jax.jit(lambda x: 2 * x, out_shardings=sharding.Format(sharding.Layout.AUTO, place))
    np.testing.assert_array_equal(double(XS), 2 * XS)
