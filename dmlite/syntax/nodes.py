"""The syntax tree. Nodes compare by identity, so later stages can keep facts about them in dictionaries."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def _node(cls: type[T]) -> type[T]:
    return dataclass(eq=False, repr=False)(cls)


@_node
class Node:
    """Anything with a place in a file. Lines and columns count from 1."""

    line: int
    column: int


@_node
class Literal(Node):
    """A number, a string, TRUE or FALSE."""

    value: int | float | bool | str


@_node
class Variable(Node):
    """A name that is read or assigned."""

    name: str


@_node
class ScriptArgument(Node):
    """`$name`, or `ifdef($name, default)`."""

    name: str
    default: Expression | None = None


@_node
class Exists(Node):
    """`exists(x)` or `exists("x")`."""

    name: Expression


@_node
class Unary(Node):
    """`-x` or `!x`."""

    operator: str
    operand: Expression


@_node
class Binary(Node):
    """Two operands. Its place is the operator's."""

    operator: str
    left: Expression
    right: Expression


@_node
class Span(Node):
    """One subscript: a position, or `first:last`."""

    first: Expression
    last: Expression | None


@_node
class Index(Node):
    """`target[rows, columns]`, with None for a subscript that is left out."""

    target: Variable
    rows: Span | None
    columns: Span | None


@_node
class Argument(Node):
    """A value in a call, perhaps with a name."""

    name: str | None
    value: Expression


@_node
class Call(Node):
    """`name(...)` or `namespace::name(...)`."""

    namespace: str | None
    name: str
    arguments: list[Argument]


@_node
class Brackets(Node):
    """`[a, b]` as an argument, which is a list."""

    entries: list[Expression]


@_node
class Assignment(Node):
    """Targets that take a value's results in order; none for a bare call. For `x += y` the value is `x + y`."""

    targets: list[Variable | Index]
    value: Expression
    accumulates: bool = False


@_node
class If(Node):
    """A condition and two branches."""

    condition: Expression
    then: list[Statement]
    otherwise: list[Statement]


@_node
class While(Node):
    """A loop on a condition."""

    condition: Expression
    body: list[Statement]


@_node
class For(Node):
    """A for or parfor loop. `bounds` holds from, to and perhaps the step."""

    variable: Variable
    bounds: list[Expression]
    body: list[Statement]
    parallel: bool
    checked: bool


@_node
class Declaration(Node):
    """A parameter or a result, such as `Matrix[Double] X`."""

    type: str
    element: str | None
    name: str
    default: Expression | None


@_node
class Function(Node):
    """A function's definition."""

    name: str
    parameters: list[Declaration]
    results: list[Declaration]
    body: list[Statement]


@_node
class Import(Node):
    """`source(path) as namespace`, with the folder that `setwd` named before it."""

    path: str
    namespace: str
    folder: str = ""


@_node
class Script:
    """A whole file. `skipped` holds the places of stray dots."""

    imports: list[Import]
    functions: list[Function]
    body: list[Statement]
    skipped: list[Node]


Expression: TypeAlias = Literal | Variable | ScriptArgument | Exists | Unary | Binary | Index | Call | Brackets
Statement: TypeAlias = Assignment | If | While | For


def children(node: Node) -> list[Node]:
    """The nodes directly inside this one."""
    found: list[Node] = []
    for field in vars(node).values():
        if isinstance(field, Node):
            found.append(field)
        elif type(field) is list:
            found += field
    return found


def walk(*roots: Node) -> Iterator[Node]:
    """The roots and every node below them, parents first."""
    pending = list(roots)[::-1]
    while pending:
        yield (node := pending.pop())
        pending += children(node)[::-1]


def variable_of(target: Variable | Index) -> Variable:
    return target if isinstance(target, Variable) else target.target


def assigned_names(statements: list[Statement], by_index: bool = True) -> set[str]:
    names: set[str] = set()
    for node in walk(*statements):
        if isinstance(node, Assignment):
            names.update(variable_of(each).name for each in node.targets if by_index or isinstance(each, Variable))
        elif isinstance(node, For):
            names.add(node.variable.name)
    return names


def outline(node: Node) -> tuple[object, ...]:
    """What a node says, without where it stands: equal for equal code."""
    return tuple(
        (type(each).__name__, *[len(v) if type(v) is list else isinstance(v, Node) or v for v in _fields(each)])
        for each in walk(node)
    )


def _fields(node: Node) -> list[object]:
    return [value for name, value in vars(node).items() if name not in ("line", "column")]
