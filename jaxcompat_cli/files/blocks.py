"""The code of one file or cell: its syntax tree, and where each part of it is in the text."""

from __future__ import annotations

import ast
import bisect
import functools
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterator

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import notebook
from jaxcompat_cli.files.syntax import NEWLINE, variable_of

PYTHON_LIMIT = 10_000_000  # bytes of a Python file, or characters of a cell
TOKEN_LIMIT = 500_000  # Python needs nearly a kilobyte for each, to parse them.
NESTING_LIMIT = 500
TOO_DEEP = f"it is nested more than {NESTING_LIMIT} levels deep"
TOO_LARGE = "there is not enough memory for it. Split it, or exclude it"

_IGNORE = re.compile(r"#\s*jaxcompat:\s*ignore\b")
_PATCH = re.compile(r"""(?:patch|patch\.object|setattr)\(\s*(?:[\w.]+,\s*)?['"](?:\w+\.)*(\w+)""")
_TABLE = re.compile(r"(?<=,)(?:\s*[-+]?\d[\d.]{0,30}(?:[eE][-+]?\d+)?[ ]*,){100,1000}")
_TOKEN = re.compile(notebook.PROSE + r"| \w+ | \S", re.VERBOSE | re.DOTALL)
_PROSE = re.compile(notebook.PROSE, re.VERBOSE | re.DOTALL)


class Unreadable(CommandError):
    """A file or a cell cannot be checked. The message completes "not checked, because"."""


class Block:
    """A Python file or one cell of a notebook. Offsets count characters of `text`."""

    def __init__(self, text: str, cell: notebook.NotebookCode | None = None) -> None:
        self.text = text
        self.cell = cell
        self.number = cell.number if cell else 0
        self.unread_lines: list[int] = []  # those whose code, under a magic, does not parse
        if len(text) > PYTHON_LIMIT:
            raise Unreadable(f"it is over the limit of {PYTHON_LIMIT:,} characters")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escapes and the like are not our business.
            self._code = _of_a_size_to_parse(text)
            try:
                self.tree = _parse(self._code)
            except Unreadable:
                if cell is None:
                    raise
                self._code, self.unread_lines = notebook.without_magics(self._code)
                self.tree = _parse_cell(self._code)
        self._widths: dict[int, list[int] | None] = {}

    @functools.cached_property
    def line_starts(self) -> list[int]:
        ends = (match.end() for match in NEWLINE.finditer(self.text))
        return [0, *ends, len(self.text)]

    def column(self, line: int, utf8_offset: int) -> int:
        """`ast` counts bytes of UTF-8, and editors count characters."""
        if line not in self._widths:
            text = self._code[self.line_starts[line - 1] : self.line_starts[line]]
            sizes = map(len, map(str.encode, text))
            self._widths[line] = None if text.isascii() else list(itertools.accumulate(sizes))
        widths = self._widths[line]
        return utf8_offset if widths is None else bisect.bisect_right(widths, utf8_offset)

    def span(self, node: ast.expr | ast.stmt | ast.alias | ast.keyword) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None  # noqa: PT018
        return (
            self.line_starts[node.lineno - 1] + self.column(node.lineno, node.col_offset),
            self.line_starts[node.end_lineno - 1]
            + self.column(node.end_lineno, node.end_col_offset),
        )

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {part: node for node in ast.walk(self.tree) for part in ast.iter_child_nodes(node)}

    def ancestry(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """The node with its parent, that with its own, and so on."""
        while node is not self.tree:
            yield node, (node := self.parents[node])

    @functools.cached_property
    def variables(self) -> dict[str, list[ast.Name]]:
        """Each place where a variable is read, set or deleted, in any scope."""
        places: dict[str, list[ast.Name]] = {}
        for node in self.parents:
            if isinstance(node, ast.Name):
                places.setdefault(node.id, []).append(node)
        return places

    @functools.cached_property
    def bindings(self) -> Counter[str]:
        """How often each variable is bound or deleted, in any scope. `*` counts star imports."""
        words: list[str | None] = []
        for node in self.parents:
            if isinstance(node, ast.Name):
                words.append(None if isinstance(node.ctx, ast.Load) else node.id)
            elif isinstance(node, ast.alias):
                words.append(variable_of(node))
            elif not isinstance(node, ast.keyword):  # parameters, definitions, patterns, handlers
                words += [getattr(node, field, None) for field in ("arg", "name", "rest")]
        return Counter(word for word in words if isinstance(word, str))

    def is_constant(self, variable: str) -> bool:
        """Whether the one thing that binds it is the assignment of a literal."""
        if self.bindings[variable] != 1 or self.bindings["*"]:
            return False
        stores = (node for node in self.variables[variable] if isinstance(node.ctx, ast.Store))
        return any(isinstance(getattr(self.parents[n], "value", 0), ast.Constant) for n in stores)

    @functools.cached_property
    def patched(self) -> set[str]:
        """The last words of what is replaced by name, as in `mock.patch("jax.jit")`."""
        return set(_PATCH.findall(self.text))

    def comments(self, start: int, end: int) -> list[str]:
        """Those between two offsets, of which the first is outside any string."""
        return [x[0] for x in _PROSE.finditer(self._code, start, end) if x[0][0] == "#"]

    def is_optional(self, node: ast.AST) -> bool:
        """Whether the code goes on if an import fails here."""
        for part, outer in self.ancestry(node):
            if isinstance(outer, ast.Try) and part in outer.body:
                going_on = [x for x in outer.handlers if not isinstance(x.body[-1], ast.Raise)]
                caught = [ast.unparse(x.type) if x.type else "Exception" for x in going_on]
            else:
                managers = map(ast.unparse, getattr(outer, "items", ()))
                caught = [text for text in managers if "suppress(" in text]
            if re.search(
                r"\b(ImportError|ModuleNotFoundError|(Base)?Exception)\b", " ".join(caught)
            ):
                return True
        return False

    def newline_near(self, offset: int) -> str:
        newline = NEWLINE.search(self.text, offset) or NEWLINE.search(self.text)
        return newline[0] if newline else "\n"

    @functools.cached_property
    def ignored_lines(self) -> set[int]:
        if not _IGNORE.search(self._code):
            return set()
        return {
            bisect.bisect_right(self.line_starts, match.start())
            for match in _PROSE.finditer(self._code)
            if match[0][0] == "#" and _IGNORE.search(match[0])
        }


def _of_a_size_to_parse(code: str) -> str:
    """A large file's tables of numbers are blanked. No other character moves."""
    if len(code) <= TOKEN_LIMIT:
        return code
    if "jax" not in code:
        return ""
    code = _TABLE.sub(lambda run: re.sub(r"\S", " ", run[0]), code)
    if next(itertools.islice(_TOKEN.finditer(code), TOKEN_LIMIT, None), None):
        raise Unreadable(f"it has over {TOKEN_LIMIT:,} words and symbols. Split it, or exclude it")
    return code


def _parse(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        where = f"line {error.lineno}: " if error.lineno else ""
        raise Unreadable(f"it does not parse: {where}{error.msg}") from None
    except ValueError as error:
        raise Unreadable(f"it does not parse: {error}") from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except MemoryError as error:
        # The parser raises this for deep nesting too, and says so only from Python 3.12.
        is_deep = "too complex" in str(error) or len(code) < PYTHON_LIMIT // 10
        raise Unreadable(TOO_DEEP if is_deep else TOO_LARGE) from None


def _parse_cell(code: str) -> ast.Module:
    """IPython runs a cell that is indented as a whole."""
    if not notebook.is_indented(code):
        return _parse(code)
    try:
        wrapper, *rest = _parse(f"if 1:\n{code}").body
    except Unreadable:
        return _parse(code)  # for its error, with the cell's own line numbers
    assert isinstance(wrapper, ast.If)
    return ast.increment_lineno(ast.Module([*wrapper.body, *rest], []), -1)
