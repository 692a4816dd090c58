"""The profile with calling contexts, from counters or from an existing profile."""

from __future__ import annotations

import numpy as np

from profgen.context.passes import process_contexts
from profgen.context.trie import ContextTrie
from profgen.counting.adjustments import raise_to_call_counts, recompute_totals
from profgen.counting.context_keys import key_counters
from profgen.counting.coverage import profiled_functions
from profgen.counting.line_contexts import count_line_contexts
from profgen.counting.probe_contexts import count_probe_contexts
from profgen.options import Options
from profgen.trace.counters import Counters
from symbolizer.binary import Binary
from writers.model import SampleProfile


def count_contexts(counters: Counters, binary: Binary, options: Options) -> SampleProfile:
    keyed = key_counters(counters, binary, options)
    calls = {call for key in keyed.keys for call in key if isinstance(call, int)}
    functions = profiled_functions(keyed.ranges, keyed.branches, binary, calls)
    probes = None
    if binary.uses_probes:
        probes = binary.load_probes(functions)
        trie = count_probe_contexts(keyed, probes, binary, options)
    else:
        trie = count_line_contexts(keyed, binary)
        for samples in trie.samples.values():
            if options.update_total_samples:  # before the raise, unlike without contexts
                recompute_totals(samples)
            raise_to_call_counts(samples)
    return process_contexts(trie, functions, probes, binary, options)


def reprocess_contexts(profile: SampleProfile, binary: Binary, options: Options) -> SampleProfile:
    trie = ContextTrie.from_profile(profile)
    names = {trie.function(node) for node in trie.graph}
    functions = np.flatnonzero([name in names for name in binary.functions.names])
    probes = binary.load_probes(functions) if binary.uses_probes else None
    result = process_contexts(trie, functions, probes, binary, options)
    result.preinlined |= profile.preinlined
    return result
