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
        f"if (new := {IS_NEW}){BRANCHES}",
        f"if {IS_NEW} and setup(){BRANCHES.replace('jax.core import Var', 'mine import Var')}",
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


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "def f(x):\n  if hasattr(jax, 'typeof'):\n    # why\n    t = jax.typeof(x)\n"
            "  else:\n    t = jax.core.get_aval(x)  # old\n  return t, jax.jit\n",
            "import jaxcompat.core\ndef f(x):\n  # why\n  t = jaxcompat.core.typeof(x)\n"
            "  # old\n  return t, jax.jit\n",
        ),
        (
            "if jax.__version_info__ < (0, 4, 30):\n  a()\nelif x:\n  b(jax.jit)\n",
            "if x:\n  b(jax.jit)\n",
        ),
        (
            "for x in jax.jit:\n  if not hasattr(jax, 'tree'):\n    a()\n",
            "for x in jax.jit:\n  pass\n",
        ),
        (
            "if hasattr(jax, 'tree'):\n  if hasattr(jax, 'jit'):\n    a(jax.jit,\n      1)\n",
            "a(jax.jit,\n  1)\n",
        ),
        (
            "try:\n  E = jax.errors.JaxRuntimeError\nexcept AttributeError:\n  try:\n"
            "    E = jax.lib.xla_extension.XlaRuntimeError\n  except Exception:\n"
            "    class E(Exception):\n      pass\njax.jit(E)\n",
            "from jax.errors import JaxRuntimeError as E\n\njax.jit(E)\n",
        ),
        (
            "from jax.experimental import layout\nif jax.__version_info__ >= (0, 6, 2):\n"
            "  F = layout.Format\nelse:\n  F = layout.Layout\njax.jit(F)\n",
            "from jaxcompat.sharding import Format as F\n\njax.jit(F)\n",
        ),
        (
            "import jax._src.traceback_util as t\nt.register_exclusion(jax.jit)\n",
            "import jaxcompat.util\njaxcompat.util.register_exclusion(jax.jit)\n",
        ),
    ],
)
def test_gates_and_private_imports_as_libraries_write_them(write, cli, before, after):
    path = write(f"import jax\n{before}")
    assert cli("check", "--gates", "--jax=>=0.4.38").status == 1
    status, out, _ = cli("check", "--gates", "--jax=>=0.4.38", "--fix")
    assert (status, out.splitlines()[-1]) == (0, "Left: 0 gates and 0 private imports.")
    assert path.read_text() == f"import jax\n{after}"


@pytest.mark.parametrize(
    ("code", "adapter"),
    [
        (
            "try:\n  jax.config.update('jax_num_cpu_devices', 2)\nexcept Exception:\n  f()",
            "sharding.set_cpu_device_count",
        ),
        (
            f"if {IS_NEW}:\n  lu.wrap_init(f, debug_info=d)\nelse:\n  lu.wrap_init(f)",
            "ir.wrap_init",
        ),
        ("from jax._src.tree_util import _registry", "util.is_tree_node"),
    ],
)
def test_what_remains_is_given_its_adapter(write, cli, code, adapter):
    write(f"import jax\n{code}")
    assert f"Consider jaxcompat.{adapter}." in cli("check", "--gates").out


def test_a_private_import_that_never_moved_is_listed_and_counted(write, cli):
    write("from jax._src import core\ncore.physical_aval")
    status, out, _ = cli("check", "--gates")
    assert (status, out.splitlines()[0]) == (0, "m.py:1:1: jax._src.core is private.")
    assert out.endswith("Left: 0 gates and 1 private import.\n")
