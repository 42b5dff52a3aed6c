"""Small questions about Python's syntax trees."""

from __future__ import annotations

import ast
import re

Import = ast.Import | ast.ImportFrom
NEWLINE = re.compile(r"\r\n?|\n")


def last_word(node: ast.AST) -> str:
    """`c` of `a.b.c`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def dotted(node: ast.AST) -> str:
    """`a.b.c`. What is no variable or attribute is left out."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def prefixes(path: str) -> list[str]:
    """`a`, `a.b` and `a.b.c`."""
    return [path[: dot.start()] for dot in re.finditer(r"\.|\Z", path)]


def variable_of(alias: ast.alias) -> str:
    """The variable that one name of an import binds."""
    return alias.asname or alias.name.partition(".")[0]


def module_of(statement: Import, alias: ast.alias) -> str:
    """The module that one name of an import loads. Dots lead a relative one."""
    if isinstance(statement, ast.Import):
        return alias.name
    return "." * statement.level + (statement.module or "")


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    stars = filter(None, [arguments.vararg, arguments.kwarg])
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *stars]
