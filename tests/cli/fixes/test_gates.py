"""`--gates`."""

import pytest

BY_TRY = "try:\n from jax.extend.core import Var\nexcept ImportError:\n from jax.core import Var\n"
BRANCHES = ":\n from jax.extend.core import Var\nelse:\n from jax.core import Var\n"
IS_NEW = "jax.__version_info__ >= (0, 4, 38)"
SHARD_MAP = (
    "try:\n from jax import shard_map\n"
    "except ImportError:\n from jax.experimental.shard_map import shard_map\n"
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{BY_TRY}Var\n", "from jaxcompat.core import Var\n\nVar\n"),
        (f"import jax\nif {IS_NEW}{BRANCHES}Var\n", "from jaxcompat.core import Var\n\nVar\n"),
        (
            "import jax\nfrom packaging.version import Version\n"
            f"if Version(jax.__version__) >= Version('0.4.38'){BRANCHES}jax.jit(Var)\n",
            "import jax\nfrom jaxcompat.core import Var\n\njax.jit(Var)\n",
        ),
        (
            f"x = 1\n{BY_TRY}{BY_TRY.replace('Var', 'Literal')}\nVar, Literal\n",
            "x = 1\nfrom jaxcompat.core import Literal  # noqa: E402\n"
            "from jaxcompat.core import Var  # noqa: E402\n\nVar, Literal\n",
        ),
        (
            "import jax\ndef f():\n  Spec = getattr(jax, 'P', jax.sharding.PartitionSpec)\n"
            "  return jax.jit, Spec\n",
            "import jax\ndef f():\n  from jaxcompat.sharding import P as Spec\n"
            "  return jax.jit, Spec\n",
        ),
        (
            f"{SHARD_MAP}shard_map(f, mesh=m, in_specs=a, out_specs=b)\n",
            "from jaxcompat.sharding import shard_map\n\n"
            "shard_map(f, mesh=m, in_specs=a, out_specs=b)\n",
        ),
    ],
)
def test_a_needless_gate_becomes_one_import(write, cli, before, after):
    path = write(before)
    assert cli("check", "--fix").status == 0
    assert path.read_text() == before
    result = cli("check", "--gates")
    assert result.status == 1
    assert "This gate only picks a spelling" in result.out
    assert cli("check", "--gates", "--fix").status == 0
    assert path.read_text() == after


def test_a_gate_that_the_range_has_outgrown_needs_no_jaxcompat(write, cli):
    path = write(f"import jax\nif {IS_NEW}{BRANCHES}Var\n")
    assert cli("check", "--gates", "--fix", "--jax", ">=0.6").status == 0
    assert path.read_text() == "from jax.extend.core import Var\n\nVar\n"


@pytest.mark.parametrize(
    "code",
    [
        f"if {IS_NEW}:\n print('new')\n",
        "if hasattr(jax, 'tree'):\n print('always')\n",
        f"if (new := {IS_NEW}){BRANCHES}",
        f"if {IS_NEW} and setup(){BRANCHES.replace('jax.core', 'jax._src.core')}",
        f"if mine:\n Var = 1\nelif {IS_NEW}{BRANCHES}",
        f"{BY_TRY} OLD = True\n",
        BY_TRY.replace("from jax.core import Var", "from jax.core import Literal as Var"),
        BY_TRY.replace("from jax.core import Var", "Var = None"),
        "try:\n from jax.extend.core import Var\nexcept ImportError:\n"
        " try:\n  from jax.core import Var\n except ImportError:\n  Var = None\n",
    ],
)
def test_a_gate_that_does_more_remains_and_is_listed(write, cli, report, code):
    path = write(f"import jax\n{code}")
    result = cli("check", "--gates", "--fix")
    assert (result.status, path.read_text()) == (0, f"import jax\n{code}")
    assert "This gate remains." in result.out
    assert report("--gates")["gates"]
    assert "gates" not in report()


def test_the_name_that_keeps_a_gate_is_given(write, cli):
    write(f"import jax\nif {IS_NEW}{BRANCHES.replace('Var', 'Var, DebugInfo')}")
    assert "No name of jaxcompat's stands for `DebugInfo` on" in cli("check", "--gates").out


def test_nothing_else_is_listed(write, report):
    write(f"""
        import jax
        def f():
            x = g()
            with pytest.raises(Exception):
                jax.typeof(x)
        if {IS_NEW}:
            f()
    """)
    assert [gate["line"] for gate in report("--gates")["gates"]] == [7]


def test_a_gate_is_left_if_the_calls_would_not_fit(write, cli):
    path = write(code := f"{SHARD_MAP}shard_map(f, mesh, a, b)\n")
    result = cli("check", "--gates", "--fix")
    assert (result.status, path.read_text()) == (1, code)
    assert "Consider jaxcompat.sharding.shard_map. Keywords only." in result.out
