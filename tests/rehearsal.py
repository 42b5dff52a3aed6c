"""Rehearse a future JAX: take away each name that jaxcompat found, and try every feature.

Run by test_future_jax.py in a process of its own. It prints {name: {feature: what went wrong}}.
Adapters decide at import, so a name is gone from every JAX module while a fresh jaxcompat is
imported. It is put back before the features run, because JAX itself still needs it.
"""

import contextlib
import functools
import importlib
import json
import sys
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path

import jax
import jax.extend  # it could not be imported while a name is gone
import numpy as np
from jax import lax
from jax.sharding import PartitionSpec as P

FACES = ["core", "ir", "rules", "sharding", "util"]
X = np.ones(2, np.float32)
JAXPR = jax.make_jaxpr(lambda x: lax.scan(lambda c, y: (c * y, c), x, x)[0])(X)
(SCAN,) = JAXPR.eqns
SIN = jax.make_jaxpr(lax.sin)(X).eqns[0]
PRINT = jax.make_jaxpr(lambda x: jax.debug.print("{}", x))(X).eqns[0]
JIT = jax.make_jaxpr(jax.jit(lax.sin))(X).eqns[0]
AVAL, PRIMITIVE = SIN.outvars[0].aval, type(SIN.primitive).__mro__[-2]
MESH = jax.sharding.Mesh(np.array(jax.devices("cpu")[:1]), ("i",))


def traced(fun):
    return str(jax.make_jaxpr(fun)(X).out_avals)


def within(context, look):
    with context:
        return look()


def primitive(define):
    new = PRIMITIVE("new")
    new.def_abstract_eval(lambda x: x)
    define(new)
    return new.bind


def mapped(jc, fun):
    return traced(jc.sharding.shard_map(fun, mesh=MESH, in_specs=P(), out_specs=P("i")))


def seen_in(transform, look):
    seen = []
    traced(transform(lambda x: seen.append(look(x)) or x.sum()))
    return seen


def seen_in_shards(jc, look):
    shards = jc.sharding.shard_map(mesh=MESH, in_specs=P("i"), out_specs=P("i"))
    return seen_in(lambda f: shards(lambda x: f(x)[None]), look)


def stateful(jc, transform):
    state = jc.State(X)

    def step(x):
        state.value = state.value + x
        return x

    transform(step)(X)
    return np.asarray(state.value).tolist()


# Each uses one feature, and gives a value that must not change. Other exports are JAX's objects.
USES = {
    "enable_x64": lambda jc: within(jc.enable_x64(), lambda: jc.enable_x64.value),
    "get_backend": lambda jc: jc.get_backend("cpu").platform,
    "pure_callback": lambda jc: traced(
        jax.vmap(lambda x: jc.pure_callback(abs, x, x, vmap_method="expand_dims"))
    ),
    "make_jaxpr": lambda jc: stateful(jc, jc.make_jaxpr),
    "jit": lambda jc: stateful(jc, jc.jit),
    "grad": lambda jc: stateful(jc, lambda f: jc.grad(lambda x: f(x).sum())),
    "vmap": lambda jc: stateful(jc, lambda f: jc.vmap(f, in_axes=None, axis_size=2)),
    "map": lambda jc: stateful(jc, lambda f: jc.make_jaxpr(lambda x: jc.map(f, x))),
    "core.axis_is_bound": lambda jc: jc.core.axis_is_bound("i"),
    "core.has_ended": lambda jc: traced(jc.core.has_ended),
    "core.is_array": lambda jc: jc.core.is_array(1.0),
    "util.is_tree_node": lambda jc: jc.util.is_tree_node(list),
    "core.check_jaxpr": lambda jc: jc.core.check_jaxpr(JAXPR),
    "core.ensure_compile_time_eval": lambda jc: within(jc.core.ensure_compile_time_eval(), int),
    "core.interpret": lambda jc: traced(jc.core.interpret(lax.sin, lambda eqn, x: [x[:1]])),
    "core.is_concrete": lambda jc: seen_in(lambda f: f, jc.core.is_concrete),
    "core.take_current_trace": lambda jc: within(jc.core.take_current_trace(), int),
    "core.trace_with_inputs": lambda jc: (
        jc.core.trace_with_inputs(lambda new: [new(AVAL)], []).in_avals
    ),
    "core.valid_jaxtype": lambda jc: jc.core.valid_jaxtype(X),
    "core.extend_axis_env": lambda jc: within(
        jc.core.extend_axis_env("i", 3), lambda: lax.psum(1, "i")
    ),
    "core.gensym": lambda jc: jc.core.gensym()(AVAL).aval,
    "core.get_opaque_trace_state": lambda jc: (
        jc.core.get_opaque_trace_state() == jc.core.get_opaque_trace_state()
    ),
    "core.trace_to_jaxpr": lambda jc: jc.core.trace_to_jaxpr(lambda x: [x], [AVAL]).out_avals,
    "core.typeof": lambda jc: jc.core.typeof(X).shape,
    "core.unmapped_aval": lambda jc: jc.core.unmapped_aval(3, 0, AVAL),
    "ir.bind": lambda jc: traced(lambda x: jc.ir.bind(SIN, x)),
    "ir.bind_params": lambda jc: jc.ir.bind_params(SIN),
    "ir.bind_scan": lambda jc: traced(
        lambda x: jc.ir.bind_scan(SCAN, SCAN.params["jaxpr"], [], [x], [x])
    ),
    "ir.is_inlined": lambda jc: jc.ir.is_inlined(JIT),
    "ir.primitive": lambda jc: jc.ir.primitive("sin") is SIN.primitive,
    "ir.dce_jaxpr": lambda jc: jc.ir.dce_jaxpr(JAXPR, False)[1],
    "ir.debug_info": lambda jc: jc.ir.debug_info("test", lambda x: x, (X,), {}).traced_for,
    "ir.kind": lambda jc: [jc.ir.kind(SCAN), jc.ir.kind(PRINT)],
    "ir.literal_value": lambda jc: jc.ir.literal_value(X).tolist(),
    "ir.new_eqns": lambda jc: len(jc.ir.new_eqns(lambda x: (x, -x), SIN.invars)[0]),
    "ir.new_jaxpr": lambda jc: jc.ir.new_jaxpr(SIN.invars, SIN.outvars, [SIN]).out_avals,
    "ir.new_var": lambda jc: jc.ir.new_var(AVAL).aval,
    "ir.replace_eqns": lambda jc: jc.ir.replace_eqns(JAXPR, [SCAN]).out_avals,
    "ir.replace_subjaxprs": lambda jc: jc.ir.replace_subjaxprs(SCAN, [SCAN.params["jaxpr"]]).params,
    "ir.scan_layout": lambda jc: jc.ir.scan_layout(SCAN),
    "ir.subjaxprs": lambda jc: jc.ir.subjaxprs(SCAN),
    "ir.view": lambda jc: jc.ir.view(SCAN),
    "ir.walk": lambda jc: len([*jc.ir.walk(JAXPR)]),
    "ir.wrap_init": lambda jc: jc.ir.wrap_init(abs).call_wrapped(-1),
    "rules.def_batching": lambda jc: traced(
        jax.vmap(primitive(lambda p: jc.rules.def_batching(p, lambda xs, ds: (xs[0], ds[0]))))
    ),
    "rules.def_batching with_axis": lambda jc: traced(
        jax.vmap(
            primitive(
                lambda p: jc.rules.def_batching(p, lambda _, xs, ds: (xs[0], ds[0]), with_axis=True)
            )
        )
    ),
    "rules.batch_dim": lambda jc: seen_in(jax.vmap, jc.rules.batch_dim),
    "rules.is_perturbed": lambda jc: seen_in(jax.grad, jc.rules.is_perturbed),
    "rules.optimization_barrier": lambda jc: traced(jc.rules.optimization_barrier),
    "rules.register_lowering": lambda jc: jc.rules.register_lowering(PRIMITIVE("new"), abs),
    "rules.def_shard_local": lambda jc: traced(primitive(jc.rules.def_shard_local)),
    "rules.ffi_call": lambda jc: traced(jc.rules.ffi_call("target", X)),
    "rules.zero_tangent": lambda jc: jc.rules.zero_tangent(X).aval.shape,
    "sharding.AbstractMesh": lambda jc: jc.sharding.AbstractMesh((2,), ("i",)),
    "sharding.axis_size": lambda jc: traced(
        jax.vmap(lambda x: np.ones(jc.sharding.axis_size("i")), axis_name="i")
    ),
    "sharding.is_single_device_sharding": lambda jc: jc.sharding.is_single_device_sharding(MESH),
    "sharding.make_mesh": lambda jc: jc.sharding.make_mesh((1,), ("i",)),
    "sharding.make_single_device_sharding": lambda jc: jc.sharding.make_single_device_sharding(
        jax.devices()[0]
    ),
    "sharding.pcast": lambda jc: mapped(jc, lambda x: jc.sharding.pcast(x, "i", to="varying")),
    "sharding.pvary": lambda jc: mapped(jc, lambda x: jc.sharding.pvary(x, "i")),
    "sharding.set_mesh": lambda jc: within(jc.sharding.set_mesh(MESH), int),
    "sharding.shard_map": lambda jc: mapped(jc, lambda x: x),
    "sharding.set_cpu_device_count": lambda jc: jc.sharding.set_cpu_device_count(
        jax.device_count()
    ),
    "sharding.vary_like": lambda jc: seen_in_shards(
        jc, lambda x: jc.sharding.vary_like(X, x).shape
    ),
    "sharding.varying_axes": lambda jc: seen_in_shards(jc, jc.sharding.varying_axes),
    "util.flatten_with_path": lambda jc: jc.util.flatten_with_path({"a": 1}),
    "util.leaves_with_path": lambda jc: jc.util.leaves_with_path({"a": 1}),
    "util.map_with_path": lambda jc: jc.util.map_with_path(lambda path, x: path, {"a": 1}),
    "util.register_exclusion": lambda jc: jc.util.register_exclusion("no such library"),
    "feature_support": lambda jc: list(jc._adapters.support.feature_support()),
}


def fresh_import():
    for name in [name for name in sys.modules if name.partition(".")[0] == "jaxcompat"]:
        del sys.modules[name]
    jc = importlib.import_module("jaxcompat")
    adapters = [
        ".".join(path.relative_to(jc.__path__[0]).with_suffix("").parts)
        for path in sorted(Path(jc._adapters.__path__[0]).rglob("[!_]*.py"))
        if path.parent.name != "legacy"  # it patches JAX, and only when it is asked to
    ]
    assert "_adapters.transforms.nested_jit" in adapters
    for name in FACES + adapters:
        importlib.import_module(f"jaxcompat.{name}")
    for name in jc.__all__:
        getattr(jc, name)
    return jc


def use_export(face, name, jc):
    exported = getattr(getattr(jc, face), name)
    return True if jc._adapters.probe.is_available(exported) else exported()


def outcomes(jc):
    exports = ((face, name) for face in FACES for name in getattr(jc, face).__all__)
    uses = {f"{face}.{name}": functools.partial(use_export, face, name) for face, name in exports}
    results = {}
    for feature, use in (uses | USES).items():
        try:
            results[feature] = use(jc)
        except jc.UnsupportedFeatureError:
            results[feature] = "unsupported"
        except Exception as error:
            results[feature] = f"{type(error).__name__}: {error}"
    return results


@contextlib.contextmanager
def without(name, obj):
    modules = [m for key, m in sys.modules.items() if key.partition(".")[0] in ["jax", "jaxlib"]]
    owners = [vars(m) for m in modules if name in vars(m) and vars(m)[name] is obj]
    for namespace in owners:
        namespace.pop(name, None)
    try:
        yield
    finally:
        for namespace in owners:
            namespace[name] = obj


def main():
    # Compile each of our files once, not once for each name.
    SourceFileLoader.get_code = functools.cache(SourceFileLoader.get_code)
    warnings.simplefilter("error")
    jc = fresh_import()
    today = outcomes(jc)
    report = {"": {feature: out for feature, out in today.items() if "Error: " in str(out)}}
    for path, obj in list(jc._adapters.probe.FOUND.items()):
        name = path.rpartition(".")[2]
        # The absence of the first means that it is not needed, and JAX itself needs the second.
        if name in ("ConcreteArray", "_registry"):
            continue
        with without(name, obj):
            jc = fresh_import()
        changed = {key: str(out) for key, out in outcomes(jc).items() if out != today[key]}
        report.setdefault(name, {}).update(changed)
    # JAX itself does not need these, so they stay away while the features run.
    with contextlib.ExitStack() as stack:
        for name in [name for name in vars(lax) if name.endswith("_p") and name != "copy_p"]:
            stack.callback(setattr, lax, name, vars(lax).pop(name))
        after = outcomes(fresh_import())
    report["lax.*_p"] = {key: str(out) for key, out in after.items() if out != today[key]}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
