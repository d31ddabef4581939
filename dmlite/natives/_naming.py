"""Saying which argument an error is about, when it comes from code that cannot know.

Builtins that run in tight loops call `about` in an `except` clause, which costs nothing until it is reached.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dmlite.errors import DMLError


def about(what: str, error: DMLError) -> DMLError:
    """`what` is a phrase such as "'schema' of frame"."""
    return DMLError(f"{what}: {error.cause}", error.stack)


@contextmanager
def naming(what: str) -> Iterator[None]:
    try:
        yield
    except DMLError as error:
        raise about(what, error) from None
