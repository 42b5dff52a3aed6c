"""Only `_adapters` and `_legacy` know JAX's versions and unstable modules. Imports go one way."""

import ast
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FACES = ["core", "ir", "rules", "sharding", "util"]
LAYERS = ["_adapters", "_graph", "_state", "_tracing", "_transforms"]
ADAPTERS = ["versions", "probe", "util", "values", "traces", "sharding", "ir", "rules", "core"]
ADAPTERS += ["transforms", "features", "support"]
UNSTABLE = re.compile(
    r"(jaxlib|jax\.(_src|core|extend|interpreters|experimental|api_util|lib|util))(\.|$)"
)
VERSION = re.compile(r"(^|\.)jax(lib)?(_version|\.(version\.)?__version(_info)?__)(\.|$)")


def sources(*patterns):
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    assert paths
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def names(node):
    """Every dotted name that the code imports or reads."""
    for child in ast.walk(ast.parse(node) if isinstance(node, str) else node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert not child.level, "a relative import would hide from this test"
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif isinstance(child, (ast.Attribute, ast.Name)):
            yield ast.unparse(child)


def unstable_names(source):
    return set(filter(UNSTABLE.match, names(source)))


class _AtRunTime(ast.NodeTransformer):
    def visit_If(self, node):
        if ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        return self.generic_visit(node)


def at_run_time(source):
    """The code without what only a type checker reads."""
    return _AtRunTime().visit(ast.parse(source))


def version_checks(source):
    """Gates on JAX's version, and probes of its modules. Printing or looking one up is neither."""
    found = {name for name in names(source) if re.search(r"probe\.(find|require|accepts)$", name)}
    for node in ast.walk(ast.parse(source)):
        if is_gate(node) or (isinstance(node, ast.Call) and is_probe(ast.unparse(node))):
            found.add(ast.unparse(node))
    return found


def is_gate(node):
    if not isinstance(node, ast.Compare) or not any(map(VERSION.search, names(node))):
        return False
    marks = (ast.Constant, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
    return any(isinstance(child, marks) for child in ast.walk(node))


def is_probe(call):
    return re.match(r"hasattr\((jax|jnp|lax)[\w.]*,", call)


def offenders(check, files):
    return {path: found for path, source in files.items() if (found := check(source))}


def outside_adapters():
    files = sources("jaxcompat/**/*.py")
    return {k: v for k, v in files.items() if not re.search("/_(adapters|legacy)/", k)}


@pytest.mark.parametrize(
    ("check", "source"),
    [
        (unstable_names, "from jax import core"),
        (unstable_names, "import jax._src.core as c"),
        (unstable_names, "x = jax.extend.core.Var"),
        (version_checks, "if jax.__version_info__ < (0, 5): pass"),
        (version_checks, "old = jc.jax_version.release < (0, 5)"),
        (version_checks, "hasattr(jax.lax, 'pvary')"),
        (version_checks, "from jaxcompat._adapters.probe import find"),
    ],
)
def test_the_checks_can_fail(check, source):
    assert check(source)
    assert not check("import jax.numpy\nprint(jax.__version__, jax.lax.scan)")


@pytest.mark.parametrize("check", [unstable_names, version_checks])
def test_knowledge_of_jax_stays_in_the_adapters(check):
    assert offenders(check, outside_adapters()) == {}


def test_adapters_reach_unstable_names_only_through_probes():
    """A plain import would break with a future JAX, and would escape the rehearsal."""
    version = {"jaxlib", "jaxlib.version", "jaxlib.version.__version__"}
    check = lambda source: unstable_names(at_run_time(source)) - version
    assert offenders(check, sources("jaxcompat/_adapters/**/*.py", "jaxcompat/_legacy/*.py")) == {}


def test_the_command_starts_without_jax_or_jaxcompat():
    """It is needed most where they do not import. A function may still import them."""

    def check(source):
        body = at_run_time(source).body
        imports = (node for node in body if isinstance(node, (ast.Import, ast.ImportFrom)))
        found = (name for node in imports for name in names(node))
        return {name for name in found if re.match(r"jax(lib|compat)?(\.|$)", name)}

    assert check("from jaxcompat._errors import JaxCompatError")
    assert offenders(check, sources("jaxcompat_cli/**/*.py")) == {}


def test_the_adapter_suite_and_the_examples_check_no_version():
    assert offenders(version_checks, sources("tests/adapters/**/*.py", "examples/*.py")) == {}


def test_examples_import_only_the_rule_tables_that_never_moved():
    check = lambda source: unstable_names(source) - {"jax.interpreters.ad", "jax.interpreters.mlir"}
    assert offenders(check, sources("examples/*.py")) == {}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    banned = re.compile(rf"jaxcompat\.({'|'.join([*above, *FACES, '_legacy'])})\b|jaxcompat_cli")
    check = lambda source: set(filter(banned.match, names(source)))
    assert offenders(check, sources(f"jaxcompat/{layer}/**/*.py")) == {}


def test_the_adapters_import_one_way():
    for path, source in sources("jaxcompat/_adapters/**/*.py").items():
        part = path.split("/")[2].removesuffix(".py")
        allowed = ADAPTERS[: ADAPTERS.index(part) + 1] if part != "__init__" else []
        used = {x.split(".")[2] for x in names(source) if x.startswith("jaxcompat._adapters.")}
        assert used <= set(allowed), path


def test_the_history_imports_only_itself_and_the_standard_library():
    for path, source in sources("jaxcompat_history/*.py").items():
        imports = (
            x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)
        )
        packages = {name.partition(".")[0] for node in imports for name in names(node)}
        assert packages <= {"jaxcompat_history", *sys.stdlib_module_names}, path


@pytest.mark.parametrize("face", FACES)
def test_public_modules_hold_only_imports(face):
    (source,) = sources(f"jaxcompat/{face}.py").values()
    _docstring, *imports, exports = ast.parse(source).body
    assert {type(node) for node in imports} == {ast.ImportFrom}
    imported = [alias.name for node in imports for alias in node.names]
    assert sorted(imported) == sorted(ast.literal_eval(exports.value))


@pytest.mark.parametrize("face", FACES)
def test_the_adapter_suite_uses_every_export(face):
    (source,) = sources(f"jaxcompat/{face}.py").values()
    exports = {f"{face}.{name}" for name in ast.literal_eval(ast.parse(source).body[-1].value)}
    used = {name for text in sources("tests/adapters/**/*.py").values() for name in names(text)}
    assert exports - used == set()
