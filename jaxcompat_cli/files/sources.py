"""Find files, read them as Python would, and write them back byte for byte."""

from __future__ import annotations

import ast
import bisect
import codecs
import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import tempfile
import tokenize
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import notebook

PYTHON_LIMIT = 10_000_000  # bytes of a Python file, or characters of a cell
NOTEBOOK_LIMIT = 200_000_000  # most of a notebook is its outputs
NESTING_LIMIT = 500
TOO_DEEP = f"it is nested more than {NESTING_LIMIT} levels deep"

_NEVER_SOURCE = re.compile(
    r"\.(git|hg|svn|tox|nox|venv|eggs|direnv|pixi|ipynb_checkpoints|\w+_cache)"
    r"|__pycache__|__pypackages__|node_modules|(site|dist)-packages|.*\.egg-info"
)
_SOURCE_ONLY_IF_A_PACKAGE = {"_build", "build", "dist", "venv"}
_IGNORE = re.compile(r"#\s*jaxcompat:\s*ignore\b")
_PROSE = re.compile(notebook.PROSE, re.VERBOSE | re.DOTALL)


class Unreadable(CommandError):
    """A file or a cell cannot be checked. The message completes "not checked, because"."""


def discover(path: Path, complain: Callable[[Path, str], None]) -> Iterator[Path]:
    """The files under `path`. What is named outright is never passed over."""
    if not path.is_dir():
        yield path
        return

    def unlisted(error: OSError) -> None:
        complain(Path(error.filename), f"it cannot be listed: {error.strerror}")

    for parent, folders, files in os.walk(path, onerror=unlisted):
        folders[:] = sorted(name for name in folders if not _passed_over(Path(parent, name)))
        for name in sorted(files):
            # macOS leaves a `._name.py` of metadata beside each file on a foreign disk.
            if name.lower().endswith((".py", ".ipynb")) and not name.startswith("._"):
                yield Path(parent, name)


def _passed_over(folder: Path) -> bool:
    def has(name: str) -> bool:
        return os.path.exists(folder / name)

    if _NEVER_SOURCE.fullmatch(folder.name) or has("pyvenv.cfg") or has("conda-meta"):
        return True
    return folder.name in _SOURCE_ONLY_IF_A_PACKAGE and not has("__init__.py")


class Block:
    """A Python file or one cell of a notebook. Offsets count characters of `text`."""

    def __init__(self, text: str, cell: notebook.NotebookCode | None = None) -> None:
        self.text = text
        self.cell = cell
        self.number = cell.number if cell else 0
        if len(text) > PYTHON_LIMIT:
            raise Unreadable(f"it is over the limit of {PYTHON_LIMIT:,} characters")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escapes and the like are not our business.
            self._code = text
            try:
                self.tree = _parse(text)
            except Unreadable:
                if cell is None:
                    raise
                self._code = notebook.without_magics(text)
                self.tree = _parse(self._code)
        self._widths: dict[int, list[int] | None] = {}

    @functools.cached_property
    def line_starts(self) -> list[int]:
        ends = (match.end() for match in re.finditer(r"\r\n?|\n", self.text))
        return [0, *ends, len(self.text)]

    def column(self, line: int, utf8_offset: int) -> int:
        """`ast` counts bytes of UTF-8, and editors count characters."""
        if line not in self._widths:
            text = self._code[self.line_starts[line - 1] : self.line_starts[line]]
            sizes = map(len, map(str.encode, text))
            self._widths[line] = None if text.isascii() else list(itertools.accumulate(sizes))
        widths = self._widths[line]
        return utf8_offset if widths is None else bisect.bisect_right(widths, utf8_offset)

    def span(self, node: ast.expr | ast.stmt | ast.alias) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None  # noqa: PT018
        return (
            self.line_starts[node.lineno - 1] + self.column(node.lineno, node.col_offset),
            self.line_starts[node.end_lineno - 1]
            + self.column(node.end_lineno, node.end_col_offset),
        )

    @functools.cached_property
    def ignored_lines(self) -> set[int]:
        if not _IGNORE.search(self._code):
            return set()
        return {
            bisect.bisect_right(self.line_starts, match.start())
            for match in _PROSE.finditer(self._code)
            if match[0][0] == "#" and _IGNORE.search(match[0])
        }


def _parse(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        where = f"line {error.lineno}: " if error.lineno else ""
        raise Unreadable(f"it does not parse: {where}{error.msg}") from None
    except ValueError as error:
        raise Unreadable(f"it does not parse: {error}") from None
    except (RecursionError, MemoryError):
        raise Unreadable(TOO_DEEP) from None


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """A decoded file. `broken_cells` holds the reason for each cell that is not in `blocks`."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path = path
        self.is_notebook = path.suffix.lower() == ".ipynb"
        self.data = self._read() if data is None else data
        self.broken_cells: list[str] = []
        try:
            self._bom, self._encoding = self._detect_encoding()
            self.text = self.data[len(self._bom) :].decode(self._encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"it cannot be decoded: {error}") from None
        self.blocks = list(self._cells()) if self.is_notebook else [Block(self.text)]

    def _read(self) -> bytes:
        limit = NOTEBOOK_LIMIT if self.is_notebook else PYTHON_LIMIT
        try:
            if self.path.stat().st_size > limit:
                raise Unreadable(f"it is over the limit of {limit:,} bytes")
            if not self.path.is_file():
                raise Unreadable("it is not a regular file")
            return self.path.read_bytes()
        except OSError as error:
            raise Unreadable(f"it cannot be read: {error.strerror}") from None

    def _detect_encoding(self) -> tuple[bytes, str]:
        for bom, name in (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"):
            if self.data.startswith(bom):
                if self.is_notebook:
                    return bom, name
                raise Unreadable("it is UTF-16, which Python does not run. Save it as UTF-8")
        if self.is_notebook:
            name = json.detect_encoding(self.data)
        else:
            # Python allows any bytes beside a coding line, and tokenize does not.
            bom = codecs.BOM_UTF8 * self.data.startswith(codecs.BOM_UTF8)
            head = bom + re.sub(rb"[\x80-\xff]", b"?", self.data[len(bom) : 4096])
            name, _ = tokenize.detect_encoding(iter(head.splitlines(keepends=True)).__next__)
        return (codecs.BOM_UTF8, "utf-8") if name == "utf-8-sig" else (b"", name)

    def _cells(self) -> Iterator[Block]:
        try:
            cells = notebook.cells(self.text)
        except ValueError as error:
            raise Unreadable(str(error)) from None
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None
        for cell in cells:
            try:
                yield Block(cell.text, cell)
            except Unreadable as error:
                self.broken_cells.append(f"cell {cell.number}: {error}")

    def edited(self, edits: dict[Block, list[Edit]]) -> Source:
        """This file with the edits made, in memory."""
        if self._bom + self.text.encode(self._encoding) != self.data:
            raise Unreadable(f"its other bytes would not survive being saved as {self._encoding}")
        in_file = [edit for item in edits.items() for edit in self._in_file(*item)]
        parts, done = [], 0
        for start, end, text in sorted(in_file):
            parts += [self.text[done:start], text]
            done = max(done, end)
        text = "".join([*parts, self.text[done:]])
        edited = Source(self.path, self._bom + text.encode(self._encoding))
        if len(edited.blocks) != len(self.blocks):
            raise Unreadable(edited.broken_cells[-1])
        return edited

    def _in_file(self, block: Block, edits: Iterable[Edit]) -> Iterator[Edit]:
        if block.cell is None:
            yield from edits
            return
        spans = notebook.spans(self.text, block.cell)
        for start, end, text in edits:
            # The characters go one by one, which spares the JSON between two lines of the cell.
            at = spans[start][0] if start < len(spans) else spans[-1][1]
            yield Edit(at, at, json.dumps(text)[1:-1])
            yield from (Edit(*span, "") for span in spans[start:end])

    def replace_with(self, edited: Source) -> None:
        """Whatever stops this, the file is wholly old or wholly new."""
        target = self.path.resolve()
        if not os.access(target, os.W_OK) or not target.stat().st_mode & 0o222:
            raise PermissionError("it is read-only")
        handle, scratch = tempfile.mkstemp(dir=target.parent, prefix=".jaxcompat-")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(edited.data)
                file.flush()
                os.fsync(handle)
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(scratch, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, scratch)
            if target.read_bytes() != self.data:
                raise OSError("it changed while it was being checked")
            os.replace(scratch, target)
        finally:
            Path(scratch).unlink(missing_ok=True)
