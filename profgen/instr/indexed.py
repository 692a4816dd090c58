"""Reads indexed profiles (`.profdata`)."""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np

from profgen.instr.part import BITMAP, COLUMNS, COUNTERS, SITES, Damage, Layout, Part
from profgen.instr.sections import (
    read_binary_ids,
    read_names,
    read_words,
    split_version_word,
    truncated,
    up8,
)
from profgen.instr.value_blocks import read_blocks
from profgen.instr.versions import exactly
from writers.instr import indexed
from writers.instr.model import Flag, Identity, Trace
from writers.model import guid

BUCKET_HEAD = struct.Struct("<H")
NAME_HEAD = struct.Struct("<QQQ")  # key, size of the name, size of the data
RECORD_HEAD = struct.Struct("<QQ")  # hash, number of counters
BITMAP_HEAD = struct.Struct("<Q")
BLOCK_HEAD = struct.Struct("<I4x")


def read_indexed(data: bytes) -> Part:
    _, word, _, hash_kind, table = read_words(data, 0, 5, "header")
    version, flags = split_version_word(word, 8, "indexed", indexed.VERSIONS)
    if hash_kind:
        raise Damage(24, f"names are hashed in the unknown way {hash_kind}")
    sections = [since for since in indexed.TRAILING_SECTIONS if since <= version]
    offsets = dict(zip(sections, read_words(data, 40, len(sections), "header"), strict=True))
    position = _skip_summary(data, 40 + 8 * len(sections))
    if Flag.CONTEXT_SENSITIVE in flags:
        position = _skip_summary(data, position)

    records = _Records(data, version)
    for name, start, end in _entries(data, position, table):
        records.read(name, start, end)
    part = records.part(flags)
    if at := offsets.get(indexed.BINARY_IDS_SINCE):
        part.binary_ids = read_binary_ids(data, *_sized(data, at, "binary IDs"))
    if at := offsets.get(indexed.VTABLES_SINCE):
        part.vtable_names = list(read_names(data, *_sized(data, at, "vtable names")))
    if at := offsets.get(indexed.TRACES_SINCE):
        part.traces, part.traces_seen = _read_traces(data, at)
    return part


def _skip_summary(data: bytes, position: int) -> int:
    fields, cutoffs = read_words(data, position, 2, "summary")
    end = position + 8 * (2 + fields + 3 * cutoffs)
    if end > len(data):
        raise truncated(data, "summary", end)
    return end


def _entries(data: bytes, position: int, table: int) -> Iterator[tuple[str, int, int]]:
    """Each name and the extent of its data. The buckets lie between `position` and `table`."""
    buckets, remaining = read_words(data, table, 2, "records")
    if table + 16 + 8 * buckets > len(data):
        raise truncated(data, "hash table", table + 16 + 8 * buckets)
    in_bucket = 0
    while remaining:
        head = position if in_bucket else position + BUCKET_HEAD.size
        if head + NAME_HEAD.size > table:
            raise Damage(position, f"{remaining} functions of the hash table are missing")
        in_bucket = in_bucket or BUCKET_HEAD.unpack_from(data, position)[0]
        key, name_size, data_size = NAME_HEAD.unpack_from(data, head)
        start = head + NAME_HEAD.size + name_size
        position = start + data_size
        if position > table or not (in_bucket and name_size and data_size):
            raise Damage(head, "a function of the hash table has an impossible size")
        name = data[head + NAME_HEAD.size : start].decode("utf-8", "surrogateescape")
        if guid(name) != key:
            raise Damage(head, "a function's name does not match its key")
        yield name, start, position
        in_bucket, remaining = in_bucket - 1, remaining - 1
    if up8(position) != table or in_bucket:
        raise Damage(position, "the hash table holds more than it states")


class _Records:
    """Collects records into columns."""

    def __init__(self, data: bytes, version: int) -> None:
        self._data, self._version = data, version
        self._identities: list[Identity] = []
        self._sizes: list[int] = []  # of counters and of bitmap, in turn
        self._counters, self._bitmap = bytearray(), bytearray()
        self._blocks: list[int] = []

    def read(self, name: str, position: int, end: int) -> None:
        """Reads the records of one name: one for each hash."""
        while position < end:
            try:
                following = self._read_record(name, position)
            except (struct.error, OverflowError):
                following = end + 1
            if following > end:
                raise Damage(position, f"the record of {name} has an impossible size")
            position = following

    def _read_record(self, name: str, position: int) -> int:
        data = self._data
        function_hash, counters = RECORD_HEAD.unpack_from(data, position)
        if not counters:
            raise Damage(position, f"the record of {name} has no counters")
        start = position + RECORD_HEAD.size
        position = start + 8 * counters
        self._counters += data[start:position]
        bitmap = 0
        if self._version >= indexed.BITMAPS_SINCE:
            (bitmap,) = BITMAP_HEAD.unpack_from(data, position)
            start = position + BITMAP_HEAD.size
            position = start + 8 * bitmap
            self._bitmap += data[start:position:8]  # each byte is widened to a word
        self._identities.append((name, function_hash))
        self._sizes += counters, bitmap
        self._blocks.append(position)
        end: int = position + BLOCK_HEAD.unpack_from(data, position)[0]
        return end

    def part(self, flags: Flag) -> Part:
        try:
            site_counts, values = read_blocks(self._data, np.array(self._blocks, np.int64), False)
        except ValueError as error:
            raise Damage(*error.args) from error
        sizes = np.empty((len(self._identities), COLUMNS), np.int64)
        sizes[:, COUNTERS], sizes[:, BITMAP] = self._sizes[::2], self._sizes[1::2]
        sizes[:, SITES:] = site_counts
        return Part(
            flags=flags & ~Flag.NAMES_IN_DEBUG_INFO,
            layout=Layout(self._identities, sizes),
            counters=np.frombuffer(self._counters, "<u8"),
            bitmap=np.frombuffer(self._bitmap, np.uint8),
            values=values,
            versions=exactly(self._version),
        )


def _sized(data: bytes, position: int, section: str) -> tuple[int, int]:
    """The extent of a section that starts with its size."""
    (size,) = read_words(data, position, 1, section)
    end = position + 8 + size
    if end > len(data):
        raise truncated(data, section, end)
    return position + 8, end


def _read_traces(data: bytes, position: int) -> tuple[list[Trace], int]:
    kept, seen = read_words(data, position, 2, "traces")
    position += 16
    traces = []
    for _ in range(kept):
        weight, length = read_words(data, position, 2, "traces")
        traces.append(Trace(weight, read_words(data, position + 16, length, "traces")))
        position += 16 + 8 * length
    return traces, seen
