"""Hooks for MkDocs. They add what lies outside docs/, so that each page stays plain Markdown."""

from __future__ import annotations

import importlib
import inspect
import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files, InclusionLevel

from jaxcompat_history.spellings import SPELLINGS

ROOT = Path(__file__).parents[1]
MODULES = ["core", "ir", "rules", "sharding", "util", "legacy"]


def _entry(package: Any, path: str) -> str:
    """JAX's own objects are named, and left to JAX's manual."""
    found = package[path.partition(".")[2]]
    if not found.is_alias or found.resolved:
        return f"::: {path}"
    row = next(row for row in SPELLINGS if row.ours == path)
    return (
        f"## `{path}`\n\nJAX's `{row.theirs[0]}`, from wherever the installed release keeps it. "
        "See [Spellings](../spellings.md) and [Known differences](../differences.md)."
    )


def _reference(package: Any, module_name: str) -> str:
    module = importlib.import_module(module_name)
    names = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    entries = [_entry(package, f"{module_name}.{name}") for name in sorted(names, key=str.lower)]
    return "\n\n".join([f"# {module_name}", module.__doc__ or "", *entries])


def on_files(files: Files, config: Any) -> Files:
    def add(path: str, text: str, inclusion: InclusionLevel = InclusionLevel.INCLUDED) -> None:
        files.append(File.generated(config, path, content=text, inclusion=inclusion))

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    add("index.md", readme.replace("](docs/", "](").replace("](LICENSE)", "](license.md)"))
    package = griffe.load("jaxcompat", resolve_aliases=True, resolve_external=False)
    add("reference/jaxcompat.md", _reference(package, "jaxcompat"))
    for name in MODULES:
        add(f"reference/{name}.md", _reference(package, f"jaxcompat.{name}"))
    listings = {f"examples/{path.stem}.md": path for path in (ROOT / "examples").glob("*.py")}
    for page, path in {**listings, "license.md": ROOT / "LICENSE"}.items():
        language, text = path.suffix[1:] or "text", path.read_text(encoding="utf-8")
        add(page, f"# {path.name}\n\n````{language}\n{text}````\n", InclusionLevel.NOT_IN_NAV)
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"\]\((?:\.\./)?(examples/\w+)\.py\)", r"](\1.md)", markdown)
