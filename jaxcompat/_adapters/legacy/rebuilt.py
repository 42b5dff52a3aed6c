"""The names that the generated table cannot place, and where each is found. Data only.

A home that starts with a dot is in this folder.
"""

from __future__ import annotations


def _each(module: str, home: str, names: str) -> dict[str, str]:
    return {f"{module}.{name}": f"{home}.{name}" for name in names.split()}


def _core(home: str, names: str) -> dict[str, str]:
    return _each("jax.core", home, names) | _each("jax._src.core", home, names)


def _all_at(home: str, *paths: str) -> dict[str, str]:
    return dict.fromkeys(paths, home)


# What JAX removed before 0.4.25, where the recorded data begins, and old code still uses.
_OLDER = {
    **_all_at("jax.Array", "jax.random.KeyArray", "jax.numpy.DeviceArray"),
    "jax.random.PRNGKeyArray": ".arrays.PRNGKeyArray",
    "jax.ShapedArray": "jax.core.ShapedArray",
    "jax.abstract_arrays.ShapedArray": "jax.core.ShapedArray",
    "jax.experimental.PartitionSpec": "jax.sharding.PartitionSpec",
    "jax.experimental.maps.Mesh": "jax.sharding.Mesh",
    "jax.interpreters.pxla.Mesh": "jax.sharding.Mesh",
    "jax.experimental.pjit.with_sharding_constraint": "jax.lax.with_sharding_constraint",
    **_all_at("jax.tree_util.tree_map", "jax.tree_multimap", "jax.tree_util.tree_multimap"),
    **_each(
        "jax.linear_util",
        "jax.extend.linear_util",
        "StoreException WrappedFun cache merge_linear_aux transformation transformation_with_aux "
        "wrap_init",
    ),
    "jax.numpy.trapz": "jax.scipy.integrate.trapezoid",
    "jax.numpy.product": "jax.numpy.prod",
    "jax.numpy.cumproduct": "jax.numpy.cumprod",
    "jax.numpy.alltrue": "jax.numpy.all",
    "jax.numpy.sometrue": "jax.numpy.any",
    "jax.numpy.row_stack": "jax.numpy.vstack",
    **_each("jax.numpy", ".arrays", "NINF NZERO PZERO in1d"),
    **_each("jax.scipy.linalg", "jax.numpy", "tril triu"),
}

# These are close to what they were, and no more. A probe does not find them: see callers.py.
LIKENESSES = {
    **_core(".traces", "MainTrace cur_sublevel thread_local_state"),
    **_all_at(
        ".avals.unread_rules",
        "jax.interpreters.partial_eval.padding_rules",
        "jax.core.raise_to_shaped_mappings",
    ),
}

# Some later releases keep these names, and refuse the calls that were made to them.
REFUSED_AFTER = {
    "jax.core.call": "0.9.1",
    "jax.core.raise_to_shaped": "0.4.35",
    "jax.experimental.host_callback.call": "0.4.34",
    "jax.experimental.host_callback.id_tap": "0.4.34",
}

# These serve only once the table has lost track of JAX's own object.
SUCCESSORS = {
    **_core(".call_primitives", "CallPrimitive call_impl"),
    **_each("jax.extend.core", ".call_primitives", "CallPrimitive call_impl"),
    **_each("jax.core", ".helpers", "check_valid_jaxtype non_negative_dim"),
    **_each("jax.util", ".helpers", "as_hashable_function split_dict split_merge wrap_name"),
    "jax.core.symbolic_equal_dim": "jax._src.core.definitely_equal",
    "jax.enable_key_reuse_checks": "jax.debug_key_reuse",
    "jax.experimental.export.export": ".helpers.export",
    "jax.experimental.mutable_array": "jax.new_ref",
    "jax.sharding.AxisTypes": "jax.sharding.AxisType",
    "jax.sharding.use_mesh": ".shardings.use_mesh",
    "jax.stages.OutInfo": "jax.ShapeDtypeStruct",
    **_all_at("ml_dtypes.bfloat16", "jax.lib.xla_client.bfloat16", "jaxlib.xla_client.bfloat16"),
    **_each(
        "jax.experimental.array_api",
        "jax.numpy",
        "dtype finfo floating iinfo inf integer nan newaxis pi reshape",
    ),
    **_each("jax.experimental.array_api.fft", "jax.numpy.fft", "fftfreq rfftfreq"),
}

HOMES = {
    **_OLDER,
    **LIKENESSES,
    "jax.core.call": ".call_primitives.call",
    "jax.core.lattice_join": ".helpers.lattice_join",
    **_core(".avals", "ConcreteArray DShapedArray UnshapedArray raise_to_shaped"),
    **_core(".traces", "extend_axis_env"),
    **_all_at("jaxcompat.core.typeof", "jax.core.concrete_aval", "jax._src.core.get_aval"),
    "jax.interpreters.xla.abstractify": "jaxcompat.core.typeof",
    "jax.interpreters.xla.canonicalize_dtype": "jax._src.dtypes.canonicalize_value",
    "jax.interpreters.batching.not_mapped": ".avals.not_mapped",
    "jax.interpreters.pxla.MapTracer": ".traces.MapTracer",
    **_all_at(
        ".traces.PmapFunction",
        "jaxlib.xla_extension.PmapFunction",
        "jax.lib.xla_extension.PmapFunction",
    ),
    "jax.experimental.pjit": "jax.experimental.pjit",  # Other modules used to import it.
    "jax.lib.xla_bridge._backends": "jax._src.xla_bridge._backends",
    "jax.xla_computation": ".traces.xla_computation",
    "jax.spmd_mode": ".options.spmd_mode",
    **_each("jax.experimental", ".arrays", "disable_x64 enable_x64"),
    **_each("jax.experimental.x64_context", ".arrays", "disable_x64 enable_x64"),
    **_each("jax.experimental.host_callback", ".host_callback", "call id_print id_tap"),
    "jax.experimental.host_callback.barrier_wait": ".host_callback.barrier_wait",
    "jax.experimental.layout.DeviceLocalLayout": "jax.experimental.layout.Layout",
    **_each("jax.lax", ".arrays", "tie_in zeros_like_array"),
    "jax.numpy.fix": "jax.numpy.trunc",
    "jax.random.shuffle": ".arrays.shuffle",
    "jax.scipy.special.sph_harm": ".arrays.sph_harm",
    **_each("jax.sharding", ".shardings", "PmapSharding PositionalSharding"),
    "jax.tree_util.build_tree": ".trees.build_tree",
}
