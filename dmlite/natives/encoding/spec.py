"""Transform and tokenize specs, whose parts are checked as they are used."""

from __future__ import annotations

import re
from collections.abc import Collection

from dmlite.errors import DMLError, suggestion
from dmlite.formats import lax_json
from dmlite.formats.lax_json import Node
from dmlite.runtime.limits import MAX_SIDE


class Spec:
    """A spec or a part of one. Each accessor checks the part's form, and names the part if that is wrong."""

    def __init__(self, node: Node, what: str) -> None:
        self._node = node
        self.what = what

    @staticmethod
    def parse(text: str) -> Spec:
        return Spec(lax_json.parse(text, "the spec"), "the spec")

    @property
    def is_object(self) -> bool:
        return isinstance(self._node, dict)

    def __contains__(self, key: str) -> bool:
        return key in self._fields()

    def __getitem__(self, key: str) -> Spec:
        if key not in self:
            raise DMLError(f"{self.what} needs '{key}'")
        return self.get(key, "")

    def get(self, key: str, default: Node) -> Spec:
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
        return str(self._node)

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

    def _fields(self) -> dict[str, Node]:
        if not isinstance(self._node, dict):
            raise self._wrong("an object in braces")
        return self._node

    def _wrong(self, wanted: str) -> DMLError:
        node = self._node
        found = repr(node[:60]) if isinstance(node, str) else "a list" if isinstance(node, list) else "an object"
        return DMLError(f"{self.what} must be {wanted}, but it is {found}")


def _listing(keys: Collection[str]) -> str:
    return f"; it can have {', '.join(keys)}"
