"""One API for state, tracing and JAX internals, on every JAX release since 0.4.25."""

from typing import TYPE_CHECKING

# First, so that a JAX that is too old gets a clear error.
from jaxcompat._adapters.versions import jax_version

# isort: split
from jaxcompat._adapters.features import Features, features
from jaxcompat._errors import (
    BatchAxisError,
    CheckError,
    JaxCompatError,
    RetraceWarning,
    TraceContextError,
    UnsupportedFeatureError,
)
from jaxcompat._lazy import lazy_names as _lazy_names

if TYPE_CHECKING:
    from jaxcompat import core, ir, legacy, rules, sharding, util
    from jaxcompat._adapters.rules.pure_callback import pure_callback
    from jaxcompat._adapters.traces.runtime import JaxRuntimeError, enable_x64, get_backend
    from jaxcompat._state.collect import get_values, states
    from jaxcompat._state.loading import Loaded, load_values, set_values
    from jaxcompat._state.random_state import RandomState
    from jaxcompat._state.state import State, StaticState
    from jaxcompat._state.tracking import TrackedStates, track_states
    from jaxcompat._tracing.pure import pure
    from jaxcompat._tracing.stateful_function import StatefulFunction, Traced, make_jaxpr
    from jaxcompat._transforms.branches import cond, ifelse, switch
    from jaxcompat._transforms.checkpoint import checkpoint, remat
    from jaxcompat._transforms.error_if import jit_error_if
    from jaxcompat._transforms.eval_shape import eval_shape
    from jaxcompat._transforms.grad import grad, value_and_grad
    from jaxcompat._transforms.jacobians import hessian, jacfwd, jacrev
    from jaxcompat._transforms.jit.ahead_of_time import Compiled, Lowered, Staged
    from jaxcompat._transforms.jit.jit import Jitted, jit
    from jaxcompat._transforms.jvp_vjp import jvp, vjp
    from jaxcompat._transforms.loops.fori_loop import fori_loop
    from jaxcompat._transforms.loops.map import map
    from jaxcompat._transforms.loops.progress import ProgressBar
    from jaxcompat._transforms.loops.scan import (
        checkpointed_for_loop,
        checkpointed_scan,
        for_loop,
        scan,
    )
    from jaxcompat._transforms.loops.while_loop import bounded_while_loop, while_loop
    from jaxcompat._transforms.shard_map import shard_map
    from jaxcompat._transforms.vmap.vmap import vmap
else:
    __getattr__, __dir__ = _lazy_names(globals())

__version__ = "0.1.0"

__all__ = [
    "BatchAxisError",
    "CheckError",
    "Compiled",
    "Features",
    "JaxCompatError",
    "JaxRuntimeError",
    "Jitted",
    "Loaded",
    "Lowered",
    "ProgressBar",
    "RandomState",
    "RetraceWarning",
    "Staged",
    "State",
    "StatefulFunction",
    "StaticState",
    "TraceContextError",
    "Traced",
    "TrackedStates",
    "UnsupportedFeatureError",
    "bounded_while_loop",
    "checkpoint",
    "checkpointed_for_loop",
    "checkpointed_scan",
    "cond",
    "core",
    "enable_x64",
    "eval_shape",
    "features",
    "for_loop",
    "fori_loop",
    "get_backend",
    "get_values",
    "grad",
    "hessian",
    "ifelse",
    "ir",
    "jacfwd",
    "jacrev",
    "jax_version",
    "jit",
    "jit_error_if",
    "jvp",
    "legacy",
    "load_values",
    "make_jaxpr",
    "map",
    "pure",
    "pure_callback",
    "remat",
    "rules",
    "scan",
    "set_values",
    "shard_map",
    "sharding",
    "states",
    "switch",
    "track_states",
    "util",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]
