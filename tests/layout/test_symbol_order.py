"""--format=symbol-order: the clustering, and what lld makes of the file."""

import networkx as nx
import pytest

from profgen.layout.call_graph import order_functions
from tests.layout.builds import compile_objects, functions_by_address, laid_out, link, record
from tests.samples import DEMO, Sample, maps_and_samples, script
from tests.support import TOOLS, tool


def graph_of(heats, calls):
    graph = nx.DiGraph()
    graph.add_nodes_from((name, {"heat": heat, "size": 100}) for name, heat in heats.items())
    graph.add_weighted_edges_from(calls)
    return graph


def test_a_callee_follows_its_main_caller():
    heats = {"a": 90, "b": 80, "callee of b": 70, "callee of a": 65}
    calls = [("a", "callee of a", 9), ("b", "callee of a", 2), ("b", "callee of b", 5)]
    assert order_functions(graph_of(heats, calls)) == ["a", "callee of a", "b", "callee of b"]


def test_cold_code_stays_off_the_hot_pages():
    heats = {"main": 1, "hot": 1000, "rare": 2, "warm": 300}
    calls = [("main", "hot", 1), ("hot", "rare", 1), ("main", "warm", 1)]
    assert order_functions(graph_of(heats, calls))[:2] == ["hot", "warm"]


@pytest.mark.parametrize("compiler", ["clang-22", "gcc"])
def test_lld_puts_the_functions_that_ran_in_that_order(tmp_path, compiler):
    sources = sorted((TOOLS / "programs/c").glob("*.c"))
    objects = compile_objects(tmp_path, sources, compiler=tool(compiler))
    app = record(link(tmp_path / "app", objects), "20")
    order = laid_out(tmp_path, app.binary, "symbol-order", perfdata=app.perfdata)[0].split()
    assert {"machine_round", "compare_keys"} < set(order)
    ordered = link(tmp_path / "ordered", objects, f"-Wl,--symbol-ordering-file={tmp_path}/layout")
    assert list(dict.fromkeys(functions_by_address(ordered)))[: len(order)] == order


def test_timer_samples_will_do(tmp_path):
    maps, samples = maps_and_samples()
    (tmp_path / "branches").write_text(script(maps + samples))
    (tmp_path / "timer").write_text(script(maps + [Sample((), address=s.ip) for s in samples]))
    branches, timer = (
        laid_out(tmp_path, DEMO, "symbol-order", perfscript=tmp_path / name)[0].split()
        for name in ("branches", "timer")
    )
    assert set(branches[:3]) < set(timer) <= set(branches)
