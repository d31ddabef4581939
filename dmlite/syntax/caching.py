"""Keeping the parser's tables and the library's syntax trees on disk, since they are slow to make.

They are pickles, so only a folder that no one else can write will do. Without one, they are simply made each time.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from dmlite.resources import GRAMMAR

T = TypeVar("T")


def cache_file(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dmlite"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        if hasattr(os, "getuid") and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder / f"{name}-{sys.implementation.cache_tag}"
    return None


def save(file: Path, write: Callable[[Path], T]) -> T:
    """By renaming, so that the file is never seen half written."""
    partial = file.with_suffix(f".{os.urandom(8).hex()}")
    result = write(partial)
    with suppress(OSError):
        partial.replace(file)
    return result


def cached_tree(name: str, text: str, parse: Callable[[], T]) -> T:
    """There is one file for each name, which serves only for the same text and the same parser."""
    file = cache_file(f"tree-{sha256(os.fsencode(name)).hexdigest()[:16]}")
    if file is None:
        return parse()
    stamp = sha256(_parser_digest() + text.encode()).digest()
    with suppress(Exception):
        if (content := file.read_bytes()).startswith(stamp):
            return pickle.loads(content[len(stamp) :])
    tree = parse()
    with suppress(OSError, RecursionError):
        save(file, lambda partial: partial.write_bytes(stamp + pickle.dumps(tree)))
    return tree


@cache
def _parser_digest() -> bytes:
    makers = [GRAMMAR, *map(Path(__file__).with_name, ("builder.py", "nodes.py"))]
    return sha256(b"".join(each.read_bytes() for each in makers)).digest()
