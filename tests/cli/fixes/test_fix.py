"""`--fix` and `--diff`."""

import os
import subprocess

import pytest

from jaxcompat_cli.fixes import fix

ALL, RECENT = ">=0.4.25", ">=0.5"
BEFORE = b"import jax\njax.tree_map\n"

REWRITES = [
    (
        ALL,
        "import jax as j\nj.tree_map(f, x)  # why\n",
        "import jax as j\nj.tree_util.tree_map(f, x)  # why\n",
    ),
    (ALL, "import jax.numpy as jnp\njnp.round_(x)", "import jax.numpy as jnp\njnp.round(x)"),
    (ALL, "import jax\njax.core.Var\n", "import jaxcompat.core\njaxcompat.core.Var\n"),
    (
        RECENT,
        "import jax  # c\r\njax.core.Var, jax.core.Jaxpr\r\n",
        "import jax  # c\r\nimport jax.extend.core\r\n"
        "jax.extend.core.Var, jax.extend.core.Jaxpr\r\n",
    ),
    (
        RECENT,
        "import jax.extend.core\njax.core.Var",
        "import jax.extend.core\njax.extend.core.Var",
    ),
    (RECENT, "import jax; jax.core.Var", "import jax; import jax.extend.core; jax.extend.core.Var"),
    (
        RECENT,
        "def f():\n\timport jax\n\treturn jax.core.Var",
        "def f():\n\timport jax\n\timport jax.extend.core\n\treturn jax.extend.core.Var",
    ),
    (
        RECENT,
        "import jax\ndef f():\n jax.jit\n from jax import core\n core.Var",
        "import jax\nimport jax.extend.core\ndef f():\n jax.jit\n jax.extend.core.Var",
    ),
    (
        ALL,
        "import jax\nif jax.__version_info__ >= (0, 5): jax.core.Var",
        "import jax\nimport jax.extend.core\n"
        "if jax.__version_info__ >= (0, 5): jax.extend.core.Var",
    ),
    (
        RECENT,
        "from jax.core import  Var ,Jaxpr as J",
        "from jax.extend.core import  Var ,Jaxpr as J",
    ),
    (RECENT, "from jax.core import Var as Var", "from jax.extend.core import Var as Var"),
    (
        ALL,
        "from jax.numpy import round_, sin",
        "from jax.numpy import round as round_\nfrom jax.numpy import sin",
    ),
    (
        RECENT,
        "if x: from jax.core import Var, Tracer, Jaxpr\n",
        "if x: from jax.core import Tracer; from jax.extend.core import Var, Jaxpr\n",
    ),
    (
        RECENT,
        "from jax.core import (\n  Var,\n  Tracer,  # stays\n  Jaxpr,\n)\n",
        "from jax.core import (\n  Tracer,  # stays\n)\nfrom jax.extend.core import Jaxpr, Var\n",
    ),
    (
        ALL,
        "from jax import tree_map, typeof\n",
        "from jax.tree_util import tree_map\nfrom jaxcompat.core import typeof\n",
    ),
    (
        ALL,
        "from jax import util\nutil.unzip2(x)",
        "import jaxcompat.util\njaxcompat.util.unzip2(x)",
    ),
    (
        ALL,
        "import jax.util\njax.jit(jax.util.unzip2)",
        "import jax\nimport jaxcompat.util\njax.jit(jaxcompat.util.unzip2)",
    ),
]


@pytest.mark.parametrize(("spec", "before", "after"), REWRITES)
def test_rewrite(write, cli, spec, before, after):
    path = write(before.encode())
    for _ in range(2):
        result = cli("check", "--fix", "m.py", "--jax", spec)
        assert path.read_bytes().decode() == after
        assert result.status == 0
    assert "Fixed 0 findings" in result.err


@pytest.mark.parametrize(
    "code",
    [
        "import jax; jax.core.extend_axis_env('i', 2, None)",  # ours takes no tag
        "import jax; jax.device_put_replicated(x, d)",  # JAX points to another function
        "import jax; jax.core.Var('', aval)",  # the constructor changed too
        "from jax.core import Var; Var('', aval)",
        "import jax; V = jax.core.Var; V('', aval)",
        "import jax; jax.core.set_current_trace",  # ours raises on the oldest releases
        "import jax\ndef f(jaxcompat): jax.core.Var",
        "from jax import core\njaxcompat = 1\ncore.Var",
        "def f():\n jaxcompat.x\n from jax import core\n core.Var",
        "if c: import jax as xp\nelse: import other as xp\nxp.tree_map",
        "import jax; (jax  # why\n .tree_map)",
        "import jax; getattr(jax, 'tree_map')",
        "from jax import util",
    ],
)
def test_left_alone_and_listed(write, cli, code):
    path = write(code)
    result = cli("check", "--fix", "m.py")
    assert path.read_text() == code
    assert result.status == 1
    assert result.out.startswith("m.py:")


@pytest.mark.parametrize("rest", ["util.no_such", "f(util)", "__all__ = ['util']"])
def test_import_stays_while_it_is_needed(write, cli, rest):
    path = write(f"from jax import util\nutil.unzip2\n{rest}")
    assert cli("check", "--fix", "m.py").status == 1
    assert path.read_text().startswith("import jaxcompat.util\nfrom jax import util\njaxcompat.")


def test_new_dependency_is_announced(write, cli):
    write("import jax\njax.core.Var")
    assert "add it to the project's dependencies" in cli("check", "--fix", ".").err
    write(BEFORE)
    assert "dependencies" not in cli("check", "--fix", ".").err


def test_diff_writes_nothing(write, cli):
    path = write(b"import jax\r\njax.gone\r\njax.tree_map")
    result = cli("check", "--diff", ".")
    assert path.read_bytes() == b"import jax\r\njax.gone\r\njax.tree_map"
    assert result.status == 1
    assert result.out == (
        "--- m.py\n+++ m.py\n@@ -1,3 +1,3 @@\n import jax\r\n jax.gone\r\n"
        "-jax.tree_map\n\\ No newline at end of file\n"
        "+jax.tree_util.tree_map\n\\ No newline at end of file\n"
    )
    assert "m.py:2:1: jax.gone is missing" in result.err


def test_diff_applies_to_give_what_fix_writes(write, cli):
    head = "import jax\nfrom jax import (\n    core,\n    util,\n)\n"
    body = "core.Var\n" + "same\n" * 9 + "jax.tree_map\nsame\nutil.unzip2\n"
    path = write(code := head + body * 20, "a b.py")
    subprocess.run(["git", "apply", "-p0"], input=cli("check", "--diff").out, text=True, check=True)
    patched = path.read_text()
    write(code, "a b.py")
    assert cli("check", "--fix").status == 0
    assert patched == path.read_text()


def test_mode_and_link_survive(write, cli):
    path = write(BEFORE, "real/m.py")
    path.chmod(0o751)
    os.symlink(path, "link.py")
    assert cli("check", "--fix", "link.py").status == 0
    assert os.path.islink("link.py")
    assert b"tree_util" in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_failed_write_loses_nothing(write, cli, monkeypatch, step):
    def fail(*args):
        raise OSError(28, "No space left on device")

    path = write(BEFORE, "src/m.py")
    monkeypatch.setattr(os, step, fail)
    result = cli("check", "--fix", "src")
    assert result.status == 2
    assert "not fixed: No space left on device" in result.err
    assert (os.listdir("src"), path.read_bytes()) == (["m.py"], BEFORE)


def test_read_only_file_is_respected(write, cli):
    path = write(BEFORE)
    path.chmod(0o444)
    assert "not fixed: it is read-only" in cli("check", "--fix", ".").err
    assert path.read_bytes() == BEFORE


def test_edit_made_meanwhile_is_not_overwritten(write, cli, monkeypatch):
    path, real = write(BEFORE), fix.fix
    monkeypatch.setattr(fix, "fix", lambda *args: (write(b"new"), real(*args))[1])
    assert "it changed while it was being checked" in cli("check", "--fix", ".").err
    assert path.read_bytes() == b"new"
