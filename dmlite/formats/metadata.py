"""The .mtd file beside a data file: JSON whose keys are the arguments of `read`."""

from __future__ import annotations

import json
import os
from typing import Any

from dmlite.errors import DMLError, suggestion
from dmlite.formats import lax_json
from dmlite.formats.options import AUTHOR, Options, normalized
from dmlite.formats.storage import read_text
from dmlite.runtime.scalars import to_boolean, to_double, to_integer

_MAX_BYTES = 1 << 26
_REMARKS = ("author", "created", "description", "privacy", "fine_grained_privacy")


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return str(value)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, value)) if isinstance(value, list) else (_text(value),)


def _number(value: Any) -> float:
    return to_double(_text(value))


def _whole(value: Any) -> int:
    if _number(value) % 1:
        raise TypeError
    return to_integer(_text(value))


def _flag(value: Any) -> bool:
    return to_boolean(_text(value))


_KEYS: dict[str, Any] = {
    **dict.fromkeys(("data_type", "value_type", "format", "sep", "indSep", "encoding", "decimal"), _text),
    **dict.fromkeys(("rows", "cols", "nnz", "rows_in_block", "cols_in_block", "skip"), _whole),
    **dict.fromkeys(("header", "fill", "sparse", "rowNames"), _flag),
    "default": _number,
    "naStrings": _texts,
    "schema": lambda value: ",".join(_texts(value)),
}


def described(options: Options) -> Options:
    """The call's options together with those in the file's .mtd, if it has one."""
    path = options.path + ".mtd"
    if not os.path.exists(path):
        return options
    try:
        stated = _load(path)
    except DMLError as error:
        raise DMLError(f"in {path}: {error.cause}") from None
    merged: dict[str, Any] = {"author": stated.author}
    if {options.data_type, stated.data_type} == {"matrix", "frame"}:
        # One table can be read as either. The zeros that a matrix leaves out are zeros in a frame too.
        stated = stated._replace(data_type=None, sparse=stated.sparse or stated.nnz is not None or None)
    for key in _KEYS:
        ours, theirs = getattr(options, key), getattr(stated, key)
        if ours is None:
            merged[key] = theirs
        elif theirs is not None and _comparable(key, ours) != _comparable(key, theirs):
            raise DMLError(f"the call says {key}={json.dumps(ours)}, but {path} says {json.dumps(theirs)}")
    return options._replace(**merged)


def _comparable(key: str, value: Any) -> object:
    if key == "schema":
        return Options("", schema=value).column_types(value.strip().rstrip(",").count(",") + 1)
    return repr(value)


def _load(path: str) -> Options:
    content = lax_json.parse(read_text(path, None, _MAX_BYTES), "it")
    if not isinstance(content, dict):
        raise DMLError('expected a JSON object, such as {"format": "csv", "header": true}')
    stated = {}
    for key, value in content.items():
        if key not in _KEYS and key not in _REMARKS:
            raise DMLError(f"'{key}' is not an argument of read{suggestion(key, _KEYS)}")
        if key in _KEYS and not (type(value) is lax_json.Bare and value == "null"):
            try:
                stated[key] = _KEYS[key](value)
            except (DMLError, TypeError, ValueError):
                shown = value if type(value) is lax_json.Bare else json.dumps(value)
                raise DMLError(f"'{key}' cannot be {shown[:60]}") from None
    return normalized(Options(path, author=str(content.get("author") or ""), **stated))


def encoded(facts: dict[str, Any]) -> bytes:
    """The content of a .mtd file. It has no date, so that equal values give equal files."""
    known = {key: value for key, value in facts.items() if value is not None}
    return json.dumps({**known, "author": AUTHOR}, indent=4).encode() + b"\n"
