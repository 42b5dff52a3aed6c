"""What took the place of a name, where the recorded releases cannot show it.

`check` advises these, and `legacy` restores them.
"""

from __future__ import annotations

from typing import NamedTuple


class Replacement(NamedTuple):
    new: str | None
    note: str = ""  # what to change, where it is no drop-in
    is_broader: bool = False  # whether `isinstance` takes more values than it did


def _renamed(module: str, **names: str) -> dict[str, Replacement]:
    return {f"{module}.{old}": Replacement(f"{module}.{new}") for old, new in names.items()}


_ARRAY = Replacement("jax.Array", is_broader=True)
_CALLBACK = "The function takes the values alone, and the call gives nothing back."
_ARRAY_API = (
    "dtype finfo floating iinfo inf integer nan newaxis pi reshape fft.fftfreq fft.rfftfreq"
)

# Modules that moved whole, before the oldest recorded release.
MOVED_MODULES = {
    "jax.linear_util": "jax.extend.linear_util",
    "jax.experimental.optimizers": "jax.example_libraries.optimizers",
    "jax.experimental.stax": "jax.example_libraries.stax",
    "jax.partial_eval": "jax.interpreters.partial_eval",
}

# Most went before the oldest recorded release. The rest stayed behind only to warn or to raise.
REPLACEMENTS = {
    **{old: Replacement(new) for old, new in MOVED_MODULES.items()},
    "jax.config.config": Replacement("jax.config"),
    "jax.ShapedArray": Replacement("jax.core.ShapedArray"),
    "jax.abstract_arrays.ShapedArray": Replacement("jax.core.ShapedArray"),
    "jax.experimental.PartitionSpec": Replacement("jax.sharding.PartitionSpec"),
    "jax.experimental.maps.Mesh": Replacement("jax.sharding.Mesh"),
    "jax.experimental.pjit.with_sharding_constraint": Replacement(
        "jax.lax.with_sharding_constraint"
    ),
    "jax.interpreters.pxla.Mesh": Replacement("jax.sharding.Mesh"),
    "jax.scipy.linalg.tril": Replacement("jax.numpy.tril"),
    "jax.scipy.linalg.triu": Replacement("jax.numpy.triu"),
    "jax.tree_multimap": Replacement("jax.tree_util.tree_map"),
    "jax.tree_util.tree_multimap": Replacement("jax.tree_util.tree_map"),
    "jax.numpy.trapz": Replacement("jax.scipy.integrate.trapezoid"),
    **_renamed("jax.numpy", alltrue="all", sometrue="any", product="prod"),
    **_renamed("jax.numpy", cumproduct="cumprod", row_stack="vstack"),
    **_renamed("jax", host_count="process_count", host_id="process_index"),
    "jax.random.KeyArray": _ARRAY,
    "jax.random.PRNGKeyArray": _ARRAY,
    "jax.numpy.DeviceArray": _ARRAY,
    "jax.interpreters.xla.DeviceArray": _ARRAY,
    "jaxlib.xla_extension.DeviceArray": _ARRAY,
    "jax.numpy.in1d": Replacement("jax.numpy.isin", "It does not flatten its result."),
    "jax.numpy.NINF": Replacement(None, "Write `-jax.numpy.inf`."),
    "jax.numpy.NZERO": Replacement(None, "Write `-0.0`."),
    "jax.numpy.PZERO": Replacement(None, "Write `0.0`."),
    "jax.partial": Replacement(None, "Write `functools.partial`."),
    "jax.ops.index": Replacement("jax.numpy.index_exp", "Or index `x.at` directly."),
    "jax.ops.index_add": Replacement(None, "Write `x.at[index].add(y)`."),
    "jax.ops.index_update": Replacement(None, "Write `x.at[index].set(y)`."),
    "jax.experimental.host_callback.id_tap": Replacement("jax.debug.callback", _CALLBACK),
    "jax.experimental.host_callback.id_print": Replacement("jax.debug.print", "It takes a format."),
    "jax.experimental.host_callback.call": Replacement(
        "jax.experimental.io_callback", "The result's shape comes second."
    ),
    "jax.interpreters.xla.abstractify": Replacement(
        "jaxcompat.core.typeof", "It knows no type that was registered only with `xla`."
    ),
    "jax.Array.device": Replacement(
        None, "`x.devices()` gives the set of devices on every release."
    ),
    "jax.Array.device_buffer": Replacement(None, "Write `x.addressable_data(0)`."),
    "jax.Array.device_buffers": Replacement(
        None, "Write `[s.data for s in x.addressable_shards]`."
    ),
}

# Recorded names that gave way to another object, so that no release has the two as one.
SUCCESSORS = {
    "jax.core.symbolic_equal_dim": "jax._src.core.definitely_equal",
    "jax.enable_key_reuse_checks": "jax.debug_key_reuse",
    "jax.experimental.layout.DeviceLocalLayout": "jax.experimental.layout.Layout",
    "jax.experimental.mutable_array": "jax.new_ref",
    "jax.interpreters.xla.canonicalize_dtype": "jax._src.dtypes.canonicalize_value",
    "jax.lib.xla_client.bfloat16": "ml_dtypes.bfloat16",
    "jax.numpy.fix": "jax.numpy.trunc",
    "jax.sharding.AxisTypes": "jax.sharding.AxisType",
    "jax.stages.OutInfo": "jax.ShapeDtypeStruct",
    "jaxlib.xla_client.bfloat16": "ml_dtypes.bfloat16",
    **{f"jax.experimental.array_api.{name}": f"jax.numpy.{name}" for name in _ARRAY_API.split()},
}

# Keywords that took another's place, though no release takes both.
RENAMED_KEYWORDS = {"jax.make_mesh": {"axis_shapes": "axis_sizes"}}

# Functions whose successor does the same, once these keywords are renamed and every argument but
# the first is named.
RENAMED_FUNCTIONS = {
    "jax.experimental.shard_map.shard_map": ("jax.shard_map", {"check_rep": "check_vma"}),
}

# Private names that JAX deleted, and that published libraries use. `legacy` rebuilds them.
PRIVATE = {
    "jax._src.core.CallPrimitive",  # oryx
    "jax._src.tree_util._registry",  # flax
    "jax._src.tree_util._replace_nones",  # oryx
}


def replacement(path: str) -> Replacement | None:
    """What is inside a module that moved has moved with it."""
    owner, _, word = path.rpartition(".")
    if (
        path not in REPLACEMENTS
        and (moved := REPLACEMENTS.get(owner))
        and moved == Replacement(moved.new)
    ):
        return Replacement(f"{moved.new}.{word}")
    return REPLACEMENTS.get(path)
