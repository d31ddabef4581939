"""A parsed file and the functions that it defines."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from dmlite.errors import Place, Source, StaticError, suggestion
from dmlite.runtime.calls import Parameter, Signature
from dmlite.runtime.values import Kind, scalar_text
from dmlite.syntax import nodes
from dmlite.syntax.parser import parse

_VALUE_TYPES = {
    "int": Kind.INTEGER,
    "integer": Kind.INTEGER,
    "double": Kind.DOUBLE,
    "boolean": Kind.BOOLEAN,
    "string": Kind.STRING,
    "unknown": Kind.ANY,
}
_USUAL_SPELLINGS = "Integer, Double, Boolean, String, Matrix[Double], Frame[Unknown], List[Unknown] and Unknown"
_CONTAINERS = {"matrix": Kind.MATRIX, "frame": Kind.FRAME, "list": Kind.LIST, "scalar": Kind.SCALAR}


class Module:
    """One file. `key` identifies it on any worker, and `folder` is where files beside it are found."""

    def __init__(self, source: Source, key: str, folder: Any) -> None:
        self.source = source
        self.key = key
        self.folder = folder
        self.script = parse(source)
        self.namespaces: dict[str, Module] = {}
        self.functions: dict[str, Definition] = {}
        for node in self.script.functions:
            if node.name in self.functions:
                first = self.functions[node.name].node.line
                raise StaticError(f"the function '{node.name}' is already defined on line {first}", [self.place(node)])
            self.functions[node.name] = Definition(self, node)

    def place(self, node: nodes.Node, function: str = "") -> Place:
        return self.source.place(node.line, node.column, function)


class Definition:
    """A function written in DML."""

    def __init__(self, module: Module, node: nodes.Function) -> None:
        self.module = module
        self.node = node
        # Users call a library's m_lm as lm.
        prefixed = module.source.in_library and node.name[:2] in ("m_", "f_", "s_")
        self.name = node.name[2:] if prefixed else node.name

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self._parameters(self.node.parameters), self._parameters(self.node.results))

    def _parameters(self, declarations: list[nodes.Declaration]) -> tuple[Parameter, ...]:
        seen = set()
        for declaration in declarations:
            if declaration.name in seen:
                raise StaticError(f"'{declaration.name}' is declared twice", [self.module.place(declaration)])
            seen.add(declaration.name)
        return tuple(Parameter(each.name, self._kind(each), _default_text(each.default)) for each in declarations)

    def _kind(self, declaration: nodes.Declaration) -> Kind:
        outer, element = declaration.type.lower(), (declaration.element or "unknown").lower()
        if outer in _VALUE_TYPES and declaration.element is None:
            return _VALUE_TYPES[outer]
        if outer in _CONTAINERS and element in _VALUE_TYPES:
            return _CONTAINERS[outer] & _VALUE_TYPES[element] if outer == "scalar" else _CONTAINERS[outer]
        wrong = declaration.element if outer in _CONTAINERS and declaration.element else declaration.type
        known = [name.capitalize() for name in (*_VALUE_TYPES, *_CONTAINERS)]
        hint = suggestion(wrong, known) or f"; the types are {_USUAL_SPELLINGS}"
        raise StaticError(f"'{wrong}' is not a type here{hint}", [self.module.place(declaration)])


def _default_text(default: nodes.Expression | None) -> str | None:
    return None if default is None else expression_text(default)


def expression_text(node: nodes.Expression | nodes.Span | None) -> str:
    """An expression as it might be written."""
    match node:
        case nodes.Literal(value=value):
            return f'"{value}"' if isinstance(value, str) else scalar_text(value)
        case nodes.Variable(name=name):
            return name
        case nodes.ScriptArgument(name=name):
            return f"${name}"
        case nodes.Unary():
            return node.operator + _operand_text(node.operand)
        case nodes.Binary():
            return f"{_operand_text(node.left)} {node.operator} {_operand_text(node.right)}"
        case nodes.Span():
            return expression_text(node.first) + (f":{expression_text(node.last)}" if node.last else "")
        case nodes.Index():
            return f"{node.target.name}[{expression_text(node.rows)}, {expression_text(node.columns)}]"
        case nodes.Call():
            arguments = (
                (f"{each.name}=" if each.name else "") + expression_text(each.value) for each in node.arguments
            )
            return f"{node.namespace + '::' if node.namespace else ''}{node.name}({', '.join(arguments)})"
        case nodes.Brackets():
            return f"[{', '.join(map(expression_text, node.entries))}]"
        case nodes.Exists():
            return f"exists({expression_text(node.name)})"
    return ""


def _operand_text(node: nodes.Expression) -> str:
    return f"({expression_text(node)})" if isinstance(node, nodes.Binary) else expression_text(node)
