"""The order in which the pre-inliner takes functions: callers before callees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import networkx as nx

from profgen.context.trie import ROOT, ContextTrie
from profgen.counting.adjustments import entry_estimate
from writers.model import name_bytes


def call_weight(trie: ContextTrie, node: int) -> int:
    """How often a context was entered, by its own account or by its caller's."""
    callee, caller = trie.samples.get(node), trie.samples.get(trie.parent(node))
    if callee is None or caller is None:
        return 0
    targets = caller.calls.get(trie.callsite(node))
    return max(entry_estimate(callee), targets.get(callee.name, 0) if targets else 0)


def top_down_order(trie: ContextTrie, cold: int, *, sort_cycles: bool) -> Iterator[str]:
    graph = _call_graph(trie, cold)
    discovery = {name: rank for rank, name in enumerate(nx.dfs_preorder_nodes(graph))}
    for component in reversed(list(nx.strongly_connected_components(graph))):
        members = sorted(component, key=discovery.__getitem__)
        yield from _by_heaviest_calls(graph, members) if sort_cycles and members[1:] else members


def _call_graph(trie: ContextTrie, cold: int) -> nx.DiGraph[str]:
    """Nodes and successors are in name order, which networkx's traversals then follow."""
    weights: Counter[tuple[str, str]] = Counter()
    for parent, node in trie.graph.edges:
        if parent != ROOT:
            weights[trie.function(parent), trie.function(node)] += call_weight(trie, node)
    names = sorted({trie.function(node) for node in trie.graph if node != ROOT}, key=name_bytes)
    rank = {name: index for index, name in enumerate(names)}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    for caller, callee in sorted(weights, key=lambda call: rank[call[1]]):
        if not cold or weights[caller, callee] > cold:
            graph.add_edge(caller, callee, weight=weights[caller, callee])
    return graph


def _by_heaviest_calls(graph: nx.DiGraph[str], members: list[str]) -> Iterator[str]:
    """Orders a cycle along its maximum spanning tree."""
    inside = set(members)
    calls = [call for call in graph.edges(members[::-1], data="weight") if call[1] in inside]
    calls.sort(key=lambda call: -call[2])
    joined = nx.utils.UnionFind()
    kept = set()
    for caller, callee, _ in calls:
        if joined[caller] != joined[callee]:
            joined.union(caller, callee)
            kept.add((caller, callee))
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_nodes_from(caller for caller, _, _ in calls)
    tree.add_edges_from(call for call in graph.edges(members) if call in kept)
    return nx.topological_sort(tree)
