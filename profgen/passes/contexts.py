"""Runs the passes over a profile of flat contexts, in llvm-profgen's order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from profgen.base.progress import Stage
from profgen.model.sample import SampleProfile
from profgen.model.summary import summarize
from profgen.options import Options
from profgen.passes.nesting import nest
from profgen.passes.preinliner.sizes import InlinedCode
from profgen.passes.thresholds import Thresholds
from profgen.passes.trimming import drop_below, merge_below


def process_contexts(
    profile: SampleProfile, measure_code: Callable[[], InlinedCode], options: Options
) -> SampleProfile:
    """As in llvm-profgen, a context is cold here if it is below the *hot* count."""
    thresholds = Thresholds.of(summarize(replace(profile, summary_by_context=False)), options)
    preinlining = options.csspgo_preinliner
    if preinlining:
        from profgen.passes.preinliner.decisions import preinline  # which needs networkx

        with Stage("pre-inlining"):
            code = measure_code() if options.use_context_cost_for_preinliner else None
            profile = preinline(profile, code, thresholds, options)
    merging = options.csprof_merge_cold_context
    merging = not preinlining if merging is None else merging
    if merging:
        profile = merge_below(profile, thresholds.hot, options.csprof_max_cold_context_depth)
    if options.trim_cold_profile:
        profile = drop_below(profile, thresholds.hot, bases_only=preinlining and not merging)
    if options.gen_cs_nested_profile:
        with Stage("nesting"):
            profile = nest(profile, duplicate_into_base=options.generate_merged_base_profiles)
    return profile
