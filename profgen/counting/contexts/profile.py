"""The profile with calling contexts, from counters or from an existing profile."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from profgen.base.arrays import Indices, distinct
from profgen.base.errors import ProfgenError
from profgen.counting.contexts.call_keys import key_by_calls
from profgen.counting.contexts.line_keys import key_by_lines
from profgen.counting.contexts.lines import count_line_contexts
from profgen.counting.contexts.probes import count_probe_contexts
from profgen.counting.coverage import profiled_functions
from profgen.model.sample import MAX_COUNT, SampleProfile
from profgen.options import Options
from profgen.passes.contexts import process_contexts
from profgen.passes.table import ContextTable
from profgen.trace.counters import Counters, Pairs
from profgen.trace.saved_counters import Key
from symbolizer.binary import Binary
from symbolizer.probes.sections import Probes


def count_contexts(counters: Counters, binary: Binary, options: Options) -> SampleProfile:
    return process_contexts(*_tabulate(counters, binary, options), binary, options)


def _tabulate(
    counters: Counters, binary: Binary, options: Options
) -> tuple[ContextTable, Indices, Probes | None]:
    if not binary.uses_probes:
        lines = key_by_lines(counters, binary, options)
        table = count_line_contexts(lines, binary, update_totals=options.update_total_samples)
        return table, profiled_functions(lines.ranges, lines.branches, binary), None
    keyed = key_by_calls(counters, options)
    calls = {call for key in keyed.keys for call in key}
    functions = profiled_functions(keyed.ranges, keyed.branches, binary, calls)
    probes = binary.load_probes(functions)
    return count_probe_contexts(keyed, probes, binary, options), functions, probes


def key_counters(
    counters: Counters, binary: Binary, options: Options
) -> tuple[Mapping[int, Key], Pairs, Pairs]:
    """The contexts, ranges and branches as --skip-symbolization writes them."""
    if binary.uses_probes:
        keys, ranges, branches = key_by_calls(counters, options)
        return dict(enumerate(keys)), ranges, branches
    paths, _, ranges, branches = key_by_lines(counters, binary, options)
    contexts = distinct(np.append(ranges.contexts, branches.contexts))
    return paths.spelled_out(contexts.tolist()), ranges, branches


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
