"""A Pygments lexer for DML, which Pygments finds by the name "dml" or the extension .dml."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from dmlite.natives import all_natives
from dmlite.resources import BUILTINS

_NAME = r"[A-Za-z_][A-Za-z0-9_]*(?:\.[A-Za-z]+)?"
_TYPE = r"(?i:matrix|frame|list|scalar|double|integer|int|boolean|string|unknown)\b"


class DMLLexer(RegexLexer):  # type: ignore[misc, unused-ignore]
    name = "DML"
    aliases: ClassVar[list[str]] = ["dml"]
    filenames: ClassVar[list[str]] = ["*.dml"]
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (r"/\*[\s\S]*?(?:\*/|\Z)", Comment.Multiline),
            (r'"(?:[^"\\]++|\\[\s\S])*+"?', String.Double),
            (r"'(?:[^'\\]++|\\[\s\S])*+'?", String.Single),
            (r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+", Number.Float),
            (r"[0-9]+", Number.Integer),
            (r"\$[A-Za-z0-9_]+", Name.Variable),
            (words(("if", "else", "for", "parfor", "while", "in", "function", "return"), suffix=r"\b"), Keyword),
            (r"(?:source|setwd)\b(?=\s*\()|as\b(?!\.)", Keyword.Namespace),
            (words(("TRUE", "FALSE", "NaN", "Inf", "pi"), suffix=r"\b"), Keyword.Constant),
            # Types are not reserved: `matrix` is one only in a declaration.
            (rf"({_TYPE})(\[)({_TYPE})(\])", bygroups(Keyword.Type, Punctuation, Keyword.Type, Punctuation)),
            (rf"{_TYPE}(?=[ \t]+[A-Za-z_])", Keyword.Type),
            (rf"{_NAME}(?=::)", Name.Namespace),
            (rf"{_NAME}(?=\s*(?:\(|(?:=|<-)\s*function\b))", Name.Function),
            (_NAME, Name),
            (r"%[*/]?%|<-|[-+=!<>]=|[-+*/^=!<>&|]", Operator),
            (r"::|[()\[\]{},;:.]", Punctuation),
        ]
    }

    def get_tokens_unprocessed(self, text: str, stack: Any = ("root",)) -> Iterator[tuple[int, Any, str]]:
        builtins = {*all_natives(), "exists", "ifdef", *(file.stem for file in BUILTINS.glob("*.dml"))}
        for position, token, word in super().get_tokens_unprocessed(text, stack):
            yield position, Name.Builtin if token is Name.Function and word in builtins else token, word
