"""What a function says of itself: its DML signature, and its docstring or the comment above it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

from dmlite.check.loader import Callee, Variants
from dmlite.check.modules import Definition
from dmlite.natives.registry import Native, dml_name
from dmlite.runtime.calls import Parameter
from dmlite.runtime.values import Kind

WIDTH = 120

_TYPE_NAMES = {
    Kind.ANY: "Unknown",
    Kind.MATRIX: "Matrix",
    Kind.FRAME: "Frame",
    Kind.LIST: "List",
    Kind.SCALAR: "Scalar",
    Kind.DOUBLE: "Double",
    Kind.INTEGER: "Integer",
    Kind.BOOLEAN: "Boolean",
    Kind.STRING: "String",
}
_LICENCE = r"(?i)\blicen[sc]ed (to|under)\b|SPDX-License-Identifier|^\s*copyright\b"


def help_text(callee: Callee) -> str:
    """The signature, and under it the description."""
    return "\n\n".join(filter(None, [signature_text(callee), description(callee)]))


def summary(callee: Callee) -> str:
    """The description's first sentence, on one line."""
    paragraph = " ".join(description(callee).split("\n\n")[0].split())
    return re.split(r"(?<=[.!?]) (?=[A-Z`])", paragraph, maxsplit=1)[0]


def description(callee: Callee) -> str:
    if isinstance(callee, Variants):
        return "\n\n".join(dict.fromkeys(filter(None, map(description, callee.by_prefix.values()))))
    if isinstance(callee, Native):
        refusal = callee.unsupported and f"Not supported: {callee.unsupported}."
        aliases = ", ".join(callee.names[1:])
        return "\n\n".join(filter(None, [refusal or callee.help, aliases and f"Other names: {aliases}."]))
    return _header(callee) if isinstance(callee, Definition) else ""


def signature_text(callee: Callee) -> str:
    """Such as `lm(Matrix X, Matrix y, Integer icpt=0) -> Matrix B`. An optional parameter with no default is in []."""
    if isinstance(callee, Variants):
        return "\n".join(map(signature_text, callee.by_prefix.values()))
    signature = callee.signature
    parameters = [parameter_text(each) for each in signature.parameters]
    for each in callee.python_parameters if isinstance(callee, Native) else ():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            parameters.append(f"{dml_name(each)}..." if each.kind is each.VAR_POSITIONAL else "NAME=VALUE...")
    results = [parameter_text(each) for each in signature.results]
    returned = f" -> [{_listed(results)}]" if len(results) > 1 else f" -> {_listed(results)}" if results else ""
    text = f"{signature.name}({_listed(parameters)}){returned}"
    lines = textwrap.wrap(text, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace("\0", " ")


def _listed(texts: Iterable[str]) -> str:
    """Joined so that lines break only between them."""
    return ", ".join(text.replace(" ", "\0") for text in texts)


def parameter_text(parameter: Parameter) -> str:
    text = f"{type_text(parameter.kind)} {parameter.name}".rstrip()
    return text if parameter.default is None else f"{text}={parameter.default}" if parameter.default else f"[{text}]"


def type_text(kind: Kind) -> str:
    names = []
    for each, name in _TYPE_NAMES.items():
        if each in kind:
            names.append(name)
            kind &= ~each
    return "|".join(names)


def _header(definition: Definition) -> str:
    """The nearest comment above the function. A library file's own function falls back on the file's opening one."""
    module = definition.module
    lines = module.source.text.split("\n")
    first = module.script.functions[0]
    header = _comment_above(lines[: definition.node.line - 1], whole=definition.node is first)
    if not header and module.source.name.removesuffix(".dml").endswith(definition.name):
        return _comment_above(lines[: first.line - 1], whole=True)
    return header


def _comment_above(lines: list[str], whole: bool) -> str:
    """The comment that ends these lines, or if `whole` all of them since the last statement."""
    found: list[str] = []
    for line in map(str.strip, reversed(lines)):
        if line.startswith("#") and not line.startswith("#!"):
            found.append(line[1:].expandtabs())
        elif (line and not re.match(r"source\s*\(", line)) or (found and not whole):
            break
        else:
            found.append("---")
    # Ruled and blank lines divide it into sections, of which a licence is one.
    sections = re.split(r"(?m)^\s*[-=#*]{3,}\s*$", "\n".join(reversed(found)))
    kept = [textwrap.dedent(each).strip("\n") for each in sections if each.strip() and not re.search(_LICENCE, each)]
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^([A-Z]+:)\n\n", r"\1\n", "\n\n".join(kept)))
