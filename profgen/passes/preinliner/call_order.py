"""The order in which the pre-inliner takes functions: callers before callees."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx
import numpy as np

from profgen.base.arrays import reduce_by, rows
from profgen.base.names import name_bytes
from profgen.passes.preinliner.unfolding import UnfoldingTrie
from profgen.passes.trie import ROOT


def top_down_order(trie: UnfoldingTrie, cold: int, *, sort_cycles: bool) -> Iterator[str]:
    graph = _call_graph(trie, cold)
    discovery = {name: rank for rank, name in enumerate(nx.dfs_preorder_nodes(graph))}
    for component in reversed(list(nx.strongly_connected_components(graph))):
        members = sorted(component, key=discovery.__getitem__)
        yield from _by_heaviest_calls(graph, members) if sort_cycles and members[1:] else members


def _call_graph(trie: UnfoldingTrie, cold: int) -> nx.DiGraph[str]:
    """Nodes and successors are in name order, which networkx's traversals then follow."""
    table = trie.table
    is_context = table.has_samples.copy()  # as opposed to a mere call target
    is_context[table.parents[1:]] = True
    callees = np.flatnonzero(is_context & (table.parents > ROOT))
    callers = table.parents[callees]
    weights = trie.row_entry_counts[callees] * (
        table.has_samples[callees] & table.has_samples[callers]
    )

    used = set(table.functions[1:][is_context[1:]].tolist())
    in_order = sorted(used, key=lambda function: name_bytes(table.names[function]))
    names = [table.names[function] for function in in_order]
    ranks = np.zeros(len(table.names), np.intp)
    ranks[in_order] = np.arange(len(in_order))
    calls = reduce_by([ranks[table.functions[callers]], ranks[table.functions[callees]]], weights)
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_weighted_edges_from(
        (names[caller], names[callee], weight)
        for caller, callee, weight in rows(calls)
        if not cold or weight > cold
    )
    return graph


def _by_heaviest_calls(graph: nx.DiGraph[str], members: list[str]) -> Iterator[str]:
    """Orders a cycle along its maximum spanning tree."""
    inside = set(members)
    calls = [call for call in graph.edges(members[::-1]) if call[1] in inside]
    calls.sort(key=lambda call: -graph.edges[call]["weight"])
    joined: nx.utils.UnionFind[str] = nx.utils.UnionFind()
    kept = set()
    for caller, callee in calls:
        if joined[caller] != joined[callee]:
            joined.union(caller, callee)
            kept.add((caller, callee))
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_nodes_from(caller for caller, _ in calls)
    tree.add_edges_from(call for call in graph.edges(members) if call in kept)
    return nx.topological_sort(tree)
