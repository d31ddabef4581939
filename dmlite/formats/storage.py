"""Getting at a file's bytes: folders of parts, gzip and encodings."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from dmlite.errors import DMLError, suggestion
from dmlite.runtime import limits

BOM = b"\xef\xbb\xbf"
NOT_UTF8 = 'it is not UTF-8 text; pass its encoding, such as encoding="cp1252" or encoding="utf-16"'
# Comparing spellings is slow, and a folder may hold any number of files.
_MOST_COMPARED = 2000


def extension(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def is_compressed(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"


def check_exists(path: str) -> None:
    if os.path.isfile(path) or os.path.isdir(path):
        return
    if os.path.exists(path):
        raise DMLError("it is a pipe or a device; save the data in a file first")
    if re.match(r"\w\w+://", path):
        raise DMLError("only local files can be read")
    raise DMLError("there is no such file" + near_file(path, ".csv"))


def near_file(path: str, usual_extension: str) -> str:
    """A clause that offers a file of a similar name, or else says where the path was sought."""
    folder, name = os.path.split(path)
    if not os.path.isdir(folder or "."):
        return f", nor a folder {folder}"
    names = [each for each in os.listdir(folder or ".") if not each.endswith(".mtd")]
    extended = name + usual_extension
    near = f"; did you mean '{extended}'?" if extended in names else suggestion(name, names[:_MOST_COMPARED])
    return near.replace("'", "'" + os.path.join(folder, ""), 1) or ("" if os.path.isabs(path) else f" in {os.getcwd()}")


def parts(path: str) -> list[str]:
    """The file itself, or the data files in a folder, in the order of their names."""
    if not os.path.isdir(path):
        return [path]
    names = sorted(name for name in os.listdir(path) if name[0] not in "_." and not name.endswith(".mtd"))
    found = [os.path.join(path, name) for name in names]
    if not found:
        raise DMLError("it is a folder with no data files")
    for part in found:
        if not os.path.isfile(part):
            raise DMLError(f"it is a folder, and {part} is not a file of data")
    return found


@contextmanager
def in_part(path: str, part: str) -> Iterator[None]:
    """Name the part in an error, if the data has parts."""
    try:
        yield
    except DMLError as error:
        raise error if part == path else DMLError(f"in {os.path.basename(part)}, {error.cause}") from None


@contextmanager
def opened(path: str, encoding: str | None = None) -> Iterator[IO[bytes]]:
    """The file's content, decompressed, and as UTF-8 if it has another encoding."""
    if encoding is not None:
        yield io.BytesIO(read_text(path, encoding).encode(errors="replace"))
    elif not is_compressed(path):
        with open(path, "rb") as file:
            yield file
    else:
        import gzip
        import zlib

        try:
            with gzip.open(path) as unpacked:
                yield cast("IO[bytes]", unpacked)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise DMLError("the gzip file is damaged or cut short") from None


def read_text(path: str, encoding: str | None, limit: int | None = None) -> str:
    limit = limit or limits.machine_memory() // 8
    content = bytearray()
    with opened(path) as file:
        while more := file.read(1 << 20):
            content += more
            if len(content) > limit:
                raise DMLError(f"it holds over {limits.size_text(limit)} of text, too much to read in one piece")
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise DMLError(f'encoding="{encoding}" is not the name of an encoding') from None
    except UnicodeError:
        raise DMLError(f'it is not text in encoding="{encoding}"' if encoding else NOT_UTF8) from None


def check_claim(size: int, what: str) -> None:
    """Refuse to spend most of the machine's memory on the word of a header."""
    if size > limits.machine_memory() // 2:
        raise DMLError(
            f"{what} needs {limits.size_text(size)}, and this machine has {limits.size_text(limits.machine_memory())}"
        )
