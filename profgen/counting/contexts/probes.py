"""The profile by pseudo probe and calling context."""

from __future__ import annotations

import numpy as np

from profgen.base.arrays import among, expand, group, within
from profgen.counting.contexts.call_keys import CallKeyed
from profgen.counting.contexts.probe_paths import ProbePaths
from profgen.counting.coverage import callees, counts_in_context, covered_instructions
from profgen.counting.probes import ENTRY_PROBE
from profgen.model.sample import WAS_INLINED
from profgen.options import Options
from profgen.passes.table import ContextTable
from profgen.passes.trie import ROOT
from symbolizer.binary import Binary
from symbolizer.probes.sections import Probes


def count_probe_contexts(
    keyed: CallKeyed, probes: Probes, binary: Binary, options: Options
) -> ContextTable:
    """Block probes count ranges, and call probes count branches."""
    ran = among(probes.addresses, covered_instructions(keyed.ranges, binary).addresses)
    candidates = np.flatnonzero(ran & ~probes.is_call)
    ranges = keyed.ranges.where(keyed.ranges.counts > 0)
    keys, indices, counts = counts_in_context(ranges, probes.addresses[candidates])
    blocks = candidates[indices]
    branches = keyed.branches.where(among(keyed.branches.firsts, probes.addresses[probes.is_call]))

    paths = ProbePaths(keyed, probes, binary, options)
    calls = np.array([paths.probe_at[source] for source in branches.firsts.tolist()], np.intp)
    found = np.concatenate([blocks, calls])
    contexts = paths.contexts_of(np.concatenate([keys, branches.contexts]), found)
    owners, callers = contexts[: len(blocks)], contexts[len(blocks) :]
    sites = paths.sites(probes.indices, probes.discriminators)
    call_sites = paths.sites(probes.indices[calls], np.zeros(len(calls), np.uint32))
    names = callees(branches.seconds, binary)
    enters = np.array(list(map(bool, names)), bool)
    targets = paths.children(callers[enters], sites[calls[enters]], filter(None, names))

    table = ContextTable(paths)
    del paths
    table.checksums = dict(zip(probes.names, probes.checksums, strict=True))
    is_inlined = (np.array(probes.parents, np.intp) >= 0)[probes.records]
    table.attributes[contexts[is_inlined[found]]] = WAS_INLINED
    table.add_counts(owners, sites[blocks], counts)
    table.add_counts(callers, call_sites, branches.counts)
    table.add_calls(targets, branches.counts[enters])
    is_entry = probes.indices[blocks] == ENTRY_PROBE
    np.add.at(table.heads, owners[is_entry], counts[is_entry])
    is_inlined_call = is_entry & is_inlined[blocks] & (table.parents[owners] != ROOT)
    table.add_inlined_calls(owners[is_inlined_call], counts[is_inlined_call])

    # A record that ran lists all its probes, so that the compiler knows the others to be cold.
    (listers, records), _ = group([owners, probes.records[blocks]])
    (all_records, all_sites), _ = group([probes.records, sites])
    lister, listed = expand(*within(all_records, records, records))
    table.body = table.body.plus(
        listers[lister], all_sites[listed], np.zeros(len(listed), np.uint64)
    )
    return table
