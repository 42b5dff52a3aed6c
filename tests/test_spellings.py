"""The table of spellings is true, and its page is current.

`python -m tests.test_spellings` writes the page.
"""

import ast
import functools
import importlib
import pkgutil
import sys
import warnings
from itertools import groupby
from pathlib import Path

import jax
import pytest
from packaging.specifiers import SpecifierSet

from jaxcompat import UnsupportedFeatureError
from jaxcompat._adapters.probe import is_available
from jaxcompat._adapters.spellings import SPELLINGS
from tests.test_reexports import DIFFERS

PAGE = Path(__file__).parents[1] / "docs" / "spellings.md"
INTRO = """\
# JAX's spellings and ours

Find the name that your code uses, and write ours in its place. "Drop-in" means that nothing else
has to change. "Still differs" marks a name that is JAX's own object, with the
[differences between releases](differences.md#jaxs-own-objects) that JAX gave it.

`python -m tests.test_spellings` generates this page from `jaxcompat/_adapters/spellings.py`, the
table that the adapters and the source scanner read.
"""

# Drop-ins that are our own code on some release. tests/adapters checks what they do.
REWRITTEN = {
    "core.check_jaxpr",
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
    "util.flatten_with_path",
    "util.leaves_with_path",
    "util.map_with_path",
    "util.safe_map",
    "util.safe_zip",
    "util.split_list",
    "util.tree_map",
    "util.unzip2",
    "util.wraps",
}


def page():
    lines = [INTRO]
    for module, rows in groupby(SPELLINGS, lambda row: row.ours.rpartition(".")[0]):
        lines += [f"## `{module}`", "", "| Ours | JAX's | To switch |", "|---|---|---|"]
        for row in sorted(rows, key=lambda row: row.ours.lower()):
            theirs = "<br>".join(f"`{path}`" for path in row.theirs)
            differs = row.ours.removeprefix("jaxcompat.") in {name for name, *_ in DIFFERS}
            note = row.note or ("Still differs" if differs else "Drop-in")
            lines.append(f"| `{row.ours.rpartition('.')[2]}` | {theirs} | {note} |")
        lines.append("")
    return "\n".join(lines)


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


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run python -m tests.test_spellings"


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
    promised = lambda row: SpecifierSet(row.releases).contains(jax.__version__, prereleases=True)
    assert [row.ours for row in SPELLINGS if works(row) != promised(row)] == []


def test_the_table_imports_neither_jax_nor_jaxcompat():
    """The command loads it by file, where neither may import."""
    source = (PAGE.parents[1] / "jaxcompat/_adapters/spellings.py").read_text(encoding="utf-8")
    imports = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom))
    assert {ast.unparse(node).split()[1] for node in imports} <= sys.stdlib_module_names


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
        ("wraps", [(page,), (theirs, "{fun}_2", "{fun}: {doc}")]),
    ],
)
def test_our_helpers_agree_with_jaxs(name, calls):
    (row,) = (row for row in SPELLINGS if row.ours == f"jaxcompat.util.{name}")
    functions = ours(row), [*theirs(*row.theirs)][-1][1]
    if name == "wraps":
        functions = [functools.partial(wrapper_attributes, wraps) for wraps in functions]
    for args in calls:
        assert outcome(functions[0], *args) == outcome(functions[1], *args), args


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
