"""Data flows one way through the package: a layer imports only itself and those before it."""

import ast

from harness import ROOT

PACKAGE = ROOT / "dmlite"
LAYERS = [
    "resources",
    "errors",
    "syntax",
    "runtime",
    "formats",
    "natives",
    "check",
    "optimize",
    "compile",
    "api",
    "cli",
]


def imported_layers(source):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import would escape this check"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "dmlite" and path[1:] and path[1] in LAYERS)


def test_every_form_of_import_is_seen():
    source = "import dmlite.cli.run\nfrom dmlite import api, __version__\ndef f():\n  from dmlite.check.facts import x"
    assert list(imported_layers(source)) == ["cli", "api", "check"]


def test_imports_point_leftwards():
    rightwards = []
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer not in ("__init__", "__main__"):
            later = LAYERS[LAYERS.index(layer) + 1 :]
            rightwards += [(str(file), each) for each in imported_layers(file.read_text("utf-8")) if each in later]
    assert rightwards == []
