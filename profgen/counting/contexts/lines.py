"""The profile by source line and calling context."""

from __future__ import annotations

import numpy as np

from profgen.base.arrays import reduce_by
from profgen.counting.contexts.line_keys import LineKeyed
from profgen.counting.contexts.paths import NO_SITE
from profgen.counting.coverage import calls_among, counts_in_context, covered_instructions
from profgen.counting.lines import line_counts, locations
from profgen.model.sample import WAS_INLINED
from profgen.passes.table import ContextTable, Records
from profgen.passes.trie import ROOT
from symbolizer.binary import Binary
from symbolizer.dwarf.scopes import Places


def count_line_contexts(keyed: LineKeyed, binary: Binary, *, update_totals: bool) -> ContextTable:
    paths = keyed.paths
    addresses = covered_instructions(keyed.ranges, binary).addresses
    keys, indices, counts = counts_in_context(keyed.ranges, addresses)
    everywhere = binary.locate(addresses)
    known = (everywhere.scopes[indices] >= 0) & (keys != ROOT)
    owners, indices, counts = keys[known], indices[known], counts[known]
    sites = paths.sites(*locations(everywhere, binary))[indices]
    places = Places(*(column[indices] for column in everywhere))
    body = reduce_by([owners, sites], line_counts(counts, places, binary), np.maximum)

    calls, names = calls_among(keyed.branches, binary)
    callers, sources = calls.contexts.astype(np.intp), binary.locate(calls.firsts)
    has_site = (callers != ROOT) & (sources.scopes >= 0)
    call_sites = np.where(has_site, paths.sites(*locations(sources, binary)), NO_SITE)
    targets = paths.children(callers, call_sites, names)
    # By using the raw discriminator, llvm-profgen puts a callee's head apart from its body.
    raw_sites = np.where(has_site, paths.sites(sources.offsets, sources.discriminators), NO_SITE)
    entered = paths.children(callers, raw_sites, names)

    table = ContextTable(paths)
    for contexts in (keyed.ranges.contexts, keyed.branches.contexts, entered):
        table.has_samples[contexts] = contexts != ROOT
    table.attributes[keyed.inlined] = WAS_INLINED
    table.body = table.body.plus(*body)
    np.add.at(table.totals, owners, counts)
    np.add.at(table.heads, entered, calls.counts)
    table.add_calls(targets[has_site], calls.counts[has_site])
    _infer_inlined_calls(table)
    if update_totals:  # before the raise, unlike without contexts
        table.totals[:] = 0
        np.add.at(table.totals, table.body.contexts, table.body.counts)
    _raise_to_call_counts(table)
    return table


def _infer_inlined_calls(table: ContextTable) -> None:
    """An inlined call is no branch, so its count is estimated from the callee's first line."""
    first_ranks, first_counts = (column.tolist() for column in table.first_records())
    has_samples, has_total = table.has_samples.tolist(), (table.totals > 0).tolist()
    parents, site_ranks = table.parents.tolist(), table.site_ranks[table.sites].tolist()
    inferred = {}
    for context in np.flatnonzero((table.heads == 0) & (table.parents > ROOT))[::-1].tolist():
        if not has_samples[context]:
            continue
        has_body = first_ranks[context] < len(table.locations)
        count = inferred[context] = first_counts[context] or int(has_total[context] or not has_body)
        caller, rank = parents[context], site_ranks[context]
        has_samples[caller] = True
        has_total[caller] |= count > 0
        if rank < first_ranks[caller]:
            first_ranks[caller], first_counts[caller] = rank, count
        elif rank == first_ranks[caller]:
            first_counts[caller] += count
    callees, counts = np.fromiter(inferred, np.intp), np.fromiter(inferred.values(), np.uint64)
    table.add_inlined_calls(callees, counts)


def _raise_to_call_counts(table: ContextTable) -> None:
    """A line ran at least as often as it called."""
    targets = np.flatnonzero(table.is_target)
    called = reduce_by([table.parents[targets], table.sites[targets]], table.calls[targets])
    contexts, sites, counts = Records(*reduce_by(table.body[:2], table.body.counts)).plus(*called)
    table.body = Records(*reduce_by([contexts, sites], counts, np.maximum))
