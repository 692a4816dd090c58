"""The rules of docs/architecture.md."""

import ast
import sys

import networkx as nx

from tests.support import ROOT, run

PACKAGES = ("profgen", "symbolizer", "writers")


def import_graph():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
    }
    graph = nx.DiGraph()
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            else:
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            graph.add_edges_from((module, name) for name in names if name in paths)
    return graph


def test_only_profgen_imports_other_packages():
    crossings = {tuple(name.partition(".")[0] for name in edge) for edge in import_graph().edges}
    assert {pair for pair in crossings if pair[0] != pair[1]} == {
        ("profgen", "symbolizer"),
        ("profgen", "writers"),
    }


def test_no_import_cycle():
    assert not list(nx.simple_cycles(import_graph()))


def test_help_imports_no_large_library():
    program = """
import contextlib, sys
from profgen.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
print(*sys.modules)
"""
    loaded = set(run(sys.executable, "-c", program).splitlines()[-1].split())
    assert "profgen.options" in loaded
    assert not loaded & {"numpy", "networkx", "elftools", "capstone", "rich"}
