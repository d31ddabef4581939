"""SystemDS's flags, in the terms of `dmlite run`."""

from __future__ import annotations

from dmlite.errors import StaticError

# Flags that take one value, with what stands before it here. None drops it.
_WITH_VALUE = {"-f": "", "-s": "--script=", "-seed": "--seed=", "-exec": None, "-config": None}
# Flags whose values, if they have any, mean nothing here.
_SWITCHES = {"-stats": ["--stats"], "-explain": ["--explain"], "-help": ["--help"]}
_IGNORED = ("-debug", "-gpu", "-lineage", "-mem", "-ngrams", "-ooc", "-oocStats", "-fedStats", "-sparseIntermediate")
_SERVERS = ("-w", "-python", "-fedMonitoring")
_FLAGS = {"-args", "-nvargs", *_WITH_VALUE, *_SWITCHES, *_IGNORED, *_SERVERS}


def translated(words: list[str]) -> tuple[list[str], list[str]]:
    """The words for `dmlite run`, and the values after -args, which may start with a minus as options do."""
    groups: list[list[str]] = [[""]]
    for word in words:
        if word in _FLAGS or word.startswith("--"):
            groups.append([])
        groups[-1].append(word)

    file: list[str] = []
    ours: list[str] = []
    positional: list[str] = []
    for flag, *values in groups:
        if flag in _SERVERS:
            raise StaticError(f"{flag} starts one of SystemDS's servers, which dmlite does not have")
        if flag == "-args":
            positional += values
        elif flag in ("", "-nvargs"):
            ours += values
        elif flag in _WITH_VALUE:
            if not values:
                raise StaticError(f"{flag} needs a value after it")
            if (prefix := _WITH_VALUE[flag]) is not None:
                (ours if prefix else file).append(prefix + values[0])
            ours += values[1:]
        elif flag in _FLAGS:
            # Their own values are plain words, such as a count or a level.
            ours += _SWITCHES.get(flag, []) + [each for each in values if each[:1] == "-" or {"=", "."} & set(each)]
        else:
            ours += [flag, *values]
    return file + ours, positional
