"""Calls into compiled code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from jaxcompat._adapters.probe import accepts, is_available, native, needs, unsupported
from jaxcompat._adapters.rules import vmap_methods

if TYPE_CHECKING:
    from jax.ffi import ffi_lowering as ffi_lowering
    from jax.ffi import include_dir as include_dir
    from jax.ffi import pycapsule as pycapsule
    from jax.ffi import register_ffi_target as register_ffi_target
else:
    ffi_lowering = native("rules.ffi_lowering")
    include_dir = native("rules.include_dir")
    pycapsule = native("rules.pycapsule")
    register_ffi_target = native("rules.register_ffi_target")

jax_ffi_call = native("rules.ffi_call")

IS_CURRIED = accepts(jax_ffi_call, "vmap_method")  # from 0.4.35

_LAYOUTS = "ffi_call layouts and aliases"
# Each option's default, and the feature that it is part of.
_OPTIONS = {
    "has_side_effect": (False, "ffi_call side effects"),
    "input_layouts": (None, _LAYOUTS),
    "output_layouts": (None, _LAYOUTS),
    "input_output_aliases": (None, _LAYOUTS),
    "custom_call_api_version": (4, _LAYOUTS),
    "legacy_backend_config": (None, _LAYOUTS),
}
ACCEPTED = {name for name in _OPTIONS if IS_CURRIED and accepts(jax_ffi_call, name)}
# Where attributes share one namespace with the options, these would be taken for options.
_RESERVED = {"vectorized", "has_side_effect", "target_name", "result_shape_dtypes", "result_avals"}


class _Attributes(dict[str, Any]):
    """A parameter that JAX can hash, whatever it holds."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__


def _call_at_once(*args: Any, target_name: str, result_avals: Any, attributes: Any) -> Any:
    return jax_ffi_call(target_name, list(result_avals), *args, **attributes)


if is_available(jax_ffi_call) and not IS_CURRIED:
    _bind = vmap_methods.with_vmap_methods("ffi_call", _call_at_once)


class _Shaped(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def dtype(self) -> Any: ...


def ffi_call(
    target_name: str,
    result_shape_dtypes: _Shaped | Sequence[_Shaped],
    *,
    has_side_effect: bool = False,
    vmap_method: str | None = None,
    input_layouts: Sequence[Any] | None = None,
    output_layouts: Any = None,
    input_output_aliases: dict[int, int] | None = None,
    custom_call_api_version: int = 4,
    legacy_backend_config: str | None = None,
) -> Callable[..., Any]:
    """Like `jax.ffi.ffi_call`. An option that this JAX lacks is refused, never ignored.

    Args:
        target_name: The name that `register_ffi_target` was given.
        result_shape_dtypes: The shape and dtype of the result, or a sequence of them.
        has_side_effect: Whether the call must run even if its results are unused.
        vmap_method: How `vmap` makes the call. Under `vmap` one is required.
        input_layouts: The order of the axes of each operand.
        output_layouts: The order of the axes of each result.
        input_output_aliases: Maps an operand's position to the result that reuses its buffer.
        custom_call_api_version: The version of XLA's interface that the target implements.
        legacy_backend_config: The configuration of a target whose version is below 4.

    Returns:
        A function of the operands, and of the attributes as keywords.

    Raises:
        UnsupportedFeatureError: If this JAX has no such calls, or lacks an option that was given.
    """
    given = locals()
    options = {name: given[name] for name, (off, _) in _OPTIONS.items() if given[name] != off}
    if not is_available(jax_ffi_call):
        jax_ffi_call()
    for name in options.keys() - ACCEPTED:
        raise unsupported(f"ffi_call's option {name}", needs(_OPTIONS[name][1]))
    vmap_methods.check_vmap_method(vmap_method)
    several = isinstance(result_shape_dtypes, Sequence)
    if IS_CURRIED:
        options |= vmap_methods.native_options(vmap_method)
        call = jax_ffi_call(target_name, result_shape_dtypes, **options)
    else:
        call = _curried(target_name, result_shape_dtypes, vmap_method)
    if not several:
        return call  # type: ignore[no-any-return]
    # Older releases give a list whichever was asked for.
    container = tuple if isinstance(result_shape_dtypes, tuple) else list
    return lambda *args, **attributes: container(call(*args, **attributes))


def _curried(target_name: str, shapes: Any, vmap_method: str | None) -> Callable[..., Any]:
    several = isinstance(shapes, Sequence)
    avals = vmap_methods.result_avals(shapes if several else [shapes])

    def call(*args: Any, **attributes: Any) -> Any:
        for name in attributes.keys() & _RESERVED:
            raise unsupported(f"An FFI attribute named {name}", needs("ffi_call side effects"))
        outs = _bind(
            *args,
            target_name=target_name,
            result_avals=avals,
            attributes=_Attributes(attributes),
            vmap_method=vmap_method,
        )
        return outs if several else outs[0]

    return call
