"""JAX's `WrappedFun`: a function with the transformations that wait to be applied to it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any

from jaxcompat._adapters.probe import accepts, native
from jaxcompat._adapters.traces.debug_info import blank

if TYPE_CHECKING:
    from jax._src.linear_util import WrappedFun

    def transformation_with_aux(
        gen: Callable[..., Generator[Any, Any, Any]],
    ) -> Callable[..., tuple[WrappedFun, Callable[[], Any]]]:
        """JAX's own decorator: make a generator a transformation of a `WrappedFun`."""

else:
    transformation_with_aux = native("ir.transformation_with_aux")

jax_wrap_init = native("ir.wrap_init")
_TAKES_DEBUG_INFO = accepts(jax_wrap_init, "debug_info")


def wrap_init(
    f: Callable[..., Any], params: Mapping[str, Any] | None = None, *, debug_info: object = None
) -> WrappedFun:
    """Like `linear_util.wrap_init`, but `debug_info` may be given or left out on any release.

    Args:
        f: The function to wrap.
        params: Keywords for every call of `f`.
        debug_info: What errors say of `f`, from `ir.debug_info`. By default, its name.

    Returns:
        JAX's `WrappedFun`.
    """
    options = {}
    if _TAKES_DEBUG_INFO:
        name = getattr(f, "__name__", "<unknown>")
        options["debug_info"] = blank("wrap_init", name) if debug_info is None else debug_info
    wrapped: WrappedFun = jax_wrap_init(f, params, **options)
    return wrapped
