"""Sums over all contexts of each function: its samples, its calls and its lines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.names import readable
from profgen.views.analysis.rows import CallRow, ContextRow, FunctionRow

Key = TypeVar("Key", bound=Hashable)


@dataclass
class Line:
    """A line offset, or a probe."""

    count: int = 0
    callees: Counter[str] = field(default_factory=Counter)  # by calls, or by inlined samples

    def hottest_callees(self) -> list[str]:
        return [callee for callee, _ in self.callees.most_common(3)]


def context_row(trie: CountedTrie, node: int) -> ContextRow:
    function, own, cumulative = trie.function(node), trie.own[node], trie.cumulative[node]
    return ContextRow(
        node=node,
        parent=trie.parent(node),
        depth=trie.depth[node],
        function=function,
        name=readable(function).full,
        callsite=trie.site(node),
        path=trie.short_path(node),
        self=own,
        cumulative=cumulative,
        head=trie.head[node],
        self_share=trie.share(own),
        cumulative_share=trie.share(cumulative),
        preinlined=trie.is_preinlined(node),
    )


class Functions:
    """Computes each kind of sum when it is first asked for."""

    def __init__(self, trie: CountedTrie) -> None:
        self._trie = trie
        self._by_node = [trie.function(node) for node in range(len(trie.own))]
        nodes = defaultdict(list)
        for node in trie.nodes:
            nodes[self._by_node[node]].append(node)
        self.nodes = dict(nodes)

    @cached_property
    def own(self) -> dict[str, int]:
        count_at = self._trie.own.__getitem__
        return {function: sum(map(count_at, nodes)) for function, nodes in self.nodes.items()}

    @cached_property
    def ranked(self) -> list[str]:
        """By self samples, then by cumulative ones."""
        return sorted(self.nodes, key=lambda name: (-self.own[name], -self._cumulative[name], name))

    @cached_property
    def named(self) -> set[str]:
        """Also the call targets that have no samples of their own."""
        return {*self.nodes, *(callee for _, callee in self.calls)}

    def nodes_of(self, functions: Iterable[str]) -> set[int]:
        return {node for function in functions for node in self.nodes.get(function, ())}

    def row(self, function: str) -> FunctionRow:
        trie, nodes = self._trie, self.nodes[function]
        own, cumulative = self.own[function], self._cumulative[function]
        return FunctionRow(
            function=function,
            name=readable(function).full,
            self=own,
            cumulative=cumulative,
            head=sum(trie.head[node] for node in nodes),
            self_share=trie.share(own),
            cumulative_share=trie.share(cumulative),
            contexts=len(nodes),
        )

    @cached_property
    def calls(self) -> dict[tuple[str, str], tuple[int, int]]:
        """For each caller and callee: the number of calls, and the samples below them."""
        trie, by_node = self._trie, self._by_node
        calls: Counter[tuple[str, str]] = Counter()
        for caller, records in zip(by_node, trie.records, strict=True):
            for samples in records:
                for targets in samples.calls.values():
                    for callee, count in targets.items():
                        calls[caller, callee] += count
        pairs = [(by_node[trie.parent(node)], callee) for node, callee in enumerate(by_node)]
        below = self._outermost_sums(pairs)
        return {pair: (calls[pair], below[pair]) for pair in (*calls, *below) if pair[0]}

    def neighbours(self, functions: Collection[str], *, callers: bool) -> list[CallRow]:
        calls: Counter[str] = Counter()
        below: Counter[str] = Counter()
        for (caller, callee), (count, samples) in self.calls.items():
            this, other = (callee, caller) if callers else (caller, callee)
            if this in functions:
                calls[other] += count
                below[other] += samples
        return [
            CallRow(
                name, readable(name).full, calls[name], below[name], self._trie.share(below[name])
            )
            for name in sorted(calls, key=lambda name: (-below[name], -calls[name], name))
        ]

    def lines(self, function: str) -> dict[int, Line]:
        """By offset. Of the blocks on one line, the hottest tells how often the line ran."""
        trie = self._trie
        lines: dict[int, Line] = defaultdict(Line)
        for node in self.nodes[function]:
            for samples in trie.records[node]:
                hottest: dict[int, int] = {}
                for (offset, _), count in samples.body.items():
                    hottest[offset] = max(count, hottest.get(offset, 0))
                for offset, count in hottest.items():
                    lines[offset].count += count
                for (offset, _), targets in samples.calls.items():
                    lines[offset].callees.update(targets)
            for child in trie.graph.successors(node):
                if trie.cumulative[child]:
                    callees = lines[trie.callsite(child)[0]].callees
                    callees[trie.function(child)] += trie.cumulative[child]
        return dict(sorted(lines.items()))

    @cached_property
    def _cumulative(self) -> Counter[str]:
        return self._outermost_sums(self._by_node)

    def _outermost_sums(self, keys: list[Key]) -> Counter[Key]:
        """Cumulative samples by each node's key, leaving out nodes below one with the same key."""
        sums: Counter[Key] = Counter()
        open_nodes = dict.fromkeys(keys, 0)
        for node, entering in self._trie.visits():
            key = keys[node]
            if entering and not open_nodes[key]:
                sums[key] += self._trie.cumulative[node]
            open_nodes[key] += 1 if entering else -1
        return sums
