"""The keywords that `run`, `load` and `lib` share, checked and put in the runtime's terms."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from dmlite.api.incoming import Incoming
from dmlite.check.loader import read_script
from dmlite.errors import DMLError, Source
from dmlite.runtime.context import Settings
from dmlite.runtime.preferences import size_in_bytes
from dmlite.runtime.values import Kind, Scalar

PathName: TypeAlias = str | os.PathLike[str]
Folders: TypeAlias = PathName | Iterable[PathName]
Arguments: TypeAlias = Mapping[str, Any] | Sequence[Any] | None


def source_of(script: PathName) -> Source:
    if isinstance(script, os.PathLike):
        return Source(os.fspath(script), read_script(Path(script)))
    if not isinstance(script, str):
        raise DMLError(f"a script is DML source in a str, or a Path, but this is {python_type(script)}")
    if script.lower().endswith(".dml") and "\n" not in script and "#" not in script:
        raise DMLError(f"a str is DML source; for a file, pass pathlib.Path({script!r})")
    return Source("<dml>", script)


def changed(settings: Settings, workers: Any, client: Any, seed: Any, memory: Any) -> Settings:
    """The settings with each option that is not None."""
    if workers is not None:
        if not isinstance(workers, Integral) or int(workers) < 1:
            raise DMLError(f"workers must be a whole number from 1, or None for every core, but it is {workers!r}")
        settings = settings._replace(workers=int(workers))
    if client is not None:
        if not isinstance(client, str) and not hasattr(client, "submit"):
            raise DMLError(f"client must be a dask.distributed Client or an address, but it is {python_type(client)}")
        settings = settings._replace(cluster=client)
    if seed is not None:
        if not isinstance(seed, Integral):
            raise DMLError(f"seed must be a whole number, but it is {seed!r}")
        settings = settings._replace(seed=int(seed))
    if memory is not None:
        if (size := size_in_bytes(memory)) is None:
            raise DMLError(f"memory must be a number of bytes or a size such as '2GB', but it is {memory!r}")
        settings = settings._replace(memory=size)
    return settings


def folders_of(lib: Folders) -> tuple[Path, ...]:
    given = list(lib) if isinstance(lib, Iterable) and not isinstance(lib, str) else [lib]
    for folder in given:
        if not isinstance(folder, str | os.PathLike) or not Path(folder).is_dir():
            raise DMLError(f"lib must name folders, and {str(folder)!r} is not one")
    return tuple(Path(folder).absolute() for folder in given)


def arguments_of(args: Arguments) -> dict[str, Scalar]:
    """The values of `$name`, or of `$1`, `$2` and so on."""
    if isinstance(args, list | tuple):
        args = {str(position): value for position, value in enumerate(args, 1)}
    arguments = {}
    for key, value in mapping_of(args, "args").items():
        name = key.removeprefix("$")
        arguments[name] = Incoming().convert(value, Kind.SCALAR, f"the argument ${name}")
        if not isinstance(arguments[name], int | float | str):
            raise DMLError(f"the argument ${name} must be a number, a bool, a str or a Path; other values go in inputs")
    return arguments


def mapping_of(given: Any, option: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise DMLError(f"{option} must be a dict with names as its keys, but it is {python_type(given)}")
    return given


def check_name(name: str, option: str) -> None:
    if not (name.isidentifier() and name.isascii()):
        raise DMLError(f"{name!r} in {option} is not a DML name, which has only ASCII letters, digits and '_'")


def python_type(value: object) -> str:
    return "None" if value is None else f"a Python {type(value).__name__}"
