"""From NAME=VALUE on the command line to the value of a function's parameter."""

from __future__ import annotations

import os
import re
import shlex

from dmlite import formats
from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Source, StaticError
from dmlite.formats.storage import near_file
from dmlite.runtime.calls import Parameter
from dmlite.runtime.pipeline import settle
from dmlite.runtime.scalars import DOUBLE_TEXT, from_text
from dmlite.runtime.values import Kind, Value, describe, kind_of

_TABLE = Kind.MATRIX | Kind.FRAME
_PLACEHOLDERS = {Kind.STRING: "TEXT", Kind.BOOLEAN: "TRUE|FALSE", Kind.INTEGER: "N", Kind.LIST: "'list(...)'"}


def placeholder(kind: Kind) -> str:
    """What stands for a value of this kind in a usage line."""
    return "FILE" if kind.only(_TABLE) else _PLACEHOLDERS.get(kind, "NUMBER" if kind.only(Kind.NUMBER) else "VALUE")


def argument_value(parameter: Parameter, text: str, recipe: Recipe) -> Value:
    """Raises a StaticError, since the function has not begun."""
    try:
        return _checked(parameter, _value(parameter, text, recipe))
    except DMLError as error:
        cause = error.cause if error.stack else f"{parameter.name}={text}: {error.cause}"
        raise StaticError(cause, error.stack) from None


def _value(parameter: Parameter, text: str, recipe: Recipe) -> Value:
    kind = parameter.kind
    if kind.only(Kind.STRING):
        return text
    if not text.strip():
        raise DMLError("the value is missing; leave no space after the =")
    if kind & Kind.SCALAR and (DOUBLE_TEXT.fullmatch(text) or text in ("TRUE", "FALSE")):
        return from_text(text)
    path, columns = _path_and_columns(text)
    if Kind.LIST in kind and columns is None and os.path.isdir(path):
        return formats.read(formats.Options(path))
    if kind & _TABLE and os.path.exists(path):
        return _table(path, columns, kind)
    if "(" not in text and kind.only(_TABLE):
        is_number = DOUBLE_TEXT.fullmatch(text)
        hint = f"; as.matrix({text}) would be a 1x1 matrix" if is_number else near_file(path, ".csv")
        if text.removeprefix("-").isidentifier() and "did you mean" not in hint:
            hint += f"; a column of a table is written FILE:{text}"
        raise DMLError(f"there is no file {path}{hint}")
    if Kind.STRING in kind and not re.search(r"[(\"']", text):
        return text
    return _expression(parameter, text, recipe)


def _path_and_columns(text: str) -> tuple[str, str | None]:
    """Either may hold a colon, so the split is where it leaves a file that exists."""
    text = os.path.expanduser(text)
    if os.path.exists(text) or ":" not in text:
        return text, None
    colons = [at for at, character in enumerate(text) if character == ":"]
    at = next((at for at in colons if os.path.exists(text[:at])), colons[-1])
    return text[:at], text[at + 1 :]


def _table(path: str, columns: str | None, kind: Kind) -> Value:
    """A matrix if the parameter takes one and the file holds one."""
    if Kind.MATRIX not in kind:
        return _columns(path, columns, as_frame=True)
    try:
        return _columns(path, columns, as_frame=False)
    except DMLError as error:
        if Kind.FRAME in kind:
            return _columns(path, columns, as_frame=True)
        # The reader's cure is an argument of read(), which a command does not have.
        what, text_found, _ = error.cause.partition("is not a number")
        cure = "; a matrix holds only numbers, so leave that column out, or encode it in a script with transformencode"
        raise DMLError(what + text_found + cure) if text_found else error from None


def _columns(path: str, columns: str | None, as_frame: bool) -> Value:
    """`columns` is NAME or A,B,..., with a minus in front for all but those."""
    if columns is None or "," not in columns:
        return formats.read_table(path, as_frame, columns)
    frame = formats.read_table(path, True)
    whole, others = columns.removeprefix("-") in frame.names, columns.startswith("-")
    names = [columns[others:]] if whole else columns[others:].split(",")
    try:
        chosen = [formats.Options(path, columns=name).chosen(frame.names)[0] for name in names]
    except DMLError as error:
        raise DMLError(f"cannot read {path}: {error.cause}") from None
    frame = frame.take([at for at in range(frame.shape[1]) if at not in chosen] if others else chosen, 1)
    return frame if as_frame else frame.to_matrix()


def _expression(parameter: Parameter, text: str, recipe: Recipe) -> Value:
    # NAME=VALUE is DML as it stands, so an error quotes what was typed.
    name = parameter.name
    source = Source(f"<argument {name}>", f"{name}={text}")
    try:
        program = Program(recipe._replace(source=source, kept=(name,)))
        if len(program.main.script.body) != 1:
            raise DMLError("that is not one DML expression")
        program.check()
    except StaticError as error:
        error.cause = _with_cure(error.cause, parameter, text)
        raise
    return settle(program.run()[name])


def _with_cure(cause: str, parameter: Parameter, text: str) -> str:
    """Most mistakes here are a list in another language's form, or quotes that the shell has removed."""
    name, bare = parameter.name, re.fullmatch(r"there is no variable '(\w+)'(; to pass.*|; did you.*)?", cause)
    if parameter.kind is Kind.LIST and "(" not in text:
        entries = (each.strip(" \"'") for each in text.strip("[]{}").split(","))
        quoted = (f'"{each}"' if each.isidentifier() and each not in ("TRUE", "FALSE") else each for each in entries)
        if re.fullmatch(r"[][\w\s,.\"'-]+", text):
            cure = shlex.quote(f"{name}=list({', '.join(quoted)})")
            return f"'{name}' is a list, so it is written {cure}"
        return f"'{name}' is a list, so it is written '{name}=list(a, b)', or '{name}=list(NAME=a, NAME=b)'"
    if bare and not parameter.kind.only(Kind.SCALAR):
        cure = shlex.quote(f"{name}=" + re.sub(rf"\b{bare[1]}\b(?!\s*=)", f'"{bare[1]}"', text))
        return f"there is no variable '{bare[1]}'; text needs double quotes, and the shell single ones: {cure}"
    if bare:
        return f"'{name}' must be {'TRUE or FALSE' if parameter.kind is Kind.BOOLEAN else parameter.kind.phrase}"
    return cause


def _checked(parameter: Parameter, value: Value) -> Value:
    kind, found = parameter.kind, kind_of(value)
    if kind is Kind.INTEGER and found is Kind.DOUBLE and value % 1 != 0:
        raise DMLError(f"'{parameter.name}' must be a whole number")
    if found in kind or (found in Kind.SCALAR and kind & Kind.SCALAR):
        return value
    hint = "; put it in list(...)" if kind is Kind.LIST else ""
    raise DMLError(f"'{parameter.name}' must be {kind.phrase}, but it is {describe(value)}{hint}")
