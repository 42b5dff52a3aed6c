"""Precision, backends and run-time errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import jax

from jaxcompat._adapters.probe import native, optional

if TYPE_CHECKING:
    from collections.abc import Callable

    class _Client(Protocol):  # jaxlib ships no types for its own classes
        platform: str

        def devices(self) -> list[jax.Device]: ...
        def __getattr__(self, name: str) -> Any: ...

    class JaxRuntimeError(RuntimeError): ...

    def get_backend(platform: str | _Client | None = None) -> _Client: ...

else:
    get_backend = native("get_backend")
    # An `except` clause cannot take a stand-in, and JAX's class has always had this base.
    JaxRuntimeError = optional("JaxRuntimeError") or RuntimeError

jax_enable_x64 = native("enable_x64")

F = TypeVar("F", bound="Callable[..., object]")


class _Setting(Protocol):
    """A context manager that also decorates functions."""

    def __enter__(self) -> None: ...
    def __exit__(self, *exc_info: object) -> None: ...
    def __call__(self, fun: F, /) -> F: ...


class _EnableX64:
    """Like `jax.enable_x64`, with both a default argument and `value` on every release."""

    def __call__(self, new_val: bool = True) -> _Setting:
        """Turn 64-bit types on or off in this thread.

        Args:
            new_val: Whether they are on.

        Returns:
            A context manager, which can also decorate a function.
        """
        setting: _Setting = jax_enable_x64(new_val)
        return setting

    @property
    def value(self) -> bool:
        """Whether 64-bit types are on."""
        return bool(jax.dtypes.canonicalize_dtype("float64") == "float64")


enable_x64 = _EnableX64()
