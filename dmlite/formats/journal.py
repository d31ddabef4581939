"""A search's journal: a header and then a line for each trial, all JSON. docs/journal.md describes it.

The file only grows, by whole lines that are each appended in one write, so runs can share it without a lock. A line
that a crash has cut is not valid JSON, and is passed over.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from dmlite.errors import DMLError
from dmlite.runtime.values import Scalar

VERSION = 1

Setting: TypeAlias = Mapping[str, Scalar]
Scores: TypeAlias = tuple[float, ...]

_FORMAT = "dmlite journal"
_OPENING = f'{{"format": "{_FORMAT}"'.encode()
_SCORES = ("loss", "lossSd", "seconds")
_CURE = "give another path, or delete the file to start again"


def key(setting: Setting, code: str) -> str:
    """What makes two trials the same."""
    return json.dumps([setting, code], sort_keys=True)


def resume(path: str, subject: Setting, seed: int | None, fresh_seed: int) -> tuple[int, dict[str, Scores]]:
    """The journal's seed and its successful trials by key. It is begun if need be, and refused if it is another's."""
    with _explained(path):
        if next(_entries(path), None) is None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            own_seed = fresh_seed if seed is None else seed
            _append(path, {"format": _FORMAT, "version": VERSION, "seed": own_seed, "subject": subject})
        # Another run may have begun it in the meantime. The first header is the one that counts.
        entries = _entries(path)
        header = next(entries, {})
        _check(path, header, subject, seed)
        return header["seed"], {
            key(entry["setting"], entry.get("code", "")): tuple(entry[name] for name in _SCORES)
            for entry in entries
            if _is_success(entry)
        }


def record(path: str, setting: Setting, code: str, scores: Scores, status: str) -> None:
    entry = {"setting": setting, **dict(zip(_SCORES, scores, strict=True)), "status": status}
    with _explained(path):
        _append(path, entry | {"code": code} if code else entry)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise DMLError(f"cannot use the journal '{path}': {getattr(error, 'strerror', None) or error}") from None


def _append(path: str, entry: Mapping[str, Any]) -> None:
    line = json.dumps(entry).encode() + b"\n"
    with open(path, "a+b", buffering=0) as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                line = b"\n" + line
        if file.write(line) != len(line):
            raise OSError("a line was written only in part; is the disk full?")


def _entries(path: str) -> Iterator[dict[str, Any]]:
    """The whole lines. A file that does not begin as a journal does is refused, so that nothing is added to it."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        # The first line may itself have been cut, but it is never blank.
        opening = file.readline(len(_OPENING))
        if opening == b"\n" or not _OPENING.startswith(opening.removesuffix(b"\n")):
            raise DMLError(f"'{path}' exists and is not a journal; give another path")
        file.seek(0)
        for line in file:
            with suppress(ValueError, RecursionError):
                if type(entry := json.loads(line)) is dict:
                    yield entry


def _check(path: str, header: Mapping[str, Any], subject: Setting, seed: int | None) -> None:
    version, theirs = header.get("version"), header.get("subject")
    if type(version) is int and version > VERSION:
        raise DMLError(f"the journal '{path}' has format version {version}, which needs a later release of dmlite")
    if version != VERSION or type(theirs) is not dict or type(header.get("seed")) is not int:
        raise DMLError(f"the first line of the journal '{path}' is damaged; {_CURE}")
    if seed not in (None, header["seed"]):
        raise DMLError(f"the journal '{path}' is of a search with the seed {header['seed']}, not {seed}; {_CURE}")
    if others := [name for name in {**subject, **theirs} if subject.get(name) != theirs.get(name)]:
        raise DMLError(f"the journal '{path}' is of a search with other {' and '.join(others)}; {_CURE}")


def _is_success(entry: Mapping[str, Any]) -> bool:
    setting = entry.get("setting")
    return (
        entry.get("status") == "ok"
        and type(setting) is dict
        and all(isinstance(value, int | float | str) for value in (*setting.values(), entry.get("code", "")))
        and all(type(entry.get(name)) is float for name in _SCORES)
        and entry["loss"] == entry["loss"]
    )
