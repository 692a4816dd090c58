"""The heaviest part of a tree, laid out as indented rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from profgen.passes.trie import ROOT
from profgen.views.analysis.counted import CountedTrie


class Entry(NamedTuple):
    """A node, or with `hidden` the children of a node that are left out."""

    node: int
    depth: int
    is_last: bool  # among its siblings
    cumulative: int
    hidden: int = 0


def outline(trie: CountedTrie, limit: int, max_depth: int | None = None) -> Iterator[Entry]:
    """At most `limit` nodes, depth first, each one's children by falling weight."""
    shown = defaultdict(list)
    for node in trie.heaviest(limit, max_depth):
        shown[trie.parent(node)].append(node)

    def entries_below(parent: int) -> list[Entry]:
        children, depth = shown[parent], trie.depth[parent] + 1
        entries = [Entry(node, depth, False, trie.cumulative[node]) for node in children]
        if hidden := len(trie.graph[parent]) - len(children):
            rest = trie.cumulative[parent] - trie.own[parent] - sum(e.cumulative for e in entries)
            entries.append(Entry(parent, depth, False, rest, hidden))
        return [*entries[:-1], *(last._replace(is_last=True) for last in entries[-1:])]

    pending = entries_below(ROOT)[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if not entry.hidden:
            pending += reversed(entries_below(entry.node))
