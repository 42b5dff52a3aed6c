"""What the releases that have a callable make of one call of it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from jaxcompat_cli.files.syntax import last_word
from jaxcompat_cli.recorded.surface import Name, Shape


class Objection(NamedTuple):
    node: ast.expr | ast.keyword
    problem: str
    releases: int  # may be none: a handler around the call still counts as a probe of it
    error: str  # what is raised there, or "" for a warning
    fault: str = ""


def shape_of(call: ast.Call, partial: bool) -> Shape:
    if not call.keywords and ast.Starred not in map(type, call.args):
        return Shape(len(call.args) - partial, (), partial)
    keywords = tuple([keyword.arg for keyword in call.keywords if keyword.arg])
    plain = len([argument for argument in call.args if type(argument) is not ast.Starred])
    unpacks = partial or plain < len(call.args) or len(keywords) < len(call.keywords)
    return Shape(plain - partial, keywords, unpacks)


def objections(name: Name, call: ast.Call, shape: Shape) -> Iterator[Objection]:
    is_partial = shape.unpacks and last_word(call.func) == "partial"
    callee = call.args[0] if is_partial else call.func
    if name.raising:
        error = "TypeError" if name.path.startswith("jax.Array.") else "NotImplementedError"
        yield Objection(callee, "missing", name.raising, error, "raises")
    if name.warning:
        yield Objection(callee, "deprecated", name.warning, "", "warns")
    if tight := name.lacking_room(shape.positional):
        yield Objection(call, "keyword", tight, "TypeError", "positions")
    for keyword in call.keywords:
        if keyword.arg is not None:
            refusing, warning = name.refusing(keyword.arg), name.marks.get((keyword.arg, "~"), 0)
            if name.marks and _is_plainly_true(keyword.value):
                refusing |= name.marks.get((keyword.arg, "!?"), 0)
                warning |= name.marks.get((keyword.arg, "~?"), 0)
            yield Objection(keyword, "keyword", refusing, "TypeError")
            if warning:
                yield Objection(keyword, "deprecated", warning, "")


def _is_plainly_true(node: ast.expr) -> bool:
    """A variable may well hold the default, to which JAX does not object."""
    return bool(node.value if isinstance(node, ast.Constant) else getattr(node, "elts", None))
