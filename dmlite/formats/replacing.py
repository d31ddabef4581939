"""Replacing a file and its .mtd together.

Both are written in a hidden folder beside the target. Once they are whole and on disk, one rename marks the folder as
ready, and then they are moved into place. Whoever next reads or writes the path finishes moves that a kill cut short,
so the pair is always the old one or the new one.
"""

from __future__ import annotations

import os
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dmlite.errors import DMLError


def replace(path: str, write: Callable[[str], bytes | None]) -> None:
    """`write(temporary_path)` makes the file or folder, and returns the content of its .mtd, or None for none."""
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    for each in (target, path + ".mtd"):
        if os.path.exists(each) and not os.access(each, os.W_OK):
            raise DMLError(f"{os.path.basename(each)} is read-only")
    if os.path.isdir(path + ".mtd"):
        raise DMLError(f"{path}.mtd is a folder")
    with _locked(_staging(target)) as staging:
        try:
            _finish(staging, path, target)
            data, metadata = os.path.join(staging, "data"), os.path.join(staging, "metadata")
            content = write(data)
            with open(metadata, "wb") as file:
                file.write(content or b"")
            for new, old in ((data, target), (metadata, path + ".mtd")):
                _flush(new)
                if os.path.exists(old) and os.path.isdir(old) == os.path.isdir(new):
                    shutil.copymode(old, new)
            os.rename(metadata, os.path.join(staging, "ready"))
        finally:
            _finish(staging, path, target)


def finish_interrupted(path: str) -> None:
    target = os.path.realpath(path)
    if os.path.exists(os.path.join(_staging(target), "ready")):
        with _locked(_staging(target)) as staging:
            _finish(staging, path, target)


def _staging(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{name[:50]}.{zlib.crc32(os.fsencode(name)):08x}.writing")


def _finish(staging: str, path: str, target: str) -> None:
    """Move what is ready into place, and discard the rest. It is safe to repeat after any step."""
    data, ready, old = (os.path.join(staging, name) for name in ("data", "ready", "old"))
    if os.path.exists(ready):
        for folder, name in map(os.path.split, (target, path + ".mtd")):
            # Hadoop would check the new content against the checksum that it kept of the old.
            with suppress(OSError):
                os.remove(os.path.join(folder, f".{name}.crc"))
        if os.path.exists(data):
            try:
                # A folder can neither replace nor be replaced in one step.
                if os.path.exists(target) and (os.path.isdir(target) or os.path.isdir(data)):
                    os.rename(target, old)
                os.replace(data, target)
            except OSError:
                if os.path.exists(old):
                    os.rename(old, target)
                os.remove(ready)
                _discard(staging)
                raise
        if os.path.getsize(ready):
            shutil.move(ready, path + ".mtd")
        else:
            with suppress(FileNotFoundError):
                os.remove(path + ".mtd")
            os.remove(ready)
    _discard(staging)


def _discard(staging: str) -> None:
    for entry in list(os.scandir(staging)):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry)
        elif entry.name != "lock":
            os.remove(entry)


def _flush(path: str) -> None:
    """Some file systems report a full disk only now."""
    if os.path.isdir(path):
        for name in os.listdir(path):
            _flush(os.path.join(path, name))
    else:
        with open(path, "r+b") as file:
            os.fsync(file)


@contextmanager
def _locked(staging: str) -> Iterator[str]:
    """The folder, for one thread or process at a time. The system frees the lock of one that dies."""
    name = os.path.join(staging, "lock")
    while True:
        with suppress(FileExistsError):
            os.mkdir(staging, 0o700)
        try:
            found = os.lstat(staging)
            if not stat.S_ISDIR(found.st_mode) or _planted(staging, found):
                raise DMLError(f"{staging} is in the way, and belongs to someone else")
            lock = open(name, "ab")  # noqa: SIM115
        except FileNotFoundError:
            continue
        with lock:
            if sys.platform != "win32":
                import fcntl

                # Some network file systems have no locks.
                with suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                current = os.path.samestat(os.fstat(lock.fileno()), os.stat(name))
            except FileNotFoundError:
                current = False
            if not current:
                continue
            try:
                yield staging
                return
            finally:
                if sys.platform == "win32":
                    lock.close()
                with suppress(OSError):
                    os.remove(name)
                    os.rmdir(staging)


def _planted(staging: str, found: os.stat_result) -> bool:
    """Whether another user made it, in a folder like the temporary one where users cannot touch each other's files."""
    shared = os.stat(os.path.dirname(staging)).st_mode & stat.S_ISVTX
    return sys.platform != "win32" and bool(shared) and found.st_uid != os.geteuid()
