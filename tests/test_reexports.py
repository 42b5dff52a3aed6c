"""Where we export JAX's own object, it behaves alike everywhere, or differs as the docs say.

A probe gives a value, or the name of the exception that it raised.
"""

import os
import pickle
import re
import sys
import traceback
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from packaging.version import Version

import jaxcompat as jc
from jaxcompat import core, ir, rules, sharding, util
from jaxcompat.sharding import P
from tests.adapters.programs import PROGRAMS, W, X, trace

ROOT = Path(__file__).parents[1]
AVAL = core.ShapedArray((3,), np.float32)
REFUSED = "UnsupportedFeatureError"


def within(context, look):
    with context:
        return look()


def inside(transform, look):
    seen = []
    trace(transform(lambda x: seen.append(look(x)) or x.sum()))
    return seen[0]


def name_of(x):
    return type(x).__name__


def identity():
    primitive = core.Primitive("identity")
    primitive.def_impl(lambda x, **params: x)
    primitive.def_abstract_eval(lambda x, **params: x)
    return primitive


def lowers_with_effect(*allowed_in):
    effect = type("Mine", (core.Effect,), {})()
    for effects in allowed_in:
        effects.add_type(type(effect))
    primitive = core.Primitive("effectful")
    primitive.def_effectful_abstract_eval(lambda x: (x, {effect}))
    rules.register_lowering(primitive, lambda context, x: [x])
    return bool(jax.jit(lambda x: lax.map(primitive.bind, x)).lower(X))


def one_device():
    return sharding.make_mesh((1,), ("i",))


def over(mesh):
    return sharding.NamedSharding(mesh, P("i"))


def reshard_with_no_current_mesh():
    cpus = jax.devices("cpu")
    mesh = sharding.make_mesh((2,), ("i",), sharding.AxisType.Explicit, devices=cpus)
    with jax.default_device(cpus[0]):
        return len(sharding.reshard(jnp.ones(2), over(mesh)).devices())


def top_trace_in_jvp(x):
    seen = []
    jax.jvp(lambda y: seen.append(core.find_top_trace([x])) or y, (1.0,), (1.0,))
    return name_of(seen[0])


def attributed_here():
    here = ir.current_source_info()
    eqn = within(ir.user_context(here.traceback), lambda: trace(lambda x: lax.sin(x))).eqns[0]
    return ir.summarize(eqn.source_info).split()[-1]


def doubled_with_aux():
    @ir.transformation_with_aux
    def scale(factor, *args):
        yield factor * (yield args, {}), "aux"

    fun, aux = scale(ir.wrap_init(abs), 2)
    return fun.call_wrapped(-2), aux()


def frames(fun):
    """The functions that a filtered traceback names."""
    try:
        fun(X, X[:2])
    except TypeError as error:
        return [f.name for f in traceback.extract_tb(util.filter_traceback(error.__traceback__))]


class Slotted:
    __slots__ = ()
    __call__ = int


class Convertible:
    def __jax_array__(self):
        return jnp.ones(2)


# The names that a probe uses, the probe, and what it gives.
ALIKE = [
    ("AbstractValue Atom", lambda: isinstance(AVAL, core.AbstractValue | core.Atom), True),
    ("Var", lambda: trace(lax.sin).jaxpr.invars[0].aval, AVAL),
    ("find_top_trace", lambda: inside(jax.vmap, top_trace_in_jvp), "JVPTrace"),
    ("include_frame", lambda: util.include_frame(sys._getframe()), True),
    ("wait_for_tokens", lambda: util.wait_for_tokens(), None),
    ("Effects no_effects", lambda: core.no_effects, frozenset()),
    (
        "Effect lowerable_effects",
        lambda: lowers_with_effect(rules.control_flow_allowed_effects),
        "ValueError",
    ),
    (
        "control_flow_allowed_effects",
        lambda: lowers_with_effect(rules.lowerable_effects),
        "NotImplementedError",
    ),
    (
        "JaxprTypeError",
        lambda: core.check_jaxpr(trace(lax.sin).jaxpr.replace(eqns=[])),
        "JaxprTypeError",
    ),
    ("TypePromotionError", lambda: issubclass(core.TypePromotionError, ValueError), True),
    ("DynamicJaxprTracer", lambda: inside(jax.jit, type), core.DynamicJaxprTracer),
    ("concrete_or_error", lambda: core.concrete_or_error(int, 2.5), 2),
    ("full_lower", lambda: inside(jax.vmap, lambda x: core.full_lower(x) is x), True),
    ("jaxpr_as_fun", lambda: core.jaxpr_as_fun(trace(lambda x: 1))(X), [1]),
    ("mapped_aval", lambda: core.mapped_aval(3, 0, AVAL).shape, ()),
    (
        "new_jaxpr_eqn",
        lambda: core.new_jaxpr_eqn([], [], ir.scan_p, {}, set()).source_info.traceback,
        None,
    ),
    (
        "trace_state_clean",
        lambda: within(core.extend_axis_env("i", 2), core.trace_state_clean),
        False,
    ),
    ("current_source_info summarize user_context", attributed_here, "(attributed_here)"),
    ("transformation_with_aux", doubled_with_aux, (4, "aux")),
    (
        "cond_p scan_p while_p remat_p custom_jvp_call_p",
        lambda: [
            p.name for p in [ir.cond_p, ir.scan_p, ir.while_p, ir.remat_p, ir.custom_jvp_call_p]
        ],
        ["cond", "scan", "while", "remat2", "custom_jvp_call"],
    ),
    ("shard_map_p", lambda: ir.shard_map_p.name, "shard_map"),
    ("Zero", lambda: (rules.Zero(AVAL).aval, jax.tree.leaves(rules.Zero(AVAL))), (AVAL, [])),
    ("NotMapped not_mapped", lambda: isinstance(rules.not_mapped, rules.NotMapped), True),
    ("moveaxis", lambda: rules.moveaxis(np.ones((2, 3, 4)), 0, -1).shape, (3, 4, 2)),
    ("AxisType", lambda: {t.name for t in sharding.AxisType}, {"Auto", "Explicit", "Manual"}),
    ("UNSPECIFIED", lambda: bool(jax.jit(abs, out_shardings=sharding.UNSPECIFIED).lower(X)), True),
    ("api_boundary filter_traceback", lambda: frames(util.api_boundary(lax.add)), ["frames"]),
]

# These are alike from the release that first has them, and refuse before.
LATER = [
    ("DebugInfo", lambda: core.DebugInfo("jit", "f", (), ()).traced_for, "0.5.1", "jit"),
    ("JaxprEqnContext", lambda: isinstance(0, core.JaxprEqnContext), "0.4.29", False),
    ("TraceTag", lambda: core.TraceTag() == core.TraceTag(), "0.4.36", True),
    (
        "set_current_trace",
        lambda: within(core.set_current_trace(core.find_top_trace(())), core.trace_state_clean),
        "0.4.36",
        True,
    ),
    ("reshard", reshard_with_no_current_mesh, "0.5.3", 2),
    (
        "Format Layout",
        lambda: [sharding.Format(getattr(sharding.Layout, "AUTO", None), None).sharding],
        "0.4.27",
        [None],
    ),
    ("include_dir", lambda: os.path.isdir(rules.include_dir()), "0.4.29", True),
    (
        "get_abstract_mesh use_abstract_mesh",
        lambda: (
            within(
                sharding.use_abstract_mesh(sharding.AbstractMesh((2,), ("i",))),
                sharding.get_abstract_mesh,
            ).axis_names
        ),
        "0.5.3",
        ("i",),
    ),
]

# A name, a probe, what it gives on the oldest release, and the releases at which that changes.
DIFFERS = [
    (
        "core.ClosedJaxpr",
        lambda: isinstance(trace(lax.sin).jaxpr, core.ClosedJaxpr),
        False,
        {"0.11.0": True},
    ),
    (
        "core.ClosedJaxpr",
        lambda: core.ClosedJaxpr(trace(lambda x: x * W).jaxpr, []).consts,
        "AssertionError",
        {"0.11.1": []},
    ),
    (
        "core.Jaxpr",
        lambda: len((j := trace(lambda x: x * W).jaxpr).replace(constvars=j.constvars).invars),
        1,
        {"0.11.1": 2},
    ),
    ("core.JaxprEqn", lambda: isinstance(trace(lax.sin).eqns[0], tuple), True, {"0.4.31": False}),
    (
        "core.DropVar",
        lambda: name_of(trace(lambda x: lax.top_k(x, 1)[0]).eqns[0].outvars[1]),
        "DropVar",
        {"0.10.1": "Var"},
    ),
    (
        "core.Literal",
        lambda: type(trace(lambda x: 1.0).jaxpr.outvars[0].val) is float,
        True,
        {"0.7.2": False},
    ),
    (
        "core.eval_jaxpr",
        lambda: len(core.eval_jaxpr(trace(lambda x: x * W).jaxpr, [], W, X)),
        "ValueError",
        {"0.11.1": 1},
    ),
    (
        "core.ShapedArray",
        lambda: str(core.typeof(1.0)).startswith("ShapedArray"),
        True,
        {"0.6.1": False},
    ),
    (
        "core.ShapedArray",
        lambda: setattr(core.ShapedArray((7,), "int8"), "weak_type", False),
        None,
        {"0.10.0": "AttributeError"},
    ),
    ("core.ShapedArray", lambda: pickle.loads(pickle.dumps(AVAL)) == AVAL, True, {"0.11.1": False}),
    (
        "core.typeof",
        lambda: core.typeof(jax.device_put(X, over(one_device()))) == AVAL,
        True,
        {"0.5.1": False},
    ),
    (
        "core.typeof",
        lambda: core.typeof(Convertible()).shape,
        (2,),
        {"0.6.1": "DeprecationWarning", "0.8.0": "ValueError"},
    ),
    (
        "core.typeof",
        lambda: core.typeof(jax.ShapeDtypeStruct((), "float64")).dtype,
        "float32",
        {"0.11.1": "UserWarning"},
    ),
    (
        "core.Primitive",
        lambda: len(trace(lambda x: identity().bind(x, a=[1])).eqns),
        1,
        {"0.7.0": "TypeError"},
    ),
    (
        "core.Primitive",
        lambda: len(trace(lambda x: identity().bind(x, a=Slotted())).eqns),
        1,
        {"0.7.1": "TypeError"},
    ),
    (
        "core.Primitive",
        lambda: identity().bind("a") == "a",
        True,
        {"0.7.2": "Exception", "0.9.2": "TypeError"},
    ),
    ("core.Primitive", lambda: identity().bind(np.ones(2)).dtype, "float64", {"0.9.2": "float32"}),
    ("core.Primitive", lambda: type(identity().get_bind_params({})), tuple, {"0.9.2": dict}),
    ("core.Trace", lambda: bool(core.Trace[int]), True, {"0.9.2": "TypeError"}),
    (
        "core.Tracer",
        lambda: inside(jax.jit, lambda x: len({x})),
        1,
        {"0.4.30": "FutureWarning", "0.4.36": "TypeError"},
    ),
    ("core.Tracer", lambda: issubclass(core.Tracer, jax.Array), True, {"0.8.2": False}),
    ("ir.call_p", lambda: ir.call_p.name, "call", {"0.11.1": "eval_jaxpr"}),
    (
        "ir.custom_vjp_call_p",
        lambda: ir.custom_vjp_call_p.name,
        "custom_vjp_call_jaxpr",
        {"0.6.1": "custom_vjp_call"},
    ),
    ("ir.jit_p", lambda: trace(PROGRAMS["jit"]).eqns[0].primitive.name, "pjit", {"0.7.0": "jit"}),
    ("sharding.Mesh", lambda: within(one_device(), int), 0, {"0.10.1": "DeprecationWarning"}),
    (
        "sharding.NamedSharding",
        lambda: sharding.NamedSharding(one_device(), None).spec,
        None,
        {"0.5.1": "TypeError"},
    ),
    ("sharding.PartitionSpec", lambda: P(("i",)) == P("i"), False, {"0.5.3": True}),
    (
        "sharding.PartitionSpec",
        lambda: (isinstance(P("i"), tuple), P("i") == ("i",)),
        (True, True),
        {"0.6.1": (False, True), "0.10.0": (False, False)},
    ),
    ("sharding.P", lambda: type(P("i") + P("j")) is P, False, {"0.6.1": True}),
    (
        "sharding.pmap",
        lambda: name_of(sharding.pmap(abs)(X[:1]).sharding),
        "PmapSharding",
        {"0.8.0": "NamedSharding"},
    ),
]

# These are tried in tests/adapters.
ELSEWHERE = "ffi_lowering pycapsule register_ffi_target xla_pmap_p"


def outcome(probe):
    try:
        return probe()
    except Exception as error:
        return name_of(error)


def expected(oldest, changes):
    reached = [value for since, value in changes.items() if Version(since) <= jc.jax_version]
    return [oldest, *reached][-1]


def cases():
    yield from ((*row, {}) for row in ALIKE)
    yield from ((names, probe, REFUSED, {since: value}) for names, probe, since, value in LATER)
    yield from DIFFERS


@pytest.mark.parametrize("case", list(cases()), ids=lambda case: case[0])
def test_behaviour(case):
    _, probe, oldest, changes = case
    assert outcome(probe) == expected(oldest, changes)


def test_each_difference_is_in_the_docs_with_its_releases():
    page = (ROOT / "docs" / "differences.md").read_text(encoding="utf-8")
    rows = [line.split("|")[1:3] for line in page.splitlines() if line.startswith("|")]
    for name, _, _, changes in DIFFERS:
        text = " ".join(what for names, what in rows if f"`{name}`" in names)
        assert changes.keys() <= {*re.findall(r"\d+\.\d+\.\d+", text)}, name


def test_each_export_that_is_never_our_own_code_is_probed():
    """Such a name has no signature among the pins."""
    pins = (ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8")
    theirs = re.findall(r"(?m)^jaxcompat\.(?:core|ir|rules|sharding|util)\.(\w+)$", pins)
    probed = re.findall(r"\w+", " ".join([ELSEWHERE, *(names for names, *_ in cases())]))
    assert len(theirs) > 50
    assert {name for name in theirs if name not in probed} == set()


def test_what_was_made_alike():
    core.check_jaxpr(trace(lax.sin))
    rule = lambda context, x: [x]
    assert rules.register_lowering(primitive := identity(), rule) is rule
    assert jax.jit(primitive.bind)(X).tolist() == X.tolist()
