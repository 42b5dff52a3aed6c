"""Does code depend on which object a name is, as `isinstance` and the keys of a table do?

JAX has merged some classes and some primitives. A use of one of those keeps its meaning under a new
spelling only if it is of a kind listed here. Every other use may tell the two apart.
"""

from __future__ import annotations

import ast
import re

from jaxcompat_cli.analysis.uses import Failure, Uses
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.files.syntax import last_word

_GOES_BY_TYPES = re.compile("register|dispatch|multimethod")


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
    if isinstance(parent, ast.Subscript) and node is parent.value:
        return True  # One of JAX's tables, read or added to.
    group = [node]
    if isinstance(parent, ast.Tuple):
        group, parent = list(parent.elts), block.parents[parent]
    if isinstance(parent, ast.Call) and last_word(parent.func) == "isinstance":
        takes_both = bool(twins) and twins <= set(map(last_word, group))
        return takes_both or isinstance(block.parents[parent], ast.Assert)
    return isinstance(parent, ast.Expr) or _is_only_a_hint(node, block)


def _is_only_a_hint(node: ast.AST, block: Block) -> bool:
    """It is in an annotation that no decorator such as `singledispatch.register` goes by."""
    ancestry = list(block.ancestry(node))
    fields = "annotation", "returns"
    if not any(inner is getattr(outer, f, None) for inner, outer in ancestry for f in fields):
        return False
    statement = next(outer for _, outer in ancestry if isinstance(outer, ast.stmt))
    decorators = map(ast.unparse, getattr(statement, "decorator_list", ()))
    return not any(map(_GOES_BY_TYPES.search, decorators))
