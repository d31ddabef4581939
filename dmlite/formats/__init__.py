"""Files: one module for each format, imported when a file needs it.

A format's module has some of `read_matrix`, `read_frame`, `write_matrix` and `write_frame`. A reader takes `Options`.
A writer takes the value, an open file and `Options`, and returns what the .mtd file should add about it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dmlite.errors import DMLError
from dmlite.formats.options import Options, normalized
from dmlite.runtime.values import Operand, Value

__all__ = ["Options", "read", "read_table", "write", "write_output"]


def read(options: Options) -> Value:
    from dmlite.formats.loading import load

    with failing_to("read", options.path) as path:
        return load(normalized(options._replace(path=path)))


def write(value: Operand, options: Options) -> None:
    from dmlite.formats.saving import save

    with failing_to("write", options.path) as path:
        save(value, normalized(options._replace(path=path)))


def read_table(path: str | os.PathLike[str], as_frame: bool, columns: str | None = None) -> Value:
    """A matrix or a frame from a file of either. `columns` is "NAME" for one column, or "-NAME" for the others."""
    from dmlite.formats.loading import load_table

    with failing_to("read", os.fspath(path)) as found:
        return load_table(Options(found, columns=columns), "frame" if as_frame else "matrix")


def write_output(value: Operand, path: str | os.PathLike[str]) -> None:
    """Write a value in the format of the path's extension, or else as CSV, with no .mtd file."""
    from dmlite.formats.saving import save

    with failing_to("write", os.fspath(path)) as found:
        save(value, Options(found), described=False)


@contextmanager
def failing_to(verb: str, path: str) -> Iterator[str]:
    """Gives the path in its plain form, and names it in any error."""
    if not path or "\0" in path:
        raise DMLError(f"cannot {verb} {path!r}: that is not the name of a file")
    plain = path.removeprefix("file://") if path.startswith("file:///") else path
    try:
        yield os.path.expanduser(plain.rstrip("/" + os.sep) or plain)
    except DMLError as error:
        raise DMLError(f"cannot {verb} {path}: {error.cause}") from None
    except OSError as error:
        raise DMLError(f"cannot {verb} {path}: {(error.strerror or str(error)).lower()}") from error
    except UnicodeError:
        raise DMLError(f"cannot {verb} {path!r}: its name or its text is not valid Unicode") from None
