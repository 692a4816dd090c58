"""A context trie whose nodes are made when a pass first looks at them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from profgen.base.arrays import (
    Column,
    Indices,
    expand,
    group,
    ordered,
    reduce_by,
    rows,
    runs,
    within,
)
from profgen.model.sample import FunctionSamples
from profgen.passes.preinliner.row_tree import UNPLACED, RowTree
from profgen.passes.table import ContextTable
from profgen.passes.trie import ROOT, ContextTrie, sibling_rank


class UnfoldingTrie(ContextTrie):
    """A node stands for one or more rows of a ContextTable, its members.

    Merging two nodes joins their members. Their subtrees merge by themselves, because children are
    unfolded from all members at once.
    """

    def __init__(self, table: ContextTable) -> None:
        super().__init__()
        self.table = table
        self.members: dict[int, list[int]] = {ROOT: [ROOT]}
        self.owners: dict[int, int] = {}  # the first member that has samples, if there is one
        self._folded = {ROOT}  # nodes whose children are not in the graph yet

        (sites, functions), steps = group([table.sites, table.functions])
        self._steps = [(table.locations[s], table.names[f]) for s, f in rows([sites, functions])]
        ranks = np.array([sibling_rank(*step) for step in self._steps], np.uint64)
        sibling_order = np.argsort(np.argsort(ranks, kind="stable"))[steps]
        children = ordered([table.parents, sibling_order])[1:]
        first_ranks, counts = table.first_records()
        self._rows = RowTree(table, steps, children, first_ranks, counts)
        self._rows.place([ROOT], ROOT)
        self._node_of, self._parent_of = self._rows.nodes.data, table.parents.data
        own = np.where(table.heads, table.heads, np.where(counts, counts, table.totals > 0))
        self.row_entry_counts = np.maximum(own, table.calls)  # `entry_count` of each row alone
        self.unfold(ROOT)

    def rows_by_function(self) -> dict[str, Indices]:
        """The rows that have samples: breadth first, in sibling order."""
        table, found = self.table, self._rows.breadth_first()
        found = found[table.has_samples[found]]
        found = found[ordered([table.functions[found]])]
        spans = rows(runs(table.functions[found]))
        return {table.names[function]: found[start:stop] for function, start, stop in spans}

    def node_of(self, row: int) -> int:
        """Where the row is now."""
        if self._node_of[row] == UNPLACED:
            ancestors = [self._parent_of[row]]
            while self._node_of[ancestors[-1]] == UNPLACED:
                ancestors.append(self._parent_of[ancestors[-1]])
            for ancestor in reversed(ancestors):
                self.unfold(self._node_of[ancestor])
        return self._node_of[row]

    def children(self, node: int) -> list[int]:
        self.unfold(node)
        return super().children(node)

    def unfold(self, node: int) -> None:
        if node in self._folded:
            self._folded.remove(node)
            self._place_children([(node, self.members[node])])

    def is_folded(self, node: int) -> bool:
        return node in self._folded

    def absorb(self, target: int, source: int) -> None:
        """Joins the members of `source`, which has no children in the graph, and removes it."""
        members = self.members[source]
        self._join(target, members)
        if source in self._folded and target not in self._folded:
            self._place_children([(target, members)])
        self.remove(source)

    def remove(self, node: int) -> None:
        super().remove(node)
        del self.members[node]
        self.owners.pop(node, None)
        self._folded.discard(node)

    def _place_children(self, pending: list[tuple[int, list[int]]]) -> None:
        """Places the children of these members, and theirs where they join unfolded nodes."""
        for node, members in pending:
            for step, joining in self._rows.children_by_step(members).items():
                child = self.child(node, *self._steps[step])
                if child not in self.members:
                    self.members[child] = []
                    self._folded.add(child)
                elif child not in self._folded:
                    pending.append((child, joining))
                self._join(child, joining)

    def _join(self, node: int, members: list[int]) -> None:
        self.members[node] += members
        if (owner := self._rows.place(members, node)) is not None:
            self.owners.setdefault(node, owner)

    def entry_count(self, node: int) -> int:
        """How often the node was entered, by its own account or by its caller's."""
        head, first_count, total, calls = self._rows.sums(self.members[node])
        return max(head or first_count or int(total > 0), calls)

    def record_count(self, node: int) -> int:
        contexts, sites, _ = self._records
        members = np.array(self.members[node])
        _, own = expand(*within(contexts, members, members))
        return len(set(sites[own].tolist()))

    @cached_property
    def _records(self) -> list[Column]:
        return reduce_by(self.table.body[:2], self.table.body.counts)

    def merged_samples(self, nodes: Iterable[int]) -> dict[int, FunctionSamples]:
        owners = {node: self.owners[node] for node in nodes}
        is_wanted = np.zeros(len(self._keys) + 1, bool)
        is_wanted[list(owners)] = True
        groups = self._rows.nodes
        return self.table.merged(np.where(is_wanted[groups], groups, -1), owners)
