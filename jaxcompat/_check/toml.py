"""Enough of TOML to read requirements on Python 3.10, which has no tomllib.

Tables, arrays and strings are read. Numbers, booleans and dates stay as their text.
"""

from __future__ import annotations

import re
from typing import Any

_TOKEN = re.compile(
    r"""[ \t\r]+|\#[^\n]*|(
        "{3}(?:[^\\]|\\.)*?"{3,5} | '{3}.*?'{3,5} | "(?:[^"\\\n]|\\.)*" | '[^'\n]*'
        | \d{4}-\d\d-\d\d\ \d\d:[\w:+-]+ | [\w:+-]+ | .
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u(\w{4})|U(\w{8})|[ \t\r]*\n\s*|(.))")
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", None: ""}


def loads(text: str) -> dict[str, Any]:
    reader = _Reader(text)
    table = document = dict[str, Any]()
    while reader.skip_lines():
        if reader.take("["):
            is_array = reader.take("[")
            keys = reader.keys()
            if is_array:
                _descend(document, keys[:-1]).setdefault(keys[-1], []).append({})
                reader.expect("]")
            table = _descend(document, keys)
            reader.expect("]")
        else:
            reader.assign(table)
        reader.expect("\n")
    return document


def _descend(table: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    for key in keys:
        inner = table.setdefault(key, {})
        table = inner[-1] if isinstance(inner, list) and inner else inner
    return table


class _Reader:
    def __init__(self, text: str) -> None:
        self.tokens = [token for token in _TOKEN.findall(text + "\n") if token][::-1]

    def take(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected()

    def unexpected(self) -> ValueError:
        return ValueError(f"invalid TOML at {''.join(self.tokens[:-6:-1]) or 'the end'!r}")

    def skip_lines(self) -> bool:
        while self.take("\n"):
            pass
        return bool(self.tokens)

    def word(self) -> str:
        if not self.tokens or not re.match(r"""[\w+-]|["'].""", self.tokens[-1], re.DOTALL):
            raise self.unexpected()
        token: str = self.tokens.pop()
        if token[0] not in "\"'":
            return token
        text = re.sub(r"^\r?\n", "", token[3:-3]) if token[:3] == token[0] * 3 else token[1:-1]
        return text if token[0] == "'" else _ESCAPE.sub(_unescape, text)

    def keys(self) -> list[str]:
        keys = [self.word()]
        while self.take("."):
            keys.append(self.word())
        return keys

    def assign(self, table: dict[str, Any]) -> None:
        *parents, key = self.keys()
        self.expect("=")
        _descend(table, parents)[key] = self.value()

    def value(self) -> Any:
        items: list[Any] = []
        table: dict[str, Any] = {}
        if self.take("["):
            while self.more("]", bool(items)):
                items.append(self.value())
            return items
        if self.take("{"):
            while self.more("}", bool(table)):
                self.assign(table)
            return table
        return ".".join(self.keys())

    def more(self, closer: str, needs_comma: bool) -> bool:
        self.skip_lines()
        if needs_comma and not self.take(","):
            self.expect(closer)
            return False
        self.skip_lines()
        return not self.take(closer)


def _unescape(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[3])
