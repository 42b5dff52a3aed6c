"""Meshes, the current mesh, and shardings."""

from __future__ import annotations

import contextlib
import enum
import math
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from jaxcompat._adapters.probe import (
    is_available,
    native,
    needs,
    optional,
    require,
    unavailable,
    unsupported,
)
from jaxcompat._adapters.traces.current_trace import trace_state_clean
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

__all__ = ["Mesh", "NamedSharding", "PartitionSpec"]

P = PartitionSpec
"""A short name for JAX's `PartitionSpec`."""

# Some of these names are older than 0.5.3, but until then they were parts of an unfinished design.
_TYPED = needs("explicit sharding")
HAS_AXIS_TYPES = jax_version.release >= (0, 5, 3)


if TYPE_CHECKING:
    from jax import Device
    from jax.sharding import AxisType as AxisType
    from jax.sharding import get_abstract_mesh as get_abstract_mesh
    from jax.sharding import reshard as reshard
    from jax.sharding import use_abstract_mesh as use_abstract_mesh
elif HAS_AXIS_TYPES:
    AxisType = native("sharding.AxisType")
    get_abstract_mesh = native("sharding.get_abstract_mesh")
    reshard = native("sharding.reshard", "reshard")
    use_abstract_mesh = native("sharding.use_abstract_mesh")
else:
    AxisType = enum.Enum("AxisType", "Auto Explicit Manual")
    AxisType.__doc__ = "The kinds of mesh axis. This JAX has only Auto ones."
    get_abstract_mesh = unavailable("sharding.get_abstract_mesh", _TYPED)
    reshard = unavailable("sharding.reshard", _TYPED)
    use_abstract_mesh = unavailable("sharding.use_abstract_mesh", _TYPED)

if TYPE_CHECKING:
    from jax._src.named_sharding import UNSPECIFIED as UNSPECIFIED
else:
    UNSPECIFIED = native("sharding.UNSPECIFIED")

_AbstractMesh = native("sharding.AbstractMesh")


class _AutoAbstractMesh(type):
    """Makes and recognises JAX's class. That took pairs through 0.5.2, and is Explicit by default
    from 0.11.1."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _AbstractMesh)

    def __call__(
        cls,
        axis_sizes: Sequence[int],
        axis_names: Sequence[str],
        axis_types: Any = None,
        **options: Any,
    ) -> Any:
        types = _axis_types(axis_sizes, axis_names, axis_types)
        if HAS_AXIS_TYPES:
            return _AbstractMesh(tuple(axis_sizes), tuple(axis_names), axis_types=types, **options)
        return _AbstractMesh(tuple(zip(axis_names, axis_sizes, strict=True)), **options)


if not TYPE_CHECKING:

    class AbstractMesh(metaclass=_AutoAbstractMesh):
        """Like JAX's mesh with no devices, but its axes are Auto by default on every release.

        Call it as `AbstractMesh(axis_sizes, axis_names, axis_types=None)`, with the arguments and
        errors of `make_mesh`. The result is of JAX's class, and `isinstance` knows that class.
        Before JAX 0.4.33 it raises `UnsupportedFeatureError`.
        """

    if not is_available(_AbstractMesh):
        AbstractMesh = _AbstractMesh
else:
    AbstractMesh = jax.sharding.AbstractMesh


def _axis_types(sizes: Sequence[int], names: Sequence[str], types: Any) -> tuple[Any, ...]:
    if types is None:
        types = (AxisType.Auto,) * len(names)  # JAX's default became Explicit in 0.9.0
    types = tuple(types) if isinstance(types, Sequence) else (types,)
    if not len(sizes) == len(names) == len(types):
        raise InvalidValueError(
            f"Each mesh axis needs a size, a name and a type, but got {sizes}, {names}, {types}."
        )
    if not all(isinstance(t, AxisType) for t in types):
        raise InvalidValueError(f"axis_types holds members of sharding.AxisType, but got {types}.")
    if not HAS_AXIS_TYPES and set(types) - {AxisType.Auto}:
        raise unsupported("A mesh axis that is not Auto", _TYPED)
    return types  # type: ignore[no-any-return]


_make_mesh = optional("sharding.make_mesh")  # from 0.4.33
if _make_mesh is None:
    _arrange = require("sharding.make_mesh", "jax.experimental.mesh_utils.create_device_mesh")


def make_mesh(
    axis_sizes: Sequence[int],
    axis_names: Sequence[str],
    axis_types: AxisType | Sequence[AxisType] | None = None,
    *,
    devices: Sequence[Device] | None = None,
) -> Mesh:
    """Like `jax.make_mesh`, but axes are Auto by default on every release.

    Args:
        axis_sizes: The length of each axis.
        axis_names: The name of each axis.
        axis_types: The type of each axis.
        devices: The devices to arrange. By default, those of the default backend.

    Returns:
        The mesh.

    Raises:
        ValueError: If the lengths disagree, or there are too few devices.
        UnsupportedFeatureError: If an axis is not Auto, before JAX 0.5.3.

    Examples:
        >>> sharding.make_mesh((1,), ("data",), devices=jax.devices()[:1]).axis_names
        ('data',)
    """
    names = (axis_names,) if isinstance(axis_names, str) else tuple(axis_names)
    types = _axis_types(axis_sizes, names, axis_types)
    options = {"axis_types": types} if HAS_AXIS_TYPES else {}
    devices = jax.devices() if devices is None else devices
    count = math.prod(axis_sizes)
    if count > len(devices):
        raise InvalidValueError(
            f"A mesh of shape {tuple(axis_sizes)} needs {count} devices, but has {len(devices)}."
        )
    if _make_mesh is None:
        return Mesh(_arrange(axis_sizes, devices[:count]), names, **options)
    return _make_mesh(axis_sizes, names, devices=devices, **options)  # type: ignore[no-any-return]


class _Entered(threading.local):
    def __init__(self) -> None:
        # Contexts must be held: one that is collected would undo its mesh.
        self.stack: list[tuple[Mesh, contextlib.ExitStack]] = []


_entered = _Entered()
_use_mesh = optional("sharding.set_mesh", "use_mesh") if HAS_AXIS_TYPES else None


class set_mesh:
    """Like `jax.set_mesh`: make a mesh current in this thread, until the end of any `with` block.

    Args:
        mesh: The mesh.

    Raises:
        ValueError: If `mesh` is not a `Mesh`, or JAX is tracing.
    """

    def __init__(self, mesh: Mesh) -> None:
        if not isinstance(mesh, Mesh):
            raise InvalidValueError(f"set_mesh takes a Mesh, but got {mesh!r}.")
        if not trace_state_clean():
            raise InvalidValueError("set_mesh cannot be called while tracing. Call it outside jit.")
        context = contextlib.ExitStack()
        context.enter_context(_use_mesh(mesh) if _use_mesh else mesh)
        self._depth = len(_entered.stack)
        _entered.stack.append((mesh, context))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exc_info: object) -> None:
        while len(_entered.stack) > self._depth:
            _entered.stack.pop()[1].close()


# A later JAX with no `set_mesh` would not have the contexts that ours stands on either.
if not TYPE_CHECKING and jax_version.release >= (0, 7, 1):
    set_mesh = native("sharding.set_mesh")


def current_mesh() -> Mesh | None:
    """The mesh that our own `set_mesh` made current."""
    return _entered.stack[-1][0] if _entered.stack else None


_make_single = optional("sharding.make_single_device_sharding")
_is_single = optional("sharding.is_single_device_sharding")
_SingleDevice = native("sharding.make_single_device_sharding", "SingleDeviceSharding")


def make_single_device_sharding(device: Device, *, memory_kind: str | None = None) -> Sharding:
    """Describe an array that lies whole on one device, in place of `SingleDeviceSharding`.

    Args:
        device: The device.
        memory_kind: Which of its memories, if not the default one.

    Returns:
        The sharding.

    Examples:
        >>> device = jax.devices()[0]
        >>> sharding.make_single_device_sharding(device).device_set == {device}
        True
    """
    sharding: Sharding = (_make_single or _SingleDevice)(device, memory_kind=memory_kind)
    return sharding


def is_single_device_sharding(sharding: object) -> bool:
    """Recognise such a sharding, in place of `isinstance(sharding, SingleDeviceSharding)`.

    Args:
        sharding: Any sharding.

    Returns:
        Whether it is of the kind that `make_single_device_sharding` gives.

    Examples:
        >>> sharding.is_single_device_sharding(jnp.ones(2).sharding)
        True
    """
    return bool(_is_single(sharding)) if _is_single else isinstance(sharding, _SingleDevice)


def _under_the_named_mesh(native_reshard: Any) -> Any:
    def reshard(xs: Any, out_shardings: Any) -> Any:
        """Like `jax.reshard`, which before 0.8.2 ignores the mesh that a sharding has."""
        meshes: list[Any] = [
            s.mesh for s in jax.tree.leaves(out_shardings) if isinstance(s, NamedSharding)
        ]
        if not meshes or not get_abstract_mesh().empty:
            return native_reshard(xs, out_shardings)
        if trace_state_clean() and isinstance(meshes[0], Mesh):
            return jax.device_put(xs, out_shardings)
        with use_abstract_mesh(getattr(meshes[0], "abstract_mesh", meshes[0])):
            return native_reshard(xs, out_shardings)

    return reshard


if not TYPE_CHECKING and is_available(reshard) and jax_version.release < (0, 8, 2):
    reshard = _under_the_named_mesh(reshard)
