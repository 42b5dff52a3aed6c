"""The sharding classes that JAX has removed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcompat._legacy.stand_ins import for_isinstance

# `pmap` has given its results a `NamedSharding` since 0.8.0.
PmapSharding = for_isinstance("jax.sharding.PmapSharding", "0.9.2")


@contextlib.contextmanager
def use_mesh(mesh: Mesh) -> Iterator[None]:
    """Unlike `set_mesh`, it does nothing until it is entered."""
    with jax.set_mesh(mesh):
        yield


class PositionalSharding(NamedSharding):
    """A grid of devices with one axis for each axis of the array, as a `NamedSharding`.

    The mesh has one more axis, the last, along which the devices hold copies.
    """

    def __init__(self, devices: Any, *, memory_kind: str | None = None) -> None:
        self._lay_out(np.asarray(devices)[..., None], memory_kind)

    def _lay_out(self, grid: Any, memory_kind: str | None) -> None:
        *names, copies = (f"axis{index}" for index in range(grid.ndim))
        mesh = Mesh(grid, (*names, copies))
        spec = PartitionSpec(*names)  # type: ignore[no-untyped-call]
        NamedSharding.__init__(self, mesh, spec, memory_kind=memory_kind)

    def _with(self, grid: Any) -> PositionalSharding:
        other = PositionalSharding.__new__(PositionalSharding)
        other._lay_out(grid, self.memory_kind)
        return other

    @property
    def _grid(self) -> Any:
        return self.mesh.devices

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._grid.shape[:-1])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> PositionalSharding:
        return self.transpose()

    def reshape(self, *shape: Any) -> PositionalSharding:
        sizes = np.empty(self.shape).reshape(*shape).shape
        return self._with(self._grid.reshape(*sizes, -1))

    def transpose(self, *axes: Any) -> PositionalSharding:
        order = np.ravel(axes) % self.ndim if axes else range(self.ndim)[::-1]
        return self._with(self._grid.transpose(*order, self.ndim))

    def replicate(
        self, axis: int | Sequence[int] | None = None, keepdims: bool = True
    ) -> PositionalSharding:
        axes = list(range(self.ndim) if axis is None else np.ravel(axis) % self.ndim)
        kept = [i for i in range(self.ndim) if keepdims or i not in axes]
        sizes = [1 if i in axes else self.shape[i] for i in kept]
        moved = np.moveaxis(self._grid, axes, range(-len(axes), 0))
        return self._with(moved.reshape(*sizes, -1))
