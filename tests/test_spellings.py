"""The table of spellings is true."""

import functools
import importlib
import pkgutil
import warnings

import pytest

from jaxcompat import UnsupportedFeatureError, jax_version
from jaxcompat._adapters.probe import is_available
from jaxcompat_history.spellings import SPELLINGS

# Drop-ins that are our own code on some release. tests/adapters checks what they do.
REWRITTEN = {
    "core.check_jaxpr",
    "core.find_top_trace",
    "core.is_concrete",
    "core.take_current_trace",
    "core.typeof",
    "core.valid_jaxtype",
    "enable_x64",
    "ir.wrap_init",
    "rules.optimization_barrier",
    "rules.register_lowering",
    "sharding.is_single_device_sharding",
    "sharding.make_single_device_sharding",
    "sharding.pcast",
    "sharding.reshard",
    "util.flatten_with_path",
    "util.is_tree_node",
    "util.leaves_with_path",
    "util.tree_map",
    "util.map_with_path",
    "util.safe_map",
    "util.safe_zip",
    "util.split_list",
    "util.unzip2",
    "util.wraps",
}


def ours(row):
    importlib.import_module(row.ours.rpartition(".")[0])
    return pkgutil.resolve_name(row.ours)


def theirs(*paths):
    """The objects at those of the paths that this JAX has, deprecated or not."""
    for path in paths:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                found = pkgutil.resolve_name(path)
            except (AttributeError, ImportError):
                continue
        yield path, found


def test_rows_are_well_formed():
    paths = [path for row in SPELLINGS for path in row.theirs]
    assert len(paths) == len(set(paths))
    for row in SPELLINGS:
        assert row.drop_in != bool(row.note), row


def works(row):
    """Two are functions of ours, which refuse when they are called."""
    arguments = {"jaxcompat.rules.ffi_call": ("target", []), "jaxcompat.rules.triton_params": ()}
    if row.ours not in arguments:
        return is_available(ours(row))
    try:
        return ours(row)(*arguments[row.ours]) is not None
    except UnsupportedFeatureError:
        return False


def test_each_name_works_on_just_the_releases_that_its_row_gives():
    promised = lambda row: row.releases.holds(jax_version.release)
    assert [row.ours for row in SPELLINGS if works(row) != promised(row)] == []


def test_a_drop_in_is_jaxs_own_object():
    exported = {row: ours(row) for row in SPELLINGS}
    same = [
        r for r in SPELLINGS if r.drop_in and r.ours.removeprefix("jaxcompat.") not in REWRITTEN
    ]
    pairs = [(path, obj, exported[row]) for row in same for path, obj in theirs(*row.theirs)]
    assert len(pairs) > 50
    assert [path for path, obj, expected in pairs if obj is not expected] == []


def outcome(function, *args):
    try:
        return function(*args)
    except (TypeError, ValueError) as error:
        return TypeError if isinstance(error, TypeError) else ValueError


def wrapper_attributes(wraps, *args):
    wrapper = wraps(*args)(lambda: None)
    return wrapper.__name__, wrapper.__doc__, wrapper.__wrapped__


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("safe_map", [(pow, [2, 3], (3, 2)), (pow, [2], []), (abs, []), (abs,), (abs, 1)]),
        ("safe_zip", [("ab", [1, 2]), ("ab", [1]), ("ab",), ()]),
        ("split_list", [("abcd", [1, 2]), ("ab", [3, 1]), ("abc", [-1]), ((), [])]),
        ("unzip2", [([(1, 2), (3, 4)],), ([],), ([(1,)],)]),
        ("wraps", [(ours,), (theirs, "{fun}_2", "{fun}: {doc}")]),
    ],
)
def test_our_helpers_agree_with_jaxs(name, calls):
    (row,) = (row for row in SPELLINGS if row.ours == f"jaxcompat.util.{name}")
    functions = ours(row), [*theirs(*row.theirs)][-1][1]
    if name == "wraps":
        functions = [functools.partial(wrapper_attributes, wraps) for wraps in functions]
    for args in calls:
        assert outcome(functions[0], *args) == outcome(functions[1], *args), args
