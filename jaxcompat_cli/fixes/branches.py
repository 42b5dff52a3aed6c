"""Put one branch of an `if` in the place of the whole."""

from __future__ import annotations

import ast

from jaxcompat_cli.analysis.branches import Branch
from jaxcompat_cli.files.sources import Edit
from jaxcompat_cli.fixes import imports


def edits(branch: Branch) -> list[Edit] | None:
    """The branch's lines stay where they are, so that other edits can be made within them.

    None if it has a layout that this cannot keep, such as a string of several lines.
    """
    block, node, body = branch.gate.block, branch.gate.node, branch.body
    text, starts = block.text, block.line_starts
    indent = text[starts[node.lineno - 1] : block.span(node)[0]]
    first, last = node.lineno, node.end_lineno or 0
    newline, whole = block.newline_near(starts[first - 1]), (starts[first - 1], starts[last])
    if indent.strip():
        return None

    def only_comments(start: int, end: int) -> Edit:
        kept = imports.for_people(block.comments(start, end))
        return Edit(start, end, "".join(indent + comment + newline for comment in kept))

    if not body:
        suites = (
            getattr(block.parents[node], name, ()) for name in ("body", "orelse", "finalbody")
        )
        is_alone = any(suite == [node] for suite in suites)
        gone = only_comments(*whole)
        return [gone._replace(text=gone.text + f"{indent}pass{newline}" * is_alone)]

    start = block.span(body[0])[0]
    lead = text[starts[body[0].lineno - 1] : start]
    if text.startswith("elif", start):
        return [only_comments(whole[0], start - len(lead)), Edit(start, start + len("el"), "")]
    strings = (x for s in body for x in ast.walk(s) if isinstance(x, ast.Constant | ast.JoinedStr))
    decorated = getattr(body[0], "decorator_list", None)
    if lead.strip() or decorated or any(x.lineno != x.end_lineno for x in strings):
        return None
    lines = starts[body[0].lineno - 1 : body[-1].end_lineno]
    return [
        only_comments(whole[0], lines[0]),
        *(Edit(at, at + len(lead), indent) for at in lines if text.startswith(lead, at)),
        only_comments(starts[body[-1].end_lineno or 0], whole[1]),
    ]
