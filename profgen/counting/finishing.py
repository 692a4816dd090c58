"""The last steps, which every kind of profile goes through."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from profgen.base.arrays import rows
from profgen.model.drafts import with_nodes, without
from profgen.model.reduction import reduced
from profgen.model.row_loops import sums_at
from profgen.model.sample import SHOULD_BE_INLINED, SampleProfile
from profgen.model.summary import summarize
from profgen.options import MILLION, Options
from profgen.passes.thresholds import Thresholds
from profgen.passes.trimming import drop_below
from symbolizer.binary import Binary

# These names are reused by unrelated functions of every unit, so their samples mean nothing.
AMBIGUOUS_PREFIXES = ("__cxx_global_var_init", "__tls_init")


def drop_cold_functions(profile: SampleProfile, options: Options) -> SampleProfile:
    return drop_below(profile, Thresholds.of(summarize(profile), options).cold)


def finish(profile: SampleProfile, binary: Binary, options: Options) -> SampleProfile:
    is_ambiguous = np.array([name.startswith(AMBIGUOUS_PREFIXES) for name in profile.names])
    if (unwanted := is_ambiguous[profile.nodes.names] & profile.nodes.has_record).any():
        profile = reduced(without(profile, unwanted))
    if options.mark_all_context_preinlined:
        marks = profile.nodes.has_record * np.uint64(SHOULD_BE_INLINED)
        profile = with_nodes(profile, attributes=profile.nodes.attributes | marks)
    if options.populate_profile_symbol_list:
        names, owners = binary.functions.names, binary.functions.owners
        profile = replace(profile, symbols=[names[owner] for owner in set(owners.tolist())])
    return replace(
        profile,
        preinlined=profile.preinlined or options.mark_all_context_preinlined,
        flow_sensitive=binary.flow_sensitive,
        summary_by_context=not options.profile_summary_contextless,
    )


def density(profile: SampleProfile, cutoff: int) -> float:
    """The mean count per line of the least dense function within `cutoff` of all counts."""
    owners = profile.nodes.tops()[profile.bodies.nodes]
    sums, _ = sums_at(owners, profile.bodies.counts, profile.nodes.size)
    lines = np.bincount(owners, minlength=profile.nodes.size)
    functions = [(total / size, total) for total, size in rows([sums[lines > 0], lines[lines > 0]])]
    functions.sort(key=lambda function: (-function[0], function[1]))
    missing = sum(total for _, total in functions) * cutoff // MILLION
    result = 0.0
    for function_density, total in functions:
        if missing <= 0:
            break
        result, missing = function_density, missing - total
    return result
