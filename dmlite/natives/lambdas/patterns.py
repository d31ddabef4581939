"""Java's regular expressions, translated for Python's `re`."""

from __future__ import annotations

import re
import string
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache

from dmlite.errors import DMLError
from dmlite.natives.lambdas.java import check_length

_PART = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[pP](?:\{\w*\}|\w)|\\k<\w+>|\\.|\[\^?|&&|\(\?<(?=[a-zA-Z])|.", re.DOTALL)
_REFERENCE = re.compile(r"\\(.)|\$([0-9]+|\{\w+\})|([^\\$]+)|.", re.DOTALL)
_POSIX = {
    "Lower": string.ascii_lowercase,
    "Upper": string.ascii_uppercase,
    "Alpha": string.ascii_letters,
    "Digit": string.digits,
    "Alnum": string.ascii_letters + string.digits,
    "XDigit": string.hexdigits,
    "Punct": string.punctuation,
    "Graph": string.printable[:94],
    "Print": string.printable[:95],
    "Blank": " \t",
    "Space": string.whitespace,
    "Cntrl": "".join(map(chr, [*range(32), 127])),
    "ASCII": "".join(map(chr, range(128))),
}
_CATEGORY = re.compile(r"L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfson]?")
_OUTSIDE_CLASSES = {
    ".": r"[^\n\r\x85\u2028\u2029]",
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\R": r"(?:\r\n|[\n-\r\x85\u2028\u2029])",
    r"\h": r"[ \t\xa0]",
    # Java's word boundaries know all letters, although its \w does not.
    r"\b": r"(?u:\b)",
    r"\B": r"(?u:\B)",
    "(?<": "(?P<",
}


@lru_cache(256)
def compiled(pattern: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile("".join(_translated(pattern)), re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise DMLError(f"cannot use the regular expression {pattern[:60]!r}: {getattr(error, 'msg', error)}") from None


def pieces(text: str, pattern: str, limit: int = 0) -> Iterator[tuple[int, str]]:
    """The text between matches, with where each piece starts. A positive limit caps their number."""
    start = 0
    for match in compiled(pattern).finditer(text):
        if limit == 1:
            break
        if match.end() > 0:
            yield start, text[start : match.start()]
            start, limit = match.end(), limit - 1
    yield start, text[start:]


def split(text: str, pattern: str, limit: int = 0) -> tuple[str, ...]:
    parts = [piece for _, piece in pieces(text, pattern, limit)]
    while limit == 0 and text and parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def substitute(text: str, pattern: str, replacement: str, count: int = 0) -> str:
    template = _template(pattern, replacement)
    if len(text) * len(replacement) > 1 << 20:
        check_length(len(compiled(pattern).findall(text)) * len(replacement))
    result = compiled(pattern).sub(template, text, count)
    check_length(len(result))
    return result


@lru_cache(256)
def _template(pattern: str, replacement: str) -> str:
    groups, names = compiled(pattern).groups, compiled(pattern).groupindex

    def part(match: re.Match[str]) -> str:
        if literal := match[1] or match[3]:
            return literal.replace("\\", r"\\")
        reference = match[2] or ""
        if reference[1:-1] in names:
            return rf"\g<{reference[1:-1]}>"
        # Java reads as many digits as still name a group.
        for size in (3, 2, 1):
            if reference[:size].isdecimal() and int(reference[:size]) <= groups:
                return rf"\g<{int(reference[:size])}>{reference[size:]}"
        raise DMLError(
            f"{match[0][:20]!r} in a replacement names no group; a backslash before $ or \\ makes it literal"
        )

    return _REFERENCE.sub(part, replacement)


def _translated(pattern: str) -> Iterator[str]:
    parts = iter(_PART.findall(pattern))
    dot_all = re.search(r"\(\?[a-z]*s", pattern) is not None
    for part in parts:
        if part[0] == "[":
            yield _character_class(part, parts)
        elif part[:2] in (r"\p", r"\P"):
            yield f"[{_members(part)}]"
        elif part[:3] == r"\k<":
            yield f"(?P={part[3:-1]})"
        else:
            yield part if part == "." and dot_all else _OUTSIDE_CLASSES.get(part) or _members(part)


def _character_class(opening: str, parts: Iterator[str]) -> str:
    """Python has no nested classes or intersections, so they become alternatives and look-aheads."""
    required = members = ""
    nested: list[str] = []
    for part in parts:
        if part == "&&" or (part == "]" and (members or nested)):
            either = "|".join([f"[{members}]"] * bool(members) + nested)
            if part == "&&":
                required, members, nested = f"{required}(?={either})", "", []
            elif not required and not nested:
                return f"{opening}{members}]"
            else:
                whole = f"(?:{required}(?:{either}))"
                return whole if opening == "[" else f"(?:(?!{whole})(?s:.))"
        elif part[0] == "[":
            nested.append(_character_class(part, parts))
        else:
            members += "\\" + part if part in "^]" else _members(part)
    raise ValueError("a [ has no ]")


def _members(part: str) -> str:
    if part[:2] == r"\Q":
        return re.escape(part[2:].removesuffix(r"\E"))
    return _property(part[2:].strip("{}").removeprefix("Is"), part[1] == "P") if part[:2] in (r"\p", r"\P") else part


@cache
def _property(name: str, negated: bool) -> str:
    """The ranges of the characters in a POSIX class or Unicode category."""
    flags = bytearray(sys.maxunicode + 1)
    if name in _POSIX:
        for character in _POSIX[name]:
            flags[ord(character)] = 1
    elif _CATEGORY.fullmatch(name):
        flags = bytearray(each.startswith(name) for each in map(unicodedata.category, map(chr, range(len(flags)))))
    else:
        raise ValueError(f"the class \\p{{{name}}} is not supported")
    runs = re.finditer(b"\0+" if negated else b"\1+", flags)
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in runs)
