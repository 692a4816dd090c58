"""The context trie of a whole profile, with inlined copies as nodes and a count on each."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator

from profgen.model.sample import (
    NO_LOCATION,
    SHOULD_BE_INLINED,
    FunctionSamples,
    Location,
    SampleProfile,
    location_text,
)
from profgen.passes.trie import ROOT, ContextTrie
from profgen.views.analysis.names import readable

PATH_FRAMES = 5


class CountedTrie(ContextTrie):
    """The lists are indexed by node. A parent's number is lower than its children's."""

    def __init__(self) -> None:
        super().__init__()
        self.own, self.cumulative, self.head = [0], [0], [0]
        self.depth, self.attributes = [0], [0]
        self.records: list[list[FunctionSamples]] = [[]]
        self.whole = 0  # the profile's total, of which every share is a part
        self.md5_names = False

    @classmethod
    def of(cls, profile: SampleProfile) -> CountedTrie:
        trie = cls()
        for context, top in profile.functions.items():
            node = trie.insert(context)
            trie.head[node] += top.head  # files have no head counts for inlined copies
            pending = [(node, top)]
            while pending:
                node, samples = pending.pop()
                own = samples.total
                for (callsite, name), inlined in samples.inlinees.items():
                    own -= inlined.total
                    pending.append((trie.child(node, callsite, name), inlined))
                trie.own[node] += max(own, 0)
                trie.attributes[node] |= samples.attributes
                trie.records[node].append(samples)
        trie._accumulate()
        trie.whole, trie.md5_names = trie.cumulative[ROOT], profile.md5_names
        return trie

    def child(self, parent: int, callsite: Location, function: str) -> int:
        node = super().child(parent, callsite, function)
        if node == len(self.own):
            for column in (self.own, self.head, self.attributes):
                column.append(0)
            self.depth.append(self.depth[parent] + 1)
            self.records.append([])
        return node

    @property
    def nodes(self) -> range:
        """All but the root, parents first."""
        return range(ROOT + 1, len(self.own))

    def share(self, count: int) -> float:
        return count / self.whole if self.whole else 0.0

    def is_preinlined(self, node: int) -> bool:
        return bool(self.attributes[node] & SHOULD_BE_INLINED)

    def site(self, node: int) -> str:
        """The call site as text; empty at the top level."""
        return location_text(self.callsite(node)) if self.depth[node] > 1 else ""

    def short_path(self, node: int) -> str:
        """The innermost frames of the context, in short names."""
        frames = [readable(self.function(node)).brief]
        while self.depth[node] > 1 and len(frames) < PATH_FRAMES:
            site, node = self.site(node), self.parent(node)
            frames.append(f"{readable(self.function(node)).brief}:{site}")
        return " @ ".join(["…"] * (self.depth[node] > 1) + frames[::-1])

    def heaviest(self, limit: int, max_depth: int | None = None) -> list[int]:
        """The nodes with the most samples at or below them. Each comes after its parent."""
        nodes = (node for node in self.nodes if not max_depth or self.depth[node] <= max_depth)
        return heapq.nlargest(limit, nodes, key=self.cumulative.__getitem__)

    def visits(self) -> Iterator[tuple[int, bool]]:
        """Depth first: each node with True on the way down, and with False on the way up."""
        pending = [(node, True) for node in self.graph.successors(ROOT)]
        while pending:
            node, entering = pending.pop()
            yield node, entering
            if entering:
                pending.append((node, False))
                pending += [(child, True) for child in self.graph.successors(node)]

    def below(self, tops: Collection[int]) -> CountedTrie:
        """The subtrees of `tops`, moved to the top level, where those of one function merge."""
        copy, places = self._empty(), dict[int, int]()
        for node in self.nodes:
            if self.parent(node) in places:
                places[node] = copy._graft(places[self.parent(node)], self, node)
            elif node in tops:
                places[node] = copy._graft(ROOT, self, node)
        return copy._accumulate()

    def through(self, stops: Collection[int]) -> CountedTrie:
        """The samples in the subtrees of `stops`, under the callers that lead there."""
        counted = set(stops)
        counted.update(node for node in self.nodes if self.parent(node) in counted)
        kept = set(counted)
        for node in reversed(self.nodes):
            if node in kept:
                kept.add(self.parent(node))
        copy, places = self._copy(sorted(kept - {ROOT}))
        for node in kept - counted:
            copy.own[places[node]] = 0
        return copy._accumulate()

    def above(self, share: float) -> CountedTrie:
        """Without the contexts below `share`, whose samples count as their callers' own."""
        kept = (node for node in self.nodes if self.share(self.cumulative[node]) >= share)
        copy, places = self._copy(kept)
        copy.own[ROOT] = self.own[ROOT]
        for node in self.nodes:
            if node not in places and self.parent(node) in places:
                copy.own[places[self.parent(node)]] += self.cumulative[node]
        return copy._accumulate()

    def _empty(self) -> CountedTrie:
        trie = CountedTrie()
        trie.whole, trie.md5_names = self.whole, self.md5_names
        return trie

    def _copy(self, nodes: Iterable[int]) -> tuple[CountedTrie, dict[int, int]]:
        copy, places = self._empty(), {ROOT: ROOT}
        for node in nodes:
            places[node] = copy._graft(places[self.parent(node)], self, node)
        return copy, places

    def _graft(self, parent: int, source: CountedTrie, original: int) -> int:
        callsite = NO_LOCATION if parent == ROOT else source.callsite(original)
        node = self.child(parent, callsite, source.function(original))
        self.own[node] += source.own[original]
        self.head[node] += source.head[original]
        self.attributes[node] |= source.attributes[original]
        self.records[node] += source.records[original]
        return node

    def _accumulate(self) -> CountedTrie:
        cumulative = self.cumulative = self.own.copy()
        for node in reversed(self.nodes):
            cumulative[self.parent(node)] += cumulative[node]
        return self
