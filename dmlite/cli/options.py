"""From the words of a command line to options. The runtime is not imported up front, so that --help is quick."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from dmlite import __version__
from dmlite.cli import systemds
from dmlite.errors import StaticError, suggestion

_OVERVIEW = """\
usage: dmlite COMMAND ...

Run DML, the matrix language of Apache SystemDS, with no Java.

commands:
  run FILE [NAME=VALUE ...]    run a script, or the function that a file defines
  call NAME [NAME=VALUE ...]   run a builtin on files, and print its results
  check PATH ...               report errors and warnings in files and folders; run nothing
  doc [NAME]                   show a builtin's signature and help, or list them all
  -f FILE ...                  run a script, with SystemDS's own flags

examples:
  dmlite run train.dml X=features.csv reg=0.1
  dmlite call lm X=houses.csv:-price y=houses.csv:price icpt=1 --output B=model.csv
  dmlite doc tune

`dmlite COMMAND --help` lists a command's options, and `dmlite --version` gives the version.
Exit status: 0; 1 for an error while running; 2 for one found before running; 130 after Ctrl-C."""

_VALUES = """\
A function's parameter takes its VALUE by its type:
  matrix, frame   a file; FILE:A,B is those columns of it, and FILE:-A,B the others
  string          plain text
  any other       a DML expression, in single quotes for the shell: 'params=list("reg")'"""

_COMMANDS = {
    "run": (
        "FILE [NAME=VALUE ...] [-args VALUE ...] [options]",
        "Run a script. It reads NAME=VALUE as $NAME, and the values after -args as $1, $2 and so on.\n"
        "If the file only defines functions, call one, with NAME=VALUE for its parameters, and print the results.",
    ),
    "call": ("NAME [NAME=VALUE ...] [options]", "Call a builtin and print its results. `dmlite doc` lists them."),
    "check": ("PATH ... [options]", "Report every error and warning in these files and folders, without running."),
    "doc": ("[NAME] [options]", "Show the help of a builtin or of a file's functions, or list all builtins."),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise StaticError(f"{message.removeprefix('argument ')}\nusage: {self.usage}; --help says more")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """`command` and its options, with its other words in `words`. Help and the version end in SystemExit."""
    command, *words = argv or ["--help"]
    if command == "help":
        command, words = (words[0], ["--help"]) if words else ("--help", [])
    if command in ("-h", "--help", "-help", "--version", "-version", "-V"):
        print(_OVERVIEW if "h" in command else f"dmlite {__version__}")
        raise SystemExit(0 if argv else 2)
    if command.startswith("-") and {"-f", "-s"} & set(argv):
        command, words = "run", list(argv)
    if command not in _COMMANDS:
        raise StaticError(_not_a_command(command))

    positional: list[str] = []
    if command == "run":
        words, positional = systemds.translated(words)
    parser = _parser(command)
    options, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        parser.error(_not_an_option(unknown[0], parser, command))
    options.command, options.positional = command, positional
    if command in ("run", "call"):
        options.target = "" if options.script is not None or not options.words else options.words.pop(0)
        if options.script is None and (not options.target or _is_only_a_pair(options.target)):
            parser.error(f"{command} needs {'a file' if command == 'run' else 'the name of a builtin'} first")
        options.named = _named(options.words)
    elif command == "check" and not options.words:
        parser.error("check needs a file or a folder")
    return options


def _parser(command: str) -> _Parser:
    usage, description = _COMMANDS[command]
    runs = command in ("run", "call")
    parser = _Parser(
        f"dmlite {command}",
        f"dmlite {command} {usage}",
        description,
        _VALUES if runs else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    parser.set_defaults(script=None)
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("--lib", metavar="DIR", type=_folder, action="append", default=[], help="look here first for library functions")
    if command == "doc":
        add("--markdown", action="store_true", help="print the whole reference as a page")
    if command == "run":
        add("--call", metavar="NAME", help="call this one of the file's functions")
        add("--script", metavar="TEXT", help="run this text instead of a file")
    if runs:
        add(
            "--output",
            metavar="NAME=PATH",
            type=_output,
            action="append",
            default=[],
            help="write a variable or result, in the format of the path's extension",
        )
        add("--workers", metavar="N", type=_count, help="cores to use (default: all); 1 is serial")
        add("--scheduler", metavar="ADDRESS", help="run parfor on this dask.distributed cluster")
        add("--memory", metavar="SIZE", type=_size, help="the budget for data and caches, such as 2GB")
        add("--seed", metavar="N", type=_whole, help="make every unseeded random call repeatable")
        add("--stats", action="store_true", help="show the time taken by each DML function and line")
        add("--explain", action="store_true", help="show the generated Python before running")
    return parser


def _not_a_command(word: str) -> str:
    if word.endswith(".dml") or os.path.isfile(word):
        return f"the command is missing; to run that file: dmlite run {word}"
    if word.startswith("-"):
        return f"a command comes before {word}: one of {', '.join(_COMMANDS)}"
    hint = suggestion(word, _COMMANDS) or f"; if it is a builtin: dmlite call {word}"
    return f"'{word}' is not among the commands ({', '.join(_COMMANDS)}){hint}"


def _not_an_option(word: str, parser: _Parser, command: str) -> str:
    flag = word.partition("=")[0]
    hint = suggestion(flag, re.findall(r"(?m)^  (--\w+)", parser.format_help()))
    if not hint and command in ("run", "call"):
        name = flag.lstrip("-")
        hint = f"; an argument is written {name}=VALUE" if name.isidentifier() else ""
    return f"{command} has no option {flag}{hint}"


def _is_only_a_pair(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier() and not os.path.exists(word)


def _named(words: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for word in words:
        name, equals, text = word.partition("=")
        name = name.strip().removeprefix("$")
        if not equals or not re.fullmatch(r"[\w.]+", name):
            raise StaticError(
                f"'{word}' is not NAME=VALUE; leave no space around the =, put an argument that holds spaces in "
                "quotes, and list a script's unnamed values after -args"
            )
        if name in named:
            raise StaticError(f"'{name}' is given twice")
        named[name] = text
    return named


def _folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder; give the one that holds each function as NAME.dml")
    return Path(text)


def _output(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=PATH, as in B=model.csv")
    return name, path


def _whole(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _count(text: str) -> int:
    if (count := _whole(text)) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1; leave it out to use all cores")
    return count


def _size(text: str) -> int:
    from dmlite.runtime.preferences import size_in_bytes

    if (size := size_in_bytes(text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size, such as 2GB, 512MiB or a number of bytes")
    return size
