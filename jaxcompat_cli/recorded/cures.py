"""What to write for well-known names of which the recorded data can say nothing.

Most went before the oldest recorded release. The rest stayed behind only to warn or to raise.
"""

from __future__ import annotations

from typing import NamedTuple


class Cure(NamedTuple):
    new: str | None
    note: str = ""  # what to change, where it is no drop-in
    is_broader: bool = False  # whether `isinstance` takes more values than it did


def _renamed(module: str, **names: str) -> dict[str, Cure]:
    return {f"{module}.{old}": Cure(f"{module}.{new}") for old, new in names.items()}


_ARRAY = Cure("jax.Array", is_broader=True)
_CALLBACK = "The function takes the values alone, and the call gives nothing back."

CURES = {
    "jax.config.config": Cure("jax.config"),
    "jax.linear_util": Cure("jax.extend.linear_util"),
    "jax.experimental.optimizers": Cure("jax.example_libraries.optimizers"),
    "jax.experimental.stax": Cure("jax.example_libraries.stax"),
    "jax.partial_eval": Cure("jax.interpreters.partial_eval"),
    "jax.ShapedArray": Cure("jax.core.ShapedArray"),
    "jax.abstract_arrays.ShapedArray": Cure("jax.core.ShapedArray"),
    "jax.experimental.PartitionSpec": Cure("jax.sharding.PartitionSpec"),
    "jax.experimental.maps.Mesh": Cure("jax.sharding.Mesh"),
    "jax.experimental.pjit.with_sharding_constraint": Cure("jax.lax.with_sharding_constraint"),
    "jax.tree_multimap": Cure("jax.tree_util.tree_map"),
    "jax.tree_util.tree_multimap": Cure("jax.tree_util.tree_map"),
    "jax.numpy.trapz": Cure("jax.scipy.integrate.trapezoid"),
    **_renamed("jax.numpy", alltrue="all", sometrue="any", product="prod"),
    **_renamed("jax.numpy", cumproduct="cumprod", row_stack="vstack"),
    **_renamed("jax", host_count="process_count", host_id="process_index"),
    "jax.random.KeyArray": _ARRAY,
    "jax.random.PRNGKeyArray": _ARRAY,
    "jax.numpy.DeviceArray": _ARRAY,
    "jax.interpreters.xla.DeviceArray": _ARRAY,
    "jaxlib.xla_extension.DeviceArray": _ARRAY,
    "jax.numpy.in1d": Cure("jax.numpy.isin", "It does not flatten its result."),
    "jax.numpy.NINF": Cure(None, "Write `-jax.numpy.inf`."),
    "jax.partial": Cure(None, "Write `functools.partial`."),
    "jax.ops.index": Cure("jax.numpy.index_exp", "Or index `x.at` directly."),
    "jax.ops.index_add": Cure(None, "Write `x.at[index].add(y)`."),
    "jax.ops.index_update": Cure(None, "Write `x.at[index].set(y)`."),
    "jax.experimental.host_callback.id_tap": Cure("jax.debug.callback", _CALLBACK),
    "jax.experimental.host_callback.id_print": Cure("jax.debug.print", "It takes a format."),
    "jax.experimental.host_callback.call": Cure(
        "jax.experimental.io_callback", "The result's shape comes second."
    ),
    "jax.interpreters.xla.abstractify": Cure(
        "jaxcompat.core.typeof", "It knows no type that was registered only with `xla`."
    ),
    "jax.Array.device": Cure(None, "`x.devices()` gives the set of devices on every release."),
    "jax.Array.device_buffer": Cure(None, "Write `x.addressable_data(0)`."),
    "jax.Array.device_buffers": Cure(None, "Write `[s.data for s in x.addressable_shards]`."),
}


def cure(path: str) -> Cure | None:
    """What is inside a module that moved has moved with it."""
    owner, _, word = path.rpartition(".")
    if path not in CURES and (moved := CURES.get(owner)) and moved == Cure(moved.new):
        return Cure(f"{moved.new}.{word}")
    return CURES.get(path)
