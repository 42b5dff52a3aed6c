"""The output of `check`, `api` and `matrix`."""

import itertools
import json
import random

import pytest

from jaxcompat_cli.analysis import cover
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
        "This check sees names and keywords, not changes of behaviour: run your tests too.\n",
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
        ("jax.jit(f)", ">=0.4.25", [LAST]),
        ("jax.tree_map", ">=0.4.25", ["0.4.25", "0.5.3", LAST]),
        ("jax.tree_map", ">=0.5,<0.7", ["0.5.3", "0.6.2"]),
        ("jax.core.extend_axis_env, jax.typeof", ">=0.4.25", ["0.4.35", LAST]),
        ("hasattr(jax, 'typeof')", ">=0.4.25", ["0.5.2", LAST]),
        ("jax.jit(f, abstracted_axes=a)", ">=0.4.25", ["0.8.1", LAST]),
        ("a if jax.__version_info__ < (0, 7) else b", ">=0.4.25", ["0.6.2", LAST]),
    ],
)
def test_matrix(write, cli, code, spec, expected):
    result = cli("matrix", str(write(f"import jax; {code}")), "--jax", spec)
    assert result.status == 0
    rows = {release.jax: release._asdict() for release in RELEASES}
    assert json.loads(result.out) == [rows[version] for version in expected]


def test_matrix_is_as_small_as_a_search_can_find():
    generator = random.Random(0)
    for _ in range(50):
        sets = [(1 << generator.randrange(8)) - 1 << generator.randrange(8) for _ in range(3)]
        runs = [
            sum(1 << index for index in run)
            for members in sets
            for _, run in itertools.groupby(range(8), lambda index, m=members: m >> index & 1)
        ]
        covers = [choice for choice in range(256) if all(choice & run for run in runs)]
        chosen = cover.fewest(sets, 255)
        assert chosen in covers
        assert chosen.bit_count() == min(map(int.bit_count, covers))
