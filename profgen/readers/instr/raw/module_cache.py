"""The raw profiles of one binary repeat its names and records, so these are decoded only once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from profgen.readers.instr.raw.header import Header, record_type
from profgen.readers.instr.raw.module import Module, decode_module

MAX_REMEMBERED_RECORDS = 200_000


class _Entry(NamedTuple):
    record_bytes: bytearray  # compared, since hashing them would take longer
    module: Module


class ModuleCache:
    """Remembers decoded modules, for as many files as a bounded memory allows."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}  # the least recently used first
        self._records = 0
        self._in_use: set[Hashable] = set()

    def find(self, data: bytes, header: Header) -> Module:
        """The module of the profile with this header."""
        sizes = (header.sections[name].size for name in ("records", "counters", "bitmap"))
        names = data[slice(*header.sections["names"])]
        key = (header.target, header.version, header.flags, *sizes, names)
        record_bytes = _without_addresses(data, header)
        entry = self._entries.get(key)
        if entry is None or entry.record_bytes != record_bytes:
            entry = _Entry(record_bytes, decode_module(data, header, record_bytes))
        self._forget(key)
        self._entries[key] = entry
        self._records += len(entry.module.records)
        self._in_use.add(key)
        return entry.module

    def end_file(self) -> None:
        """Forgets the oldest modules. What this file used stays, however large it is."""
        while self._records > MAX_REMEMBERED_RECORDS:
            oldest = next(iter(self._entries))
            if oldest in self._in_use:
                break
            self._forget(oldest)
        self._in_use.clear()

    def _forget(self, key: Hashable) -> None:
        if key in self._entries:
            self._records -= len(self._entries.pop(key).module.records)


def _without_addresses(data: bytes, header: Header) -> bytearray:
    """A copy of the records section that is the same for every run."""
    record_bytes = bytearray(memoryview(data)[slice(*header.sections["records"])])
    records = np.frombuffer(record_bytes, record_type(header.target, header.version))
    pointers = 1 << 8 * header.target.pointer_size
    records["address"] = records["runtime_pointer"] = 0
    records["counters_at"] -= header.counter_delta % pointers
    if header.sections["bitmap"].size:
        records["bitmap_at"] -= header.bitmap_delta % pointers
    return record_bytes
