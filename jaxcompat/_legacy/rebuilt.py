"""Where each restored name is found, if the generated table cannot say. Data only.

A place that starts with a dot is in this folder, and holds code that was written anew.
"""

from __future__ import annotations

from jaxcompat_history import replacements


def _each(module: str, place: str, names: str) -> dict[str, str]:
    return {f"{module}.{name}": f"{place}.{name}" for name in names.split()}


def _core(place: str, names: str) -> dict[str, str]:
    return _each("jax.core", place, names) | _each("jax._src.core", place, names)


def _all_at(place: str, *paths: str) -> dict[str, str]:
    return dict.fromkeys(paths, place)


# `jax.config` is both a module and an object, and options.py restores it.
_DROP_INS = {
    old: new
    for old, (new, note, _) in replacements.REPLACEMENTS.items()
    if new and not note and old not in (*replacements.MOVED_MODULES, "jax.config.config")
}

# These are close to what they were, and no more. A probe does not find them: see callers.py.
APPROXIMATIONS = {
    **{
        old: new
        for old, new in _DROP_INS.items()
        if old.endswith(("xla.DeviceArray", "extension.DeviceArray"))
    },
    **_core(".traces", "MainTrace cur_sublevel thread_local_state"),
    **_all_at(
        ".avals.unread_rules",
        "jax.interpreters.partial_eval.padding_rules",
        "jax.core.raise_to_shaped_mappings",
    ),
}

# These cannot be matched, and published libraries name them as they are imported. Each is served
# as a stand-in that raises when it is used. Any other such name stays missing.
STAND_INS = {
    "jax.experimental.maps.xmap",
    "jax.extend.core.primitives.xla_pmap_p",
    "jax.interpreters.pxla.xla_pmap_p",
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
    **_core("jaxcompat._adapters.traces.primitive", "CallPrimitive call_impl"),
    **_each("jax.extend.core", "jaxcompat._adapters.traces.primitive", "CallPrimitive call_impl"),
    **_each("jax.core", ".helpers", "check_valid_jaxtype non_negative_dim"),
    **_each("jax.util", ".helpers", "as_hashable_function split_dict split_merge wrap_name"),
    **replacements.SUCCESSORS,
    "jax.experimental.export.export": ".helpers.export",
    "jax.sharding.use_mesh": ".shardings.use_mesh",
    "jax._src.tree_util._registry": ".trees.registry",
    "jax._src.tree_util._replace_nones": ".trees.replace_nones",
}

PLACES = {
    **_DROP_INS,
    **_each("jax.numpy", ".arrays", "NINF NZERO PZERO in1d"),
    **_each("jax.ops", ".arrays", "index_add index_update"),
    "jax.ops.index": "jax.numpy.index_exp",
    "jax.partial": "functools.partial",
    "jax.random.PRNGKeyArray": ".arrays.PRNGKeyArray",
    **APPROXIMATIONS,
    "jax.core.call": "jaxcompat._adapters.traces.primitive.call_impl",
    "jax.core.lattice_join": ".helpers.lattice_join",
    **_core(".avals", "ConcreteArray DShapedArray UnshapedArray raise_to_shaped"),
    **_core(".traces", "extend_axis_env"),
    **_all_at("jaxcompat.core.typeof", "jax.core.concrete_aval", "jax._src.core.get_aval"),
    "jax.interpreters.xla.abstractify": "jaxcompat.core.typeof",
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
    **_each("jax.lax", ".arrays", "tie_in zeros_like_array"),
    "jax.random.shuffle": ".arrays.shuffle",
    "jax.scipy.special.sph_harm": ".arrays.sph_harm",
    **_each("jax.sharding", ".shardings", "PmapSharding PositionalSharding"),
    "jax.tree_util.build_tree": ".trees.build_tree",
}
