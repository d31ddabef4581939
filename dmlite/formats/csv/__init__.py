"""CSV: `layout` finds out how a file was saved, `reading` reads it, and `writing` writes one that needs no guess."""

from __future__ import annotations

from typing import Any

from dmlite.formats.csv.reading import read_frame, read_matrix

__all__ = ["read_frame", "read_matrix"]


def __getattr__(name: str) -> Any:
    """Only writing needs pyarrow's kernels, which take longer to import than a small file takes to read."""
    if name not in ("write_frame", "write_matrix"):
        raise AttributeError(name)
    from dmlite.formats.csv import writing

    return getattr(writing, name)
