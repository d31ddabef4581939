"""DML's lists."""

from __future__ import annotations

from dmlite.errors import DMLError, suggestion
from dmlite.runtime.values import Kind, Value


class List:
    """Values in their written order, either all with names or all without."""

    __slots__ = ("entries", "names")
    kind = Kind.LIST

    def __init__(self, entries: list[Value], names: list[str] | None = None) -> None:
        self.entries = entries
        self.names = names

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.entries), 1

    def copy(self) -> List:
        return List(self.entries.copy(), None if self.names is None else self.names.copy())

    def slice(self, start: int, stop: int) -> List:
        return List(self.entries[start:stop], None if self.names is None else self.names[start:stop])

    def position(self, name: str) -> int:
        """Where the entry of this name is, from 0."""
        if not self.names:
            raise DMLError(f"the list has no names, so it has no entry '{name}'")
        try:
            return self.names.index(name)
        except ValueError:
            hint = suggestion(name, self.names) or f"; its names are {', '.join(self.names[:20])}"
            raise DMLError(f"the list has no entry '{name}'{hint}") from None

    def push(self, value: Value) -> None:
        """Append in place. A list of one entry is unwrapped, and brings its name."""
        name = ""
        if type(value) is List and len(value) == 1:
            name = value.names[0] if value.names else ""
            value = value.entries[0]
        if name and not self.entries:
            self.names = []
        self.entries.append(value)
        if self.names is not None:
            self.names.append(name)
