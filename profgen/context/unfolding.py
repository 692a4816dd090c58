"""A context trie whose nodes are made when a pass first looks at them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from profgen.arrays import Column, expand, group, reduce_by, rows, within
from profgen.context.table import ContextTable
from profgen.context.trie import ROOT, ContextTrie, sibling_rank
from writers.model import FunctionSamples

UNPLACED = -1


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
        self._node_of = [UNPLACED] * len(table.parents)
        self._node_of[ROOT] = ROOT

        (sites, functions), steps = group([table.sites, table.functions])
        self._steps = [(table.locations[s], table.names[f]) for s, f in rows([sites, functions])]
        ranks = np.array([sibling_rank(*step) for step in self._steps], np.uint64)
        order = np.lexsort((ranks[steps], table.parents))[1:]
        self._children = order.data  # of row r: from _first[r] to _first[r + 1]
        self._first = np.searchsorted(table.parents[order], np.arange(len(steps) + 1)).data
        self._step_of, self._parent_of = steps.data, table.parents.data
        self._has_samples = table.has_samples.data
        ranks, counts = table.first_records()
        self._first_ranks, self._first_counts = ranks.data, counts.data
        self._heads, self._totals = table.heads.data, table.totals.data
        self._calls = table.calls.data
        own = np.where(table.heads, table.heads, np.where(counts, counts, table.totals > 0))
        self.unfold(ROOT)
        self.row_entry_counts = np.maximum(own, table.calls)  # `entry_count` of each row alone

    def rows_by_function(self) -> dict[str, list[int]]:
        """The rows that have samples: breadth first, in sibling order."""
        order, first = [ROOT], self._first
        for row in order:
            order += self._children[first[row] : first[row + 1]]
        by_function = defaultdict(list)
        for row in filter(self._has_samples.__getitem__, order):
            by_function[self._steps[self._step_of[row]][1]].append(row)
        return by_function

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
        first, children, step_of = self._first, self._children, self._step_of
        for node, members in pending:
            by_step = defaultdict(list)
            for row in members:
                for child in children[first[row] : first[row + 1]]:
                    by_step[step_of[child]].append(child)
            for step, joining in by_step.items():
                child = self.child(node, *self._steps[step])
                if child not in self.members:
                    self.members[child] = []
                    self._folded.add(child)
                elif child not in self._folded:
                    pending.append((child, joining))
                self._join(child, joining)

    def _join(self, node: int, members: list[int]) -> None:
        self.members[node] += members
        for row in members:
            self._node_of[row] = node
        if node not in self.owners:
            for row in filter(self._has_samples.__getitem__, members):
                self.owners[node] = row
                break

    def entry_count(self, node: int) -> int:
        """How often the node was entered, by its own account or by its caller's."""
        members, ranks = self.members[node], self._first_ranks
        own = sum(map(self._heads.__getitem__, members))
        if not own:
            lowest = min(map(ranks.__getitem__, members))
            own = sum(self._first_counts[row] for row in members if ranks[row] == lowest)
        own = own or any(map(self._totals.__getitem__, members))
        return max(int(own), sum(map(self._calls.__getitem__, members)))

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
        groups: Column = np.array(self._node_of, np.int32)
        return self.table.merged(np.where(is_wanted[groups], groups, -1), owners)
