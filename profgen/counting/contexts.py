"""The profile with calling contexts, from counters or from an existing profile."""

from __future__ import annotations

import numpy as np

from profgen.context.passes import process_contexts
from profgen.context.table import ContextTable
from profgen.counting.context_keys import key_counters
from profgen.counting.coverage import profiled_functions
from profgen.counting.line_contexts import count_line_contexts
from profgen.counting.probe_contexts import count_probe_contexts
from profgen.errors import ProfgenError
from profgen.options import Options
from profgen.trace.counters import Counters
from symbolizer.binary import Binary
from writers.model import MAX_COUNT, SampleProfile


def count_contexts(counters: Counters, binary: Binary, options: Options) -> SampleProfile:
    keyed = key_counters(counters, binary, options)
    calls = {call for key in keyed.keys for call in key if isinstance(call, int)}
    functions = profiled_functions(keyed.ranges, keyed.branches, binary, calls)
    probes = None
    if binary.uses_probes:
        probes = binary.load_probes(functions)
        table = count_probe_contexts(keyed, probes, binary, options)
    else:
        table = count_line_contexts(keyed, binary, update_totals=options.update_total_samples)
    del keyed
    return process_contexts(table, functions, probes, binary, options)


def reprocess_contexts(
    profile: SampleProfile, name: str, binary: Binary, options: Options
) -> SampleProfile:
    """`profile` has flat contexts, and comes from the file `name`."""
    contexts = profile.functions.values()
    if any(samples.inlinees or samples.vtables for samples in contexts):
        raise ProfgenError(f"{name}: contexts have nested parts; use a profile with plain contexts")
    calls = sum(sum(targets.values()) for s in contexts for targets in s.calls.values())
    if calls + sum(s.total + s.head + sum(s.body.values()) for s in contexts) > MAX_COUNT:
        raise ProfgenError(f"{name}: counts add up to more than 2^64; merge with smaller weights")
    table = ContextTable.from_profile(profile)
    names = set(table.names)
    functions = np.flatnonzero([function in names for function in binary.functions.names])
    probes = binary.load_probes(functions) if binary.uses_probes else None
    result = process_contexts(table, functions, probes, binary, options)
    result.preinlined |= profile.preinlined
    result.md5_names = profile.md5_names
    return result
