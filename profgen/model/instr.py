"""The instrumentation profile, as encoders and displays see it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import NamedTuple

from profgen.base.names import guid, name_bytes

MAX_COUNTER = 2**64 - 3
"""The two numbers above it are pseudo counts: as a first counter they mean "warm" and "hot"."""

MAX_VALUES_PER_SITE = 255
UNKNOWN_TARGET = 0
UNKNOWN_TARGET_NAME = "** External Symbol **"
CONTEXT_SENSITIVE_HASH_BIT = 1 << 60


class Flag(IntFlag):
    """The upper half of the version word, which raw and indexed files share."""

    LOOP_ENTRIES = 1 << 55
    IR = 1 << 56
    CONTEXT_SENSITIVE = 1 << 57
    ENTRY_FIRST = 1 << 58
    NAMES_IN_DEBUG_INFO = 1 << 59
    SINGLE_BYTE = 1 << 60
    ENTRY_ONLY = 1 << 61
    MEMORY_PROFILE = 1 << 62
    TEMPORAL = 1 << 63


NO_FLAGS = Flag(0)


class ValueKind(IntEnum):
    """What a value site observes. Calls and vtables are stored as the GUID of their name."""

    INDIRECT_CALL = 0
    MEMORY_SIZE = 1
    VTABLE = 2


Identity = tuple[str, int]
"""A function's name, and the hash of its control flow."""

Site = list[tuple[int, int]]
"""Values with their counts. Only UNKNOWN_TARGET can appear more than once."""


@dataclass(slots=True)
class Record:
    counters: list[int]
    bitmap: bytes = b""  # MC/DC test vectors
    sites: dict[ValueKind, list[Site]] = field(default_factory=dict)  # no kind without sites

    @property
    def is_pseudo(self) -> bool:
        return self.counters[0] > MAX_COUNTER


class Trace(NamedTuple):
    """The GUIDs of functions, in the order in which one run first called them."""

    weight: int
    functions: tuple[int, ...]


@dataclass(repr=False)
class InstrProfile:
    records: dict[Identity, Record] = field(default_factory=dict)
    flags: Flag = NO_FLAGS
    version: int = 13  # of the indexed format; it also tells clang how hashes were computed
    binary_ids: set[bytes] = field(default_factory=set)
    vtable_names: set[str] = field(default_factory=set)
    traces: list[Trace] = field(default_factory=list)
    traces_seen: int = 0

    def sorted_records(self) -> list[tuple[Identity, Record]]:
        return sorted(self.records.items(), key=lambda item: (name_bytes(item[0][0]), item[0][1]))

    def names_by_guid(self) -> dict[int, str]:
        names = [name for name, _ in self.records] + list(self.vtable_names)
        return {guid(name): name for name in names}

    def is_context_sensitive(self, function_hash: int) -> bool:
        """Whether the record with that hash comes from `-fcs-profile-generate`."""
        marked = function_hash & CONTEXT_SENSITIVE_HASH_BIT
        return bool(marked) and Flag.CONTEXT_SENSITIVE in self.flags


def hottest_values(site: Site) -> Site:
    """The values that a file keeps, by falling count."""
    return sorted(site, key=lambda entry: -entry[1])[:MAX_VALUES_PER_SITE]


def value_label(kind: ValueKind, value: int, names: dict[int, str]) -> str:
    return str(value) if kind is ValueKind.MEMORY_SIZE else names.get(value, UNKNOWN_TARGET_NAME)
