"""The last steps, which every kind of profile goes through."""

from __future__ import annotations

from profgen.model.sample import SHOULD_BE_INLINED, SampleProfile
from profgen.model.summary import summarize
from profgen.options import MILLION, Options
from profgen.passes.thresholds import Thresholds
from symbolizer.binary import Binary

# These names are reused by unrelated functions of every unit, so their samples mean nothing.
AMBIGUOUS_PREFIXES = ("__cxx_global_var_init", "__tls_init")


def drop_cold_functions(profile: SampleProfile, options: Options) -> None:
    cold = Thresholds.of(summarize(profile), options).cold
    profile.functions = {key: s for key, s in profile.functions.items() if s.total >= cold}


def finish(profile: SampleProfile, binary: Binary, options: Options) -> None:
    profile.functions = {
        key: samples
        for key, samples in profile.functions.items()
        if not samples.name.startswith(AMBIGUOUS_PREFIXES)
    }
    for samples in profile.walk():
        for key in tuple(samples.inlinees):
            if key[1].startswith(AMBIGUOUS_PREFIXES):
                del samples.inlinees[key]
        if options.mark_all_context_preinlined:
            samples.attributes |= SHOULD_BE_INLINED
    profile.preinlined |= options.mark_all_context_preinlined
    profile.flow_sensitive = binary.flow_sensitive
    profile.summary_by_context = not options.profile_summary_contextless
    if options.populate_profile_symbol_list:
        names = binary.functions.names
        profile.symbols = [names[owner] for owner in set(binary.functions.owners.tolist())]


def density(profile: SampleProfile, cutoff: int) -> float:
    """The mean count per record of the least dense function within `cutoff` of all counts."""
    functions = []
    for samples in profile.functions.values():
        bodies = [each.body for each in samples.walk()]
        total, records = sum(map(sum, map(dict.values, bodies))), sum(map(len, bodies))
        if records:
            functions.append((total / records, total))
    functions.sort(key=lambda function: (-function[0], function[1]))
    missing = sum(total for _, total in functions) * cutoff // MILLION
    result = 0.0
    for function_density, total in functions:
        if missing <= 0:
            break
        result, missing = function_density, missing - total
    return result
