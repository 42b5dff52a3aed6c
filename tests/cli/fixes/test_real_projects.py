"""Fixes that must not change what a project does, and runs that are stopped midway."""

import os

import pytest

from jaxcompat_cli.fixes import editing, fix

STALE = "import jax\njax.tree_map\n"


@pytest.mark.parametrize(
    "guard",
    [
        "try:\n    import jax\nexcept ImportError:\n    jax = None",
        "with contextlib.suppress(ImportError):\n    import jax",
    ],
)
def test_optional_jax_does_not_come_to_need_jaxcompat(write, cli, guard):
    path = write(code := f"{guard}\ndef f(): return jax.util.safe_map\n")
    result = cli("check", "--fix")
    assert (path.read_text(), "JAX is optional here" in result.out) == (code, True)


def test_a_gates_comments_stay(write, cli):
    path = write(
        """\
        import jax
        if jax.__version_info__ < (0, 4, 38):  # noqa: SIM108
            # The old home.
            from jax.core import Var  # for the plugin
        else:
            from jax.extend.core import Var
        """
    )
    assert cli("check", "--fix", "--gates").status == 0
    assert path.read_text() == "# The old home.\n# for the plugin\nfrom jaxcompat.core import Var\n"


def test_an_import_in_a_handler(write, cli):
    path = write(
        "try:\n    from fast import tree_map\nexcept OSError:\n    from jax import tree_map\n"
    )
    assert cli("check", "--fix").status == 0
    assert "    from jax.tree_util import tree_map" in path.read_text()


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_an_interrupt_lists_what_was_changed_and_leaves_nothing(write, cli, monkeypatch, step):
    paths = [write(STALE, f"{name}.py") for name in "abc"]
    real, calls = getattr(os, step), []

    def interrupted(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(editing.os, step, interrupted)
    status, _, err = cli("check", "--fix")
    changed = [f"{x} was changed before the run stopped." for x in paths if x.read_text() != STALE]
    assert (status, err.splitlines()) == (2, [*changed, "jaxcompat: interrupted."])
    assert len(changed) == 1 + (step == "replace")
    assert sorted(os.listdir()) == [".git", "a.py", "b.py", "c.py"]


def test_a_fault_of_ours_in_one_file_does_not_stop_the_rest(write, cli, monkeypatch):
    first, second = write(STALE, "a.py"), write(STALE, "b.py")
    real = fix.fix
    monkeypatch.setattr(fix, "fix", lambda job: 1 / 0 if job.source.path == first else real(job))
    status, _, err = cli("check", "--fix")
    assert (status, "a.py: not fixed: jaxcompat itself failed" in err) == (2, True)
    assert "Traceback" not in err
    assert (first.read_text(), "tree_util" in second.read_text()) == (STALE, True)


OLD_IMPORT, NEW_IMPORT = (
    "from jax.experimental.shard_map import shard_map",
    "from jax import shard_map",
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "shard_map(f, m, a, b, check_rep=False)",
            "shard_map(f, mesh=m, in_specs=a, out_specs=b, check_vma=False)",
        ),
        ("partial(shard_map, mesh=m, check_rep=c)", "partial(shard_map, mesh=m, check_vma=c)"),
        ("shard_map(f, m, (a), b)", None),
        ("shard_map(f, m, a, b, auto=c)", None),
        ("shard_map(f, **options)", None),
        ("wrap(shard_map)", None),
    ],
)
def test_shard_map_is_given_the_name_that_jax_has(write, cli, before, after):
    path = write(f"{OLD_IMPORT}\n{before}\n")
    assert "jax.shard_map" in cli("check", "--jax=>=0.8").out
    cli("check", "--jax=>=0.8", "--fix")
    assert path.read_text() == (
        f"{NEW_IMPORT}\n{after}\n" if after else f"{OLD_IMPORT}\n{before}\n"
    )


def test_a_keyword_is_given_the_name_that_jax_has(write, cli):
    path = write("import jax\njax.make_mesh(axis_shapes=s, axis_names=n)")
    assert cli("check", "--jax=>=0.12", "--fix").status == 0
    assert "(axis_sizes=s, axis_names=n)" in path.read_text()


def test_no_advice_names_what_has_gone_too(write, report):
    write("from jax.extend.core.primitives import xla_pmap_p")
    assert {finding["replacement"] for finding in report()["findings"]} == {None}


def test_github_gets_paths_from_the_top_of_the_repository(write, cli, monkeypatch):
    write(STALE, "src/m.py")
    monkeypatch.chdir("src")
    assert "file=src/m.py," in cli("check", "--format=github").out
