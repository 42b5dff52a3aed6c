"""Each of our public names, and the JAX names that it replaces.

The adapters look JAX's objects up along these paths, the source scanner matches code against them,
and docs/spellings.md is generated from them.
"""

from __future__ import annotations

from typing import NamedTuple

from jaxcompat_history.features import releases_of
from jaxcompat_history.releases import Span


class Spelling(NamedTuple):
    """A JAX path is in one row only. Our name may have more rows; lookups follow its first."""

    ours: str
    theirs: tuple[str, ...]  # newest first, private ones last
    drop_in: bool  # whether every use of `theirs` means the same when respelled as `ours`
    note: str  # what to change, where it is no drop-in
    releases: Span  # on which `ours` works
    same_from: str = ""  # the release from which it is a drop-in after all


def _same(ours: str, *theirs: str) -> Spelling:
    return Spelling(f"jaxcompat.{ours}", theirs, True, "", releases_of(ours))


def _differs(ours: str, *theirs: str, note: str, same_from: str = "") -> Spelling:
    return Spelling(f"jaxcompat.{ours}", theirs, False, note, releases_of(ours), same_from)


def _under(name: str, *modules: str) -> tuple[str, ...]:
    return tuple([f"jax.{module}.{name}" for module in modules])


def _core(name: str) -> tuple[str, ...]:
    return _under(name, "extend.core", "core", "_src.core")


def _old_core(name: str) -> tuple[str, ...]:
    return _under(name, "core", "_src.core")


def _interpreter(name: str) -> tuple[str, ...]:
    return _under(name, "interpreters", "_src.interpreters")


def _primitive(name: str, *older_modules: str) -> tuple[str, ...]:
    return _under(name, "extend.core.primitives", *older_modules)


def _ffi(name: str) -> tuple[str, ...]:
    return _under(f"ffi.{name}", "extend", "_src", "_src.extend")


def _stable_core(*names: str) -> list[Spelling]:
    return [_same(f"core.{name}", *_old_core(name)) for name in names]


_TOP_LEVEL = (
    _same("enable_x64", "jax.enable_x64", "jax.experimental.enable_x64"),
    _differs("enable_x64", "jax.experimental.disable_x64", note="Write `enable_x64(False)`."),
    _same(
        "get_backend", *_under("get_backend", "extend.backend", "lib.xla_bridge", "_src.xla_bridge")
    ),
    _same(
        "JaxRuntimeError",
        "jax.errors.JaxRuntimeError",
        "jaxlib.xla_extension.XlaRuntimeError",
        "jaxlib.xla_client.XlaRuntimeError",
        "jax.lib.xla_extension.XlaRuntimeError",
        "jax.lib.xla_client.XlaRuntimeError",
    ),
    _differs(
        "pure_callback",
        "jax.pure_callback",
        note="Pass `vmap_method`, not `vectorized`. Under `vmap` it is required.",
    ),
)

_CORE = (
    *_stable_core("AbstractValue", "Atom", "ShapedArray", "Trace", "Tracer", "eval_jaxpr"),
    *_stable_core("full_lower", "is_concrete", "trace_state_clean"),
    *(
        _same(f"core.{name}", *_core(name))
        for name in [
            "CallPrimitive",
            "ClosedJaxpr",
            "DebugInfo",
            "DropVar",
            "Effects",
            "Jaxpr",
            "JaxprEqn",
            "JaxprTypeError",
            "Literal",
            "Primitive",
            "TraceTag",
            "Var",
            "check_jaxpr",
            "concrete_or_error",
            "find_top_trace",
            "jaxpr_as_fun",
            "mapped_aval",
            "new_jaxpr_eqn",
            "no_effects",
            "set_current_trace",
            "take_current_trace",
        ]
    ),
    _same("core.TypePromotionError", *_under("TypePromotionError", "dtypes", "_src.dtypes")),
    _differs(
        "core.is_concrete",
        *_old_core("ConcreteArray"),
        note="`isinstance(get_aval(x), ConcreteArray)` is `is_concrete(x)`.",
    ),
    _differs(
        "core.is_array",
        *_under("TypedNdArray", "_src.literals"),
        *_under("LiteralArray", "_src.literals"),
        note="It is true of these classes too, and `ir.literal_value` unwraps them.",
    ),
    _differs(
        "core.axis_is_bound",
        *_core("unsafe_get_axis_names_DO_NOT_USE"),
        note="Takes the name that you would look for in that list.",
    ),
    _differs(
        "core.get_opaque_trace_state",
        *_old_core("cur_sublevel"),
        note="One token stands for the whole state of tracing.",
    ),
    _same("core.valid_jaxtype", *_core("valid_jaxtype")),
    _differs(
        "core.axis_is_bound",
        *_old_core("axis_frame"),
        note="Gives a bool, and raises no `NameError`. For the size, use `sharding.axis_size`.",
    ),
    _differs(
        "core.ensure_compile_time_eval",
        "jax.ensure_compile_time_eval",
        note="Also works inside `shard_map`.",
    ),
    _differs(
        "core.interpret",
        *_old_core("new_main"),
        note="A function that handles equations takes the place of a `Trace` and a `Tracer`.",
    ),
    _same("core.Effect", *_core("Effect"), "jax._src.effects.Effect"),
    _same("core.JaxprEqnContext", "jax._src.core.JaxprEqnContext"),
    _same("core.DynamicJaxprTracer", *_interpreter("partial_eval.DynamicJaxprTracer")),
    _same("core.typeof", "jax.typeof"),
    _differs(
        "core.typeof",
        *_old_core("get_aval"),
        note="Never gives a `ConcreteArray`.",
        same_from="0.4.36",
    ),
    _differs(
        "core.typeof",
        *_old_core("raise_to_shaped"),
        note="`raise_to_shaped(get_aval(x))` is `typeof(x)`.",
    ),
    _differs(
        "core.extend_axis_env",
        *_old_core("extend_axis_env_nd"),
        *_old_core("extend_axis_env"),
        note="Takes one name and its size, and no tag.",
    ),
    _differs("core.gensym", *_core("gensym"), note="Takes no suffix."),
    _differs(
        "core.get_opaque_trace_state",
        *_core("get_opaque_trace_state"),
        note="Takes no `convention`.",
    ),
    _differs(
        "core.trace_to_jaxpr",
        *_interpreter("partial_eval.trace_to_jaxpr_dynamic"),
        *_interpreter("partial_eval.trace_to_jaxpr_dynamic2"),
        note="Takes a plain function and gives a `ClosedJaxpr`.",
    ),
    _differs(
        "core.unmapped_aval",
        *_core("unmapped_aval"),
        note="Takes no `axis_name`.",
        same_from="0.5.1",
    ),
)

_CUSTOM = "custom_derivatives", "_src.custom_derivatives"
_IR = (
    _same("ir.call_p", *_primitive("call_p", "core", "_src.core")),
    _same("ir.cond_p", *_primitive("cond_p", "lax", "_src.lax.control_flow")),
    _same("ir.scan_p", *_primitive("scan_p", "lax", "_src.lax.control_flow")),
    _same("ir.while_p", *_primitive("while_p", "lax", "_src.lax.control_flow")),
    _same("ir.remat_p", *_primitive("remat_p", "_src.ad_checkpoint")),
    _same(
        "ir.xla_pmap_p", *_primitive("xla_pmap_p", "interpreters.pxla", "_src.interpreters.pxla")
    ),
    _same(
        "ir.jit_p",
        *_primitive("jit_p"),
        *_primitive("pjit_p", "experimental.pjit"),
        "jax._src.pjit.jit_p",
        "jax._src.pjit.pjit_p",
    ),
    _same("ir.shard_map_p", *_under("shard_map.shard_map_p", "_src", "experimental")),
    _same("ir.custom_jvp_call_p", *_primitive("custom_jvp_call_p", *_CUSTOM)),
    _differs(
        "ir.custom_vjp_call_p",
        *_primitive("custom_vjp_call_p", *_CUSTOM),
        note="Is always the primitive that equations hold.",
    ),
    _differs(
        "ir.custom_vjp_call_p",
        *_primitive("custom_vjp_call_jaxpr_p", *_CUSTOM),
        note="Reach the body with `ir.subjaxprs`: its parameter was renamed.",
    ),
    _differs(
        "ir.dce_jaxpr",
        *_interpreter("partial_eval.dce_jaxpr"),
        note="Takes and gives a `ClosedJaxpr`.",
    ),
    _differs(
        "ir.debug_info",
        "jax.api_util.debug_info",
        "jax._src.api_util.debug_info",
        note="Takes `(traced_for, fun, args, kwargs)`.",
    ),
    _differs(
        "ir.subjaxprs",
        *_core("jaxprs_in_params"),
        *_core("subjaxprs"),
        note="Takes one equation and gives closed jaxprs.",
    ),
    _differs(
        "ir.transformation_with_aux",
        *_under("linear_util.transformation_with_aux", "extend", "_src"),
        note="Do not pass `use_eq_store`.",
    ),
    _differs(
        "ir.new_jaxpr",
        *_interpreter("partial_eval.make_jaxpr_effects"),
        note="Builds the whole closed jaxpr, and works out its effects.",
    ),
    _same("ir.current_source_info", *_under("source_info_util.current", "extend", "_src")),
    _same("ir.summarize", *_under("source_info_util.summarize", "extend", "_src")),
    _same("ir.user_context", *_under("source_info_util.user_context", "extend", "_src")),
    _same("ir.wrap_init", *_under("linear_util.wrap_init", "extend", "_src")),
)

_RULES = (
    _same("rules.Zero", *_interpreter("ad.Zero"), "jax._src.ad_util.Zero"),
    _differs(
        "rules.zero_tangent",
        "jax.interpreters.ad.Zero.from_primal_value",
        "jax.interpreters.ad.Zero.from_value",
        "jax._src.ad_util.p2tz",
        "jax._src.interpreters.ad.p2tz",
        note="The tangent of an integer has dtype `float0`.",
    ),
    _differs(
        "rules.def_batching",
        *_interpreter("batching.primitive_batchers"),
        note="Call `def_batching(primitive, rule)` in place of assigning to the table.",
    ),
    _differs(
        "rules.def_batching",
        *_interpreter("batching.fancy_primitive_batchers"),
        *_interpreter("batching.axis_primitive_batchers"),
        note="Pass `with_axis=True`. The rule takes `(axis, args, dims)`.",
    ),
    _differs(
        "rules.batch_dim",
        *_interpreter("batching.BatchTracer"),
        note="`isinstance(x, BatchTracer)` is `batch_dim(x) is not None`.",
    ),
    _differs(
        "rules.is_perturbed",
        *_interpreter("ad.JVPTracer"),
        note="`isinstance(x, JVPTracer)` is `is_perturbed(x)`, which also holds under `grad`.",
    ),
    _same("rules.NotMapped", *_interpreter("batching.NotMapped")),
    _same("rules.optimization_barrier", "jax.lax.optimization_barrier"),
    _differs(
        "rules.triton_params",
        *_under("CompilerParams", "experimental.pallas.triton"),
        *_under("TritonCompilerParams", "experimental.pallas.triton", "_src.pallas.triton.core"),
        note="A function of `num_warps` and `num_stages`, as keywords.",
    ),
    _differs(
        "rules.def_shard_local",
        "jax.experimental.shard_map.register_standard_check",
        "jax.experimental.shard_map.register_standard_rewrite",
        note="One call, after `def_abstract_eval`, does the work of both.",
    ),
    _same("rules.not_mapped", *_interpreter("batching.not_mapped")),
    _same("rules.moveaxis", *_interpreter("batching.moveaxis"), "jax._src.util.moveaxis"),
    _same("rules.register_lowering", *_interpreter("mlir.register_lowering")),
    _same("rules.control_flow_allowed_effects", "jax._src.effects.control_flow_allowed_effects"),
    _same("rules.lowerable_effects", "jax._src.effects.lowerable_effects"),
    *(
        _same(f"rules.{name}", f"jax.ffi.{name}", *_ffi(name))
        for name in ["ffi_lowering", "include_dir", "pycapsule", "register_ffi_target"]
    ),
    _differs(
        "rules.ffi_call",
        "jax.ffi.ffi_call",
        *_ffi("ffi_call"),
        note="Gives a function of the operands. Pass `vmap_method`, not `vectorized`.",
    ),
)

_SHARDING = (
    _same("sharding.Mesh", "jax.sharding.Mesh"),
    _same("sharding.NamedSharding", "jax.NamedSharding", "jax.sharding.NamedSharding"),
    _same("sharding.UNSPECIFIED", "jax._src.sharding_impls.UNSPECIFIED"),
    _same("sharding.Format", "jax.experimental.layout.Format"),
    _differs(
        "sharding.Layout",
        "jax.experimental.layout.Layout",
        note="Through 0.6.2, JAX's class of this name is `Format`.",
        same_from="0.7.0",
    ),
    _same("sharding.Layout", "jax.experimental.layout.DeviceLocalLayout"),
    _same("sharding.P", "jax.P"),
    _same("sharding.PartitionSpec", "jax.sharding.PartitionSpec"),
    _differs(
        "sharding.AbstractMesh",
        "jax.sharding.AbstractMesh",
        note="Takes `(axis_sizes, axis_names)`. Axes are Auto unless you say otherwise.",
    ),
    _same("sharding.AxisType", "jax.sharding.AxisType"),
    _same("sharding.axis_size", "jax.lax.axis_size"),
    _same("sharding.get_abstract_mesh", "jax.sharding.get_abstract_mesh"),
    _same("sharding.pcast", "jax.lax.pcast"),
    _same("sharding.pmap", "jax.pmap"),
    _same("sharding.reshard", "jax.reshard", *_under("reshard", "sharding")),
    _differs("sharding.reshard", "jax.experimental.shard.reshard", note="Needs JAX 0.5.3."),
    _differs(
        "sharding.pvary",
        "jax.lax.pvary",
        "jax.experimental.shard_map.pbroadcast",
        note="Does nothing, even to gradients, where `check_vma` is off.",
    ),
    _same("sharding.use_abstract_mesh", *_under("use_abstract_mesh", "sharding", "_src.mesh")),
    _same("sharding.is_single_device_sharding", "jax.sharding.is_single_device_sharding"),
    _same("sharding.make_single_device_sharding", "jax.sharding.make_single_device_sharding"),
    _differs(
        "sharding.make_single_device_sharding",
        "jax.sharding.SingleDeviceSharding",
        note="For `isinstance`, use `is_single_device_sharding`.",
    ),
    _differs("sharding.make_mesh", "jax.make_mesh", note="Axes are Auto unless you say otherwise."),
    _differs("sharding.set_mesh", "jax.set_mesh", note="Takes a `Mesh`, never `None`."),
    _differs(
        "sharding.set_mesh",
        "jax.sharding.set_mesh",
        "jax.sharding.use_mesh",
        note="Takes effect when called. A `with` block undoes it at its end.",
    ),
    _same("sharding.shard_map", "jax.shard_map"),
    _differs(
        "sharding.shard_map",
        "jax.experimental.shard_map.shard_map",
        note="Keywords only. `check_rep` is `check_vma`; `axis_names` is the complement of `auto`.",
    ),
)

_UTIL = (
    *(
        _same(f"util.{name}", *_under(name, "util", "_src.util"))
        for name in ["safe_map", "safe_zip", "split_list", "unzip2", "wraps"]
    ),
    *(
        _same(f"util.{name}", f"jax.tree.{name}")
        for name in ["flatten_with_path", "leaves_with_path", "map_with_path"]
    ),
    _same("util.api_boundary", "jax._src.traceback_util.api_boundary"),
    _same("util.include_frame", "jax._src.traceback_util.include_frame"),
    _same("util.wait_for_tokens", "jax._src.dispatch.wait_for_tokens"),
    _same("util.filter_traceback", "jax._src.traceback_util.filter_traceback"),
    _differs(
        "util.flatten_axes",
        *_under("flatten_axes", "api_util", "_src.api_util"),
        note="Takes no `kws` or `tupled_args`, which only reword its error.",
    ),
    _differs(
        "util.register_dataclass",
        "jax.tree_util.register_dataclass",
        note="Takes no `drop_fields`.",
    ),
    _same("util.is_tree_node", "jax.tree_util.is_tree_node"),
    _differs(
        "util.is_tree_node",
        "jax._src.tree_util._registry",
        note="`cls in _registry` is `is_tree_node(cls)`, which also holds for a named tuple.",
    ),
    _same("util.tree_map", "jax.tree_map"),
    _differs(
        "util.register_exclusion",
        "jax._src.traceback_util.register_exclusion",
        "jax._src.source_info_util.register_exclusion",
        note="One call hides frames from both tracebacks and source locations.",
        same_from="0.4.25",
    ),
)

SPELLINGS: tuple[Spelling, ...] = (*_TOP_LEVEL, *_CORE, *_IR, *_RULES, *_SHARDING, *_UTIL)


# Through this release, the first name stood for what is now the second.
REUSED = {"jax.experimental.layout.Layout": ("0.6.2", "jax.experimental.layout.Format")}

# Words that are no path of JAX's, and for which code has gates, with what makes those needless.
GATED_WORDS = {
    "at_least_vspace": "rules.zero_tangent",
    "bind_with_trace": "core.interpret",
    "check_rep": "sharding.shard_map",
    "ft_in": "ir.view",
    "get_bind_params": "ir.bind",
    "jax_num_cpu_devices": "sharding.set_cpu_device_count",
    "manual_axis_type": "sharding.varying_axes",
    "to_tangent_aval": "rules.zero_tangent",
    "wrap_init": "ir.wrap_init",
}

_BY_NAME: dict[str, list[Spelling]] = {}
for _row in SPELLINGS:
    _BY_NAME.setdefault(_row.ours, []).append(_row)


def rows(ours: str) -> list[Spelling]:
    """The rows of one of our names, such as `"core.Var"`."""
    return _BY_NAME[f"jaxcompat.{ours}"]
