"""Reads indexed profiles (`.profdata`)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64
from profgen.base.errors import DamagedFile, too_new
from profgen.base.file_kinds import check_not_concatenated
from profgen.base.guids import guids
from profgen.model.instr import (
    BITMAP,
    COUNTERS,
    SITES,
    SIZE_COLUMNS,
    Flag,
    InstrProfile,
    Records,
    Trace,
    Values,
)
from profgen.readers.instr.buckets import read_buckets
from profgen.readers.instr.sections import (
    checked_end,
    read_binary_ids,
    read_names,
    read_words,
    split_version_word,
    up8,
)
from profgen.readers.instr.value_blocks import read_blocks
from profgen.readers.instr.versions import exactly
from writers.instr import indexed


def read_indexed(data: bytes) -> InstrProfile:
    _, word, _, hash_kind, table = read_words(data, 0, 5, "header")
    version, flags = split_version_word(word, 8, "indexed", indexed.VERSIONS)
    if hash_kind:
        raise too_new(f"names are hashed in the unknown way {hash_kind}", 24)
    sections = [since for since in indexed.TRAILING_SECTIONS if since <= version]
    offsets = dict(zip(sections, read_words(data, 40, len(sections), "header"), strict=True))
    position = _skip_summary(data, 40 + 8 * len(sections))
    if Flag.CONTEXT_SENSITIVE in flags:
        position = _skip_summary(data, position)

    columns = _read_hash_table(data, position, table, version)
    kept_flags = flags & ~(Flag.NAMES_IN_DEBUG_INFO | Flag.MEMORY_PROFILE)
    profile = InstrProfile(*columns, kept_flags, exactly(version))
    ends = [table + 16 + 8 * read_words(data, table, 1, "records")[0]]
    if (Flag.MEMORY_PROFILE in flags) != bool(offsets.get(indexed.MEMORY_PROFILE_SINCE)):
        raise DamagedFile("the header has only one of a memory profile's flag and offset", 8)
    if at := offsets.get(indexed.MEMORY_PROFILE_SINCE):
        from profgen.readers.memory.indexed import read_memory_section  # few files need it

        profile.memory, end = read_memory_section(data, at)
        ends.append(end)
    if at := offsets.get(indexed.BINARY_IDS_SINCE):
        start, end = _sized(data, at, "binary IDs")
        profile.binary_ids = read_binary_ids(data, start, end)
        ends.append(end)
    if at := offsets.get(indexed.VTABLES_SINCE):
        start, end = _sized(data, at, "vtable names")
        profile.vtable_names = set(read_names(data, start, end))
        ends.append(up8(end))
    if at := offsets.get(indexed.TRACES_SINCE):
        profile.traces, profile.traces_seen, end = _read_traces(data, at)
        ends.append(end)
    check_not_concatenated(data, max(ends))
    return profile


def _skip_summary(data: bytes, position: int) -> int:
    fields, cutoffs = read_words(data, position, 2, "summary")
    return checked_end(data, "summary", position + 8 * (2 + fields + 3 * cutoffs))


def _read_hash_table(
    data: bytes, start: int, table: int, version: int
) -> tuple[Records, U64, NDArray[np.uint8], list[Values]]:
    """The buckets lie between `start` and `table`, where the array of their offsets is."""
    buckets, count = read_words(data, table, 2, "records")
    checked_end(data, "hash table", table + 16 + 8 * buckets)
    has_bitmaps = version >= indexed.BITMAPS_SINCE
    names, fields, counters, bitmap = read_buckets(data, start, table, count, has_bitmaps)
    keys, hashes, counter_counts, bitmap_sizes, entries, blocks = fields
    sizes, with_sites = np.zeros((len(names), SIZE_COLUMNS), np.intp), np.flatnonzero(blocks)
    sizes[:, COUNTERS], sizes[:, BITMAP] = counter_counts, bitmap_sizes
    sizes[with_sites, SITES:], values = read_blocks(data, blocks[with_sites].view(np.int64), False)
    records = Records(names, guids(names), hashes.copy(), sizes)
    if (changed := records.guids != keys).any():
        entry = int(entries[changed.argmax()])
        raise DamagedFile("a function's name does not match its key", entry)
    return records, counters, bitmap, values


def _sized(data: bytes, position: int, section: str) -> tuple[int, int]:
    """The extent of a section that starts with its size."""
    (size,) = read_words(data, position, 1, section)
    return position + 8, checked_end(data, section, position + 8 + size)


def _read_traces(data: bytes, position: int) -> tuple[list[Trace], int, int]:
    """The traces, how many there were before sampling, and their end."""
    kept, seen = read_words(data, position, 2, "traces")
    position += 16
    traces = []
    for _ in range(kept):
        weight, length = read_words(data, position, 2, "traces")
        traces.append(Trace(weight, read_words(data, position + 16, length, "traces")))
        position += 16 + 8 * length
    return traces, seen, position
