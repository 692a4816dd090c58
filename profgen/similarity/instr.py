"""Compares two instrumentation profiles, counter by counter."""

from __future__ import annotations

import logging
from itertools import starmap

import numpy as np

from profgen.base.arrays import Indices, distinct
from profgen.base.file_kinds import FileKind, file_kind
from profgen.base.names import decode_name
from profgen.base.numbering import first_occurrences
from profgen.merging.instr.record_index import RecordIndex
from profgen.model.instr import COUNTERS, MAX_COUNTER, InstrProfile, Records, run_starts
from profgen.model.traits import Agreement
from profgen.readers.instr.reader import read_profiles
from profgen.similarity.measure import Overlap, PairedCounts, compare, no_counts

log = logging.getLogger("profgen")


def instr_overlap(files: list[bytes], paths: tuple[str, str], top: int | None) -> Overlap:
    return compare("instr", _paired(*comparable_profiles(files, paths)), top)


def comparable_profiles(files: list[bytes], paths: tuple[str, str]) -> list[InstrProfile]:
    """Empties `files`, so that each one's memory is free as soon as it has been read."""
    profiles = [_unmarked(_read(files.pop(0), path)) for path in paths]
    agreement = Agreement()
    for profile, path in zip(profiles, paths, strict=True):
        if profile.memory:
            log.warning("%s: its memory profile is not compared", path)
        if not profile.counters.any():
            raise no_counts(path)
        agreement.check_instr(path, profile.flags)
    return profiles


def _read(data: bytes, path: str) -> InstrProfile:
    """An indexed file is a sum already, unless it repeats a record."""
    if file_kind(data) is FileKind.INSTR_INDEXED:
        (profile,) = read_profiles(data, path)
        if len(distinct(profile.records.guids ^ profile.records.hashes)) == len(profile.records):
            return profile
    from profgen.merging.instr.merger import read_instr_profile  # slow to import

    return read_instr_profile(data, path)


def _unmarked(profile: InstrProfile) -> InstrProfile:
    has_marks = profile.counters.max(initial=0) > MAX_COUNTER
    return profile.select(~profile.marked()) if has_marks else profile


def _paired(base: InstrProfile, test: InstrProfile) -> PairedCounts:
    """The base's counters with their partners, followed by the test's that have none."""
    ours, theirs = base.counters, test.counters
    names, sizes = base.records.names, base.records.sizes[:, COUNTERS]
    if not _are_of_one_build(base.records, test.records):
        partners = partners_of(base.records, test.records)
        alone, test_sizes = partners < 0, test.records.sizes[:, COUNTERS]
        starts = base.records.starts[partners, COUNTERS]
        starts[alone] = len(ours) + run_starts(test_sizes[alone])
        places = (starts - test.records.starts[:, COUNTERS]).repeat(test_sizes)
        places += np.arange(len(places))
        names, sizes = names + test.records.select(alone).names, np.append(sizes, test_sizes[alone])
        ours, theirs = np.zeros((2, sizes.sum()), np.uint64)
        ours[: len(base.counters)], theirs[places] = base.counters, test.counters
    functions = first_occurrences(names).repeat(sizes)
    return PairedCounts(ours, theirs, functions, lambda function: decode_name(names[function]))


def _are_of_one_build(base: Records, test: Records) -> bool:
    """Whether they have the same records in the same order, so that nothing needs to be paired."""
    columns = (base.hashes, test.hashes), (base.sizes, test.sizes)
    return all(starmap(np.array_equal, columns)) and base.names == test.names


def partners_of(base: Records, test: Records) -> Indices:
    """For each record of the test, that of the base for the same code, or -1.

    A record with another hash or number of counters describes other code.
    """
    index = RecordIndex()
    index.add(base.names, base.guids, base.hashes)
    rows, new = index.add(test.names, test.guids, test.hashes)
    rows[new] = -1
    return np.where(base.sizes[rows, COUNTERS] == test.sizes[:, COUNTERS], rows, -1)
