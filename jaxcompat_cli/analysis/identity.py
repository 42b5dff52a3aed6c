"""Does code depend on which object a name is, as `isinstance` and the keys of a table do?

JAX has merged some classes and some primitives. A use of one of those keeps its meaning under a new
spelling only if it is of a kind listed here. Every other use may tell the two apart.
"""

from __future__ import annotations

import ast
import re

from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.sources import Block
from jaxcompat_cli.files.syntax import last_word

_TYPING = {"Optional", "Union"}


def matters(failure: Failure, uses: Uses, twins: frozenset[str], neighbours: Neighbours) -> bool:
    """`twins` are the last words of the names that it has become one with."""
    node = failure.node
    if not isinstance(node, ast.alias):
        return not _is_indifferent(node, failure.block, twins)
    variable = node.asname or node.name
    places = [(use, block) for block in uses.blocks for use in block.variables.get(variable, ())]
    if not all(_is_indifferent(*place, twins) for place in places):
        return True
    is_listed = re.search(rf"__all__[^)\]]*['\"]{variable}['\"]", failure.block.text)
    is_shared = node.asname == node.name or is_listed
    return bool(is_shared) or neighbours.take(failure.scope.file, variable)


def _is_indifferent(node: ast.AST, block: Block, twins: frozenset[str]) -> bool:
    parent = block.parents[node]
    if isinstance(parent, ast.Attribute):
        return parent.attr == "bind"
    if isinstance(parent, ast.Call) and (node is parent.func or last_word(parent.func) == "cast"):
        return True
    group = [node]
    if isinstance(parent, ast.Tuple):
        group, parent = list(parent.elts), block.parents[parent]
    if isinstance(parent, ast.Call) and last_word(parent.func) == "isinstance":
        takes_both = bool(twins) and twins <= set(map(last_word, group))
        return takes_both or isinstance(block.parents[parent], ast.Assert)
    is_in_a_type = isinstance(parent, ast.Subscript) and last_word(parent.value) in _TYPING
    if is_in_a_type or isinstance(parent, ast.Expr):
        return True
    return any(
        inner is getattr(outer, field, None)
        for inner, outer in block.ancestry(node)
        for field in ("annotation", "returns")
    )
