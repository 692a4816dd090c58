"""The context trie that the pre-inliner rearranges."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import repeat

import networkx as nx

from profgen.model.sample import NO_NODE, ROOT

Step = int
"""The number of a call site together with the function called there. Siblings sort by it."""


class _BareGraph(nx.DiGraph):  # type: ignore[type-arg]
    """Nodes and edges have no attributes, so all share one empty dictionary."""

    node_attr_dict_factory = edge_attr_dict_factory = repeat({}).__next__  # type: ignore[var-annotated]


class ContextTrie:
    """A tree of integer nodes under ROOT. A child is identified by its step."""

    def __init__(self) -> None:
        self.graph: nx.DiGraph[int] = _BareGraph()
        self.graph.add_node(ROOT)
        self.parents = [NO_NODE]
        self.steps: list[Step] = [0]
        self._nodes: dict[int, int] = {}  # by parent << 32 | step

    def find(self, parent: int, step: Step) -> int | None:
        return self._nodes.get(parent << 32 | step)

    def add_children(self, parent: int, steps: Collection[Step]) -> range:
        """New nodes, in places that are free."""
        nodes = range(len(self.steps), len(self.steps) + len(steps))
        self.parents += [parent] * len(steps)
        self.steps += steps
        for node, step in enumerate(steps, nodes.start):
            self._nodes[parent << 32 | step] = node
        self.graph.add_edges_from(zip(repeat(parent), nodes))
        return nodes

    def children(self, node: int) -> Sequence[int]:
        return sorted(self.graph.successors(node), key=self.steps.__getitem__)

    def detach(self, node: int) -> None:
        """Cuts `node` from its parent. Its subtree stays readable until it is removed."""
        self.graph.remove_edge(self.parents[node], node)
        del self._nodes[self.parents[node] << 32 | self.steps[node]]

    def attach(self, node: int, parent: int, step: Step) -> None:
        """Hangs a detached subtree in a place that is free."""
        self.parents[node], self.steps[node] = parent, step
        self._nodes[parent << 32 | step] = node
        self.graph.add_edge(parent, node)

    def remove(self, node: int) -> None:
        """Removes a detached node that has no children left."""
        self.graph.remove_node(node)
