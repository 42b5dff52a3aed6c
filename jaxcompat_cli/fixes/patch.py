"""A fix as a unified diff. The edits say which lines stayed, so nothing has to be searched for.

difflib's own search is quadratic: it takes over 20 s for 20,000 lines, if a third have changed.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator

from jaxcompat_cli.files.sources import Edit, Source


def unified(old: Source, new: Source) -> Iterator[bytes]:
    """In the file's own bytes, so that `patch` applies it whatever the encoding and line ends."""
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", source.data) for source in (old, new))
    moves = {line: line for line in range(len(before))}
    for text, edits in new.history:
        step = dict(_moves(text, edits))
        moves = {line: step[now] for line, now in moves.items() if now in step}
    name = _quoted(bytes(old.path))
    yield from (b"--- %s\n" % name, b"+++ %s\n" % name)
    for hunk in _Matcher(before, after, moves).get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_range(start, end)} +{_range(new_start, new_end)} @@\n".encode()
        for tag, start, end, new_start, new_end in hunk:
            if tag == "equal":
                yield from _marked(b" ", before[start:end])
            else:
                yield from _marked(b"-", before[start:end])
                yield from _marked(b"+", after[new_start:new_end])


def _moves(text: str, edits: list[Edit]) -> Iterator[tuple[int, int]]:
    """Where each line that lies wholly or partly between two edits ends up."""
    old = new = done = 0
    for start, end, put in [*edits, Edit(len(text), len(text), "")]:
        start, end = max(start, done), max(end, done)
        count = text.count("\n", done, start)
        yield from zip(range(old, old + count + 1), range(new, new + count + 1), strict=True)
        old, new, done = (
            old + count + text.count("\n", start, end),
            new + count + put.count("\n"),
            end,
        )


class _Matcher(difflib.SequenceMatcher[bytes]):
    def __init__(self, before: list[bytes], after: list[bytes], moves: dict[int, int]) -> None:
        super().__init__(None, [], [])
        self._blocks = [difflib.Match(0, 0, 0)]
        for old, new in moves.items():
            a, b, size = self._blocks[-1]
            if new >= b + size and after[new : new + 1] == [before[old]]:
                is_next = (old, new) == (a + size, b + size)
                self._blocks[len(self._blocks) - is_next :] = [
                    difflib.Match(a, b, size + 1) if is_next else difflib.Match(old, new, 1)
                ]
        self._blocks.append(difflib.Match(len(before), len(after), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def _range(start: int, end: int) -> str:
    return f"{start + 1}" if end == start + 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _quoted(name: bytes) -> bytes:
    """As git quotes it, and `patch` reads it."""
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]|#(?=#\[)', lambda match: b"\\%03o" % match[0][0], name)
    return name + (b"\t" if b" " in name else b"") if escaped == name else b'"%s"' % escaped
