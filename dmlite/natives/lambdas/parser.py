"""From the text of a Java lambda, whose body is one expression, to a Python function."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from dmlite.errors import DMLError, suggestion
from dmlite.formats.lax_json import unescaped
from dmlite.natives.lambdas import java, methods

# Gives an expression's value from the lambda's arguments.
Code: TypeAlias = Callable[[tuple[Any, ...]], Any]

MAX_TOKENS = 10_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[dDfFlL]?"""
    r"|[\w$]+|->|[=!<>]=|&&|\|\||\S",
    re.DOTALL,
)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_CASTS = ("int", "long", "double", "float", "char", "String")
_CLASSES = {name.partition(".")[0] for name in methods.STATIC}


class Lambda(NamedTuple):
    arity: int
    code: Code


@lru_cache(256)
def parse(text: str) -> Lambda:
    return _Parser(text).whole()


class _Parser:
    def __init__(self, text: str) -> None:
        # In reverse, above end marks, so that the next three can always be seen.
        self._tokens = ["", "", "", *_TOKEN.findall(text)[::-1]]
        self._parameters: list[str] = []
        self._depth = 0
        if len(self._tokens) > MAX_TOKENS:
            raise DMLError(f"the lambda is past the limit of {MAX_TOKENS} tokens")

    def whole(self) -> Lambda:
        if self._tokens[-1] in _CLASSES and self._tokens[-2] == ".":
            name = "".join(self._tokens[:-4:-1])
            raise DMLError(f"{name} as a whole-frame algorithm is not supported; map takes a lambda such as x -> ...")
        bracketed = self._take("(")
        while not self._parameters or (bracketed and self._take(",")):
            self._parameters.append(self._name("a parameter, as in x -> x.length(),"))
        if bracketed:
            self._expect(")")
        self._expect("->")
        code = self._expression()
        self._take(";")
        if self._tokens[-1]:
            raise self._expected("an operator")
        return Lambda(len(self._parameters), code)

    def _expression(self) -> Code:
        test = self._operation(0)
        if not self._take("?"):
            return test
        chosen = self._nested(self._expression)
        self._expect(":")
        other = self._nested(self._expression)
        return lambda given: chosen(given) if java.truth(test(given)) else other(given)

    def _operation(self, level: int) -> Code:
        code = self._nested(self._prefixed)
        while _PRECEDENCE.get(symbol := self._tokens[-1], -1) >= level:
            self._tokens.pop()
            code = _binary(symbol, code, self._operation(_PRECEDENCE[symbol] + 1))
        return code

    def _prefixed(self) -> Code:
        if (symbol := self._tokens[-1]) in ("!", "-", "+"):
            self._tokens.pop()
            operand = self._nested(self._prefixed)
            return lambda given: java.unary(symbol, operand(given))
        if symbol == "(" and (target := self._tokens[-2]) in _CASTS and self._tokens[-3] == ")":
            del self._tokens[-3:]
            operand = self._nested(self._prefixed)
            return lambda given: java.cast(target, operand(given))
        code = self._primary()
        while self._tokens[-1] in (".", "["):
            code = self._member(code) if self._tokens.pop() == "." else self._element(code)
        return code

    def _element(self, array: Code) -> Code:
        index = self._expression()
        self._expect("]")
        return lambda given: java.element(array(given), index(given))

    def _member(self, receiver: Code) -> Code:
        name = self._name("a method")
        if name == "length" and self._tokens[-1] != "(":
            return lambda given: methods.call(".length without ()", ("A", len), [receiver(given)])
        return self._call(name, methods.INSTANCE, [receiver])

    def _call(self, name: str, known: dict[str, methods.Method], arguments: list[Code]) -> Code:
        if name not in known:
            raise DMLError(f"the Java method {name} is not supported in a lambda{suggestion(name, known)}")
        method, arguments = known[name], arguments + self._listed("(", ")")
        return lambda given: methods.call(name, method, [argument(given) for argument in arguments])

    def _primary(self) -> Code:
        token = self._tokens[-1]
        if self._take("("):
            code = self._expression()
            self._expect(")")
            return code
        if self._take("new"):
            for part in ("String", "[", "]"):
                self._expect(part)
            elements = self._listed("{", "}")
            return lambda given: tuple([element(given) for element in elements])
        if re.match(r"[\"'].|\.?[0-9]", token, re.DOTALL):
            return _constant(_literal(self._tokens.pop()))
        name = self._name("a value")
        if name in self._parameters:
            position = self._parameters.index(name)
            return lambda given: given[position]
        while name not in methods.CONSTANTS and self._take("."):
            name += "." + self._name("a method")
        if name in methods.CONSTANTS:
            return _constant(methods.CONSTANTS[name])
        if "." not in name:
            raise DMLError(f"'{name}' is not a parameter of the lambda; text needs quotes, as in \\\"{name}\\\"")
        return self._call(name, methods.STATIC, [])

    def _listed(self, opener: str, closer: str) -> list[Code]:
        self._expect(opener)
        codes: list[Code] = []
        while not self._take(closer):
            if codes:
                self._expect(",")
            codes.append(self._expression())
        return codes

    def _nested(self, rule: Callable[[], Code]) -> Code:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise DMLError(f"the lambda is nested more than {MAX_DEPTH} deep")
        code = rule()
        self._depth -= 1
        return code

    def _name(self, wanted: str) -> str:
        if not self._tokens[-1].replace("$", "_").isidentifier():
            raise self._expected(wanted)
        return self._tokens.pop()

    def _take(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._expected(f"'{token}'")

    def _expected(self, wanted: str) -> DMLError:
        place = f"before {self._tokens[-1][:30]!r}" if self._tokens[-1] else "at its end"
        return DMLError(f"cannot read the lambda: expected {wanted} {place}")


def _constant(value: Any) -> Code:
    return lambda _: value


def _binary(symbol: str, left: Code, right: Code) -> Code:
    if symbol == "&&":
        return lambda given: java.truth(left(given)) and java.truth(right(given))
    if symbol == "||":
        return lambda given: java.truth(left(given)) or java.truth(right(given))
    return lambda given: java.binary(symbol, left(given), right(given))


def _literal(token: str) -> Any:
    if token[0] == '"':
        return unescaped(token[1:-1])
    if token[0] == "'":
        if len(letter := unescaped(token[1:-1])) != 1:
            raise DMLError(f"single quotes in a lambda hold one character, so {token[:30]} needs double quotes")
        return java.Char(ord(letter))
    if not (digits := token.rstrip("lL")).isdecimal():
        return float(token.rstrip("dDfFlL"))
    if len(digits) > 19 or int(digits) >= 2**63 or re.match("0[0-9]", digits):
        raise DMLError(f"{token[:30]} in the lambda must be an integer below 2^63, without leading zeros")
    return int(digits)
