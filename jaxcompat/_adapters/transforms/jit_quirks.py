"""What `jax.jit` accepts, what it mishandles, and what it leaves behind after a failure."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax

from jaxcompat._adapters.ir.python_in_jaxprs import every_equation
from jaxcompat._adapters.probe import accepts, find, needs, require, unsupported
from jaxcompat._adapters.traces.tracer_layers import has_tangent, layers
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError

_tokens = find("jax._src.dispatch.runtime_tokens")
_copy = require("jit", "jax.lax.copy_p")

# If a jitted function returns one of its inputs, 0.4.25 can take the wrong output as a residual,
# and give a wrong gradient with no error. No name or parameter shows the cure.
_MISPLACES_RESIDUALS = jax_version.release < (0, 4, 26)

# 0.4.31 fails an assertion when it inlines a function that returns one value twice.
_CANNOT_INLINE_REPEATS = jax_version.release[:3] == (0, 4, 31)

# When a callback raises on one CPU device, the others wait for it in the next collective, or JAX
# repeats the error at each later call.
_FAILURE_STRANDS_DEVICES = jax_version.release < (0, 6, 1)


def failure_would_hang(jaxprs: Iterable[ClosedJaxpr], arguments: Any) -> bool:
    """Whether a callback must not raise in this call, which may run on several devices."""
    if not _FAILURE_STRANDS_DEVICES:
        return False
    for leaf in jax.tree_util.tree_leaves(arguments):
        for tracer in list(layers(leaf))[-1:]:  # Of a `grad` or a `vmap`, since the call runs now.
            leaf = tracer.primal if has_tangent(tracer) else getattr(tracer, "val", None)
        if isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1:
            return True
    names = {eqn.primitive.name for jaxpr in jaxprs for eqn in every_equation(jaxpr)}
    return not names.isdisjoint({"shard_map", "sharding_constraint"})


def check_jit_options(names: Iterable[str]) -> None:
    for name in names:
        if name == "abstracted_axes":
            raise unsupported(
                "jit with abstracted_axes", f"{needs('abstracted_axes')}, and make_jaxpr"
            )
        if not accepts(jax.jit, name):
            if name == "compiler_options":
                raise unsupported("jit with compiler_options", needs("jit with compiler_options"))
            raise InvalidTypeError(f"jit has no option {name!r}. It takes those of jax.jit.")


def check_can_trace() -> None:
    if not hasattr(jax.stages, "Traced"):
        raise unsupported("A jitted function's .trace", needs("jit's .trace"))


def refuse_export(options: Mapping[str, object]) -> None:
    """`jax.export` passes one of these when it lowers, and would record our own signature."""
    parameters = options.get("_private_parameters")
    if "_experimental_lowering_parameters" in options or getattr(parameters, "for_export", False):
        raise InvalidTypeError(
            "jax.export cannot take a function f of jaxcompat.jit, whose States are hidden inputs "
            "and outputs. Export jax.jit(lambda *args: f(*args)), which builds in the States that "
            "f reads, or jax.jit(jaxcompat.pure(f, states)), which takes their values and gives "
            "the new ones."
        )


def check_options(transform: str, theirs: Callable[..., Any], names: Iterable[str]) -> None:
    """Options that we do not know go to JAX, if this JAX has them."""
    for name in names:
        if not accepts(theirs, name):
            raise InvalidTypeError(
                f"{transform} has no option {name!r} on JAX {jax.__version__}. It takes those of "
                f"jax.{transform}."
            )


def safe_outputs(outputs: Any, inputs: Any) -> Any:
    """What a function under `jax.jit` should return in place of `outputs`."""
    if not (_MISPLACES_RESIDUALS or _CANNOT_INLINE_REPEATS):
        return outputs
    seen = set(map(id, jax.tree_util.tree_leaves(inputs))) if _MISPLACES_RESIDUALS else set()

    def distinct(x: Any) -> Any:
        if id(x) in seen:
            return _copy.bind(x)
        if _CANNOT_INLINE_REPEATS:
            seen.add(id(x))
        return x

    return jax.tree_util.tree_map(distinct, outputs)


def forget_failed_effects() -> None:
    """Otherwise JAX raises a callback's error again at the next barrier, and at exit."""
    if _tokens is not None:
        _tokens.clear()


def forget_failed_call(jitted: Any) -> None:
    """If the first call with a signature raises, JAX sends all later ones down its slow path.

    This empties only the table of fast paths: traces and compiled code stay cached.
    """
    clear = getattr(jitted, "_clear_cache", None)
    if clear is not None:
        clear()
