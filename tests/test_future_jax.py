"""When a future JAX drops a name, only the features that need it fail, and they say why."""

import json
import os
import subprocess
import sys
from pathlib import Path

from jaxcompat_history.spellings import SPELLINGS

TYPEOF = "typeof get_aval raise_to_shaped"
READING = "Jaxpr ClosedJaxpr JaxprEqn convert_constvars_jaxpr"
BUILDING = "Jaxpr ClosedJaxpr Var DropVar Literal DebugInfo make_jaxpr_effects"
SHARD_LOCAL = f"Primitive ShapedArray {TYPEOF} register_check register_standard_rewrite"
FOREIGN = f"""{SHARD_LOCAL} moveaxis register_lowering lower_fun primitive_batchers primitive_jvps
    prim_requires_devices_during_lowering"""
TRACES = "DynamicJaxprTrace thread_local_state trace_ctx eval_trace EvalTrace"
MAPPING = f"{TRACES} jaxpr_as_fun extend_axis_env_nd Jaxpr ClosedJaxpr debug_info wrap_init"
MARKING = f"{MAPPING} shard_map pbroadcast pvary pcast _check_rep _check_vma"
TRACERS = "Tracer BatchTracer JVPTracer LinearizeTracer"
VARYING = f"{TRACERS} {TYPEOF} {MARKING} ShapedArray RewriteTracer"
STATE = f"{TYPEOF} {TRACES} Primitive Jaxpr ClosedJaxpr eval_jaxpr trace_context Tracer"

# What a feature may need on some release, beyond the names that it replaces.
NEEDS = {
    "grad": STATE,
    "jit": f"{STATE} copy_p Literal",
    "make_jaxpr": STATE,
    "map": f"{STATE} AbstractValue mapped_aval",
    "vmap": f"{STATE} primitive_batchers",
    "core.CallPrimitive": "Primitive register_call_primitive_rules primitive_transposes",
    "core.ensure_compile_time_eval": "get_abstract_mesh",
    "core.interpret": f"""{TYPEOF} {TRACES} Jaxpr ClosedJaxpr Literal Trace Tracer find_top_trace
        new_dynamic set_current_trace debug_info wrap_init""",
    "core.has_ended": f"{TRACES} Tracer",
    "sharding.Format": "Layout",
    "core.is_concrete": "concrete_or_error",
    "core.trace_with_inputs": f"{TRACES} Primitive Jaxpr ClosedJaxpr",
    "core.valid_jaxtype": TYPEOF,
    "core.gensym": "Var",
    "core.take_current_trace": "eval_trace set_current_trace",
    "core.get_opaque_trace_state": TRACES,
    "core.trace_to_jaxpr": "Jaxpr ClosedJaxpr",
    "core.unmapped_aval": "no_axis_name",
    "core.ClosedJaxpr": "Jaxpr",
    "ir.bind": "JaxprEqn user_context current_name_stack",
    "ir.bind_params": "JaxprEqn",
    "ir.bind_scan": f"{READING} jaxpr_as_fun",
    "ir.is_inlined": "JaxprEqn",
    "ir.primitive": "Primitive",
    "ir.dce_jaxpr": BUILDING,
    "ir.debug_info": "tracing_debug_info",
    "ir.kind": "JaxprEqn _format_print_callback",
    "ir.literal_value": "Literal",
    "ir.new_eqns": f"{BUILDING} copy_p",
    "ir.new_jaxpr": BUILDING,
    "ir.new_var": "Var",
    "ir.replace_eqns": BUILDING,
    "ir.replace_subjaxprs": READING,
    "ir.scan_layout": "JaxprEqn",
    "ir.subjaxprs": READING,
    "ir.view": READING,
    "ir.walk": READING,
    "ir.wrap_init": "DebugInfo",
    "pure_callback": FOREIGN,
    "rules.def_batching": "Primitive",
    "rules.def_batching with_axis": """Primitive trace_ctx no_axis_name fancy_primitive_batchers
        axis_primitive_batchers axis_substitution_rules AxisPrimitive""",
    "rules.batch_dim": TRACERS,
    "rules.is_perturbed": f"{TRACERS} Zero",
    "rules.optimization_barrier": f"{FOREIGN} primitive_transposes",
    "rules.def_shard_local": SHARD_LOCAL,
    "rules.ffi_call": FOREIGN,
    "rules.zero_tangent": f"Zero ShapedArray {TYPEOF}",
    "sharding.AbstractMesh": "AxisType",
    "sharding.is_single_device_sharding": "SingleDeviceSharding",
    "sharding.make_mesh": "AxisType create_device_mesh",
    "sharding.pcast": MARKING,
    "sharding.pvary": MARKING,
    "sharding.set_cpu_device_count": "backends_are_initialized",
    "sharding.shard_map": MAPPING,
    "sharding.vary_like": VARYING,
    "sharding.varying_axes": VARYING,
    "sharding.set_mesh": "trace_state_clean",
}


def needs(feature):
    rows = [row for row in SPELLINGS if row.ours == f"jaxcompat.{feature}"]
    replaced = {path.rpartition(".")[2] for row in rows for path in row.theirs}
    return replaced | set(NEEDS.get(feature, "").split())


def test_each_name_can_go():
    done = subprocess.run(
        [sys.executable, "-m", "tests.rehearsal"],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"JAX_PLATFORMS": "cpu"},  # a GPU is the parent's
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report.pop("") == {}, "these fail with nothing taken away"
    assert report["Zero"] == dict.fromkeys(
        ["rules.Zero", "rules.is_perturbed", "rules.zero_tangent"], "unsupported"
    )
    surprises = {
        f"{feature} without {name}": outcome
        for name, changes in report.items()
        for feature, outcome in changes.items()
        if outcome != "unsupported" or name not in needs(feature)
    }
    assert surprises == {}, "Give the adapter a fallback or a stand-in, or list the need in NEEDS."
