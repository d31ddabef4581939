"""The lax JSON of .mtd files and of specs.

Quotes are optional and may be single, a comma may trail, and there may be comments. Every atom is kept as its text,
because only its use tells whether `007` is a number or a name.
"""

from __future__ import annotations

import re
from typing import TypeAlias

from dmlite.errors import DMLError

Node: TypeAlias = "str | list[Node] | dict[str, Node]"

_MAX_DEPTH = 20
_BLANK = re.compile(r"(?:[\s\ufeff]|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_BARE = r"""(?!/\*)[^\s{}\[\]:,"'](?:(?!/[/*])[^{}\[\]:,"\r\n])*+"""
_ATOM = re.compile(rf""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|({_BARE})""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "\\": "\\", "/": "/", '"': '"', "'": "'"}


class Bare(str):
    """An atom that had no quotes."""


def parse(text: str, what: str) -> Node:
    """`what` names the text in errors."""
    return _Reader(text, what).whole()


def unescaped(text: str) -> str:
    """The text between the quotes of a JSON or Java string. An unknown escape, such as a regex's, stays as it is."""

    def character(match: re.Match[str]) -> str:
        return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _CONTROLS.get(match[1], match[0])

    # The round trip joins surrogate pairs.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Reader:
    def __init__(self, text: str, what: str) -> None:
        self._text, self._what = text, what
        self._at = 0

    def whole(self) -> Node:
        node = self._value(0)
        if self._peek():
            raise self._expected("nothing more")
        return node

    def _value(self, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise DMLError(f"{self._what} is nested more than {_MAX_DEPTH} deep")
        if self._take("["):
            entries = []
            while not self._take("]"):
                entries.append(self._value(depth + 1))
                self._separator("]")
            return entries
        if self._take("{"):
            fields: dict[str, Node] = {}
            while not self._take("}"):
                if (key := self._atom("a key or '}'")) in fields:
                    raise DMLError(f"{self._what} has '{key}' twice")
                if not self._take(":"):
                    raise self._expected("':'")
                fields[key] = self._value(depth + 1)
                self._separator("}")
            return fields
        return self._atom("a value")

    def _atom(self, wanted: str) -> str:
        match = _ATOM.match(self._text, self._at)
        if match is None:
            raise self._expected(wanted)
        self._at = match.end()
        return Bare(match[3].rstrip()) if match[3] else unescaped(match[0][1:-1])

    def _separator(self, closer: str) -> None:
        if not self._take(",") and self._peek() != closer:
            raise self._expected(f"',' or '{closer}'")

    def _peek(self) -> str:
        if blank := _BLANK.match(self._text, self._at):
            self._at = blank.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _expected(self, wanted: str) -> DMLError:
        rest = self._text[self._at : self._at + 20]
        line = self._text.count("\n", 0, self._at) + 1
        place = f"on line {line}, before {rest!r}" if rest else "at its end"
        return DMLError(f"{self._what} is not valid JSON: expected {wanted} {place}")
