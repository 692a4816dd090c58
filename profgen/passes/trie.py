"""The context trie: one node for each calling context."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import networkx as nx

from profgen.base.names import guid
from profgen.model.sample import (
    NO_LOCATION,
    Context,
    FunctionSamples,
    Location,
    SampleProfile,
    location_text,
)

ROOT = 0


class ContextTrie:
    """A tree of integer nodes under ROOT. A child is identified by its call site and function.

    The graph's attributes (`function`, `callsite`) are plain strings, so that networkx can export
    it as it is. A node's counts, if it has any, are in `samples`.
    """

    def __init__(self) -> None:
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        self.graph.add_node(ROOT, function="", callsite="")
        self.samples: dict[int, FunctionSamples] = {}
        self._keys: list[tuple[int, Location, str]] = [(ROOT, NO_LOCATION, "")]
        self._nodes: dict[tuple[int, Location, str], int] = {}

    @classmethod
    def from_profile(cls, profile: SampleProfile) -> ContextTrie:
        """A node for each top-level profile. Inlined copies stay inside their samples."""
        trie = cls()
        for context, samples in profile.functions.items():
            trie.samples[trie.insert(context)] = samples
        return trie

    def parent(self, node: int) -> int:
        return self._keys[node][0]

    def callsite(self, node: int) -> Location:
        """Where the parent calls `node`; NO_LOCATION at the top level."""
        return self._keys[node][1]

    def function(self, node: int) -> str:
        return self._keys[node][2]

    def find(self, parent: int, callsite: Location, function: str) -> int | None:
        return self._nodes.get((parent, callsite, function))

    def child(self, parent: int, callsite: Location, function: str) -> int:
        """The node for that call, created if need be."""
        key = (parent, callsite, function)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = len(self._keys)
            self._keys.append(key)
            site = location_text(callsite) if parent != ROOT else ""
            self.graph.add_node(node, function=function, callsite=site)
            self.graph.add_edge(parent, node)
        return node

    def insert(self, context: Context) -> int:
        """The node for a whole context, created if need be."""
        node, callsite = ROOT, NO_LOCATION
        for function, location in context:
            node, callsite = self.child(node, callsite, function), location
        return node

    def outwards(self, node: int) -> Iterator[tuple[Location, str]]:
        """The node's frames from the leaf on, each as its location and function."""
        location = NO_LOCATION
        while node != ROOT:
            node, callsite, function = self._keys[node]
            yield location, function
            location = callsite

    def context(self, node: int, max_frames: int | None = None) -> Context:
        """The node's frames, or only the innermost `max_frames`."""
        frames = [(function, place) for place, function in islice(self.outwards(node), max_frames)]
        return tuple(reversed(frames))

    def samples_at(self, node: int) -> FunctionSamples:
        """The node's counts, created if need be."""
        found = self.samples.get(node)
        if found is None:
            found = self.samples[node] = FunctionSamples(self.function(node))
        return found

    def children(self, node: int) -> list[int]:
        return self.in_sibling_order(self.graph.successors(node))

    def in_sibling_order(self, siblings: Iterable[int]) -> list[int]:
        """llvm-profgen's order, which decides ties."""
        children = list(siblings)
        if len(children) > 1:
            children.sort(key=lambda child: sibling_rank(*self._keys[child][1:]))
        return children

    def detach(self, node: int) -> None:
        """Cuts `node` from its parent. Its subtree stays readable until it is removed."""
        self.graph.remove_edge(self.parent(node), node)
        del self._nodes[self._keys[node]]

    def attach(self, node: int, parent: int, callsite: Location) -> None:
        """Hangs a detached subtree in a place that is free."""
        key = self._keys[node] = (parent, callsite, self.function(node))
        self._nodes[key] = node
        self.graph.add_node(node, callsite=location_text(callsite) if parent != ROOT else "")
        self.graph.add_edge(parent, node)

    def remove(self, node: int) -> None:
        """Removes a detached node that has no children left."""
        self.graph.remove_node(node)
        self.samples.pop(node, None)


def sibling_rank(callsite: Location, function: str) -> int:
    """llvm-profgen keeps the children of a context in a map ordered by this hash."""
    offset, discriminator = callsite
    return (guid(function) + 33 * (discriminator << 32 | offset)) % 2**64
