"""The profile by pseudo probe, without calling contexts."""

from __future__ import annotations

from collections import Counter

import numpy as np

from profgen.base.arrays import expand, rows, within
from profgen.counting.coverage import calls_among, cover, profiled_functions
from profgen.counting.inline_stacks import InlineForest, NestedSamples
from profgen.model.sample import SampleProfile
from profgen.trace.counters import Counters
from symbolizer.binary import Binary
from symbolizer.probes.sections import Probes

ENTRY_PROBE = 1


def call_probes(probes: Probes) -> dict[int, int]:
    """For each address that has a call probe, the first one."""
    calls = np.flatnonzero(probes.is_call)[::-1]
    return dict(rows([probes.addresses[calls], calls]))


def count_probes(counters: Counters, binary: Binary, *, all_functions: bool) -> SampleProfile:
    probes = binary.load_probes(profiled_functions(counters.ranges, counters.branches, binary))
    instructions, counts = cover(counters.ranges, binary, all_functions=all_functions)
    visits, visited = expand(*within(probes.addresses, *[instructions.addresses] * 2))

    profile = SampleProfile(probe_based=True)
    forest = InlineForest.of_probes(probes)
    nested = NestedSamples(profile, forest)
    totals: Counter[int] = Counter()
    columns = [probes.records, probes.indices, probes.discriminators]
    for record, index, discriminator, count in rows(
        [*(c[visited] for c in columns), counts[visits]]
    ):
        samples = nested[record]
        samples.add_body((index, discriminator), count)
        totals[record] += count
        if index == ENTRY_PROBE and forest.parents[record] < 0:
            samples.head += count
    nested.add_totals(totals)

    probe_at = call_probes(probes)
    calls, names = calls_among(counters.branches, binary)
    for (source, count), callee in zip(rows([calls.firsts, calls.counts]), names, strict=True):
        if (probe := probe_at.get(source)) is not None:
            location = (int(probes.indices[probe]), 0)
            nested[int(probes.records[probe])].add_call(location, callee, count)
    for record, samples in nested.samples.items():
        samples.checksum = probes.checksums[record]
    return profile
