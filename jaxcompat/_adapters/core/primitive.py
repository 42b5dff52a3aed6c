"""The classes of primitives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native

if TYPE_CHECKING:
    from jax._src.core import Primitive as Primitive

    class CallPrimitive(Primitive): ...

else:
    Primitive = native("core.Primitive")
    CallPrimitive = native("core.CallPrimitive")
