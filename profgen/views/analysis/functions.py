"""Sums over all contexts of each function: its samples, its calls and its lines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from profgen.base.arrays import (
    Column,
    Flags,
    Indices,
    distinct,
    grouped,
    ordered,
    reduce_by,
    rows,
    take_rows,
)
from profgen.base.names import name_ranks
from profgen.model.location import offsets_of
from profgen.model.sample import NO_NAME, ROOT
from profgen.model.trees import outermost
from profgen.views.analysis.counted import CountedTree
from profgen.views.analysis.exact import among_largest, summable, sums_by
from profgen.views.analysis.names import readable
from profgen.views.analysis.rows import CallRow, ContextRow, FunctionRow


@dataclass
class Line:
    """A line offset, or a probe."""

    count: int = 0
    callees: Counter[str] = field(default_factory=Counter)  # by calls, or by inlined samples

    def hottest_callees(self, limit: int) -> list[str]:
        return [callee for callee, _ in self.callees.most_common(limit)]


class CallPairs(NamedTuple):
    """A row for each function and each that it calls or has inlined."""

    callers: Indices
    callees: Indices
    calls: Column
    below: Column  # the samples in the callee's contexts under the caller


def context_row(tree: CountedTree, node: int) -> ContextRow:
    function, own, cumulative = tree.function(node), tree.own.item(node), tree.cumulative.item(node)
    return ContextRow(
        node=int(node),
        parent=tree.parent(node),
        depth=tree.depths.item(node),
        function=function,
        name=readable(function).full,
        callsite=tree.site(node),
        path=tree.short_path(node),
        self=own,
        cumulative=cumulative,
        head=tree.heads.item(node),
        self_share=tree.share(own),
        cumulative_share=tree.share(cumulative),
        preinlined=tree.preinlined.item(node),
    )


class FunctionSums:
    """Columns by function, which is the number of a name. Each is computed when first asked for."""

    def __init__(self, tree: CountedTree) -> None:
        self._tree, self.names = tree, tree.profile.names
        self.contexts = np.bincount(tree.functions[ROOT + 1 :], minlength=len(self.names))
        self.sampled = np.flatnonzero(self.contexts)
        """Those that have a node, as opposed to mere call targets."""

    @cached_property
    def own(self) -> Column:
        return sums_by(self._tree.functions, self._tree.own, len(self.names))

    @cached_property
    def cumulative(self) -> Column:
        return self._outermost_sums(self._tree.functions, len(self.names))

    @cached_property
    def heads(self) -> Column:
        return sums_by(self._tree.functions, self._tree.heads, len(self.names))

    @cached_property
    def named(self) -> Indices:
        """Also the call targets that have no samples of their own."""
        return distinct(np.append(self.sampled, self.pairs.callees))

    def spelled(self, functions: Indices) -> list[str]:
        return list(map(self.names.__getitem__, functions.tolist()))

    def among(self, names: Iterable[str]) -> Flags:
        """For each function, whether it has one of the names."""
        return np.fromiter(map(set(names).__contains__, self.names), bool, len(self.names))

    def nodes_of(self, names: Iterable[str]) -> Indices:
        return np.flatnonzero(self.among(names)[self._tree.functions])

    def ranked(self, functions: Indices, limit: int | None = None) -> list[int]:
        """By self samples, then by cumulative ones, then by name."""
        if limit is not None:
            functions = functions[among_largest(self.own[functions], limit)]
        columns = rows([self.own[functions], self.cumulative[functions], functions])
        keys = sorted((-own, -below, self.names[each], each) for own, below, each in columns)
        return [key[-1] for key in keys[:limit]]

    def row(self, function: int) -> FunctionRow:
        own, cumulative = self.own.item(function), self.cumulative.item(function)
        return FunctionRow(
            function=self.names[function],
            name=readable(self.names[function]).full,
            self=own,
            cumulative=cumulative,
            head=self.heads.item(function),
            self_share=self._tree.share(own),
            cumulative_share=self._tree.share(cumulative),
            contexts=self.contexts.item(function),
        )

    @cached_property
    def pairs(self) -> CallPairs:
        tree, calls = self._tree, self._tree.profile.calls
        calls = take_rows(calls, tree.node_of[calls.nodes] >= 0)
        callers = tree.functions[np.append(tree.parents.clip(ROOT), tree.node_of[calls.nodes])]
        callees = np.append(tree.functions, calls.names)
        firsts, pairs = grouped([callers, callees])
        counts = sums_by(pairs[tree.size :], summable(calls.counts), len(firsts))
        below = self._outermost_sums(pairs[: tree.size], len(firsts))
        found = CallPairs(callers[firsts], callees[firsts], counts, below)
        return take_rows(found, found.callers != NO_NAME)

    def callers_of(self, function: int) -> Indices:
        callees, callers = self._pairs_by_callee
        return callers[slice(*np.searchsorted(callees, [function, function + 1]))]

    @cached_property
    def _pairs_by_callee(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.pairs.callees)
        return self.pairs.callees[order], self.pairs.callers[order]

    def neighbours(self, names: Collection[str], *, callers: bool) -> list[CallRow]:
        pairs = self.pairs
        ours, others = (pairs.callees, pairs.callers) if callers else (pairs.callers, pairs.callees)
        chosen = self.among(names)[ours]
        calls: Counter[str] = Counter()
        below: Counter[str] = Counter()
        for other, count, samples in rows(column[chosen] for column in (others, *pairs[2:])):
            calls[self.names[other]] += count
            below[self.names[other]] += samples
        share = self._tree.share
        return [
            CallRow(name, readable(name).full, calls[name], below[name], share(below[name]))
            for name in sorted(calls, key=lambda name: (-below[name], -calls[name], name))
        ]

    def lines(self, function: int) -> dict[int, Line]:
        """By offset. Of the blocks on one line, the hottest tells how often the line ran."""
        lines: dict[int, Line] = defaultdict(Line)
        for offset, count in _rows_of(function, self._line_counts):
            lines[offset].count += count
        for offset, callee, count in _rows_of(function, self._line_callees):
            lines[offset].callees[self.names[callee]] += count
        return dict(sorted(lines.items()))

    @cached_property
    def _line_counts(self) -> list[Column]:
        """Function, offset and count, for each record."""
        tree = self._tree
        nodes, locations, counts = take_rows(
            tree.profile.bodies, tree.node_of[tree.profile.bodies.nodes] >= 0
        )
        keys = [tree.profile.nodes.names[nodes], nodes, offsets_of(locations)]
        functions, _, offsets, counts = reduce_by(keys, counts, np.maximum)
        return [functions, offsets, counts]

    @cached_property
    def _line_callees(self) -> list[Column]:
        """Function, offset, callee and weight: a node's call targets, and then its children."""
        tree, calls = self._tree, self._tree.profile.calls
        calls = take_rows(calls, tree.node_of[calls.nodes] >= 0)
        ranks = name_ranks(self.names)[calls.names]
        calls = take_rows(calls, ordered([calls.nodes, calls.locations, ranks]))
        children = tree.nodes[np.asarray(tree.cumulative[ROOT + 1 :] > 0, bool)]
        callers = np.append(tree.node_of[calls.nodes], tree.parents[children])
        columns = [
            tree.functions[callers],
            offsets_of(np.append(calls.locations, tree.sites[children])),
            np.append(calls.names, tree.functions[children]),
            np.append(calls.counts, tree.cumulative[children]),
        ]
        order = ordered([columns[0], callers])
        return [column[order] for column in columns]

    def _outermost_sums(self, keys: Indices, size: int) -> Column:
        """Cumulative samples by each node's key, leaving out nodes below one with the same key."""
        order, _, sizes = self._tree.walk
        return sums_by(
            np.where(outermost(order, sizes, keys), keys, -1), self._tree.cumulative, size
        )


def _rows_of(function: int, columns: list[Column]) -> Iterable[tuple[int, ...]]:
    """The other columns, where the first, which is sorted, has the function."""
    start, stop = np.searchsorted(columns[0], [function, function + 1])
    return rows(column[start:stop] for column in columns[1:])
