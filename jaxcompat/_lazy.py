"""Load most of the package on first use, which keeps `import jaxcompat` short."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

_SUBMODULES = ("core", "ir", "legacy", "rules", "sharding", "util")
_NAMES = {
    "_adapters.rules.pure_callback": ("pure_callback",),
    "_adapters.traces.runtime": ("JaxRuntimeError", "enable_x64", "get_backend"),
    "_state.collect": ("get_values", "states"),
    "_state.loading": ("Loaded", "load_values", "set_values"),
    "_state.random_state": ("RandomState",),
    "_state.state": ("State", "StaticState"),
    "_state.tracking": ("TrackedStates", "track_states"),
    "_tracing.pure": ("pure",),
    "_tracing.stateful_function": ("StatefulFunction", "Traced", "make_jaxpr"),
    "_transforms.jacobians": ("hessian", "jacfwd", "jacrev"),
    "_transforms.jit.ahead_of_time": ("Compiled", "Lowered", "Staged"),
    "_transforms.jvp_vjp": ("jvp", "vjp"),
    "_transforms.branches": ("cond", "ifelse", "switch"),
    "_transforms.checkpoint": ("checkpoint", "remat"),
    "_transforms.error_if": ("jit_error_if",),
    "_transforms.eval_shape": ("eval_shape",),
    "_transforms.loops.fori_loop": ("fori_loop",),
    "_transforms.grad": ("grad", "value_and_grad"),
    "_transforms.jit.jit": ("Jitted", "jit"),
    "_transforms.loops.map": ("map",),
    "_transforms.loops.progress": ("ProgressBar",),
    "_transforms.loops.scan": ("checkpointed_for_loop", "checkpointed_scan", "for_loop", "scan"),
    "_transforms.shard_map": ("shard_map",),
    "_transforms.vmap.vmap": ("vmap",),
    "_transforms.loops.while_loop": ("bounded_while_loop", "while_loop"),
}


def lazy_names(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`."""

    def load(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f"jaxcompat.{name}")
        for module, names in _NAMES.items():
            if name in names:
                namespace[name] = getattr(importlib.import_module(f"jaxcompat.{module}"), name)
                return namespace[name]
        raise AttributeError(f"module 'jaxcompat' has no attribute {name!r}")

    return load, lambda: sorted({*namespace, *namespace["__all__"]})
