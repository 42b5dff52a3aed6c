"""Make edits to a file, and write it back with each other byte as it was."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator

from jaxcompat_cli.files import notebook
from jaxcompat_cli.files.blocks import Block, Unreadable
from jaxcompat_cli.files.sources import Edit, Source


def edited(source: Source, edits: dict[Block, list[Edit]]) -> Source:
    """The file with the edits made, in memory."""
    if not any(edits.values()):
        return source
    if source.bom + source.text.encode(source.encoding) != source.data:
        raise Unreadable(f"its other bytes would not survive being saved as {source.encoding}")
    in_file = sorted(edit for item in edits.items() for edit in _in_file(source, *item))
    parts, done = [], 0
    for start, end, text in in_file:
        parts += [source.text[done:start], text]
        done = max(done, end)
    text = "".join([*parts, source.text[done:]])
    new = Source(source.path, source.bom + text.encode(source.encoding))
    if len(new.blocks) != len(source.blocks):
        raise Unreadable(new.broken_cells[-1])
    new.history = [*source.history, (source.text, in_file)]
    return new


def _in_file(source: Source, block: Block, edits: Iterable[Edit]) -> Iterator[Edit]:
    if block.cell is None:
        yield from edits
        return
    spans = notebook.spans(source.text, block.cell)
    for start, end, text in edits:
        # The characters go one by one, which spares the JSON between two lines of the cell.
        at = spans[start][0] if start < len(spans) else spans[-1][1]
        yield Edit(at, at, json.dumps(text)[1:-1])
        yield from (Edit(*span, "") for span in spans[start:end])


def overwrite(source: Source, new: Source) -> None:
    """Whatever stops this, the file is wholly old or wholly new."""
    target = source.path.resolve()
    if not os.access(target, os.W_OK) or not target.stat().st_mode & 0o222:
        raise PermissionError("it is read-only")
    scratch = target.with_name(f".jaxcompat-{secrets.token_hex(8)}")
    try:
        with open(scratch, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(new.data)
            file.flush()
            os.fsync(file)
        if hasattr(os, "chown"):
            with contextlib.suppress(PermissionError):
                os.chown(scratch, target.stat().st_uid, target.stat().st_gid)
        shutil.copymode(target, scratch)
        if target.read_bytes() != source.data:
            raise OSError("it changed while it was being checked")
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)
