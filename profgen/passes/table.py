"""The counts of all contexts as columns.

Programs have hundreds of thousands of contexts, and the pre-inliner merges nine in ten of them
away. They are therefore counted in arrays, and become objects only once that is done.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profgen.base.arrays import U64, Column, Indices, reduce_by, rows, runs
from profgen.counting.contexts.paths import ContextPaths
from profgen.model.sample import SHOULD_BE_INLINED, FunctionSamples, SampleProfile
from profgen.passes.trie import ROOT


class Records(NamedTuple):
    """Body records. Rows with the same context and site add up."""

    contexts: Column
    sites: Column
    counts: U64

    def plus(self, contexts: Column, sites: Column, counts: U64) -> Records:
        return Records(
            np.append(self.contexts, contexts.astype(np.int32)),
            np.append(self.sites, sites.astype(np.int32)),
            np.append(self.counts, counts),
        )


class ContextTable:
    """A call target is kept with the context that the call leads to, which may have no samples."""

    def __init__(self, paths: ContextPaths) -> None:
        self.names, self.locations = list(paths.names), list(paths.locations)
        self.parents, self.sites, self.functions = paths.columns()
        size = len(self.parents)
        self.has_samples = np.zeros(size, bool)
        self.is_target = np.zeros(size, bool)
        self.totals, self.heads, self.calls = np.zeros((3, size), np.uint64)
        self.attributes = np.zeros(size, np.uint32)
        self.checksums: dict[str, int] = {}
        self.body = Records(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint64))
        in_order = sorted(range(len(self.locations)), key=self.locations.__getitem__)
        self.site_ranks = np.argsort(in_order).astype(np.int32)

    @classmethod
    def from_profile(cls, profile: SampleProfile) -> ContextTable:
        paths = ContextPaths()
        own = {
            paths.insert(paths.numbered(context)): samples
            for context, samples in profile.functions.items()
        }
        body = [
            (context, paths.locations[location], count)
            for context, samples in own.items()
            for location, count in samples.body.items()
        ]
        calls = [
            (paths.child(context, paths.locations[location], paths.names[callee]), count)
            for context, samples in own.items()
            for location, targets in samples.calls.items()
            for callee, count in targets.items()
        ]
        table = cls(paths)
        for context, samples in own.items():
            table.has_samples[context] = True
            table.totals[context], table.heads[context] = samples.total, samples.head
            table.attributes[context] = samples.attributes
            table.checksums[samples.name] = table.checksums.get(samples.name) or samples.checksum
        table.body = table.body.plus(*np.array(body, np.uint64).reshape(-1, 3).T)
        table.add_calls(*np.array(calls, np.uint64).reshape(-1, 2).T)
        return table

    def add_counts(self, contexts: Column, sites: Column, counts: U64) -> None:
        """Adds to the bodies and the totals."""
        self.has_samples[contexts] = True
        self.body = self.body.plus(contexts, sites, counts)
        np.add.at(self.totals, contexts, counts)

    def add_calls(self, callees: Column, counts: U64) -> None:
        """Adds call targets, each with a body record if there is none."""
        self.is_target[callees] = True
        np.add.at(self.calls, callees, counts)
        self.body = self.body.plus(self.parents[callees], self.sites[callees], counts * 0)

    def add_inlined_calls(self, callees: Column, counts: U64) -> None:
        """A call that was inlined ran no instruction, so it is added to its caller's body here."""
        self.add_calls(callees, counts)
        self.add_counts(self.parents[callees], self.sites[callees], counts)

    def first_records(self) -> tuple[Column, U64]:
        """For each context, the rank of its lowest location and the count there."""
        contexts, sites, counts = self.body
        ranks = np.full(len(self.parents), len(self.locations), np.int32)
        np.minimum.at(ranks, contexts, self.site_ranks[sites])
        is_first = self.site_ranks[sites] == ranks[contexts]
        first_counts = np.zeros(len(ranks), np.uint64)
        np.add.at(first_counts, contexts[is_first], counts[is_first])
        return ranks, first_counts

    def counts_by_function(self) -> list[int]:
        """The body counts if all contexts of each function were merged."""
        contexts, sites, counts = (column[self.body.counts > 0] for column in self.body)
        merged: list[int] = reduce_by([self.functions[contexts], sites], counts)[-1].tolist()
        return merged

    def merged(self, groups: Indices, owners: dict[int, int]) -> dict[int, FunctionSamples]:
        """The samples of groups of contexts. `groups` says which group each context is in, or -1.

        `owners` has, for each group, the member whose attributes it keeps.
        """
        result = {}
        for number, owner in owners.items():
            name = self.names[self.functions[owner]]
            result[number] = FunctionSamples(
                name, checksum=self.checksums.get(name, 0), attributes=int(self.attributes[owner])
            )
        kept = groups >= 0
        for number, total in rows(reduce_by([groups[kept]], self.totals[kept])):
            result[number].total = total
        for number, head in rows(reduce_by([groups[kept]], self.heads[kept])):
            result[number].head = head
        for number in groups[kept & (self.attributes & SHOULD_BE_INLINED > 0)].tolist():
            result[number].attributes |= SHOULD_BE_INLINED

        owning = groups[self.body.contexts]
        keys = [owning[owning >= 0], self.body.sites[owning >= 0]]
        numbers, sites, counts = reduce_by(keys, self.body.counts[owning >= 0])
        locations, values = [self.locations[site] for site in sites.tolist()], counts.tolist()
        for number, start, stop in rows(runs(numbers)):
            result[number].body = dict(zip(locations[start:stop], values[start:stop], strict=True))

        calls = np.flatnonzero(self.is_target & (self.parents != ROOT) & kept[self.parents])
        keys = [groups[self.parents[calls]], self.sites[calls], self.functions[calls]]
        for number, site, name, count in rows(reduce_by(keys, self.calls[calls])):
            result[number].calls.setdefault(self.locations[site], {})[self.names[name]] = count
        return result
