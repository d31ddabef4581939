"""From a Python exception in compiled code to a DML error with its call stack."""

from __future__ import annotations

import os
import re
import traceback
from itertools import islice
from types import TracebackType

from dmlite.errors import ArgumentError, DMLError, Place
from dmlite.runtime import limits

# The global under which compiled code holds its `Source`, and the prefix of its variables' names.
SOURCE_GLOBAL = "__source__"
VARIABLE_PREFIX = "v_"

_PLACES_KEPT = 50


def located(error: Exception) -> DMLError:
    """The error in DML's terms, its stack extended by the DML frames that it has passed since the last such call."""
    if os.environ.get("DMLITE_TRACEBACK"):
        traceback.print_exception(error)
    frames = _dml_frames(error.__traceback__)
    if type(error) is ArgumentError:
        # A function checks its own arguments, on its first line, but the call is at fault.
        if frames and frames[0].tb_frame.f_code.co_firstlineno == frames[0].tb_lineno and len(frames) > 1:
            del frames[0]
        result = DMLError(error.cause, error.stack)
    elif isinstance(error, DMLError):
        result = error
    else:
        result = DMLError(_cause(error))
        result.__cause__ = error.with_traceback(None) if isinstance(error, RecursionError) else error
    del frames[_PLACES_KEPT:-_PLACES_KEPT]
    result.stack += map(_place, frames)
    return result.with_traceback(None)


def _dml_frames(entry: TracebackType | None) -> list[TracebackType]:
    frames = []
    while entry is not None:
        if SOURCE_GLOBAL in entry.tb_frame.f_globals:
            frames.append(entry)
        entry = entry.tb_next
    return frames[::-1]


def _place(entry: TracebackType) -> Place:
    code = entry.tb_frame.f_code
    line, _, column, _ = next(islice(code.co_positions(), entry.tb_lasti // 2, None))
    return entry.tb_frame.f_globals[SOURCE_GLOBAL].place(line or code.co_firstlineno, (column or 0) + 1, code.co_name)


def _cause(error: Exception) -> str:
    if isinstance(error, NameError) and (name := re.search(f"'{VARIABLE_PREFIX}(\\w+)'", str(error))):
        return f"the variable '{name[1]}' has no value here: no statement that sets it has run"
    if isinstance(error, RecursionError):
        return f"calls are nested too deeply (the limit is about {limits.MAX_PYTHON_FRAMES}); is the recursion endless?"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
