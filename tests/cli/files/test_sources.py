"""Files as people save them."""

import codecs
import json
import os

import pytest

from jaxcompat_cli.files import blocks

CODE = 'import jax\nif True:\n    é = "ü"; jax.tree_map\n'
FIXED = ("jax.tree_map", "jax.tree_util.tree_map")


def notebook(*cells, **options):
    """A cell that starts with `#` is prose."""
    rows = [
        {
            "cell_type": "markdown" if text.startswith("#") else "code",
            "outputs": [{"text": ["jax.tree_map\n"]}],
            "source": text.splitlines(keepends=True),
        }
        for text in cells
    ]
    return json.dumps({"cells": rows, "metadata": {}, "nbformat": 4}, **options).encode()


def places(result):
    keys = "cell", "line", "column"
    return [tuple(f[key] for key in keys if key in f) for f in result["findings"]]


@pytest.mark.parametrize(
    ("data", "line", "column"),
    [
        (CODE.encode(), 3, 14),
        (CODE.rstrip().encode(), 3, 14),
        (codecs.BOM_UTF8 + CODE.encode(), 3, 14),
        (codecs.BOM_UTF8 + b"import jax; jax.tree_map", 1, 13),
        (CODE.replace("\n", "\r\n").encode(), 3, 14),
        (CODE.replace("\n", "\r").encode(), 3, 14),
        (CODE.replace("    ", "\t").encode(), 3, 11),
        (CODE.replace("ü", "😀").encode(), 3, 14),
        (("# é -*- coding: latin-1 -*-\n" + CODE).encode("latin-1"), 4, 14),
        (("#!/bin/python\r\n# coding=gbk\r\n" + CODE).encode("gbk"), 5, 14),
        (("'\x0c\x85\u2028\\d'\n" + CODE).encode(), 4, 14),
    ],
)
def test_encodings_and_line_ends(write, report, cli, data, line, column):
    path = write(data, "my code/été 1.py")
    result = report("my code", "--jax", "0.6.0")
    assert places(result) == [(line, column)]
    assert result["findings"][0]["path"] == str(path)
    assert cli("check", "--fix", ".").status == 0
    assert path.read_bytes() == data.replace(*map(str.encode, FIXED))


MAGICS = """\
%matplotlib inline
!pip install "jax \\
    (unbalanced
files = !ls
jax.jit?
pip install jax
text = '''
%not a magic'''
rest = (5
% 2)
for x in files:
    !echo {x}
%timeit -n 10 jax.tree_map(f, "é")
"""


@pytest.mark.parametrize("options", [{}, {"indent": 1, "ensure_ascii": False}])
def test_notebook(write, report, cli, options):
    cells = ["# jax.tree_map", "import jax", MAGICS, "%%bash\njax.tree_map (", "raise E"]
    cells += ['%%time\nawait f("😀\\n", jax.tree_map)']
    path = write(notebook(*cells, **options), "a.ipynb")
    result = report(".", "--jax", "0.6.0")
    assert "skipped" not in result
    assert places(result) == [(3, 13, 15), (6, 2, 16)]
    assert cli("check", "--fix", ".").status == 0
    cells[2], cells[5] = cells[2].replace(*FIXED), cells[5].replace(*FIXED)
    assert path.read_bytes() == notebook(*cells, **options)


@pytest.mark.parametrize(
    "cell",
    [
        "x = %time jax.tree_map(f, y)",
        "a, b = %timeit -o -n 3 jax.tree_map(f, y)",
        "  x = 1\n  jax.tree_map(f, y)",
        'd["k"] = !ls\njax.tree_map(f, y)',
        "%%time\n  jax.tree_map(f, y)",
        "%time for y in z: jax.tree_map(f, y)",
        "if z:\n    %time with z: jax.tree_map(f, y)\n    z = 1",
        "%prun -s cumulative -l 5 jax.tree_map(f, y)",
        "%timeit -qv best -n3 jax.tree_map(f, y)",
        "%lprun -f model.step jax.tree_map(f, y)",
        "%memit -r 3 jax.tree_map(f, y)",
        "%%ipytest -qq\ndef test(): jax.tree_map(f, y)",
        "%%prun -s cumulative\njax.tree_map(f, y)",
        "%%writefile model.py\njax.tree_map(f, y)",
        "%time x = 1 + \\\n  jax.tree_map(f, y)",
        "if z:\n    %time \\\n  jax.tree_map(f, y)",
        "%time \\\n  jax.tree_map(f, y)",
        ">>> if z:\n...     jax.tree_map(f, y)",
        "In [1]: jax.tree_map(f, y)",
        "x[0]?\njax.tree_map(f, y)",
    ],
)
def test_what_ipython_runs_is_checked(write, cli, cell):
    path = write(notebook("import jax", cell), "n.ipynb")
    assert cli("check").status == 1
    assert cli("check", "--fix").status == 0
    assert path.read_bytes() == notebook("import jax", cell.replace("jax.", "jax.tree_util."))


def test_a_cell_that_is_not_read_is_counted_and_said(write, cli):
    write(
        notebook("%%bash\nls", "%time jax.tree_map(", "%%unknown\n<html>", "%time !ls"), "n.ipynb"
    )
    status, out, err = cli("check")
    assert (status, "1 notebook cell in another language" in out) == (2, True)
    assert [line.split(": ")[2] for line in err.splitlines()] == ["cell 2", "cell 3"]


def test_a_dense_file_is_not_parsed_whole(write, cli):
    write("import jax\ntable = [" + "-1.5e3, 2,\n" * 200_000 + "jax.tree_map]")
    assert "m.py:200002:1: jax.tree_map" in cli("check").out
    write("import jax\n" + "a;" * 300_000)
    assert "over 500,000 words and symbols" in cli("check").err


def test_want_of_memory_is_not_called_nesting(write, cli, monkeypatch):
    def parse(code):
        raise MemoryError

    write("jax = 1111111\n" * 100_000)
    with monkeypatch.context() as patch:
        patch.setattr("ast.parse", parse)
        assert "not enough memory" in cli("check").err


def test_import_is_added_to_a_notebook(write, cli):
    path = write(
        notebook("import jax", "from jax.core import Var, Tracer\njax.core.Jaxpr"), "a.ipynb"
    )
    assert cli("check", "--fix", ".", "--jax", ">=0.5").status == 0
    assert ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]] == [
        "import jax\nimport jax.extend.core",
        "from jax.core import Tracer\nfrom jax.extend.core import Var\njax.extend.core.Jaxpr",
    ]


def test_broken_cell_is_named_and_the_rest_checked(write, report):
    write(notebook("import jax", "def (", "jax.tree_map"), "a.ipynb")
    result = report(".", "--jax", "0.6.0")
    assert places(result) == [(3, 1, 1)]
    assert result["skipped"][0]["reason"].startswith("cell 2: it does not parse")


def test_notebook_in_another_language(write, cli):
    document = json.loads(notebook("x <- function("))
    document["metadata"] = {"kernelspec": {"language": "R"}}
    write(json.dumps(document), "a.ipynb")
    assert cli("check", ".").status == 0


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("bad.py", b"\nprint 'x'", "does not parse: line 2"),
        ("bad.py", b"x = 1\0", "null bytes"),
        ("bad.py", b"x = '\xe9'", "cannot be decoded"),
        ("bad.py", b"# coding: nonsense\n", "cannot be decoded"),
        ("bad.py", "x = 1".encode("utf-16"), "UTF-16"),
        ("bad.py", b"#" * (blocks.PYTHON_LIMIT + 1), "over the limit of 10,000,000 bytes"),
        ("bad.py", b"x = " + b"a + " * 600 + b"a", "nested more than 500"),
        ("bad.py", b"x = " + b"a + " * 50_000 + b"a", "nested more than 500"),
        ("bad.py", b"x = a" + b".b" * 600, "nested more than 500"),
        ("bad.py", b"x = " + b"(" * 600, "too many nested parentheses"),
        ("bad.ipynb", b"", "not valid JSON"),
        ("bad.ipynb", b'{"worksheets": []}', "not a notebook of format 4"),
        ("bad.ipynb", b'{"cells": [{"cell_type": "Code"}]}', "not a notebook of format 4"),
        ("bad.ipynb", b"[" * 100_000, "nested more than 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_named_and_the_rest_checked(write, cli, name, data, reason):
    write(data, name)
    alone = cli("check", ".")
    assert alone.status == 2
    assert alone.err.startswith(f"{name}: not checked: ")
    assert reason in alone.err
    assert "leaves out 1 file" in alone.out
    if len(data) < 100:
        write(CODE, "good.py")
        both = cli("check", ".")
        assert (both.status, both.err) == (1, alone.err)
        assert "good.py:3:14: jax.tree_map" in both.out


def test_deep_code_within_the_limit(broken):
    chain = "import jax\nif a: pass\n" + "elif a: b = 1\n" * 400 + "else: jax.probe\n"
    assert set(broken(chain + "x = jax.other" + " + a" * 400)) == {"jax.probe", "jax.other"}


def test_what_is_passed_over(write, report):
    passed = [".venv", "venv", "build", "dist", ".tox", "x/site-packages", "tools", "conda"]
    for folder in [*passed, "env", "pkg/build", ".github"]:
        write(CODE, f"{folder}/m.py")
    for marker in "tools/pyvenv.cfg", "conda/conda-meta/history", "pkg/build/__init__.py":
        write("", marker)

    def folders(*paths):
        return [os.path.dirname(f["path"]) for f in report(*paths, "--jax", "0.6.0")["findings"]]

    assert folders(".") == [".github", "env", os.path.join("pkg", "build")]
    assert folders("build", "build/m.py") == ["build"]


def test_links(write, cli):
    write(CODE)
    os.symlink(".", "loop")
    os.symlink("gone", "dangling.py")
    result = cli("check", ".", "--jax", "0.6.0")
    assert result.out.count("jax.tree_map is missing") == 1
    assert result.err.startswith("dangling.py: not checked: it cannot be read")
