"""What a call and a .mtd file state about a file."""

from __future__ import annotations

from typing import NamedTuple

from dmlite.errors import DMLError, plural, suggestion
from dmlite.runtime.columns import type_named
from dmlite.runtime.values import Shape

AUTHOR = "dmlite"
BLOCK_SIDE = 1000
DATA_TYPES = ("matrix", "frame", "scalar", "list")
FORMATS = ("csv", "text", "mm", "libsvm", "binary", "parquet", "npy")
# These are read out of order, which gzip does not allow.
SEEKING_FORMATS = ("binary", "parquet", "npy")

_VALUE_TYPES = {"double": "double", "int": "int", "boolean": "boolean", "string": "string", "unknown": None}
_VALUE_TYPES |= {"fp64": "double", "fp32": "double", "integer": "int", "int64": "int", "int32": "int"}


class Options(NamedTuple):
    """The arguments of `read` and `write` under their DML names. None means that nobody has said."""

    path: str
    data_type: str | None = None
    value_type: str | None = None
    format: str | None = None
    rows: int | None = None
    cols: int | None = None
    nnz: int | None = None
    rows_in_block: int | None = None
    cols_in_block: int | None = None
    header: bool | None = None
    sep: str | None = None
    fill: bool | None = None
    default: float | None = None
    naStrings: tuple[str, ...] | None = None
    schema: str | None = None
    sparse: bool | None = None
    indSep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip: int | None = None
    rowNames: bool | None = None
    description: str | None = None
    # "NAME" for one column, or "-NAME" for the others.
    columns: str | None = None
    # Who wrote the .mtd file: "" if it does not say, and None if there is none.
    author: str | None = None

    @property
    def exact(self) -> bool:
        """Whether a program wrote the file and described it, so that nothing about it needs guessing."""
        return bool(self.author) and self.rows is not None and self.cols is not None

    @property
    def ours(self) -> bool:
        return self.author == AUTHOR

    def stated_shape(self) -> Shape:
        if self.rows is None or self.cols is None:
            raise DMLError("this format does not record its shape; pass rows= and cols=, or supply a .mtd file")
        return self.rows, self.cols

    def check_shape(self, shape: Shape, hint: str = "") -> None:
        """Refuse data of another shape than the stated one."""
        for key, stated, found, noun in (("rows", self.rows, shape[0], "row"), ("cols", self.cols, shape[1], "column")):
            if stated not in (None, found):
                who = "the call" if self.author is None else "the call or the .mtd file"
                raise DMLError(f"it has {plural(found, noun)}, but {who} says {key}={stated}{hint}")

    def column_types(self, width: int) -> list[str]:
        if self.schema is None or self.schema.strip() in ("", "*"):
            return ["STRING"] * width
        types = [type_named(word) for word in self.schema.strip().rstrip(",").split(",")]
        if len(types) != width:
            raise DMLError(f"it has {plural(width, 'column')}, but the schema has {plural(len(types), 'type')}")
        return types

    def chosen(self, names: list[str]) -> list[int]:
        """The positions of the wanted columns."""
        if self.columns is None:
            return list(range(len(names)))
        others = self.columns.startswith("-") and self.columns not in names
        name = self.columns[others:]
        if name not in names:
            hint = suggestion(name, names) or f"; its columns are {', '.join(names[:20])}{', ...' * (len(names) > 20)}"
            raise DMLError(f"it has no column '{name}'{hint}")
        if names.count(name) > 1:
            raise DMLError(f"it has {names.count(name)} columns named '{name}'")
        if others and len(names) == 1:
            raise DMLError(f"it has no other column than '{name}'")
        return [position for position, each in enumerate(names) if (each == name) != others]


def normalized(options: Options) -> Options:
    """The options checked, and spelled in one way. A negative size means that it is unknown."""
    if options.decimal not in (None, ".", ","):
        raise DMLError(f'\'decimal\' must be "." or ",", but it is {options.decimal!r}')
    if options.skip is not None and options.skip < 0:
        raise DMLError(f"'skip' counts lines, so it cannot be {options.skip}")
    value_type = _one_of("value_type", options.value_type, tuple(_VALUE_TYPES))
    return options._replace(
        data_type=_one_of("data_type", options.data_type, DATA_TYPES),
        value_type=value_type and _VALUE_TYPES[value_type],
        format=_one_of("format", options.format, FORMATS),
        rows=_size(options.rows),
        cols=_size(options.cols),
        nnz=_size(options.nnz),
        rows_in_block=_size(options.rows_in_block) or None,
        cols_in_block=_size(options.cols_in_block) or None,
        sep=_separator("sep", options.sep),
        indSep=_separator("indSep", options.indSep),
        naStrings=None if options.naStrings is None else tuple(sorted(set(options.naStrings))),
    )


def _size(size: int | None) -> int | None:
    return None if size is None or size < 0 else size


def _one_of(key: str, word: str | None, known: tuple[str, ...]) -> str | None:
    if word is not None and word.lower() not in known:
        hint = suggestion(word, known) or f"; it may be {', '.join(known)}"
        raise DMLError(f'{key}="{word}" is not supported{hint}')
    return word and word.lower()


def _separator(key: str, text: str | None) -> str | None:
    if text is None:
        return None
    text = text.replace("\\t", "\t")
    if not text or any(char.isalnum() or char in '".+-\r\n\0' for char in text):
        raise DMLError(f"'{key}' cannot be {text!r}: a separator must differ from numbers, words, quotes and line ends")
    return text.strip(" ") or " "
