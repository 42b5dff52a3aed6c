"""Modules that a file reaches as attributes, though nothing is seen to import them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.files.syntax import module_of, prefixes
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.surface import Name

# Other packages of JAX import their own modules, or load them on demand.
_LOAD_NOTHING = "jax", "jax.experimental", "jax.example_libraries"


def unloaded(module: Name) -> int:
    """The releases in which this module is no attribute of its package until it is imported."""
    if module.path.rpartition(".")[0] not in _LOAD_NOTHING:
        return 0
    is_plain = surface.mask_of(x is None for x in surface.column("names", module.path))
    return is_plain & ~module.missing & ~surface.loaded_by_import_jax(module.path)


def failures(uses: Uses, file: Path) -> Iterator[Failure]:
    """An import anywhere in the file counts, or in a package that the file is part of."""
    paths = (f"{module_of(x.statement, x.alias)}.{x.alias.name}" for x in uses.imports)
    loaded = {prefix for path in paths for prefix in prefixes(path)}
    loaded |= {prefix for name in uses.imported_by_name for prefix in prefixes(name)}
    for failure in uses.unloaded:
        path = failure.name.path
        if path not in loaded and not _package_imports(path, file):
            yield failure


def _package_imports(module: str, file: Path) -> bool:
    package, _, word = map(re.escape, module.rpartition("."))
    statement = re.compile(rf"(import|from) {package}\.{word}\b|from {package} import .*\b{word}\b")
    for folder in file.parents:
        if not os.path.isfile(init := folder / "__init__.py"):
            break
        if os.access(init, os.R_OK) and statement.search(init.read_text("latin-1")):
            return True
    return False
