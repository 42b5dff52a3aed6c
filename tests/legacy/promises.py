"""What `enable()` promises besides old spellings. tests/legacy/test_legacy.py runs this file.

The promises are tried in order, in one process. The first calls `enable()`.
"""

import contextlib
import importlib.util
import json
import pickle
import pkgutil
import sys
import traceback
import warnings

import jax
import numpy as np
from numpy.testing import assert_raises, assert_raises_regex

import jaxcompat.legacy
from jaxcompat import UnsupportedFeatureError
from jaxcompat._adapters.probe import is_available, unavailable
from jaxcompat._legacy import callers, calls, options, rebuilt, table
from jaxcompat_history import removed as history
from jaxcompat_history.replacements import REPLACEMENTS

PROMISES = {}
AFTER_XMAP = table.is_after("0.4.30")


def promise(function):
    PROMISES[function.__name__] = function


def of_jax():
    return {name for name in sys.modules if name.split(".")[0] in ("jax", "jaxlib")}


@promise
def it_starts_no_backend_loads_no_module_and_replaces_only_what_it_lists():
    loaded = of_jax()
    before = {(m, name): value for m in loaded for name, value in vars(sys.modules[m]).items()}
    classes = {value for value in before.values() if isinstance(value, type)}
    members = {(cls, name): value for cls in classes for name, value in vars(cls).items()}
    settings = jax.config.values
    jaxcompat.legacy.enable()
    assert of_jax() - loaded == {"jax.config"} - loaded
    assert not jax._src.xla_bridge._backends
    assert jax.config.values == settings
    replaced = {
        f"{module}.{name}"
        for (module, name), value in before.items()
        if vars(sys.modules[module]).get(name) is not value and name != "__getattr__"
    }
    cache = "jax._src.interpreters.partial_eval._cached_abstract_eval"
    assert replaced <= {*calls.FUNCTIONS, *rebuilt.REFUSED_AFTER, cache}, replaced
    replaced = {name for (cls, name), value in members.items() if vars(cls)[name] is not value}
    wrapped = {"__init__", "__new__", "get_bind_params", "read", "update"}
    assert replaced <= {*wrapped, "device_buffer", "device_buffers"}, replaced  # Those two raise.


@promise
def find_spec_finds_no_module_that_jax_lacks():
    assert importlib.util.find_spec("jax.abstract_arrays") is None


@promise
def a_second_call_changes_nothing():
    state = lambda: (jax.numpy.clip, vars(jax)["__getattr__"], jax.config.update, [*sys.meta_path])
    before = state()
    jaxcompat.legacy.enable()
    assert state() == before


@promise
def a_jitted_function_is_jaxs_own():
    assert type(jax.jit(abs)) is type(jax._src.api.jit(abs))


@promise
def a_wrapped_function_still_pickles_and_lowers():
    assert pickle.loads(pickle.dumps(jax.nn.softmax)) is jax.nn.softmax
    assert pickle.loads(pickle.dumps(jax.tree_util.tree_map)) is jax.tree_util.tree_map
    struct = jax.ShapeDtypeStruct((2,), np.float32)
    assert pickle.loads(pickle.dumps(struct)) == struct
    assert jax.numpy.clip.lower(struct, 0, 1).as_text()


@promise
def each_name_that_check_can_replace_is_restored():
    for path, (new, _, _) in REPLACEMENTS.items():
        if not path.startswith(("jax.Array.", "jax.config.")):
            module, _, name = path.rpartition(".")
            found = getattr(importlib.import_module(module), name)
            assert is_available(found) or new == "jax.Array", path
    from jax.experimental import stax
    from jax.experimental.optimizers import sgd

    assert stax.Dense is importlib.import_module("jax.example_libraries.stax").Dense
    assert sgd.__name__ == "sgd"
    assert not hasattr(stax, "Mop")
    assert jax.ops.index_update(np.zeros(2), jax.ops.index[1], 5).tolist() == [0, 5]


@promise
def flax_finds_the_registry_of_pytrees():
    from jax._src.tree_util import _registry

    kinds = dict, jax.tree_util.Partial, set, history.Removed
    assert [kind in _registry for kind in kinds] == [True, True, False, False]


@promise
def each_device_holds_its_row_of_what_pmap_gave():
    rows = np.arange(6.0).reshape(2, 3)[: jax.local_device_count()]
    stacked = jax.device_put_sharded(list(rows), jax.local_devices()[:2])
    assert [x.tolist() for x in stacked.device_buffers] == rows.tolist()


@promise
def a_name_that_no_release_had_is_still_missing():
    with assert_raises_regex(AttributeError, "no attribute 'tree_mop'"):
        jax.tree_mop  # noqa: B018
    with assert_raises(ModuleNotFoundError):
        importlib.import_module("jax.experimental.mops")
    with assert_raises(AttributeError):
        jax.config.update("jax_mop", True)


@promise
def what_cannot_be_matched_names_its_last_release():
    from jax.experimental import maps
    from jax.experimental.maps import xmap

    for use in [lambda: xmap(abs, {}, {}), lambda: maps.SerialLoop] * AFTER_XMAP:
        with assert_raises_regex(UnsupportedFeatureError, "JAX 0.4.30 or earlier.*run --jax"):
            use()
    if table.is_after("0.8.1"):
        with assert_raises_regex(UnsupportedFeatureError, "abstracted_axes.* 0.8.1 or earlier"):
            jax.make_jaxpr(abs, abstracted_axes=("n",))
    with assert_raises_regex(UnsupportedFeatureError, "jax_array=False"):
        jax.config.update("jax_array", False)


@promise
def a_probe_finds_what_works_and_no_stand_in():
    from jax.experimental import maps

    try:
        from jax.experimental.maps import xmap
    except ImportError:
        xmap = None
    found = hasattr(maps, "xmap"), getattr(maps, "xmap", None) is not None, xmap is not None
    assert found == (not AFTER_XMAP,) * 3
    for guard in [
        "try: found = maps.xmap\nexcept Exception: pass",
        "try: found = maps.xmap\nexcept: pass",
        "try: found = maps.xmap\nexcept KeyError: pass\nexcept (OSError, AttributeError): pass",
        "try:\n with warnings.catch_warnings(): found = maps.xmap\nexcept AttributeError: pass",
        "with contextlib.suppress(ImportError):\n from jax.experimental.maps import xmap as found",
    ]:
        exec(guard, names := {"maps": maps, **globals()})
        assert ("found" in names) != AFTER_XMAP, guard
    with contextlib.suppress(AttributeError):
        jax.config.update("jax_array", False)
    assert hasattr(maps, "thread_resources")
    trace = jax.core.find_top_trace(())
    assert trace.level == 0
    assert hasattr(trace, "level") == hasattr(jax.core, "MainTrace") != table.is_after("0.4.35")


@promise
def a_deprecation_is_still_blamed_on_the_users_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for module in jax, jax.core, jax.sharding, jax.interpreters.xla:
            for name in vars(module).get("_deprecations", ()):
                getattr(module, name, None)
    assert {warning.filename for warning in caught} == {__file__}


@promise
def uses_are_recorded_by_package():
    callers.USED.clear()
    exec("jax.numpy.alltrue, jax.numpy.all", {"jax": jax, "__name__": "paper.model"})
    assert list(callers.USED.items()) == [(("paper", "jax.numpy.alltrue"), ("<string>", 1))]


@promise
def every_listed_name_is_found_where_the_tables_say():
    paths = [f"{m}.{name}" for m in history.MODULES for name, r in table.names(m).items() if r]
    lost = []
    for path in {*paths, *rebuilt.PLACES}:
        module, _, name = path.rpartition(".")
        removed = table.names(module).get(name)
        if removed is None and name in table.names(module):
            continue  # It is JAX's own, or yet to come.
        is_old_export = "experimental.export" in path and not table.is_after("0.4.35")
        if "sparse" in path or "serializ" in path or is_old_export:
            continue  # One is slow to import, and the others need flatbuffers.
        try:
            value = (lambda *place: getattr(*place))(pkgutil.resolve_name(module), name)
        except UnsupportedFeatureError:
            value = unavailable(path)
        if not is_available(value) and (removed and removed.place) and path not in rebuilt.PLACES:
            lost.append((path, removed.place))
        if not is_available(value) and path in rebuilt.SUCCESSORS:
            lost.append((path, rebuilt.SUCCESSORS[path]))
        if not is_available(value) and path in rebuilt.PLACES and rebuilt.PLACES[path][0] != ".":
            lost.append((path, rebuilt.PLACES[path]))
    assert not lost, sorted(lost)


@promise
def every_removed_option_has_its_default_or_names_its_last_release():
    removed = {name: row.last for name, row in table.names("options").items() if row}
    assert options._HARMLESS.keys() <= {*table.names("options"), *options._UNRECORDED}
    for name in removed.keys() - options._RENAMED.keys() - jax.config.values.keys():
        with assert_raises_regex(UnsupportedFeatureError, f"{name}=7.* {removed[name]} or earlier"):
            jax.config.update(name, 7)
        if name in options._HARMLESS:
            assert jax.config.read(name) == options._HARMLESS[name][0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes = {}
    for name, function in PROMISES.items():
        try:
            outcomes[name] = function()
        except Exception:
            outcomes[name] = traceback.format_exc()
    print(json.dumps(outcomes))
