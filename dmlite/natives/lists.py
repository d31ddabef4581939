"""Making lists and taking them apart."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives._naming import about
from dmlite.natives.registry import native
from dmlite.runtime.indexing import index, region
from dmlite.runtime.lists import List
from dmlite.runtime.values import Value


@native("list")
def make_list(*entries: Value, **named: Value) -> List:
    """A list of the values, in the order written. Either all have names, or none."""
    if entries and named:
        raise DMLError("either all the entries given to list have names, or none")
    return List(list(named.values()), list(named)) if named else List(list(entries))


@native("as.list")
def as_list(x: List) -> List:
    """The list inside a list of one entry, such as l[2]. Any other list is itself."""
    return x.entries[0] if len(x) == 1 and type(x.entries[0]) is List else x


@native("remove")
def remove(x: List, position: int | str) -> tuple[List, List]:
    """[rest, taken]: the list without one entry, and that entry as a list of one."""
    try:
        place, _ = region(x, position, None)
    except DMLError as error:
        raise about("'position' of remove", error) from None
    rest = x.copy()
    del rest.entries[place]
    if rest.names is not None:
        del rest.names[place]
    return rest, index(x, position, None)
