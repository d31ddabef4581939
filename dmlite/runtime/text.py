"""Values as text: `toString`, and the formats that `print` takes."""

from __future__ import annotations

import re

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.deferred import AnyMatrix, Deferred
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import dense
from dmlite.runtime.pipeline import rows_of
from dmlite.runtime.values import Scalar, Value, describe, double_text, is_matrix, is_scalar, scalar_text

_SPECIFIER = r"%(?:([1-9]\d{0,3})\$)?([-+ 0,(#]*)(\d{1,4})?(?:\.(\d{1,3}))?(.?)"


def fixed(number: float, decimal: int) -> str:
    """With this many decimals, ties going to the even digit."""
    return f"{number:.{decimal}f}" if number - number == 0 else double_text(number)


def to_text(
    value: Value,
    rows: int = 100,
    columns: int = 100,
    decimal: int = 3,
    sep: str = " ",
    linesep: str = "\n",
    sparse: bool = False,
) -> str:
    if is_scalar(value):
        return scalar_text(value)
    if type(value) is Frame:
        return value.to_text(rows, columns, decimal, sep, linesep)
    if type(value) is List:
        openings = [
            f"{linesep}Matrix:{linesep}" if is_matrix(each) else linesep * (type(each) is Frame)
            for each in value.entries
        ]
        texts = (to_text(entry, rows, columns, decimal, sep, linesep, sparse) for entry in value.entries)
        entries = map(str.__add__, openings, texts)
        return f"List containing:{linesep}[{', '.join(entries)}]"
    if not is_matrix(value):
        return describe(value)
    corner = _corner(value, rows, columns)
    if sparse:
        down, across = corner.nonzero()
        cells = zip(down.tolist(), across.tolist(), corner[down, across].tolist() if len(down) else [], strict=True)
        return "".join(f"{i + 1}{sep}{j + 1}{sep}{fixed(cell, decimal)}{linesep}" for i, j, cell in cells)
    # Adding 0 turns a negative zero into the plain one.
    return "".join(sep.join([fixed(cell, decimal) for cell in row]) + linesep for row in (dense(corner) + 0).tolist())


def _corner(matrix: AnyMatrix, rows: int, columns: int) -> AnyMatrix:
    rows = min(rows, matrix.shape[0])
    if type(matrix) is Deferred:
        matrix = rows_of(matrix, 0, rows) if rows else np.empty((0, matrix.shape[1]))
    return matrix[:rows, :columns]


def formatted(template: str, arguments: tuple[Scalar, ...]) -> str:
    """Fill in a template as Java's formatter does."""
    if "%" not in template:
        # Java would drop the arguments, but print("loss", x) means to show them.
        return " ".join([template, *map(scalar_text, arguments)])
    following = iter(range(len(arguments) + 1))

    def fill(found: re.Match[str]) -> str:
        position, flags, width, precision, conversion = found.groups()
        if conversion in ("%", "n"):
            return "%" if conversion == "%" else "\n"
        index = int(position) - 1 if position else next(following)
        if index >= len(arguments):
            raise DMLError(f"print has no argument for '{found[0]}' in its format")
        text = _converted(arguments[index], conversion.lower(), flags, int(precision) if precision else None, found[0])
        text = text.upper() if conversion.isupper() else text
        if "0" in flags and text[-1:].isdigit():
            return text.zfill(int(width or 0))
        return text.ljust(int(width or 0)) if "-" in flags else text.rjust(int(width or 0))

    return re.sub(_SPECIFIER, fill, template, flags=re.DOTALL)


def _converted(value: Scalar, conversion: str, flags: str, precision: int | None, specifier: str) -> str:
    if conversion in ("s", "b"):
        shown = value if conversion == "s" or type(value) is bool else True
        return (scalar_text(shown).lower() if type(shown) is bool else scalar_text(shown))[:precision]
    if conversion not in ("d", "x", "o", "f", "e", "g"):
        raise DMLError(f"print does not know '{specifier}'; it knows %s %d %f %e %g %b %x %o %n and %%")
    whole = conversion in "dxo"
    if isinstance(value, str | bool) or (whole and value % 1 != 0):
        wanted = "a whole number" if whole else "a number"
        raise DMLError(f"in print's format, '{specifier}' needs {wanted}, but was given {describe(value)}")
    style = ("+" if "+" in flags else " " if " " in flags else "") + ("," if "," in flags and conversion != "x" else "")
    if whole:
        radix = {"x": "0x", "o": "0"}.get(conversion, "") if "#" in flags and value >= 0 else ""
        text = radix + format(int(value), style + conversion)
    elif value - value != 0:
        text = double_text(value)
    else:
        text = _decimals(float(value), style, conversion, 6 if precision is None else precision)
    return f"({text[1:]})" if "(" in flags and text.startswith("-") else text


def _decimals(number: float, style: str, conversion: str, precision: int) -> str:
    from decimal import ROUND_HALF_UP, Decimal, localcontext

    # Java rounds the shortest digits of a double, not its exact value.
    digits = Decimal(repr(number))
    with localcontext(rounding=ROUND_HALF_UP):
        if conversion == "g":
            precision = max(precision, 1) - 1
            exponent = Decimal(format(digits, f".{precision}e")).adjusted() if number else 0
            conversion, precision = ("f", precision - exponent) if -4 <= exponent <= precision else ("e", precision)
        text = format(digits if number else number, f"{style}.{precision}{conversion}")
    return re.sub(r"(e[-+])(\d)$", r"\g<1>0\2", text)
