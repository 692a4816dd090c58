"""Counts lines by the rules of GCC's reader, gcc/auto-profile.cc."""

from __future__ import annotations

from profgen.counting.coverage import cover
from profgen.counting.gcc.inlining import spare_copies, with_counted_calls, with_parts_inlined
from profgen.counting.gcc.pieces import count_pieces
from profgen.counting.gcc.sparse import warm_missed_lines
from profgen.model.drafts import at_top_level, joined
from profgen.model.reduction import reduced
from profgen.model.sample import SampleProfile
from profgen.passes.totals import with_summed_totals
from profgen.trace.counters import Counters
from symbolizer.binary import Binary


def count_for_gcc(
    counters: Counters, binary: Binary, *, all_functions: bool = False, is_whole: bool = True
) -> SampleProfile:
    """One binary's part of a profile is not warmed, since that scales its counts."""
    coverage = cover(counters.ranges, binary, all_functions=all_functions)
    pieces, part_calls = count_pieces(coverage, counters.branches, binary)
    pieces, entries = with_counted_calls(pieces)
    copies, is_copied = spare_copies(pieces, entries)
    pieces = with_parts_inlined(pieces, part_calls, is_copied)
    profile = reduced(joined([*copies, at_top_level(pieces, pieces.nodes.is_top)]))
    return with_summed_totals(warm_missed_lines(profile) if is_whole else profile)
