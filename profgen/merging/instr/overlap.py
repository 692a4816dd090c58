"""Compares two instrumentation profiles."""

from __future__ import annotations

from collections.abc import Hashable

from profgen.merging.instr.merger import read_instr_profile
from profgen.merging.instr.traits import check_compatible
from profgen.merging.similarity import Counts, Overlap, compare, require_counts
from profgen.model.instr import InstrProfile


def instr_overlap(files: list[bytes], paths: tuple[str, str]) -> Overlap:
    runs = list(map(read_instr_profile, files, paths))
    base, test = require_counts(list(map(_counters, runs)), paths)
    check_compatible(paths[0], runs[0].flags, paths[1], runs[1].flags)
    return compare("instr", base, test)


def _counters(profile: InstrProfile) -> dict[str, Counts]:
    """A record with another hash or size describes other code, and has nothing in common."""
    functions: dict[str, dict[Hashable, int]] = {}
    for (name, function_hash), record in profile.records.items():
        if any(record.counters) and not record.is_pseudo:
            size = len(record.counters)
            functions.setdefault(name, {}).update(
                ((function_hash, size, index), count)
                for index, count in enumerate(record.counters)
                if count
            )
    return dict(functions)
