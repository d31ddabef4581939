"""Failures in DML's own terms: a cause, a place and the calls that led there."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

_QUOTED_WIDTH = 140
_CALLS_SHOWN = 12


class Place(NamedTuple):
    """A position in a DML file, with the text of its line."""

    file: str
    line: int
    column: int
    text: str
    function: str = ""
    in_library: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def quote(self) -> str:
        """The line, cut to a readable width, above a caret."""
        start = max(0, self.column - _QUOTED_WIDTH + 20)
        text = self.text.replace("\t", " ")[start : start + _QUOTED_WIDTH]
        return f"  {self.line} | {text}\n  {' ' * len(str(self.line))} | {' ' * (self.column - 1 - start)}^"


class Source(NamedTuple):
    """The text of one DML file, under the name that messages use for it."""

    name: str
    text: str
    in_library: bool = False

    def place(self, line: int, column: int, function: str = "") -> Place:
        lines = self.text.split("\n", line)
        text = lines[line - 1].rstrip() if line <= len(lines) else ""
        return Place(self.name, line, column, text, function, self.in_library)


class DMLError(Exception):
    """Any failure of a DML program.

    `cause` says what went wrong, and `stack` lists the DML calls, innermost first. Code that raises one while a
    script runs gives only the cause; the stack is read from the traceback later.
    """

    def __init__(self, cause: str, stack: Iterable[Place] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.stack = list(stack)

    @property
    def place(self) -> Place | None:
        """The innermost place in the user's own code, which is where the cure usually is."""
        return next((place for place in self.stack if not place.in_library), self.stack[0] if self.stack else None)

    @property
    def file(self) -> str | None:
        return self.place.file if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    def __str__(self) -> str:
        if self.place is None:
            return f"error: {self.cause}"
        lines = [f"{self.place}: error: {self.cause}", self.place.quote()]
        if len(self.stack) > 1:
            calls = [f"  in {place.function or 'the script'} at {place}" for place in self.stack]
            if len(calls) > _CALLS_SHOWN:
                half = _CALLS_SHOWN // 2
                calls[half:-half] = [f"  ... {len(calls) - _CALLS_SHOWN} more calls"]
            lines += calls
        return "\n".join(lines)


class ArgumentError(DMLError):
    """A function was given a value that it cannot take, so the fault lies with its caller."""


class StaticError(DMLError):
    """One or more errors found before anything ran. It reads as the first, and prints them all."""

    def __init__(self, cause: str, stack: Iterable[Place] = (), others: Iterable[DMLError] = ()) -> None:
        super().__init__(cause, stack)
        self.others = list(others)

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, self.others)])


class Notice(NamedTuple):
    """A warning about a place in a script."""

    cause: str
    place: Place

    def __str__(self) -> str:
        return f"{self.place}: warning: {self.cause}\n{self.place.quote()}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest spelling, or nothing."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known if name != word}
    near = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean '{by_lower_case[near[0]]}'?" if near else ""


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count} {nouns or noun + 's'}"
