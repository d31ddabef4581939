"""Parsing a file, and saying in DML's terms why it does not parse."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any
from zlib import crc32

import lark

from dmlite.errors import Source, StaticError
from dmlite.resources import GRAMMAR
from dmlite.syntax.builder import Builder, Malformed
from dmlite.syntax.caching import cache_file, cached_tree, save
from dmlite.syntax.nodes import Script

_FUNCTION = "f = function(Double x) return (Double y) { y = ... }"
# Mistakes that habits from R and Python bring, known by the text before and after the place where parsing stopped.
_HABITS = (
    ("", r"[\"']", "this string is never closed"),
    (r"/", r"\*", "this comment is never closed"),
    (r"&|\|", r"&|\|", "DML has & and |, but no && or ||"),
    (r"\*", r"\*", "the power is written ^"),
    (r"/", r"/", "a comment starts with #, and whole-number division is written %/%"),
    (r"(^|\n)\s*(import|from) +", r"\w", 'builtins need no import; source("file.dml") as name brings in a file'),
    (r"\bdef +", r"\w", f"a function is defined as {_FUNCTION}"),
    (r"\bfunction\s*\([^()]*\)\s*", r"->|:|returns\b", f"a function is defined as {_FUNCTION}"),
    (r"\breturn *", r"[^(]", "a function ends at its closing brace, with the variables named in its return (...)"),
    (r"=[^\n;{}]*\bif +", r"[^(\n][^\n]*\belse\b", "a choice between values is written ifelse(test, yes, no)"),
    ("", r"\?", "a choice between values is written ifelse(test, yes, no)"),
    (r"\b(par)?for\s*(\(\s*\w+\s*)?", r"=|\w+ +in\b", "a loop's header stands in parentheses, as in for (i in 1:n)"),
    (r"\b(if|while|for|parfor)\s*", r"[^(]", "the header of if, while and for stands in parentheses"),
    (r"\b(elif|elseif|elsif)\s*\([^{}]*", r"[{:]", "DML writes it 'else if'"),
    (r"\b(elif|elseif|elsif) +", r"\w", "DML writes it 'else if'"),
    (r"\b((if|while|for|parfor)\s*\([^\n]*\)|else) *", r":\s*\n", "a block stands in braces, { }, with no colon"),
    ("", r"(and|or)\b", "the logical operators are written &, | and !"),
    (r"\b(and|or|not) +", "", "the logical operators are written &, | and !"),
    ("", r"@", "the matrix product is written %*%"),
    ("", r"~=", "inequality is written !="),
    (r"<", r">", "inequality is written !="),
    ("", r"~", "DML has no formulas; pass the features and the target as matrices, as in lm(X, y)"),
    ("", r"%>%", "DML has no pipe; nest the calls, as in f(g(x))"),
    (r"\|", r">", "DML has no pipe; nest the calls, as in f(g(x))"),
    ("", r"%in%", "DML has no %in%; contains(target=X, pattern=x) looks for a value"),
    ("", r"[\u2018\u2019\u201c\u201d]", "a string needs straight quotes, \" or '"),
    (r"\w", r"\$\w", 'an entry of a list is reached as L["name"], and a column by its number, as X[, 1]'),
    (r"\w\[", r"\[", "an entry of a list is reached as L[1], and as.matrix(...) or as.scalar(...) unwraps it"),
    (r"\w\[([^][]*,)?\s*", r":\s*[],]", "for all rows or columns, leave the index out, as in X[, 1]"),
    (r"\w\[([^][]*,)?\s*", r":", "a range needs both its ends, as in X[1:n, ]"),
    (r"\w\[[^][]*:\s*", r"[],]", "a range needs both its ends, as in X[2:nrow(X), ]"),
    (r"\w", r"\.shape\b", "the shape is given by nrow(X) and ncol(X)"),
    (r"\w", r"\.T\b", "the transpose is written t(X)"),
    (r"\w", r"\.(read_)?csv\b", 'files are read with read("x.csv"), and written with write(X, "x.csv")'),
    (r"\b(np|pd|numpy|math)", r"\.\w", "builtins need no prefix; `dmlite doc` lists them"),
    (r"\bf", r"[\"'][^\n]*\{", 'text is joined with +, as in "loss " + x'),
    (r"(^|\n)\s*print +", r"[^(=<]", "print needs parentheses"),
    (
        r"(^|[\n;{])\s*(\w+\s*)?",
        r"(\(\w+\s*)?(,\s*\w+\s*)+\)?\s*=(?!=)",
        "several results are taken as [a, b] = f(...)",
    ),
    (r"(^|[\n;{])\s*\w+", r"\+\+|--", "DML has no ++ or --; write x += 1"),
    (r"(^|[\n;{])\s*\w+\s*", r"->|<<-|:=", "an assignment is written x = value"),
    (r"(=|<-)\s*", r"\{", "DML has no dictionary; write list(name=value, ...)"),
    (r"\([^\n]*,\s*", r"\)", "a comma cannot follow the last argument"),
    ("", r"<-", "'<-' assigns; to compare with a negative number, write '< -'"),
    ("", r"=(?!=)\s*function\b", "a function can be defined only at the top level of a file"),
    (r"(=|<-)\s*function\s*\([^)]*", r"\w+\s*\)?", "a function can be defined only at the top level of a file"),
    (
        r"(function|return)\s*\((?:[^()]*,)?\s*\w+\s*",
        r"[,)=]",
        "each parameter and result needs a type, as in 'Double x'",
    ),
    (r"[)\]]\s*", r"\[", "only a variable can be indexed; assign this to one first"),
    (r"\w", r"\.\w", "a name cannot hold a dot"),
    (r"\b(break|continue|next)\s*", "", "DML has no break or continue; put the test in the loop's condition"),
    (r"(=|<-)\s*", r"\[", 'DML has no matrix literal; write matrix("1 2 3", rows=3, cols=1)'),
    (r"\bif\s*\([^()]*", r"=(?!=)", "equality is written =="),
    ("", r":(?!:)", "':' belongs in indices and loop headers; seq(from, to) makes a vector"),
    ("", r"%(?![%*/])", "the remainder is written %%, and the matrix product %*%"),
    (r"\belse\s*", "", "this 'else' follows no 'if'"),
    (r"(^|\n)\s*[\w.]+\s*", r"[-*/]=", "of the short assignments, DML has only +="),
)


def parse(source: Source) -> Script:
    return cached_tree(source.name, source.text, lambda: _parsed(source)) if source.in_library else _parsed(source)


def _parsed(source: Source) -> Script:
    try:
        return _parser().parse(source.text)
    except Malformed as error:
        raise StaticError(error.cause, [source.place(error.node.line, error.node.column)]) from None
    except lark.UnexpectedInput as error:
        offset, cause = _explained(error, source.text)
        line, column = source.text.count("\n", 0, offset) + 1, offset - source.text.rfind("\n", 0, offset)
        raise StaticError(cause, [source.place(line, column)]) from None


def with_comments_changed(text: str, change: Callable[[str], str]) -> str:
    string, comment = (_parser().get_terminal(name).pattern.to_regexp() for name in ("STRING", "COMMENT"))
    return re.sub(f"{string}|({comment})", lambda found: change(found[0]) if found[1] else found[0], text)


def _explained(error: Any, text: str) -> tuple[int, str]:
    token = getattr(error, "token", None)
    at_end = token is not None and token.type == "$END"
    offset = len(text.rstrip()) if at_end else error.pos_in_stream
    before, after = text[max(0, offset - 400) : offset], text[offset : offset + 80]
    if (word := re.search(r"\b(else|break|continue|next)\s*\Z", before)) and not at_end:
        offset -= len(word[0])
    for ending, beginning, cause in _HABITS:
        # A whole string is misplaced only by what stands before it.
        possible = ending or token is None or token.type != "STRING"
        if possible and re.match(beginning, after) and re.search(f"(?:{ending})\\Z", before):
            return offset, cause
    if at_end and (line := re.search(r"(?:^|\n)[ \t]*([A-Za-z]\w*)\Z", before)) and "_ASSIGN" in error.accepts:
        return offset, f"a name alone is not a statement; to show its value, write print({line[1]})"
    expected = getattr(error, "accepts", None) or set()
    closers = [f"'{closer}'" for name, closer in (("RPAR", ")"), ("RSQB", "]"), ("RBRACE", "}")) if name in expected]
    if at_end:
        return offset, f"the file ends before {f'a closing {closers[0]}' if closers else 'this statement does'}"
    found = f"unexpected {str(token)[:30]!r}" if token is not None else f"DML has no character {after[0]!r} here"
    if "NUMBER" in expected:
        return offset, f"{found}; a value should come first"
    if closers and "RBRACE" not in expected:
        return offset, f"{found}; is a comma, an operator or a closing {closers[0]} missing before it?"
    if "_ASSIGN" in expected and "PLUS" not in expected:
        hint = "a statement is an assignment, a call, if, while, for or parfor"
        return offset, f"{found}; {hint}, so assign a value or print it"
    return offset, found


@cache
def _parser() -> Any:
    grammar = GRAMMAR.read_text("utf-8")
    options: dict[str, Any] = {"parser": "lalr", "transformer": Builder()}
    file = cache_file(f"parser-{crc32(grammar.encode()):08x}-{lark.__version__.replace('.', '_')}")
    if file is None or file.exists():
        return lark.Lark(grammar, cache=str(file) if file else False, **options)
    return save(file, lambda partial: lark.Lark(grammar, cache=str(partial), **options))
