"""Count a library's version gates and private JAX imports. docs/porting.md says what counts.

`python -m matrix.ports.counting FOLDER` lists them.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_JAX = re.compile(r"jax(lib|compat)?(\.|$)")
_PRIVATE = re.compile(r"\b(jax\._src|jaxlib\._)")
_VERSION = (
    r"jax(lib)?(\.version)?\.__version|version\('jax(lib)?'\)|jax(lib)?_version\b|compat\.features"
)
_MISSING = re.compile("ImportError|ModuleNotFoundError|AttributeError")


class Count(NamedTuple):
    """Each as `file:line`."""

    gates: list[str]
    private: list[str]


def count(package: Path) -> Count:
    """Tests that lie inside the package are no library code, and are passed over."""
    trees = {
        path.relative_to(package.parent).as_posix(): ast.parse(path.read_bytes())
        for path in sorted(package.rglob("*.py"))
        if not re.fullmatch(r".*_test|test_.*|conftest", path.stem)
    }
    # Names are followed across the package, since most libraries gate in one module for all.
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    from_jax = {name for node in nodes for path, name in _imports(node) if _JAX.match(path)}
    version = _version_pattern(trees)
    found = Count([], [])
    for file, tree in trees.items():
        names = from_jax & {name for node in ast.walk(tree) for _, name in _imports(node)}
        gates = {node.lineno for node in ast.walk(tree) if _is_gate(node, names, version)}
        private = {node.lineno for node in ast.walk(tree) if _is_private(node)}
        for places, lines in zip(found, [gates, private], strict=True):
            places += [f"{file}:{line}" for line in sorted(lines)]
    return found


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """The dotted path of each thing that a statement imports, and the name that it binds."""
    if isinstance(node, ast.Import):
        yield from ((a.name, a.asname or a.name.partition(".")[0]) for a in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        yield from ((f"{module}.{a.name}", a.asname or a.name) for a in node.names)


def _version_pattern(trees: dict[str, ast.Module]) -> str:
    """Matches JAX's version, and the constants that are worked out from it."""
    pattern = _VERSION
    constants = {
        ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]): node.value
        for tree in trees.values()
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    }
    while derived := [
        k for k, value in constants.items() if re.search(pattern, ast.unparse(value))
    ]:
        for name in derived:
            pattern += rf"|\b{re.escape(name)}\b"
            del constants[name]
    return pattern


def _is_gate(node: ast.AST, from_jax: set[str], version: str) -> bool:
    if isinstance(node, ast.If | ast.IfExp):
        return bool(re.search(version, ast.unparse(node.test)))
    if isinstance(node, ast.Try):
        imports_jax = any(_JAX.match(path) for child in node.body for path, _ in _imports(child))
        caught = (ast.unparse(h.type) if h.type else "ImportError" for h in node.handlers)
        return imports_jax and any(map(_MISSING.search, caught))
    if isinstance(node, ast.Call) and node.args:
        probe = ast.unparse(node.func).rpartition(".")[2], len(node.args)
        subject = re.fullmatch(r"(\w+)[\w.]*", ast.unparse(node.args[0]))
        is_probe = probe in [("hasattr", 2), ("getattr", 3), ("signature", 1)]
        return is_probe and subject is not None and subject[1] in from_jax
    return False


def _is_private(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return bool(_PRIVATE.match(ast.unparse(node)))
    if isinstance(node, ast.Call):  # `import_module`, or code that writes code
        texts = (arg.value for arg in node.args if isinstance(arg, ast.Constant))
        return any(isinstance(text, str) and _PRIVATE.search(text) for text in texts)
    return any(_PRIVATE.match(path) for path, _ in _imports(node))


if __name__ == "__main__":
    for label, places in count(Path(sys.argv[1]).resolve())._asdict().items():
        print(f"{label}: {len(places)}", *places, sep="\n  ")
