"""A user's file, which mypy and pyright read and nothing runs. Each ignore marks an error."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from typing_extensions import assert_type

import jaxcompat as jc
from jaxcompat import core, ir, rules, sharding, util


def reading(jaxpr: core.ClosedJaxpr) -> None:
    for eqn in ir.walk(jaxpr):
        assert_type(eqn, core.JaxprEqn)
        assert_type(eqn.primitive, core.Primitive)
        assert_type(ir.kind(eqn), str)
        assert_type(ir.subjaxprs(eqn), tuple[core.ClosedJaxpr, ...])
        assert_type(ir.scan_layout(eqn).num_carry, int)
        assert_type(ir.view(eqn, expect=ir.Scan).carry, list[Any])
        assert_type(ir.view(eqn, expect=ir.Cond).branches[0], core.ClosedJaxpr)
        if isinstance(view := ir.view(eqn), ir.While):
            assert_type(view.cond, core.ClosedJaxpr)
        print(ir.view(eqn).carry)  # type: ignore[union-attr]  # pyright: ignore[reportAttributeAccessIssue, reportOptionalMemberAccess]
        print(eqn.invar)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    ir.kind(jaxpr)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    assert_type(ir.scan_p, core.Primitive)


def building(x: jax.Array) -> None:
    aval = core.typeof(x)
    assert_type(aval, core.ShapedArray)
    var = ir.new_var(aval)
    assert_type(var, core.Var)
    eqns, outvars = ir.new_eqns(jnp.sin, [var])
    assert_type(eqns, list[core.JaxprEqn])
    assert_type(ir.new_jaxpr([var], outvars, eqns), core.ClosedJaxpr)
    assert_type(ir.new_jaxpr([], outvars, eqns, constvars=[var]), core.Jaxpr)
    assert_type(ir.dce_jaxpr(core.trace_to_jaxpr(lambda y: [y], [aval]))[1], list[bool])
    ir.new_var(x)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    core.trace_to_jaxpr(lambda y: [y], [x])  # type: ignore[list-item]  # pyright: ignore[reportArgumentType]


def writing_rules(x: jax.Array) -> None:
    primitive = core.Primitive("mine")
    rules.def_batching(primitive, lambda args, dims: (args[0], dims[0]))
    rules.def_batching("mine", lambda args, dims: (args[0], dims[0]))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    assert_type(rules.zero_tangent(x), rules.Zero)
    assert_type(rules.moveaxis(x, 0, 1), jax.Array)
    assert_type(rules.include_dir(), str)
    rules.ffi_call("target", x, vmap_method="sequential")
    rules.ffi_call("target", 3)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    jc.pure_callback(np.sin, x, x, vmap_method=True)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]


def meshes(x: jax.Array) -> None:
    mesh = sharding.make_mesh((1,), ("i",), (sharding.AxisType.Auto,))
    assert_type(mesh, sharding.Mesh)
    with sharding.set_mesh(mesh):
        assert_type(sharding.pvary(x, "i"), jax.Array)
        assert_type(sharding.axis_size("i"), int)
    sharding.set_mesh("i")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

    def local(shard: jax.Array) -> jax.Array:
        return shard

    mapped = sharding.shard_map(local, mesh=mesh, in_specs=None, out_specs=None)
    assert_type(mapped(x), jax.Array)


def the_rest() -> None:
    @jc.enable_x64()
    def wide(n: int) -> str:
        return str(n)

    assert_type(wide(1), str)
    with jc.enable_x64(False):
        assert_type(jc.enable_x64.value, bool)
    jc.enable_x64("yes")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    jc.get_backend(name="cpu")  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]
    assert_type(jc.get_backend().platform, str)
    error: RuntimeError = jc.JaxRuntimeError()
    assert_type(util.safe_zip([1], [str(error)]), list[tuple[int, str]])
    assert_type(util.safe_map(wide, [1]), list[str])
    assert_type(util.leaves_with_path({})[0][0], tuple[Any, ...])
    util.register_exclusion(1)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]


def porting(eqn: core.JaxprEqn, x: jax.Array) -> None:
    assert_type(core.trace_with_inputs(lambda new_input: [], []), core.ClosedJaxpr)
    assert_type(ir.primitive("sin"), core.Primitive)
    assert_type(ir.is_inlined(eqn.params), bool)
    assert_type(ir.bind_params(eqn)[1], dict[str, Any])
    assert_type(rules.batch_dim(x), int | None)
    assert_type(rules.optimization_barrier([x]), list[jax.Array])
    assert_type(sharding.vary_like({"x": x}, x), dict[str, jax.Array])
    assert_type(util.register_dataclass(Exception), type[Exception])
    core.interpret(jnp.sin, lambda eqn, *values: ir.bind(eqn, *values))
    core.interpret(jnp.sin, lambda eqn: 1)  # type: ignore[arg-type, return-value]  # pyright: ignore[reportArgumentType]
    core.check_jaxpr(eqn)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    ir.primitive(eqn.primitive)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    sharding.set_cpu_device_count("4")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
