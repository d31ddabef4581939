"""Lists whose names and entries are known only while the script runs."""

from __future__ import annotations

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import about
from dmlite.natives.registry import native
from dmlite.runtime.casts import refuse
from dmlite.runtime.indexing import region
from dmlite.runtime.lists import List
from dmlite.runtime.values import Kind, Value, is_scalar


@native("listEntry")
def list_entry(x: List, position: int | str) -> Value:
    """The entry at this position or of this name, whatever its type. x[position] gives it inside a list of one."""
    try:
        if type(position) is str:
            return x.entries[x.position(position)]
        if type(position) is int and 0 < position <= len(x.entries):
            return x.entries[position - 1]
        return x.entries[region(x, position, None)[0].start]
    except DMLError as error:
        raise about("'position' of listEntry", error) from None


@native("listNames")
def list_names(x: List) -> List:
    """The names of a list's entries, as a list of strings. It is empty if they have none."""
    return List(list(x.names or ()))


@native("hasEntry")
def has_entry(x: List, name: str) -> bool:
    """Whether the list has an entry of this name."""
    return name in (x.names or ())


@native("namedList")
def named_list(names: List, values: List) -> List:
    """A list of the values under these names, which are distinct strings."""
    if len(names) != len(values):
        raise DMLError(f"namedList was given {plural(len(names), 'name')} for {plural(len(values), 'value')}")
    seen = set()
    for name in names.entries:
        if type(name) is not str:
            raise DMLError(refuse(name, Kind.STRING, "each entry in 'names' of namedList").cause)
        if name in seen:
            raise DMLError(f"in 'names' of namedList, the name '{name}' is given twice")
        seen.add(name)
    return List(values.entries.copy(), names.entries.copy() or None)


@native("mergeLists")
def merge_lists(first: List, *others: List) -> List:
    """The entries of named lists in one. A name that recurs keeps its first place and takes its last value."""
    merged: dict[str, Value] = {}
    for each in (first, *others):
        merged.update(by_name(each, "each list given to mergeLists"))
    return List(list(merged.values()), list(merged) or None)


@native("distinctEntries")
def distinct_entries(x: List) -> List:
    """The list without repeats, in the order of first appearance. Entries are scalars or lists of them.

    Values of different types, such as 1 and 1.0, are distinct.
    """
    firsts: dict[object, int] = {}
    for position, entry in enumerate(x.entries):
        firsts.setdefault(_identity(entry), position)
    kept = firsts.values()
    return List([x.entries[at] for at in kept], x.names and [x.names[at] for at in kept])


def by_name(x: List, what: str) -> dict[str, Value]:
    if x.entries and not (x.names and all(x.names)):
        raise DMLError(f"{what} must have a name for every entry, as in list(a=1, b=2)")
    return dict(zip(x.names or (), x.entries, strict=True))


def _identity(value: Value) -> object:
    if type(value) is List:
        return (*(value.names or ()), *map(_identity, value.entries))
    if not is_scalar(value):
        raise DMLError(refuse(value, Kind.SCALAR | Kind.LIST, "each entry given to distinctEntries").cause)
    return type(value), value if value == value else None
