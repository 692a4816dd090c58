"""Runs the passes over a context trie, in llvm-profgen's order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from profgen.base.arrays import Indices
from profgen.model.sample import SampleProfile
from profgen.model.summary import summarize_counts
from profgen.options import Options
from profgen.passes.nesting import nest_trie
from profgen.passes.preinliner.decisions import Preinliner
from profgen.passes.preinliner.sizes import ContextSizes
from profgen.passes.preinliner.unfolding import UnfoldingTrie
from profgen.passes.table import ContextTable
from profgen.passes.thresholds import Thresholds
from profgen.passes.trimming import drop_cold, merge_cold
from symbolizer.binary import Binary
from symbolizer.probes.sections import Probes


def process_contexts(
    table: ContextTable, functions: Indices, probes: Probes | None, binary: Binary, options: Options
) -> SampleProfile:
    """`functions` are those that were profiled, and `probes` theirs."""
    thresholds = Thresholds.of(summarize_counts(table.counts_by_function()), options)
    trie = UnfoldingTrie(table)
    preinlining = options.csspgo_preinliner
    if preinlining:
        size_of: Callable[[int], int] = trie.record_count
        if options.use_context_cost_for_preinliner:
            size_of = partial(ContextSizes(binary, functions, probes).size, trie)
        Preinliner(trie, size_of, thresholds, options).run()
    else:
        contexts = np.flatnonzero(table.has_samples).tolist()
        trie.samples = trie.merged_samples([trie.node_of(row) for row in contexts])

    merging = options.csprof_merge_cold_context
    if not preinlining if merging is None else merging:
        depth = options.csprof_max_cold_context_depth
        merge_cold(trie, thresholds.hot, depth, drop_rest=options.trim_cold_profile)
    elif options.trim_cold_profile:
        drop_cold(trie, thresholds.hot, bases_only=preinlining)

    profile = SampleProfile(probe_based=probes is not None, preinlined=preinlining)
    if options.gen_cs_nested_profile:
        duplicate = options.generate_merged_base_profiles
        return replace(profile, functions=nest_trie(trie, duplicate_into_base=duplicate))
    flat = {trie.context(node): samples for node, samples in trie.samples.items()}
    return replace(profile, functions=flat, flat_contexts=True)
