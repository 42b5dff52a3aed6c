"""What JAX knows about a value while it is tracing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import numpy as np

from jaxcompat._adapters.probe import native, optional
from jaxcompat._adapters.sharding import meshes
from jaxcompat._adapters.values.types import typeof

T = TypeVar("T")

if TYPE_CHECKING:
    from jax._src.core import concrete_or_error as concrete_or_error

    def full_lower(val: T) -> T:
        """JAX's own function: unwrap a tracer to which its transform adds nothing."""

else:
    concrete_or_error = native("core.concrete_or_error")
    full_lower = native("core.full_lower")


def is_concrete(x: object) -> bool:
    """Say whether Python can branch on a value, in place of testing for `ConcreteArray`.

    Args:
        x: An array, a scalar or a tracer.

    Returns:
        False for a tracer whose value is unknown, as under `jit` or `vmap`, and for None. True for
        all else, which includes the tracers of a `grad` that runs eagerly.

    Examples:
        >>> core.is_concrete(1.0), bool(jax.jit(core.is_concrete)(1.0))
        (True, False)
    """
    try:
        return concrete_or_error(None, x) is not None
    except jax.errors.ConcretizationTypeError:
        return False


# From 0.7.2 a jaxpr's constants have a class of their own, which is at first no NumPy array.
_ARRAYS = (
    jax.Array,
    np.ndarray,
    np.generic,
    *filter(None, [optional("core.is_array")]),
)


def is_array(x: object) -> bool:
    """Say whether a value is an array, in place of `isinstance(x, (jax.Array, np.ndarray))`.

    On some releases that test misses the constants of a jaxpr.

    Args:
        x: Anything.

    Returns:
        True for JAX's arrays and their tracers, NumPy's arrays and scalars, and a jaxpr's
        constants. False for Python's scalars.

    Examples:
        >>> core.is_array(jnp.ones(2)), core.is_array(1.0)
        (True, False)
    """
    return isinstance(x, _ARRAYS)


def valid_jaxtype(x: object) -> bool:
    """Like JAX's function, but it never raises, and refuses objects that only have `__jax_array__`.

    Args:
        x: Anything.

    Returns:
        Whether JAX has a numeric, boolean or key type for `x` as it is.

    Examples:
        >>> core.valid_jaxtype(1.0), core.valid_jaxtype("one")
        (True, False)
    """
    if hasattr(x, "__jax_array__") and not isinstance(x, jax.Array):
        return False
    try:
        aval = typeof(x)
    except (TypeError, OverflowError):
        return False
    return getattr(getattr(aval, "dtype", None), "kind", None) != "T"  # NumPy's strings


def _is_manual(mesh: Any) -> bool:
    return bool(mesh.axis_names) and meshes.AxisType.Manual in mesh.axis_types


@contextlib.contextmanager
def ensure_compile_time_eval() -> Iterator[None]:
    """Like `jax.ensure_compile_time_eval`, but it also works inside `shard_map`.

    Returns:
        A context manager, under which operations on concrete values give concrete values.

    Examples:
        >>> @jax.jit
        ... def ones():
        ...     with core.ensure_compile_time_eval():
        ...         length = int(jnp.arange(3).sum())
        ...     return jnp.ones(length)
        >>> ones().shape
        (3,)
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.ensure_compile_time_eval())
        # Newer releases cannot run anything eagerly under the mesh of a `shard_map`.
        if meshes.HAS_AXIS_TYPES and _is_manual(meshes.get_abstract_mesh()):
            stack.enter_context(meshes.use_abstract_mesh(meshes.AbstractMesh((), ())))
        yield
