"""Read and decode files as Python would."""

from __future__ import annotations

import codecs
import json
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.files import notebook
from jaxcompat_cli.files.blocks import PYTHON_LIMIT, TOO_DEEP, Block, Unreadable

NOTEBOOK_LIMIT = 200_000_000  # most of a notebook is its outputs


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """A decoded file. `broken_cells` says why each cell, or line of one, was not read."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path = path
        self.is_notebook = path.suffix.lower() == ".ipynb"
        self.data = self._read() if data is None else data
        self.broken_cells: list[str] = []
        self.other_cells = 0  # in other languages than Python
        self.history: list[tuple[str, list[Edit]]] = []  # each earlier text, and the edits to it
        try:
            self.bom, self.encoding = self._detect_encoding()
            self.text = self.data[len(self.bom) :].decode(self.encoding)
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
            bom = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
            head = bom + re.sub(rb"[\x80-\xff]", b"?", self.data[len(bom) : 4096])
            name, _ = tokenize.detect_encoding(iter(head.splitlines(keepends=True)).__next__)
        return (codecs.BOM_UTF8, "utf-8") if name == "utf-8-sig" else (b"", name)

    def _cells(self) -> Iterator[Block]:
        try:
            cells, self.other_cells = notebook.cells(self.text)
        except ValueError as error:
            raise Unreadable(str(error)) from None
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None
        for cell in cells:
            try:
                yield (block := Block(cell.text, cell))
                for line in block.unread_lines:
                    self.broken_cells.append(f"cell {cell.number}: line {line} does not parse")
            except Unreadable as error:
                self.broken_cells.append(f"cell {cell.number}: {error}")
