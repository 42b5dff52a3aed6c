"""What only some releases can do. The adapters probe for each, and tests hold them to this."""

from __future__ import annotations

from typing import NamedTuple

from jaxcompat_history.releases import Span


class Feature(NamedTuple):
    releases: Span
    names: tuple[str, ...] = ()  # ours, which work on those releases alone
    note: str = ""  # for the manual


def _since(first: str, names: str = "", note: str = "") -> Feature:
    return Feature(Span(first=first), tuple(names.split()), note)


def _through(last: str, names: str = "", note: str = "") -> Feature:
    return Feature(Span(last=last), tuple(names.split()), note)


# Using one of these where it is missing raises `UnsupportedFeatureError`.
FEATURES = {
    "DebugInfo": _since("0.5.1", "core.DebugInfo", "`ir.debug_info` works everywhere"),
    "JaxprEqnContext": _since("0.4.29", "core.JaxprEqnContext", "`ir.bind` works everywhere"),
    "xla_pmap_p": _through("0.9.2", "ir.xla_pmap_p", "As a dictionary key it is harmless anywhere"),
    "current trace": _since(
        "0.4.36", "core.take_current_trace core.set_current_trace core.TraceTag"
    ),
    "abstracted_axes": _through("0.8.0", note="An option of `make_jaxpr`, and never of `jit`"),
    "jit with compiler_options": _since("0.4.36"),
    "jit's .trace": _since("0.4.30"),
    "ffi_lowering": _since("0.4.29", "rules.ffi_lowering rules.include_dir rules.pycapsule"),
    "ffi_call": _since("0.4.31", "rules.ffi_call rules.register_ffi_target"),
    "ffi_call side effects": _since(
        "0.4.35", note="`has_side_effect`, and attributes named as options are"
    ),
    "ffi_call layouts and aliases": _since("0.4.36", note="The other options but `vmap_method`"),
    "Triton": _through("0.12.1", "rules.triton_params", "JAX then removed that backend of Pallas"),
    "Layout": _since("0.4.26", "sharding.Layout"),
    "Format": _since("0.4.27", "sharding.Format"),
    "AbstractMesh": _since("0.4.33", "sharding.AbstractMesh"),
    "explicit sharding": _since(
        "0.5.3",
        "sharding.reshard sharding.get_abstract_mesh sharding.use_abstract_mesh",
        "And mesh axes that are not Auto",
    ),
    "shard_map axis_names": _since("0.4.30", note="Mapping over only some of a mesh's axes"),
    "shard_map without in_specs": _since("0.6.1"),
    "pcast to reduced or unreduced": _since("0.8.2"),
}

CUDA_13 = Span(first="0.7.2")
"""The releases that have wheels for it."""

# Each field of `jaxcompat.features`: some releases, its value there, and its value in the rest.
FIELDS: dict[str, tuple[Span, object, object]] = {
    "abstracted_axes": (FEATURES["abstracted_axes"].releases, True, False),
    "closed_jaxpr_is_jaxpr": (Span(first="0.11.0"), True, False),
    "compiler_options": (FEATURES["jit with compiler_options"].releases, True, False),
    "debug_info_on_function": (FEATURES["DebugInfo"].releases, True, False),
    "explicit_sharding": (FEATURES["explicit sharding"].releases, True, False),
    "linked_traces": (FEATURES["current trace"].releases, True, False),
    "tracer": (Span(first="0.8.2"), "trace_to_jaxpr_dynamic", "trace_to_jaxpr_dynamic2"),
}

_BY_NAME = {name: feature.releases for feature in FEATURES.values() for name in feature.names}


def releases_of(ours: str) -> Span:
    """The releases on which one of our names works, such as `"core.DebugInfo"`."""
    return _BY_NAME.get(ours, Span())
