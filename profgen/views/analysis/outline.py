"""The heaviest part of a tree, laid out as indented rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from profgen.model.sample import ROOT
from profgen.views.analysis.counted import CountedTree


class Entry(NamedTuple):
    """A node, or with `hidden` the children of a node that are left out."""

    node: int
    depth: int
    is_last: bool  # among its siblings
    cumulative: int
    hidden: int = 0


def outline(tree: CountedTree, limit: int, max_depth: int | None = None) -> Iterator[Entry]:
    """At most `limit` nodes, depth first, each one's children by falling weight."""
    shown = defaultdict(list)
    for node in tree.heaviest(limit, max_depth).tolist():
        shown[tree.parent(node)].append(node)

    def entries_below(parent: int) -> list[Entry]:
        children, depth = shown[parent], tree.depths.item(parent) + 1
        entries = [Entry(node, depth, False, tree.cumulative.item(node)) for node in children]
        if hidden := len(tree.children_of(parent)) - len(children):
            rest = (
                tree.cumulative.item(parent)
                - tree.own.item(parent)
                - sum(e.cumulative for e in entries)
            )
            entries.append(Entry(parent, depth, False, rest, hidden))
        return [*entries[:-1], *(last._replace(is_last=True) for last in entries[-1:])]

    pending = entries_below(ROOT)[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if not entry.hidden:
            pending += reversed(entries_below(entry.node))
