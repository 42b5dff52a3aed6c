"""The Python in a Jupyter notebook, and where each character of it lies in the file."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# Strings and comments, which may hold anything that looks like code.
PROSE = r"""
    \#[^\r\n]*
    | "{3}(?:[^"\\]|\\.|"(?!""))*"{3} | '{3}(?:[^'\\]|\\.|'(?!''))*'{3}
    | "(?:[^"\\\r\n]|\\\r\n|\\.)*" | '(?:[^'\\\r\n]|\\\r\n|\\.)*'
"""
_LEXEME = re.compile(PROSE + r"| \\\r?\n | [][(){}\n]", re.VERBOSE | re.DOTALL)
_MAGIC = re.compile(
    r"""[ \t]*
    (?P<target>(?:[\w.,*() \t]|\[[^\]\r\n]*\])+=[ \t]*(?=[%!]))?
    (?P<magic>
        (?P<timer>%%?(?:time|timeit|prun)(?:[ ]+-[nrp][ ]*\d+|[ ]+-\w+)*[ ]+)(?P<timed>[^\r\n]*)
        | (?: [%!?] | [\w.*]+\?\??[ ]*(?=\r?$)
            | (?:pip|conda|cd|ls|cat|mkdir|env|matplotlib|load_ext)[ ]+[\w/~][^\r\n=]
          )(?:\\\r?\n|[^\r\n])*
    )""",
    re.VERBOSE | re.MULTILINE,
)
_IS_CODE = {"code": True, "markdown": False, "raw": False}
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_RUNS_PYTHON = {"capture", "debug", "prun", "python", "python3", "time", "timeit"}
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_JSON_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.IGNORECASE | re.DOTALL)


class NotebookCode(NamedTuple):
    number: int  # from 1, counting cells of every kind
    text: str
    pieces: list[tuple[int, int]]  # the spans in the file of the JSON strings that hold the text


class _Placed(NamedTuple):
    text: str
    span: tuple[int, int]


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its order and its repeated keys intact."""


def cells(text: str) -> list[NotebookCode]:
    """The cells that run as Python. Raises ValueError for anything but a notebook."""
    try:
        parsed = json.loads(text, object_pairs_hook=_Pairs)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    document = _place(parsed, _JSON_STRING.finditer(text))
    found = []
    try:
        metadata = document.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name")
        if language and "python" not in language.text.lower():
            return []
        for number, cell in enumerate(document["cells"], 1):
            if _IS_CODE[cell["cell_type"].text]:
                lines = cell["source"] if isinstance(cell["source"], list) else [cell["source"]]
                source = "".join(line.text for line in lines)
                if not (magic := _CELL_MAGIC.match(source)) or magic[1] in _RUNS_PYTHON:
                    found.append(NotebookCode(number, source, [line.span for line in lines]))
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is not a notebook of format 4") from None
    return found


def _place(node: Any, strings: Iterator[re.Match[str]]) -> Any:
    """Pair each string with its span. The parser and the pattern meet them in the same order."""
    if isinstance(node, _Pairs):
        return {_place(key, strings).text: _place(value, strings) for key, value in node}
    if isinstance(node, list):
        return [_place(item, strings) for item in node]
    return _Placed(node, next(strings).span()) if isinstance(node, str) else node


def spans(text: str, cell: NotebookCode) -> list[tuple[int, int]]:
    """Where each character of the cell is written in the file."""
    return [
        character.span()
        for start, end in cell.pieces
        for character in _JSON_CHARACTER.finditer(text, start + 1, end - 1)
    ]


def without_magics(text: str) -> str:
    """Turn IPython's own lines into Python that does nothing, moving no other character."""
    parts, done, position, depth = [], 0, 0, 0
    at_line_start = True
    while True:
        if at_line_start and (match := _MAGIC.match(text, position)):
            parts += [text[done : match.start("magic")], _stand_in(match)]
            done = position = match.end()
        if not (lexeme := _LEXEME.search(text, position)):
            return "".join([*parts, text[done:]])
        position = lexeme.end()
        depth += (lexeme[0] in "([{") - (lexeme[0] in ")]}")
        at_line_start = lexeme[0] == "\n" and depth <= 0


def is_indented(code: str) -> bool:
    first = re.search(r"^([ \t]*)[^\s#]", code, re.MULTILINE)
    return bool(first and first[1])


def _stand_in(match: re.Match[str]) -> str:
    if match["timer"]:
        lead = "" if match["target"] else "0;"
        statement = lead.ljust(len(match["timer"])) + match["timed"]
        try:
            ast.parse((match["target"] or "") + statement)
        except (SyntaxError, ValueError):
            pass
        else:
            return statement
    # A cell magic's line is no part of the body, which has its own indent.
    lead = "#" if match["magic"].startswith("%%") else "0"
    return lead + re.sub(r"[^\r\n]", " ", match["magic"][1:])
