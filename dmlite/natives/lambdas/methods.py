"""The Java methods that a lambda can call. Nothing outside these tables can be reached.

Each is listed with its overloads, a letter for each parameter: S a String, C a char, I an int, D any number, A an
array and O anything. An instance method's first parameter is its receiver.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.lambdas import java, patterns, words
from dmlite.natives.lambdas.java import Char, text
from dmlite.runtime import scalars
from dmlite.runtime.text import formatted

Method: TypeAlias = tuple[str, Callable[..., Any]]

_ACCEPTED = {"S": (str,), "C": (Char,), "I": (int, Char), "D": java.NUMBERS, "A": (tuple,), "O": tuple(java.TYPE_NAMES)}
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))


def call(name: str, method: Method, arguments: Sequence[Any]) -> Any:
    overloads, function = method
    for letters in overloads.split(" "):
        if len(letters) == len(arguments) and all(
            type(argument) in _ACCEPTED[letter] for argument, letter in zip(arguments, letters, strict=True)
        ):
            return function(*arguments)
    raise DMLError(f"{name} does not apply to ({', '.join(java.TYPE_NAMES[type(each)] for each in arguments)})")


def _substring(string: str, start: int, stop: int | None = None) -> str:
    stop = len(string) if stop is None else stop
    if not 0 <= start <= stop <= len(string):
        raise DMLError(f"positions {start} to {stop} are outside a string of length {len(string)}")
    return string[start:stop]


def _replace(string: str, old: Any, new: Any) -> str:
    java.check_length(string.count(text(old)) * len(text(new)))
    return string.replace(text(old), text(new))


def _repeat(string: str, count: int) -> str:
    java.check_length(len(string) * count)
    return string * count


def _join(separator: str, *parts: Any) -> str:
    texts = [*map(text, parts[0] if type(parts[0]) is tuple else parts)]
    java.check_length(len(separator) * len(texts) + sum(map(len, texts)))
    return separator.join(texts)


def _compare(left: str, right: str) -> int:
    return next((ord(a) - ord(b) for a, b in zip(left, right, strict=False) if a != b), len(left) - len(right))


def _format(template: str, *values: Any) -> str:
    return formatted(template, tuple(value if type(value) in (int, float, bool) else text(value) for value in values))


def _parse_integer(value: Any) -> int:
    if type(value) is str and not (scalars.INTEGER_TEXT.fullmatch(value) and int(value) == java.wrapped(int(value))):
        raise DMLError(f"{value[:60]!r} is not an integer")
    return int(value)


def _character_code(string: str, position: int) -> int:
    return ord(_substring(string, position - 1, position)) if position <= len(string) else 0


def _recode_entry(cell: str) -> tuple[str, ...]:
    if "·" not in cell:
        raise DMLError("this is not a cell of the form token·code")
    return tuple(cell.rsplit("·", 1))


def _round(number: float) -> int:
    return java.truncated(number // 1 + (number % 1 >= 0.5) if math.isfinite(number) else number)


def _of_doubles(function: Callable[..., Any]) -> Callable[..., float]:
    """NumPy's functions give NaN and infinities where Java's do, and `math` would raise."""
    return lambda *numbers: float(function(*map(float, numbers)))


def _extreme(function: Callable[..., Any]) -> Callable[[float, float], float]:
    return lambda a, b: float(function(float(a), float(b))) if float in (type(a), type(b)) else int(function(+a, +b))


def _of_char(test: Callable[[str], bool]) -> Method:
    return "C", lambda char: test(chr(char))


INSTANCE: dict[str, Method] = {
    "length": ("S", len),
    "isEmpty": ("S", lambda string: not string),
    "isBlank": ("S", lambda string: not string.strip()),
    "toLowerCase": ("S", str.lower),
    "toUpperCase": ("S", str.upper),
    "trim": ("S", lambda string: string.strip(_CONTROLS_AND_SPACE)),
    "strip": ("S", str.strip),
    "stripLeading": ("S", str.lstrip),
    "stripTrailing": ("S", str.rstrip),
    "charAt": ("SI", lambda string, at: Char(ord(_substring(string, at, at + 1)))),
    "codePointAt": ("SI", lambda string, at: ord(_substring(string, at, at + 1))),
    "substring": ("SI SII", _substring),
    "concat": ("SS", lambda left, right: java.binary("+", left, right)),
    "repeat": ("SI", _repeat),
    "contains": ("SS", str.__contains__),
    "startsWith": ("SS SSI", lambda string, start, at=0: at >= 0 and string.startswith(start, at)),
    "endsWith": ("SS", str.endswith),
    "indexOf": ("SS SC SSI SCI", lambda string, part, at=0: string.find(text(part), max(0, at))),
    "lastIndexOf": ("SS SC", lambda string, part: string.rfind(text(part))),
    "equals": ("SO DO", lambda left, right: type(left) is type(right) and left == right),
    "equalsIgnoreCase": ("SS", lambda left, right: left.lower() == right.lower()),
    "compareTo": ("SS", _compare),
    "compareToIgnoreCase": ("SS", lambda left, right: _compare(left.lower(), right.lower())),
    "replace": ("SSS SCC", _replace),
    "replaceAll": ("SSS", patterns.substitute),
    "replaceFirst": ("SSS", lambda string, pattern, replacement: patterns.substitute(string, pattern, replacement, 1)),
    "matches": ("SS", lambda string, pattern: patterns.compiled(pattern).fullmatch(string) is not None),
    "split": ("SS SSI", patterns.split),
    "toCharArray": ("S", lambda string: tuple(Char(ord(letter)) for letter in string)),
    "hashCode": ("S D", java.hash_code),
    "toString": ("O", text),
    "intValue": ("D", lambda number: java.cast("int", number)),
    "longValue": ("D", java.truncated),
    "doubleValue": ("D", float),
}

STATIC: dict[str, Method] = {
    **{f"{owner}.toString": ("O", text) for owner in ("Integer", "Long", "Double", "Boolean", "Character")},
    **dict.fromkeys(("Integer.parseInt", "Integer.valueOf", "Long.parseLong", "Long.valueOf"), ("S I", _parse_integer)),
    **dict.fromkeys(("Double.parseDouble", "Double.valueOf", "Float.parseFloat"), ("S D", scalars.to_double)),
    **dict.fromkeys(("Boolean.parseBoolean", "Boolean.valueOf"), ("O", lambda value: text(value).lower() == "true")),
    "String.valueOf": ("O", text),
    "String.join": ("SA SSS SSSS SSSSS", _join),
    "String.format": ("S SO SOO SOOO SOOOO", _format),
    "Double.isNaN": ("D", math.isnan),
    "Double.isInfinite": ("D", math.isinf),
    "Character.isDigit": _of_char(str.isdecimal),
    "Character.isLetter": _of_char(str.isalpha),
    "Character.isLetterOrDigit": _of_char(str.isalnum),
    "Character.isUpperCase": _of_char(str.isupper),
    "Character.isLowerCase": _of_char(str.islower),
    "Character.isWhitespace": _of_char(str.isspace),
    "Character.toUpperCase": ("C", lambda char: Char(ord(chr(char).upper()[0]))),
    "Character.toLowerCase": ("C", lambda char: Char(ord(chr(char).lower()[0]))),
    **{
        f"Math.{name}": ("D", _of_doubles(getattr(np, name)))
        for name in (
            "sqrt",
            "cbrt",
            "exp",
            "log",
            "log10",
            "log1p",
            "floor",
            "ceil",
            "rint",
            "sin",
            "cos",
            "tan",
            "tanh",
        )
    },
    **{f"Math.a{name}": ("D", _of_doubles(getattr(np, f"arc{name}"))) for name in ("sin", "cos", "tan")},
    "Math.signum": ("D", _of_doubles(np.sign)),
    "Math.pow": ("DD", _of_doubles(np.power)),
    "Math.abs": ("D", lambda number: java.unary("+", abs(number))),
    "Math.round": ("D", _round),
    "Math.max": ("DD", _extreme(np.maximum)),
    "Math.min": ("DD", _extreme(np.minimum)),
    "UtilFunctions.splitRecodeEntry": ("S", _recode_entry),
    "UtilFunctions.getAsciiAtIdx": ("SI", _character_code),
    "UtilFunctions.jaccardSim": ("SS", words.jaccard),
    "UtilFunctions.getWordErrorRate": ("SS", words.word_error_rate),
    "PorterStemmer.stem": ("S", words.stem),
}

CONSTANTS: dict[str, Any] = {
    "true": True,
    "false": False,
    "null": None,
    "Math.PI": math.pi,
    "Math.E": math.e,
    "Integer.MAX_VALUE": 2**31 - 1,
    "Integer.MIN_VALUE": -(2**31),
    "Double.NaN": math.nan,
    "Double.POSITIVE_INFINITY": math.inf,
    "Double.NEGATIVE_INFINITY": -math.inf,
}
