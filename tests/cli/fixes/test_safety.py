"""A fix changes no meaning, breaks no other module and touches only the project's own files."""

import subprocess

import pytest

NEW = "==0.12.1"
STALE = "import jax\njax.tree_map\n"


@pytest.mark.parametrize(
    "use",
    [
        "{core.call_p: 1, core.closed_call_p: 2}",
        "rules[core.call_p] = rule",
        "eqn.primitive is core.closed_call_p",
        "if isinstance(x, core.ClosedJaxpr): x = x.jaxpr",
        "type(x) is core.Jaxpr",
        "assert not isinstance(x, core.Jaxpr)",
        "Open = Union[core.Jaxpr, int]",
        "Closed = core.ClosedJaxpr",
        "class Mine(core.Jaxpr): pass",
        "match x:\n case core.Jaxpr(): pass",
        "@show.register\ndef _(x: core.ClosedJaxpr): pass",
        "from jax.core import Jaxpr as J\nisinstance(x, J)",
        "from jax.core import Jaxpr\n__all__ = ['Jaxpr']",
    ],
)
def test_a_use_that_tells_two_merged_things_apart_is_left(write, cli, use):
    path = write(code := f"from jax import core\n{use}\n")
    result = cli("check", "--fix", "--jax", NEW)
    assert (result.status, path.read_text()) == (1, code)
    assert "may need to tell them apart" in result.out
    assert cli("check", "--fix", "--jax", "==0.6.2").status == 0  # They are still two there.


@pytest.mark.parametrize(
    "use",
    [
        "def f(x: Optional[core.Jaxpr]) -> core.ClosedJaxpr: pass",
        "isinstance(x, (core.Jaxpr, core.ClosedJaxpr))",
        "core.ClosedJaxpr(jaxpr, [])",
        "core.call_p.bind(f)",
        "isinstance(x, core.AbstractToken)",  # No release has both of its public paths.
    ],
)
def test_a_use_that_does_not_is_mended(write, cli, use):
    path = write(f"from jax import core\n{use}\n")
    assert cli("check", "--fix", "--jax", NEW).status == 0
    assert "jax.extend.core" in path.read_text()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("jax.core.unmapped_aval(size, name, 0, aval)", "arguments or attributes differ"),
        ("isinstance(x, jax.random.KeyArray)", "wider class"),
        ("jax.core.pp_eqn_rules[p] = rule", "private"),
        ("tables = [jax.interpreters.xla.pytype_aval_mappings]", "once another object"),
        ("with mock.patch('jax.tree_map'): jax.tree_map(f, x)", "patches the old name"),
        ("with mock.patch.object(jax, 'tree_map'): jax.tree_map(f, x)", "patches the old name"),
        ('f"{jax.tree_map=}"', "Use jax.tree_util.tree_map"),
    ],
)
def test_other_uses_that_are_left(write, cli, code, reason):
    path = write(code := f"import jax\n{code}\n")
    result = cli("check", "--fix", "--jax", NEW)
    assert (result.status, path.read_text()) == (1, code)
    assert reason in result.out


def test_a_name_that_only_warns_replaces_one_that_has_gone(write, cli):
    code = "import jax\njax.interpreters.xla.pytype_aval_mappings[T] = f\n"
    path = write(code)
    assert "That works, but warns in 0.12.1." in cli("check", "--jax", NEW).out
    cli("check", "--fix")
    assert path.read_text() == code  # The oldest releases have two such tables.
    result = cli("check", "--fix", "--jax", NEW)
    assert path.read_text() == "import jax\njax.core.pytype_aval_mappings[T] = f\n"
    assert result.status == 1
    assert "jax.core.pytype_aval_mappings is deprecated" in result.out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "import jax\nfrom jax import core\ndel jax\ndef f(): return core.Var\n",
            "import jax\nfrom jax.extend.core import Var\ndel jax\ndef f(): return Var\n",
        ),
        (
            "from jax import grad, tree_map  # noqa: F401\n",
            "from jax import grad  # noqa: F401\n"
            "from jax.tree_util import tree_map  # noqa: F401\n",
        ),
        (
            "import jax.numpy as np\nfrom jax import core, grad, tree_map\n\n"
            "f(core.Var, grad, tree_map, np)\n",
            "import jax.extend.core\nimport jax.numpy as np\nfrom jax import grad\n"
            "from jax.tree_util import tree_map\n\nf(jax.extend.core.Var, grad, tree_map, np)\n",
        ),
        (
            "from jax import (\n  jit, tree_map, tree_leaves,\n  grad)\n",
            "from jax import (\n  jit,\n  grad)\nfrom jax.tree_util import tree_map, tree_leaves\n",
        ),
        (
            "setup()\nimport jax  # noqa: E402\njax.core.Var\n",
            "setup()\nimport jax  # noqa: E402\nimport jax.extend.core  # noqa: E402\n"
            "jax.extend.core.Var\n",
        ),
        (
            "def f():\n    from jax import core\n    return core.Var\n",
            "def f():\n    import jax.extend.core\n    return jax.extend.core.Var\n",
        ),
        (
            "import jax.experimental.stax\njax.experimental.stax.Dense\n",
            "import jax\nimport jax.example_libraries.stax\njax.example_libraries.stax.Dense\n",
        ),
    ],
)
def test_imports_stay_bound_used_and_sorted(write, cli, before, after):
    path = write(before)
    assert cli("check", "--fix", "--jax", NEW).status == 0
    assert path.read_text() == after


@pytest.mark.parametrize(
    "neighbour",
    [
        "import pkg.m\npkg.m.core.Tracer",
        "from pkg import m as other\nother.core",
        "from pkg.m import (\n    core,\n)",
        "from pkg.m import *\ncore.Tracer",
    ],
)
def test_an_import_that_another_module_takes_stays(write, cli, neighbour):
    path = write("from jax import core\ncore.Var\n", "pkg/m.py")
    write(neighbour, "scripts/user.py")
    assert cli("check", "--fix", "--jax", NEW, "pkg/m.py").status == 0
    assert "from jax import core  # noqa: F401\n" in path.read_text()


def test_what_git_ignores_is_passed_over_unless_named(write, cli):
    subprocess.run(["git", "init", "-q"], check=True)
    write("out/\n*_gen.py\n", ".gitignore")
    paths = [write(STALE, name) for name in ("out/a.py", "src/b_gen.py", "src/c.py")]
    assert cli("check", "--fix").status == 0
    assert [path.read_text() == STALE for path in paths] == [True, True, False]
    assert cli("check", "out").status == cli("check", "src/b_gen.py").status == 1


def test_a_link_out_of_the_tree_is_not_written_through(write, cli):
    outside = write(STALE, "elsewhere/m.py")
    folder = write("", "src/own.py").parent
    (folder / "link.py").symlink_to(outside.resolve())
    (folder / "linked").symlink_to(outside.resolve().parent)
    result = cli("check", "--fix", "src")
    assert (result.status, outside.read_text()) == (1, STALE)
    assert "link.py: not fixed: it is a link" in result.err
