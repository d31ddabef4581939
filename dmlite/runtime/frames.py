"""DML's frames: tables whose columns have names and types."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.columns import FLOAT_TYPES, Cell, Column, cell_text, number_in
from dmlite.runtime.matrices import check_dense, dense
from dmlite.runtime.threads import in_parallel
from dmlite.runtime.values import Dense, Kind, Matrix, Scalar, Shape, Value, is_scalar, scalar_text, shape_text

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

# What a column costs besides its cells, allowing for the copies that work on it makes.
_COLUMN_BYTES = 1024
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Frame:
    """Frames share their columns, so `assign` copies a column before it first writes to it."""

    kind = Kind.FRAME

    def __init__(self, columns: Sequence[Column], names: Sequence[str] | None = None, rows: int = 0) -> None:
        """Without `names`, columns go by their position, even once sliced. `rows` matters only with no columns."""
        self._columns = list(columns)
        # The columns that nothing else can see.
        self._private: set[int] = set()
        self._names = None if names is None else list(names)
        self.shape: Shape = (len(columns[0]) if columns else rows, len(columns))

    @staticmethod
    def numbered(columns: Sequence[Column], rows: int = 0) -> Frame:
        """A frame whose columns are named C1, C2 and so on, and keep those names when sliced."""
        return Frame(columns, default_names(len(columns)), rows)

    @staticmethod
    def from_matrix(matrix: Matrix, names: Sequence[str] | None = None) -> Frame:
        check_frame(matrix.shape)
        columns = [Column("FP64", values) for values in dense(matrix).T.copy()]
        return Frame(columns, names or default_names(len(columns)), matrix.shape[0])

    @staticmethod
    def from_scalars(cells: Sequence[Cell]) -> Frame:
        """One column, typed by its values."""
        return Frame.numbered([Column.of(cells)])

    @staticmethod
    def from_row(texts: Sequence[Cell]) -> Frame:
        """One row of STRING columns."""
        return Frame.numbered([Column.of([text], "STRING") for text in texts], rows=1)

    @staticmethod
    def of(value: Value) -> Frame:
        """A frame, matrix or scalar as a frame."""
        if type(value) is Frame:
            return value
        return Frame.from_scalars([value]) if is_scalar(value) else Frame.from_matrix(value)

    @staticmethod
    def from_arrow(table: pa.Table) -> Frame:
        from dmlite.runtime.arrow import from_arrow

        names = table.column_names
        columns = [in_column(name, from_arrow, array) for name, array in zip(names, table.columns, strict=True)]
        return Frame(columns, names, table.num_rows)

    @staticmethod
    def bind(frames: Sequence[Frame], axis: int) -> Frame:
        """One below another for axis 0, side by side for axis 1."""
        first = frames[0]
        for frame in frames:
            if frame.shape[1 - axis] != first.shape[1 - axis]:
                name, sides = ("rbind", "columns") if axis == 0 else ("cbind", "rows")
                shapes = f"{shape_text(first.shape)} and {shape_text(frame.shape)}"
                raise DMLError(f"{name} needs frames with the same number of {sides}, but they are {shapes}")
        if axis == 0:
            columns = [Column.joined(parts) for parts in zip(*[frame._columns for frame in frames], strict=True)]
            return Frame(columns, first._names, sum(frame.shape[0] for frame in frames))
        columns = [column for frame in frames for column in frame.columns]
        if all(frame._names is None for frame in frames):
            return Frame(columns, rows=first.shape[0])
        names = [name for frame in frames for name in frame.names]
        if len(set(names)) < len(names):
            names = [f"C{at}" if name[:1] == "C" and name[1:].isdecimal() else name for at, name in enumerate(names, 1)]
        return Frame(columns, names, first.shape[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self.columns, self._names, self.shape[0])

    @property
    def columns(self) -> list[Column]:
        """The columns, which the caller may keep but not change."""
        self._private.clear()
        return self._columns.copy()

    @property
    def names(self) -> list[str]:
        return self._names or default_names(self.shape[1])

    @property
    def has_names(self) -> bool:
        """Whether any name is other than C1, C2 and so on."""
        return self.names != default_names(self.shape[1])

    @property
    def schema(self) -> list[str]:
        return [column.type for column in self._columns]

    def with_columns(self, columns: Sequence[Column]) -> Frame:
        """A frame with the same names."""
        return Frame(columns, self._names, self.shape[0])

    def each_column(self, work: Callable[[int, Column], T]) -> list[T]:
        """`work(position, column)` for each column, on all cores if that pays. An error names its column."""
        columns, names = self.columns, self.names

        def one(position: int) -> T:
            return in_column(names[position], work, position, columns[position])

        positions = range(len(columns))
        return in_parallel(one, positions) if self.shape[0] >= limits.BLOCK_CELLS else [*map(one, positions)]

    def cast(self, schema: Sequence[str]) -> Frame:
        """The frame with these types, one for each column."""
        return self.with_columns(self.each_column(lambda position, column: column.cast(schema[position])))

    def cell(self, row: int, column: int) -> Scalar:
        """A missing cell is 'null' in text, and otherwise NaN."""
        cell = self._columns[column].cell(row)
        return cell if cell is not None else "null" if self._columns[column].is_text else math.nan

    def slice(self, rows: builtins.slice, columns: builtins.slice) -> Frame:
        parts = []
        for position in range(self.shape[1])[columns]:
            part = self._columns[position].take(rows)
            parts.append(part.copy() if position in self._private else part)
        return Frame(parts, self._names and self._names[columns], len(range(self.shape[0])[rows]))

    def take(self, indices: Dense, axis: int) -> Frame:
        """The rows (axis 0) or columns at these positions, counted from 0."""
        indices = np.asarray(indices, np.intp)
        if axis == 0:
            return Frame([column.take(indices) for column in self._columns], self._names, len(indices))
        columns = self.columns
        return Frame(
            [columns[at] for at in indices], self._names and [self._names[at] for at in indices], self.shape[0]
        )

    def copy(self) -> Frame:
        return self.with_columns(self.columns)

    def assign(self, rows: builtins.slice, columns: builtins.slice, value: Value) -> None:
        """Change cells in place. A column whose type cannot hold a new value takes a wider type."""
        sources = Frame.of(value).columns
        for offset, position in enumerate(range(self.shape[1])[columns]):
            column = self._columns[position]
            if position not in self._private:
                column = column.copy()
            source = sources[offset % len(sources)]
            if type(value) is bool and column.is_text:
                source = Column.of([scalar_text(value)])
            self._columns[position] = column.put(rows, source)
            self._private.add(position)

    def non_empty(self, axis: int) -> Dense:
        """For each row (axis 0) or column, whether a cell is other than null, blank or zero. NaN is not empty."""
        filled = np.array([_filled(column) for column in self._columns], bool).reshape(self.shape[::-1])
        return np.logical_or.reduce(filled, axis)

    def replace(self, pattern: Scalar, replacement: Scalar) -> Frame:
        """Replace whole cells. The pattern NaN also stands for missing cells."""
        source = Column.of([replacement])

        def replaced(_: int, column: Column) -> Column:
            found = _matches(column, pattern)
            return column.copy().put(found, source) if found.any() else column

        return self.with_columns(self.each_column(replaced))

    def compare(self, symbol: str, other: Value) -> Frame:
        """Cell by cell, with a scalar or with a frame or matrix of the same shape."""
        if not is_scalar(other) and other.shape != self.shape:
            shapes = f"{shape_text(self.shape)} and {shape_text(other.shape)}"
            raise DMLError(f"'{symbol}' needs frames of the same shape, but they are {shapes}")
        others = Frame.of(other).columns
        flags = self.each_column(lambda position, column: _compare(symbol, column, others[position % len(others)]))
        return Frame.numbered([Column("BOOLEAN", each) for each in flags], rows=self.shape[0])

    def to_matrix(self) -> Matrix:
        check_dense(self.shape)
        transposed = np.empty(self.shape[::-1])
        self.each_column(lambda position, column: np.copyto(transposed[position], column.numbers()))
        return transposed.T

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        from dmlite.runtime.arrow import to_arrow

        return pa.Table.from_arrays([to_arrow(column) for column in self.columns], names=self.names)

    def to_text(self, rows: int, columns: int, decimal: int, sep: str, linesep: str) -> str:
        """At most so many rows and columns, under the shape, the names and the types."""
        from dmlite.runtime.text import fixed

        def text(cell: Cell) -> str:
            return "null" if cell is None else fixed(cell, decimal) if type(cell) is float else scalar_text(cell)

        def texts(column: Column) -> Iterable[str]:
            return map(text, column.texts() if column.type == "FP32" else column.cells())

        shown = self.slice(slice(0, rows if rows >= 0 else None), slice(0, columns if columns >= 0 else None))
        lines = [
            f"# FRAME: nrow = {self.shape[0]}, ncol = {self.shape[1]}",
            "#" + "".join(sep + name for name in shown.names),
            "#" + "".join(sep + name for name in shown.schema),
            *map(sep.join, zip(*map(texts, shown.columns), strict=True)),
        ]
        return linesep.join(lines) + linesep


def check_frame(shape: Shape) -> None:
    """Refuse, before making it, a frame that the machine cannot hold."""
    if min(shape) < 0:
        raise DMLError(f"a frame cannot be {shape_text(shape)}")
    size = (8 * shape[0] + _COLUMN_BYTES) * max(1, shape[1])
    if size > limits.machine_memory():
        sizes = f"{limits.size_text(size)}, and this machine has {limits.size_text(limits.machine_memory())}"
        raise DMLError(f"a {shape_text(shape)} frame needs {sizes}")


def default_names(count: int) -> list[str]:
    return [f"C{position + 1}" for position in range(count)]


def in_column(name: str, work: Callable[..., T], *arguments: Any) -> T:
    """`work(*arguments)`, with the column named in any error."""
    try:
        return work(*arguments)
    except DMLError as error:
        raise DMLError(f"in column '{name}', {error.cause}") from None


def _filled(column: Column) -> Dense:
    if column.is_text:
        return column.map(lambda text: text not in ("", "0"), "BOOLEAN").values
    return column.values != 0


def _matches(column: Column, pattern: Scalar) -> Dense:
    if column.is_text:
        text = cell_text(pattern)
        found = column.map(lambda cell: cell == text, "BOOLEAN").values
        return found | column.missing() if text == "NaN" else found
    number = (number_in(pattern) if pattern.strip() else None) if isinstance(pattern, str) else pattern
    if number != number:
        return column.missing()
    if number is None or (type(number) is bool) != (column.type == "BOOLEAN"):
        return np.zeros(len(column), bool)
    return (column.values == number) & ~column.missing()


def _compare(symbol: str, left: Column, right: Column) -> Dense:
    """Two missing cells are equal, but for NaN; a missing cell has no order. Text beside numbers is parsed."""
    holds = _COMPARISONS[symbol]
    if left.is_text != right.is_text:
        left, right = (side.map(number_in, "FP64") if side.is_text else side for side in (left, right))
    absent = left.missing(), right.missing()
    if left.is_text:
        result = holds(np.where(absent[0], "", left.values), np.where(absent[1], "", right.values))
    else:
        result = holds(left.values, right.values)
    same = absent[0] & absent[1] & (left.type not in FLOAT_TYPES and right.type not in FLOAT_TYPES)
    return np.where(absent[0] | absent[1], same if symbol == "==" else ~same if symbol == "!=" else False, result)
