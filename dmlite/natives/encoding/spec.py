"""The lax JSON of transform and tokenize specs.

Quotes are optional and may be single, and a comma may trail. Every atom is kept as its text, because only its use tells
whether `007` is a number or a name.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TypeAlias

from dmlite.errors import DMLError, suggestion
from dmlite.natives.lambdas.java import unescaped
from dmlite.runtime.limits import MAX_SIDE

_Node: TypeAlias = "str | list[_Node] | dict[str, _Node]"

_MAX_DEPTH = 20
_BLANK = re.compile(r"[\s\ufeff]*")
_ATOM = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|([^\s{}\[\]:,"'][^{}\[\]:,"\r\n]*)""", re.DOTALL)


class Spec:
    """A spec or a part of one. Each accessor checks the part's form, and names the part if that is wrong."""

    def __init__(self, node: _Node, what: str) -> None:
        self._node = node
        self.what = what

    @staticmethod
    def parse(text: str) -> Spec:
        return Spec(_Reader(text).whole(), "the spec")

    @property
    def is_object(self) -> bool:
        return isinstance(self._node, dict)

    def __contains__(self, key: str) -> bool:
        return key in self._fields()

    def __getitem__(self, key: str) -> Spec:
        if key not in self:
            raise DMLError(f"{self.what} needs '{key}'")
        return self.get(key, "")

    def get(self, key: str, default: _Node) -> Spec:
        return Spec(self._fields().get(key, default), f"'{key}' in the spec")

    def allow(self, keys: Collection[str]) -> Spec:
        for key in self._fields():
            if key not in keys:
                raise DMLError(f"{self.what} cannot have '{key}'{suggestion(key, keys) or _listing(keys)}")
        return self

    def entries(self) -> list[Spec]:
        if not isinstance(self._node, list):
            raise self._wrong("a list in square brackets")
        return [Spec(node, f"each entry of {self.what}") for node in self._node]

    def text(self) -> str:
        if not isinstance(self._node, str):
            raise self._wrong("a single value")
        return self._node

    def count(self, most: int = MAX_SIDE) -> int:
        match = re.fullmatch(r"([0-9]{1,10})(\.0*)?", self.text())
        if match is None or not 1 <= int(match[1]) <= most:
            raise self._wrong(f"a whole number from 1 to {most}")
        return int(match[1])

    def choice(self, *words: str) -> str:
        if self.text().lower() not in words:
            raise self._wrong(f"one of {', '.join(words)}")
        return self.text().lower()

    def flag(self, key: str) -> bool:
        return self.get(key, "false").choice("true", "false") == "true"

    def _fields(self) -> dict[str, _Node]:
        if not isinstance(self._node, dict):
            raise self._wrong("an object in braces")
        return self._node

    def _wrong(self, wanted: str) -> DMLError:
        node = self._node
        found = repr(node[:60]) if isinstance(node, str) else "a list" if isinstance(node, list) else "an object"
        return DMLError(f"{self.what} must be {wanted}, but it is {found}")


def _listing(keys: Collection[str]) -> str:
    return f"; it can have {', '.join(keys)}"


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def whole(self) -> _Node:
        node = self._value(0)
        if self._peek():
            raise self._expected("nothing more")
        return node

    def _value(self, depth: int) -> _Node:
        if depth > _MAX_DEPTH:
            raise DMLError(f"the spec is nested more than {_MAX_DEPTH} deep")
        if self._take("["):
            entries = []
            while not self._take("]"):
                entries.append(self._value(depth + 1))
                self._separator("]")
            return entries
        if self._take("{"):
            fields: dict[str, _Node] = {}
            while not self._take("}"):
                if (key := self._atom("a key or '}'")) in fields:
                    raise DMLError(f"the spec has '{key}' twice")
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
        return match[3].rstrip() if match[3] else unescaped(match[0][1:-1])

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
        place = f"at character {self._at + 1}, before {rest!r}" if rest else "at its end"
        return DMLError(f"the spec is not valid JSON: expected {wanted} {place}")
