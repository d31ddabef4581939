"""DML's frames: tables whose columns have names and types."""

from __future__ import annotations

from dmlite.runtime.values import Kind, Matrix, Scalar, Shape, Value


class Frame:
    kind = Kind.FRAME
    shape: Shape

    def cell(self, row: int, column: int) -> Scalar:
        raise NotImplementedError

    def slice(self, rows: slice, columns: slice) -> Frame:
        raise NotImplementedError

    def copy(self) -> Frame:
        raise NotImplementedError

    def assign(self, rows: slice, columns: slice, value: Value) -> None:
        raise NotImplementedError

    def compare(self, symbol: str, other: Value) -> Frame:
        raise NotImplementedError

    def to_matrix(self) -> Matrix:
        raise NotImplementedError

    def to_text(self, rows: int, columns: int, decimal: int, sep: str, linesep: str) -> str:
        raise NotImplementedError
