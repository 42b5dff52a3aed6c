import collections
import dataclasses
import functools
import traceback

import jax
import pytest
from jax.tree_util import keystr

from jaxcompat import ir, util
from tests.helpers import load_file

Point = collections.namedtuple("Point", "x y")
TREE = {"b": [1, None, (2, 3), ()], "a": Point(4, {"c": (5, 6)})}


def test_safe_map_and_safe_zip():
    assert util.safe_map(pow, [2, 3], iter([3, 2])) == [8, 9]
    assert util.safe_zip("ab", range(2)) == [("a", 0), ("b", 1)]
    for function in [util.safe_zip, functools.partial(util.safe_map, pow)]:
        with pytest.raises(ValueError, match=r"\[1, 2\]"):
            function([1], [1, 2])
        with pytest.raises(TypeError, match="at least one"):
            function()


def test_unzip2_and_split_list():
    assert util.unzip2(iter([(1, "a"), (2, "b")])) == ((1, 2), ("a", "b"))
    assert util.unzip2([]) == ((), ())
    with pytest.raises(ValueError, match="unpack"):
        util.unzip2([(1, 2, 3)])
    assert util.split_list(range(5), [2, 0, 1]) == [[0, 1], [], [2], [3, 4]]
    assert util.split_list("abc", [-1]) == [["a", "b"], ["c"]]


def test_wraps():
    def old(x):
        """Old words."""

    old.mark = 1
    new = util.wraps(old, "{fun}_twice", "{doc} {fun} runs {n} times.", n=2)(lambda: None)
    assert (new.__name__, new.__doc__) == ("old_twice", "Old words. old runs 2 times.")
    assert (new.__wrapped__, new.mark) == (old, 1)
    assert util.wraps(functools.partial(old, 1))(lambda: None).__name__ == "old"
    assert util.wraps(old)(len) is len


def test_paths_agree_with_tree_util():
    pairs, treedef = jax.tree_util.tree_flatten_with_path(TREE)
    assert util.flatten_with_path(TREE) == (pairs, treedef)
    assert util.flatten_with_path(TREE, lambda path, x: False, True) == (pairs, treedef)
    assert util.leaves_with_path(TREE) == pairs
    label = lambda path, x, y: f"{keystr(path)}={x + y}"
    doubled = util.tree_map(lambda x: 2 * x, TREE)
    expected = jax.tree_util.tree_map_with_path(label, TREE, doubled)
    assert util.map_with_path(label, TREE, doubled) == expected
    with pytest.raises(ValueError, match="key"):
        util.map_with_path(label, TREE, {"a": 1})


def test_is_leaf_with_and_without_the_path():
    is_pair = lambda x: type(x) is tuple and len(x) == 2
    assert [x for _, x in util.leaves_with_path(TREE, is_pair)] == [4, (5, 6), 1, (2, 3)]
    under_b = lambda path, x: len(path) == 2 and path[0].key == "b"
    out = util.map_with_path(lambda _, x: str(x), TREE, is_leaf=under_b, is_leaf_takes_path=True)
    assert out == {"b": ["1", "None", "(2, 3)", "()"], "a": Point("4", {"c": ("5", "6")})}


def test_register_exclusion_hides_a_librarys_frames(tmp_path):
    library = tmp_path / "library.py"
    library.write_text("def call(f):\n    return f()\n")
    call = load_file(library)["call"]

    def files():
        with pytest.raises(ZeroDivisionError) as caught:
            jax.jit(lambda: call(lambda: 1 / 0))()
        return {frame.filename for frame in traceback.extract_tb(caught.tb)}

    assert str(library) in files()
    util.register_exclusion(str(library))
    assert str(library) not in files()
    assert __file__ in files()


def test_register_exclusion_takes_a_relative_folder_and_spares_its_namesake(tmp_path, monkeypatch):
    where = {}
    for folder in ["mylib", "mylib_app"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "code.py").write_text("def call(f):\n    return f()\n")
        call = load_file(tmp_path / folder / "code.py")["call"]
        where[folder] = lambda call=call: ir.summarize(call(ir.current_source_info))
    assert "code.py" in where["mylib"]()
    monkeypatch.chdir(tmp_path)
    util.register_exclusion("mylib")
    assert where["mylib"]().startswith(__file__)
    assert "mylib_app" in where["mylib_app"]()


def test_jaxs_frames_are_filtered_out_of_a_traceback():
    fail = lambda: jax.tree_util.tree_map(lambda x: 1 / x, 0)
    files = lambda tb: {frame.filename for frame in traceback.extract_tb(tb)}
    with pytest.raises(ZeroDivisionError) as raw:
        fail()
    assert len(files(raw.tb)) > 1
    assert files(util.filter_traceback(raw.tb)) == {__file__}
    with pytest.raises(ZeroDivisionError) as filtered:
        util.api_boundary(fail)()
    assert files(filtered.tb) == {__file__}


def test_flatten_axes_spreads_a_prefix():
    tree = jax.tree.structure(((1, 2), {"a": 3}, None))
    assert util.flatten_axes("in_axes", tree, (0, None, 1)) == [0, 0, None]
    assert util.flatten_axes("in_axes", tree, None) == [None] * 3
    with pytest.raises(ValueError, match="in_axes specification must be a tree prefix"):
        util.flatten_axes("in_axes", tree, (0,))


@pytest.mark.parametrize("fields", [(), (["weight"], ["name"])])
def test_register_dataclass(fields):
    @dataclasses.dataclass
    class Layer:
        name: str = dataclasses.field(metadata={"static": True})
        weight: float

    with pytest.raises(ValueError, match=r"must name each of \['name', 'weight'\] once"):
        util.register_dataclass(Layer, ["weight"], [])
    with pytest.raises(TypeError, match="needs both"):
        util.register_dataclass(Layer, ["weight"])
    assert util.register_dataclass(Layer, *fields) is Layer
    layer = util.map_with_path(lambda path, x: (keystr(path), 2 * x), Layer("first", 1.0))
    assert layer == Layer("first", (".weight", 2.0))
