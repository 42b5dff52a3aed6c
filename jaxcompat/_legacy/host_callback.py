"""`jax.experimental.host_callback`, on the callbacks that replaced it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcompat._adapters.probe import require
from jaxcompat._adapters.rules.registration import def_batching, register_lowering
from jaxcompat._adapters.values.types import Primitive
from jaxcompat._legacy.stand_ins import refusal

_debug_effect = require("host_callback", "jax._src.debugging.debug_effect")
_jvps = require("host_callback", "jax.interpreters.ad.primitive_jvps")
_lower_fun = require("host_callback", "jax.interpreters.mlir.lower_fun")
_io_callback = require("host_callback", "jax.experimental.io_callback")


def _on_numpy(function: Callable[..., Any], with_device: bool, *extra: Any) -> Callable[..., Any]:
    if with_device and jax.local_device_count() > 1:  # A callback is not told where it came from.
        raise refusal("host_callback with the device, where there are several", "0.4.34")
    device = {"device": jax.local_devices()[0]} if with_device else {}
    return lambda arg: function(jax.tree.map(np.asarray, arg), *extra, **device)


# Its own primitive, because under `vmap` the function sees the whole batch once.
_tap_p = Primitive("id_tap")
_tap_p.multiple_results = True


def _tap(*leaves: Any, function: Any, with_device: bool, treedef: Any, batches: Any) -> list[Any]:
    transforms = tuple(("batch", {"batch_dims": dims}) for dims in batches)
    jax.debug.callback(_on_numpy(function, with_device, transforms), treedef.unflatten(leaves))
    return []


def _tap_batch(leaves: Any, dims: Any, *, batches: Any, **params: Any) -> tuple[Any, Any]:
    return _tap_p.bind(*leaves, batches=(*batches, tuple(dims)), **params), []


_tap_p.def_impl(_tap)
_tap_p.def_effectful_abstract_eval(lambda *avals, **params: ([], {_debug_effect}))
_jvps[_tap_p] = lambda primals, tangents, **params: (_tap_p.bind(*primals, **params), [])
def_batching(_tap_p, _tap_batch)
register_lowering(_tap_p, _lower_fun(_tap, multiple_results=True))


def id_tap(
    tap_func: Callable[..., Any],
    arg: Any,
    *,
    result: Any = None,
    tap_with_device: bool = False,
    device_index: int = 0,
    callback_flavor: Any = None,
) -> Any:
    """Call `tap_func(arg, transforms)` on the host, and give `result`, or else `arg`."""
    leaves, treedef = jax.tree.flatten(arg)
    function = functools.partial(tap_func)  # hashable, whatever `tap_func` is
    _tap_p.bind(
        *leaves, function=function, with_device=tap_with_device, treedef=treedef, batches=()
    )
    return arg if result is None else result


def _print(
    stream: Any,
    threshold: int | None,
    labels: dict[str, Any],
    arg: Any,
    transforms: Any,
    **device: Any,
) -> None:
    labels = {**labels, **({"transforms": list(transforms)} if transforms else {}), **device}
    heading = " ".join(f"{key}: {value}" for key, value in sorted(labels.items()))
    show = functools.partial(np.array2string, threshold=threshold)
    text = (
        show(arg) if isinstance(arg, np.ndarray) else str(jax.tree.map(show, arg)).replace("'", "")
    )
    (stream or sys.stdout).write("".join(f"{line}\n" for line in (heading, text) if line))


def id_print(
    arg: Any,
    *,
    result: Any = None,
    tap_with_device: bool = False,
    device_index: int = 0,
    output_stream: Any = None,
    threshold: int | None = None,
    **labels: Any,
) -> Any:
    """Print the labels and then `arg` on the host, and give `result`, or else `arg`."""
    printer = functools.partial(_print, output_stream, threshold, labels)
    return id_tap(printer, arg, result=result, tap_with_device=tap_with_device)


def call(
    callback_func: Callable[..., Any],
    arg: Any,
    *,
    result_shape: Any = None,
    call_with_device: bool = False,
    device_index: int = 0,
    callback_flavor: Any = None,
) -> Any:
    """What `callback_func(arg)` gives on the host. `result_shape` has its shapes and dtypes."""
    shapes = jax.eval_shape(lambda values: values, result_shape)
    function = _on_numpy(callback_func, call_with_device)

    def on_host(arg: Any) -> Any:
        result = function(arg)
        return jax.tree.map(lambda shape, x: np.asarray(x, shape.dtype), shapes, result)

    return _io_callback(on_host, shapes, arg)


def barrier_wait(logging_name: str | None = None) -> None:
    """Wait until every callback so far has run."""
    jax.effects_barrier()  # type: ignore[no-untyped-call]
