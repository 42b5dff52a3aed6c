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
# The magics that run the Python after them, each with its options that take a value.
_RUNS_PYTHON = {
    "debug": "b",
    "lprun": "fmDTu",
    "memit": "rti",
    "mprun": "fT",
    "prun": "DlsT",
    "snakeviz": "",
    "time": "",
    "timeit": "nrpv",
}
_RUNNER = "|".join(
    name + "(?:" + bool(valued) * rf"[ ]+-[a-z]*?[{valued}][ ]*[^\s]+|" + r"[ ]+--?[a-zA-Z][\w-]*)*"
    for name, valued in _RUNS_PYTHON.items()
)
_MAGIC = re.compile(
    rf"""(?P<indent>\f*[ \t]*)
    (?P<target>(?:[\w.,*() \t]|\[[^\]\r\n]*\])+=[ \t]*(?=[%!]))?
    (?P<magic>
        (?P<runner>(?:%%?(?:{_RUNNER})(?:[ ]|\\\r?\n)+)+)(?![%!])(?P<code>(?:\\\r?\n|[^\r\n])*)
        | (?: [%!?] | [\w.*]+(?:\[[^\]\r\n]*\][\w.]*)*\?\??[ ]*(?=\r?$)
            | (?:pip|conda|cd|ls|cat|mkdir|env|matplotlib|load_ext)[ ]+[\w/~][^\r\n=]
          )(?:\\\r?\n|[^\r\n])*
    )""",
    re.VERBOSE | re.MULTILINE,
)
_PROMPT = re.compile(r"(?m)^(?:>>>|\.\.\.|In \[\d+\]:|[ ]*\.{3,}:)(?: |(?=\r?$))")
_IS_CODE = {"code": True, "markdown": False, "raw": False}
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
# The body of any other cell magic is taken to be Python.
_OTHER_LANGUAGES = re.compile(
    "bash|sh|script|sx|system|cmd|html|javascript|js|latex|markdown|svg|perl|ruby|R|sql|bigquery"
    "|cython|cuda|python2|writefile|file",
    re.IGNORECASE,
)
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


def cells(text: str) -> tuple[list[NotebookCode], int]:
    """The cells of Python, and a count of those in other languages.

    Raises ValueError for anything but a notebook.
    """
    try:
        parsed = json.loads(text, object_pairs_hook=_Pairs)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    document = _place(parsed, _JSON_STRING.finditer(text))
    found, others = [], 0
    try:
        metadata = document.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name")
        is_python = not language or "python" in language.text.lower()
        for number, cell in enumerate(document["cells"], 1):
            if _IS_CODE[cell["cell_type"].text]:
                lines = cell["source"] if isinstance(cell["source"], list) else [cell["source"]]
                source = "".join(line.text for line in lines)
                magic = _CELL_MAGIC.match(source)
                is_other = magic and _OTHER_LANGUAGES.fullmatch(magic[1])
                if is_python and (not is_other or (magic and magic[2].rstrip().endswith(".py"))):
                    found.append(NotebookCode(number, source, [line.span for line in lines]))
                else:
                    others += 1
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is not a notebook of format 4") from None
    return found, others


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


def without_magics(text: str) -> tuple[str, list[int]]:
    """Turn IPython's own syntax into Python that does nothing, moving no other character.

    Also gives the lines on which a magic runs code that does not parse. Python counts a line's
    indent from its last form feed, so those take the place of what comes before a statement.
    """
    if any(map(_PROMPT.match, text.lstrip().split("\n")[:2])):
        text = _PROMPT.sub(lambda prompt: "\f" * len(prompt[0]), text)
    parts, unread, done, position, depth = [], [], 0, 0, 0
    at_line_start = True
    while True:
        if at_line_start and (match := _MAGIC.match(text, position)):
            if (line := _run_by(match) if match["code"] else None) is None:
                line = _doing_nothing(match)
                if match["code"]:
                    unread.append(text.count("\n", 0, position) + 1)
            parts += [text[done:position], line]
            done = position = match.end()
        if not (lexeme := _LEXEME.search(text, position)):
            return "".join([*parts, text[done:]]), unread
        position = lexeme.end()
        depth += (lexeme[0] in "([{") - (lexeme[0] in ")]}")
        at_line_start = lexeme[0] == "\n" and depth <= 0


def is_indented(code: str) -> bool:
    first = re.search(r"^\f*([ \t]*)[^\s#]", code, re.MULTILINE)
    return bool(first and first[1])


def _run_by(match: re.Match[str]) -> str | None:
    """The line with only the code that its magic runs, if that parses."""
    indent, target, code = match["indent"], match["target"] or "", match["code"]
    try:
        ast.parse(target + code)
    except (SyntaxError, ValueError):
        return None
    if target:
        return indent + target + re.sub(r"[^\\\r\n]", " ", match["runner"]) + code
    lead, newline, last = (indent + match["runner"]).rpartition("\n")
    if len(last) < len(indent):  # A continued line has no room for the indent.
        return indent + re.sub(r"[^\\\r\n]", " ", match["runner"]).replace("  ", "0;", 1) + code
    return re.sub(r"[^\r\n]", " ", lead) + newline + indent.rjust(len(last), "\f") + code


def _doing_nothing(match: re.Match[str]) -> str:
    # A cell magic's line is no part of the body, which has its own indent.
    lead = "#" if match["magic"].startswith("%%") else "0"
    rest = re.sub(r"[^\r\n]", " ", match["magic"][1:])
    return match["indent"] + (match["target"] or "") + lead + rest
