"""The profile by source line, without calling contexts."""

from __future__ import annotations

from collections import Counter

import numpy as np

from profgen.base.arrays import U64, Column, reduce_by, rows
from profgen.counting.coverage import calls_among, cover
from profgen.counting.inline_stacks import InlineForest, NestedSamples
from profgen.model.sample import SampleProfile
from profgen.trace.counters import Counters
from symbolizer.binary import Binary
from symbolizer.dwarf.discriminators import base_discriminator, duplication_factor
from symbolizer.dwarf.scopes import Places

VTABLE_PREFIX = "_ZTV"


def locations(places: Places, binary: Binary) -> list[Column]:
    """Two columns: the line offset, and the discriminator as a profile has it."""
    return [places.offsets, base_discriminator(places.discriminators, binary.flow_sensitive)]


def line_counts(counts: U64, places: Places, binary: Binary) -> U64:
    """An instruction of an unrolled or vectorised loop stands for several runs of its line."""
    factors = duplication_factor(places.discriminators, binary.flow_sensitive)
    return counts * factors.astype(np.uint64)


def count_lines(counters: Counters, binary: Binary, *, all_functions: bool) -> SampleProfile:
    instructions, counts = cover(counters.ranges, binary, all_functions=all_functions)
    calls, names = calls_among(counters.branches, binary)
    places = binary.locate(instructions.addresses)
    # The source of a call from outside is address 1, which llvm-profgen looks up like any other.
    sources = binary.locate(calls.firsts)

    profile = SampleProfile()
    nested = NestedSamples(profile, InlineForest.of_scopes(binary))
    known = places.scopes >= 0
    keys = [column[known] for column in (places.scopes, *locations(places, binary))]
    highest = reduce_by(keys, line_counts(counts, places, binary)[known], np.maximum)
    current, body = -1, {}
    for scope, offset, discriminator, count in rows(highest):
        if scope != current:
            current, body = scope, nested[scope].body
        if count >= body.get((offset, discriminator), 0):
            body[offset, discriminator] = count
    # Totals count bytes here, and instructions in a profile with contexts.
    nested.add_totals(dict(rows(reduce_by(keys[:1], (counts * instructions.sizes)[known]))))

    call_rows = rows([sources.scopes, *locations(sources, binary), calls.counts])
    for (scope, offset, discriminator, count), callee in zip(call_rows, names, strict=True):
        if scope >= 0:
            nested[scope].add_call((offset, discriminator), callee, count)
        profile.function(callee).head += count
    return profile


def count_vtables(
    profile: SampleProfile, accesses: Counter[tuple[int, int]], binary: Binary
) -> int:
    """Adds the loads from vtables among these (instruction, data) samples, and returns how many."""
    loads = [
        (instruction, name, count)
        for (instruction, data), count in accesses.items()
        if (name := binary.data_symbol_at(data) or "").startswith(VTABLE_PREFIX)
    ]
    places = binary.locate(np.array([load[0] for load in loads], np.uint64))
    nested = NestedSamples(profile, InlineForest.of_scopes(binary))
    place_rows = rows([places.scopes, *locations(places, binary)])
    for (scope, offset, discriminator), (_, name, count) in zip(place_rows, loads, strict=True):
        if scope >= 0:
            nested[scope].add_vtable((offset, discriminator), name, count)
    return sum(count for _, _, count in loads)
