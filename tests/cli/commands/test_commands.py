"""The output of `check`, `api` and `matrix`."""

import json

import pytest

from jaxcompat_cli.recorded.surface import RELEASES

LAST = RELEASES[-1].jax
CODE = "import jax\nx = jax.tree_map\njax.jit(f,  abstracted_axes=1)\n"


def test_text(write, cli):
    write(CODE)
    assert cli("check", "m.py", "--jax", "<0.9") == (
        1,
        "m.py:2:5: jax.tree_map is deprecated in 0.4.26 to 0.5.3. Use jax.tree_util.tree_map.\n"
        "m.py:2:5: jax.tree_map is missing in 0.6.0 to 0.8.3. Use jax.tree_util.tree_map.\n"
        "m.py:3:13: jax.jit does not accept `abstracted_axes` in 0.8.2 to 0.8.3."
        " It is accepted in 0.4.25 to 0.8.1.\n"
        "3 findings in 1 file, against JAX 0.4.25 to 0.8.3 (--jax <0.9).\n"
        "Releases with no finding: 0.4.25.\n"
        "This check sees names, keywords and known changes of behaviour: run your tests too.\n",
        "",
    )
    assert cli("check", "m.py", "--jax", "0.4.25").status == 0


def test_json(write, report):
    write("import jax\njax.jit(f,  abstracted_axes=1)")
    finding = {"path": "m.py", "line": 2, "column": 13, "name": "jax.jit", "problem": "keyword"}
    assert report(".", "--jax", "==0.8.*") == {
        "findings": [{**finding, "releases": ["0.8.2", "0.8.3"], "replacement": None}],
        "clean_releases": ["0.8.0", "0.8.1"],
    }


def test_github(write, cli):
    write(CODE, "a,b 1%.py")
    write("def (", "bad.py")
    lines = cli("check", ".", "--format", "github").out.splitlines()
    assert [line.partition(",title=jaxcompat::")[0] for line in lines[:4]] == [
        "::warning file=a%2Cb 1%25.py,line=2,col=5",
        "::error file=a%2Cb 1%25.py,line=2,col=5",
        "::error file=a%2Cb 1%25.py,line=3,col=13",
        "::error file=bad.py",
    ]


@pytest.mark.parametrize("command", ["check", "matrix"])
@pytest.mark.parametrize(("path", "cause"), [("typo", "No such file"), (".", "No .py or .ipynb")])
def test_nothing_to_check_is_not_clean(cli, command, path, cause):
    result = cli(command, path)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_api(cli):
    assert cli("api", "jax.core.ClosedJaxpr").out == (
        "jax.core.ClosedJaxpr\n"
        "  present    0.4.25 to 0.4.37\n"
        "  deprecated 0.4.38 to 0.5.3\n"
        f"  missing    0.6.0 to {LAST}\n"
        "The same object:\n"
        f"  jax.extend.core.ClosedJaxpr: present in 0.4.27 to {LAST}\n"
        "On the newest release: use jax.extend.core.ClosedJaxpr.\n"
        "On every release: use jaxcompat.core.ClosedJaxpr.\n"
    )


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("jnp.clip", 0, "a_min: only in 0.4.25 to 0.9.2"),
        ("extend_axis_env", 0, "jax.core.extend_axis_env\n  present    0.4.25 to 0.4.35"),
        ("jaxcompat.core.typeof", 0, f"jax.typeof: present in 0.5.3 to {LAST}"),
        ("jax_spmd_mode", 0, "jax.config.jax_spmd_mode\n  present    0.4.25 to"),
        ("jax.config.jax_no_such", 2, "No JAX release"),
        ("jax.config.config", 0, f"  missing    0.4.25 to {LAST}\nOn the newest release: use"),
        ("jax.Array.device", 0, f"Calling it raises in 0.4.27 to {LAST}."),
        ("jax.config.no_such", 0, "only assumed"),
        ("jax.tree_mapp", 2, "Did you mean jax.tree_map"),
        ("", 2, "No JAX release"),
    ],
)
def test_api_lookup(cli, name, status, text):
    result = cli("api", name)
    assert result.status == status
    assert text in result.out + result.err


@pytest.mark.parametrize(
    ("code", "spec", "expected"),
    [
        ("jax.jit(f)", ">=0.4.25", ["0.4.25", LAST]),
        ("jax.random.normal", ">=0.4.25", ["0.4.25", LAST]),
        ("jax.make_mesh", ">=0.4.25", ["0.4.25", "0.8.3", LAST]),
        ("jax.tree_map", ">=0.4.25", ["0.4.25", "0.5.3", LAST]),
        ("jax.tree_map", ">=0.5,<0.7", ["0.5.0", "0.6.2"]),
        ("jax.core.extend_axis_env, jax.typeof", ">=0.4.25", ["0.4.25", "0.5.2", LAST]),
        ("hasattr(jax, 'typeof')", ">=0.4.25", ["0.4.25", LAST]),
        ("jax.jit(f, abstracted_axes=a)", ">=0.4.25", ["0.4.25", LAST]),
        ("a if jax.__version_info__ < (0, 7) else b", ">=0.4.25", ["0.4.25", LAST]),
    ],
)
def test_matrix(write, cli, code, spec, expected):
    result = cli("matrix", str(write(f"import jax; {code}")), "--jax", spec)
    assert result.status == 0
    rows = {release.jax: release._asdict() for release in RELEASES}
    assert json.loads(result.out) == [rows[version] for version in expected]


def test_matrix_counts_the_boundaries_inside_our_adapters_and_changes_of_behaviour(write, cli):
    def chosen(code):
        return [row["jax"] for row in json.loads(cli("matrix", str(write(code))).out)]

    assert chosen("import jaxcompat") == ["0.4.25", LAST]
    assert {"0.7.1", "0.7.2"} <= {*chosen("from jaxcompat import core; core.is_array")}
    assert chosen("import jax; jax.random.key(0); jax.make_mesh") == [
        "0.4.25",
        "0.4.38",
        "0.8.3",
        LAST,
    ]
