"""`dmlite doc`: the help of one builtin, the list of all, and the reference page."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

from dmlite.check.help import WIDTH, help_text, summary
from dmlite.check.loader import Callee, Loader
from dmlite.check.modules import Module
from dmlite.cli.scripts import library, source_of
from dmlite.errors import DMLError, StaticError
from dmlite.natives import all_natives
from dmlite.resources import BUILTINS

_INTRODUCTION = """\
# Builtins

Every function that a script can call without defining it. `dmlite doc NAME` prints one entry, and
`dmlite doc --markdown > docs/builtins.md` generates this page.

In a signature, `Matrix|Frame` takes either and `Unknown` takes anything. A parameter in `[]` may be left out, and
`...` stands for any number of further arguments.

`ifdef`, `exists` and `source` belong to [the language](language.md)."""


class _Family(NamedTuple):
    title: str
    about: str
    members: dict[str, Callee]


def execute(options: Namespace) -> int:
    loader = library(options.lib)
    if options.words:
        print("\n\n\n".join(help_text(callee) for word in options.words for callee in _named(loader, word)))
    else:
        print("\n\n".join(_reference(loader) if options.markdown else _listing(loader)))
    return 0


def _named(loader: Loader, word: str) -> list[Callee]:
    """A builtin, or all the functions of a file."""
    if word.endswith(".dml"):
        if functions := Module(source_of(word), word, None).functions:
            return list(functions.values())
        raise StaticError(f"{word} defines no function")
    try:
        return [loader.resolve(loader.main, None, word)]
    except DMLError as error:
        raise StaticError(error.cause, error.stack) from None


def _families(loader: Loader) -> list[_Family]:
    """dmlite's library, and then its natives by the module that registers them."""
    found = ((file.stem, loader.library(file.stem)) for file in BUILTINS.glob("*.dml"))
    about = "Searches, models and utilities, written in DML."
    families = {"library": _Family("Library", about, {name: callee for name, callee in found if callee})}
    for native in sorted(all_natives().values(), key=lambda each: each.family):
        if native.family not in families:
            about = (sys.modules[f"dmlite.natives.{native.family}"].__doc__ or "").strip()
            families[native.family] = _Family(native.family.replace("_", " ").capitalize(), about, {})
        families[native.family].members[native.name] = native
    return [
        family._replace(members={name: family.members[name] for name in sorted(family.members, key=str.swapcase)})
        for family in families.values()
    ]


def _listing(loader: Loader) -> Iterator[str]:
    listed = set(all_natives())
    for family in _families(loader):
        listed.update(family.members)
        entries = (
            f"  {name:22} " + textwrap.shorten(summary(each), WIDTH - 25, placeholder=" ...")
            for name, each in family.members.items()
        )
        yield "\n".join([family.title, *entries])
    if others := [name for name in loader.library_names() if name not in listed]:
        names = textwrap.fill(", ".join(others), WIDTH, initial_indent="  ", subsequent_indent="  ")
        yield f"From {'--lib or ' * bool(loader.lib)}SystemDS's library\n{names}"
    yield "`dmlite doc NAME` shows one in full."


def _reference(loader: Loader) -> Iterator[str]:
    families = _families(loader)
    yield _INTRODUCTION
    table = ["| Family | Functions |", "| --- | --- |"]
    for title, _, members in families:
        table.append(f"| [{title}](#{title.lower().replace(' ', '-')}) | `{'` `'.join(members)}` |")
    yield "\n".join(table)
    for family in families:
        yield f"## {family.title}\n\n{family.about}"
        for name, callee in family.members.items():
            yield f"### {name}\n\n```text\n{help_text(callee)}\n```"
