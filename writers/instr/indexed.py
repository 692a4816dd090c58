"""The indexed form of an instrumentation profile (`.profdata`), which compilers read."""

from __future__ import annotations

import struct
import zlib
from collections import defaultdict
from itertools import chain

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import INDEXED_MAGIC
from profgen.base.names import guid, name_bytes
from profgen.model.instr import Flag, InstrProfile, Record, ValueKind, hottest_values
from profgen.model.sample import MAX_COUNT
from profgen.model.sample_format import U64
from profgen.model.summary import cutoff_entries
from writers.sample.binary import uleb

VERSIONS = range(5, 14)

# The first version with each part.
MEMORY_PROFILE_SINCE = 8
BINARY_IDS_SINCE = 9
TRACES_SINCE = 10
BITMAPS_SINCE = 11
VTABLES_SINCE = 12

# After five fixed words, the header has the offset of each of these that its version knows.
TRAILING_SECTIONS = (MEMORY_PROFILE_SINCE, BINARY_IDS_SINCE, TRACES_SINCE, VTABLES_SINCE)
EMPTY_VALUE_BLOCK = struct.pack("<II", 8, 0)
ENTRY_HEAD = struct.Struct("<3Q")  # key, size of the name, size of the data
NAME_SEPARATOR = b"\x01"


def encode_indexed(profile: InstrProfile, version: int) -> bytes:
    _check_version(profile, version)
    sections = [since for since in TRAILING_SECTIONS if since <= version]
    out = bytearray(8 * (5 + len(sections)))
    out += _summary(profile, context_sensitive=False)
    if Flag.CONTEXT_SENSITIVE in profile.flags:
        out += _summary(profile, context_sensitive=True)
    table = _append_table(out, profile, version)
    offsets = dict.fromkeys(sections, 0)
    for since, contents in (
        (BINARY_IDS_SINCE, _binary_ids(profile)),
        (VTABLES_SINCE, _vtable_names(profile)),
        (TRACES_SINCE, _traces(profile)),
    ):
        if contents and since in offsets:
            offsets[since] = len(out)
            out += contents
    header = INDEXED_MAGIC + _words(profile.flags.value | version, 0, 0, table, *offsets.values())
    out[: len(header)] = header
    return bytes(out)


def oldest_version(profile: InstrProfile) -> tuple[int, str]:
    """The oldest version that holds everything, and what older ones lack."""
    records = profile.records.values()
    if any(ValueKind.VTABLE in record.sites for record in records):
        return VTABLES_SINCE, "vtable values"
    if any(record.bitmap for record in records):
        return BITMAPS_SINCE, "MC/DC bitmaps"
    if Flag.TEMPORAL in profile.flags:
        return TRACES_SINCE, "temporal traces"
    return VERSIONS[0], ""


def _check_version(profile: InstrProfile, version: int) -> None:
    if version not in VERSIONS:
        choices = f"{VERSIONS[0]} to {VERSIONS[-1]}"
        raise ProfgenError(f"cannot write indexed version {version}; choose from {choices}")
    oldest, lacking = oldest_version(profile)
    if version < oldest:
        raise ProfgenError(
            f"indexed version {version} cannot hold {lacking}; choose {oldest} or later"
        )


def _summary(profile: InstrProfile, context_sensitive: bool) -> bytes:
    functions = [
        record.counters
        for (_, function_hash), record in profile.records.items()
        if profile.is_context_sensitive(function_hash) == context_sensitive and not record.is_pseudo
    ]
    counts = list(chain.from_iterable(functions))
    fields = (
        len(functions),
        len(counts),
        max((counters[0] for counters in functions), default=0),
        max(counts, default=0),
        max(chain.from_iterable(counters[1:] for counters in functions), default=0),
        min(sum(counts), MAX_COUNT),
    )
    entries = cutoff_entries(counts)
    return _words(len(fields), len(entries), *fields, *chain.from_iterable(entries))


def _append_table(out: bytearray, profile: InstrProfile, version: int) -> int:
    """Appends the buckets and the array of their offsets. Returns the array's position."""
    data_by_name = _data_by_name(profile, version)
    names = len(data_by_name)
    offsets = [0] * (1 if names <= 2 else 1 << (names * 4 // 3).bit_length())
    buckets = defaultdict(list)
    for name, data in data_by_name.items():
        key = guid(name)
        buckets[key % len(offsets)].append((name_bytes(name), key, data))
    for number in sorted(buckets):
        offsets[number] = len(out)
        out += len(buckets[number]).to_bytes(2, "little")
        for spelled, key, data in sorted(buckets[number]):
            out += ENTRY_HEAD.pack(key, len(spelled), len(data)) + spelled + data
    out += bytes(-len(out) % 8)
    position = len(out)
    out += _words(len(offsets), names, *offsets)
    return position


def _data_by_name(profile: InstrProfile, version: int) -> dict[str, bytes]:
    """The encoded records of each name, ordered by hash."""
    first: dict[str, bytes] = {}
    further = defaultdict(list)
    for (name, function_hash), record in profile.records.items():
        data = _record(function_hash, record, version)
        if first.setdefault(name, data) is not data:
            further[name].append(data)
    for name, records in further.items():
        first[name] = b"".join(sorted([first[name], *records], key=U64.unpack_from))
    return first


def _record(function_hash: int, record: Record, version: int) -> bytes:
    bitmap = (len(record.bitmap), *record.bitmap) if version >= BITMAPS_SINCE else ()
    counts = _words(function_hash, len(record.counters), *record.counters, *bitmap)
    return counts + (_value_block(record) if record.sites else EMPTY_VALUE_BLOCK)


def _value_block(record: Record) -> bytes:
    body = b""
    for kind, sites in sorted(record.sites.items()):
        kept = [hottest_values(site) for site in sites]
        body += _padded(struct.pack("<II", kind, len(kept)) + bytes(map(len, kept)))
        body += _words(*(word for site in kept for entry in site for word in entry))
    return struct.pack("<II", 8 + len(body), len(record.sites)) + body


def _binary_ids(profile: InstrProfile) -> bytes:
    return _sized(b"".join(map(_sized, sorted(profile.binary_ids))))


def _vtable_names(profile: InstrProfile) -> bytes:
    if not profile.vtable_names:
        return _sized(b"")
    plain = NAME_SEPARATOR.join(sorted(map(name_bytes, profile.vtable_names)))
    packed = zlib.compress(plain, 9)
    return _sized(uleb(len(plain)) + uleb(len(packed)) + packed)


def _traces(profile: InstrProfile) -> bytes:
    if Flag.TEMPORAL not in profile.flags:
        return b""
    traces = (_words(weight, len(keys), *keys) for weight, keys in profile.traces)
    return _words(len(profile.traces), profile.traces_seen) + b"".join(traces)


def _words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}Q", *words)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _sized(data: bytes) -> bytes:
    return _words(len(data)) + _padded(data)
