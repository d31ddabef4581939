"""%%dml in a real kernel, and the lexer."""

import json
import sys

import nbformat
from harness import ROOT
from nbclient import NotebookClient
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, String

from dmlite.api.lexer import DMLLexer

MARKUP = "<script>alert(1)</script>"
CELLS = {
    "start": "%load_ext dmlite\nimport numpy as np\nX = np.eye(2)\ni = np.ones((2, 2, 2))\ndef triple(A): return 3 * A",
    "reads": "%%dml\nY = triple(X)\nfor (i in 1:2) Y = Y + i\nprint(sum(Y))",
    "wrote": "print(Y.tolist(), i, X.flags.writeable)",
    "defines": "%%dml\nhalf = function(Double x) return (Double y) { y = x / 2 }",
    "options": "%%dml -i X -o a --seed 1 --workers 1 k=8\nb = half($k)\na = b + sum(X)",
    "kept": "print(a, half(3), 'b' in globals())",
    "fails": f'%%dml\nx = 1\nstop("{MARKUP}")',
    "markup": f'%%dml\ns = "{MARKUP}"; print(s); F = setColnames(as.frame(s), as.frame(s)); L = list(s)',
    "shown": "import dmlite\ndisplay(s, F, L, dmlite.lib, half, dmlite.run('t = s', {'s': s}))",
    "misused": "%%dml -i nothing\nx = 1",
}


def test_a_notebook(tmp_path, monkeypatch):
    spec = tmp_path / "kernels" / "own"
    spec.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python", "display_name": "own"}))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in CELLS.values()])
    client = NotebookClient(notebook, kernel_name="own", allow_errors=True, timeout=120)
    client.create_kernel_manager().ip = "127.0.0.1"
    client.execute()

    outputs = {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}
    text = {name: "".join(each.get("text", "") for each in found) for name, found in outputs.items()}
    assert [name for name, found in outputs.items() if any("ename" in each for each in found)] == ["fails"], outputs
    assert text["reads"] == "18.0\n"
    assert text["wrote"] == "[[6.0, 3.0], [3.0, 6.0]] 2 True\n"
    assert text["kept"] == "6.0 1.5 False\n"
    assert outputs["fails"][0].traceback[:2] == [f"<dml>:3:1: error: {MARKUP}", f'  3 | stop("{MARKUP}")']
    assert "no variable 'nothing'" in text["misused"]

    assert text["markup"] == MARKUP + "\n"
    rich = [data for found in outputs.values() for each in found for data in each.get("data", {}).items()]
    assert {kind for kind, _ in rich} == {"text/plain", "text/html"}
    assert all("<script" not in content and "&lt;script" in content for kind, content in rich if kind == "text/html")


def test_tokens():
    source = 'f = function(Matrix[Double] X, Integer n) { parfor (i in 1:$n) y = as.scalar(X %*% 1e-3) + "a\\"" } # hi'
    tokens = {text: token for token, text in DMLLexer().get_tokens(source)}
    assert [tokens[text] for text in ("f", "Matrix", "Integer", "parfor", "$n", "as.scalar", "%*%", "1e-3")] == [
        *(Name.Function, Keyword.Type, Keyword.Type, Keyword, Name.Variable, Name.Builtin, Operator, Number.Float)
    ]
    assert (tokens['"a\\""'], tokens["# hi"]) == (String.Double, Comment.Single)
    assert "<script" not in highlight(f'x = "{MARKUP}" # {MARKUP}', DMLLexer(), HtmlFormatter())


def test_the_library_lexes_without_errors():
    lexer = DMLLexer()
    for file in (ROOT / "builtins").rglob("*.dml"):
        assert Error not in [token for token, _ in lexer.get_tokens(file.read_text("utf-8"))], file
