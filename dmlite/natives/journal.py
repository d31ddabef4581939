"""The record of a search's trials, from which it can resume."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.named_lists import by_name
from dmlite.natives.registry import native
from dmlite.runtime.calls import Scope
from dmlite.runtime.casts import refuse
from dmlite.runtime.context import Run, current
from dmlite.runtime.lists import List
from dmlite.runtime.parfor.driver import on_driver
from dmlite.runtime.values import Dense, Kind, Scalar, Value, is_scalar


@native("fingerprint")
def fingerprint(x: Value) -> str:
    """Hexadecimal digits that identify a value by its content, however it is stored.

    If x is itself a named list, the order of its entries does not count.
    """
    from dmlite.formats.fingerprints import digest

    if type(x) is List and x.names:
        pairs = sorted(zip(x.names, x.entries, strict=True), key=lambda pair: pair[0])
        x = List([entry for _, entry in pairs], [name for name, _ in pairs])
    return digest(x)


@native("codeFingerprint", pure=False)
def code_fingerprint(scope: Scope, x: Value) -> str:
    """A fingerprint of the functions that the strings in x name, and of all that they call. "" if they name none.

    x is a string or a list. Comments and layout do not count, and dmlite's own builtins count by name only.
    """
    known = current().run.resource(_code_by_name)
    codes = set()
    for name in _strings(x):
        if (scope, name) not in known:
            known[scope, name] = _code(scope, name)
        codes.add(known[scope, name])
    return fingerprint(List(sorted(codes - {""}))) if any(codes) else ""


@native("openJournal", pure=False)
def open_journal(path: str, subject: List, seed: int, settings: List, codes: List) -> tuple[Dense, int]:
    """[scores, seed]: begin a journal, or read what it holds about these settings, each a named list of scalars.

    `subject` is a named list of strings, and a journal that was begun with others is refused. So is one of another
    seed, unless `seed` is -1, which takes the journal's own. `codes` has a string for each setting, and only a trial
    recorded with that string counts. `scores` has a row for each setting: its loss, lossSd and seconds, or NaN if
    no trial of it has succeeded.
    """
    from dmlite.formats import journal

    if len(codes) != len(settings) or any(type(code) is not str for code in codes.entries):
        raise DMLError("'codes' of openJournal must have one string for each setting")
    checked = [_scalars(each, "each entry in 'settings' of openJournal") for each in settings.entries]
    keys = [*map(journal.key, checked, codes.entries)]
    stated, fresh_seed = None if seed == -1 else seed, current().next_seed() >> 32
    seed, recorded = on_driver(journal.resume, path, _scalars(subject, "'subject' of openJournal"), stated, fresh_seed)
    return np.array([recorded.get(key, (np.nan,) * 3) for key in keys], float).reshape(-1, 3), seed


@native("writeJournal", pure=False)
def write_journal(path: str, setting: List, code: str, loss: float, lossSd: float, seconds: float, status: str) -> None:
    """Add a trial to a journal that openJournal has begun, at once, from any iteration of a parfor."""
    from dmlite.formats import journal

    values = _scalars(setting, "'setting' of writeJournal")
    current().at_once(journal.record, path, values, code, (loss, lossSd, seconds), status)


def _scalars(values: Value, what: str) -> dict[str, Scalar]:
    if type(values) is not List:
        raise DMLError(refuse(values, Kind.LIST, what).cause)
    for value in values.entries:
        if not is_scalar(value):
            raise DMLError(refuse(value, Kind.SCALAR, f"each value in {what}").cause)
    return by_name(values, what)


def _code_by_name(_: Run) -> dict[tuple[Scope, str], str]:
    return {}


def _strings(value: Value) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is List:
        for entry in value.entries:
            yield from _strings(entry)


def _code(scope: Scope, name: str) -> str:
    try:
        function = scope.function(name)
    except (DMLError, OSError):
        return ""
    return function.fingerprint()
