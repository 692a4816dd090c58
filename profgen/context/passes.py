"""Runs the passes over a context trie, in llvm-profgen's order."""

from __future__ import annotations

from dataclasses import replace

from profgen.arrays import Indices
from profgen.context.nesting import nest_trie
from profgen.context.preinliner import SizeOf, count_of_records, preinline
from profgen.context.sizes import ContextSizes
from profgen.context.thresholds import Thresholds
from profgen.context.trie import ContextTrie
from profgen.context.trimming import drop_cold, merge_cold
from profgen.options import Options
from symbolizer.binary import Binary
from symbolizer.probes import Probes
from writers.model import SampleProfile
from writers.summary import merged_by_name, summarize_functions


def process_contexts(
    trie: ContextTrie, functions: Indices, probes: Probes | None, binary: Binary, options: Options
) -> SampleProfile:
    """`functions` are those that were profiled, and `probes` theirs."""
    thresholds = Thresholds.of(summarize_functions(merged_by_name(trie.samples.values())), options)
    preinlining = options.csspgo_preinliner
    if preinlining:
        size_of: SizeOf = count_of_records
        if options.use_context_cost_for_preinliner:
            size_of = ContextSizes(binary, functions, probes).size
        preinline(trie, size_of, thresholds, options)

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
