"""JAX's primitives: those whose equations hold jaxprs, and any other by its name."""

from __future__ import annotations

import functools
import sys
from typing import Any, NoReturn

from jaxcompat._adapters.ir.reading import TODAYS_NAME
from jaxcompat._adapters.probe import is_available, native
from jaxcompat._adapters.sharding.shard_map import UNTYPED
from jaxcompat._adapters.traces.primitive import Primitive
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError, UnsupportedFeatureError

call_p: Primitive = native("ir.call_p")
"""The primitive of a plain call, whose `kind` is `eval_jaxpr`."""
cond_p: Primitive = native("ir.cond_p")
"""The primitive of `lax.cond` and `lax.switch`."""
custom_jvp_call_p: Primitive = native("ir.custom_jvp_call_p")
"""The primitive of a call to a `jax.custom_jvp` function."""
jit_p: Primitive = native("ir.jit_p")
"""The primitive of `jax.jit`, which was `pjit_p` before 0.7.0."""
remat_p: Primitive = native("ir.remat_p")
"""The primitive of `jax.checkpoint`."""
scan_p: Primitive = native("ir.scan_p")
"""The primitive of `lax.scan`."""
shard_map_p: Primitive = native("ir.shard_map_p")
"""The primitive of `shard_map`."""
while_p: Primitive = native("ir.while_p")
"""The primitive of `lax.while_loop`."""
xla_pmap_p: Primitive = native("ir.xla_pmap_p")
"""The primitive of `pmap` before 0.8.0. From 0.10.0 it is only a key that matches nothing."""

# Through 0.6.0, tracing puts another primitive in its place, and only that one is in jaxprs.
# Its name outlived it, so no probe can tell.
_CUSTOM_VJP = "custom_vjp_call_jaxpr_p" if jax_version.release < (0, 6, 1) else None
custom_vjp_call_p: Primitive = native("ir.custom_vjp_call_p", _CUSTOM_VJP)
"""The primitive that jaxprs hold for a call to a `jax.custom_vjp` function."""

# Of two primitives with one name, the one in the earlier of these modules is what `lax` emits.
_MODULES = ("jax.lax", "jax._src.lax", "jax._src", "jax.experimental")


@functools.lru_cache(1)
def _by_name(loaded_modules: int) -> dict[str, Primitive]:
    """The primitives in JAX's modules. The argument makes us look again after any import."""
    found: dict[str, Primitive] = {}
    for prefix in _MODULES:
        for path, module in sorted(sys.modules.copy().items()):
            if module is None or not f"{path}.".startswith(f"{prefix}."):
                continue
            for key, value in list(vars(module).items()):
                if key.endswith("_p") and isinstance(value, Primitive):
                    name = TODAYS_NAME.get(value.name, value.name)
                    if UNTYPED and name == "pbroadcast" and path.endswith(".shard_map"):
                        name = "pvary"
                    found.setdefault(name, value)
    chosen = {"custom_vjp_call": custom_vjp_call_p, "eval_jaxpr": call_p}
    return found | {name: value for name, value in chosen.items() if is_available(value)}


@functools.cache
def _absent(name: str) -> Primitive:
    def refuse(*args: Any, **params: Any) -> NoReturn:
        raise UnsupportedFeatureError(f"JAX {jax_version} has no primitive named {name!r}.")

    key: Any = Primitive(name)
    key.bind = refuse
    return key  # type: ignore[no-any-return]


def primitive(name: str) -> Primitive:
    """Find a primitive by the name that `ir.kind` gives, in place of `hasattr(lax, "tile_p")`.

    Args:
        name: Such as `"sin"`, `"jit"` or `"add_any"`. The primitives of a module that `import jax`
            does not load, such as Pallas, are found once that module is imported.

    Returns:
        JAX's primitive. Where this release has none, a primitive that no equation holds: it is a
        harmless key for a table of rules, and its `bind` raises `UnsupportedFeatureError`.

    Raises:
        ValueError: If `name` is the name of a variable, such as `"sin_p"`.

    Examples:
        >>> ir.primitive("sin") is jax.lax.sin_p
        True
    """
    if not isinstance(name, str) or name.endswith("_p"):
        raise InvalidValueError(f"primitive takes a name such as 'sin', but got {name!r}.")
    name = TODAYS_NAME.get(name, name)
    return _by_name(len(sys.modules)).get(name) or _absent(name)
