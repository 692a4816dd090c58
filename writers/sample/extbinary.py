"""LLVM's extensible binary format: a table of sections, then their data."""

from __future__ import annotations

import zlib
from itertools import accumulate

from profgen.base.file_kinds import EXTBINARY_MAGIC
from profgen.base.names import guid, name_bytes
from profgen.model import sample_format as layout
from profgen.model.sample import Context, Frame, SampleProfile
from profgen.model.sample_format import SECTION_ENTRY, U64, Section
from writers.sample.binary import Records, encode_summary, terminated, uleb
from writers.sample.memo import Memo
from writers.sample.order import Order, check_name

# Readers follow the table, and need the offsets before the profiles that they point into.
_TABLE_ORDER = (
    *(Section.SUMMARY, Section.NAMES, Section.CONTEXTS),
    *(Section.OFFSETS, Section.PROFILES, Section.SYMBOLS, Section.METADATA),
)


def encode_extbinary(
    profile: SampleProfile, *, use_md5: bool, compress: bool, vtables: bool
) -> bytes:
    order = Order(profile, vtables=vtables)
    records = Records(order, vtables=vtables)
    flat = profile.flat_contexts
    functions = [records.function(key, top) for key, _, top in order.functions]
    sections = {
        Section.SUMMARY: (_summary_flags(profile, vtables), encode_summary(profile)),
        Section.NAMES: _names(order.names, use_md5, profile.md5_names),
        Section.CONTEXTS: (0, _contexts(order.contexts if flat else [], records)),
        Section.PROFILES: (0, b"".join(functions)),
        Section.SYMBOLS: (0, _symbols(profile.symbols)),
        Section.OFFSETS: _offsets([top.key for top in order.functions], functions, ordered=flat),
        Section.METADATA: _metadata(profile, order, records),
    }
    return _assemble(sections, compress)


def _assemble(sections: dict[Section, tuple[int, bytes]], compress: bool) -> bytes:
    header = EXTBINARY_MAGIC + uleb(layout.VERSION) + U64.pack(len(sections))
    offset = len(header) + len(sections) * SECTION_ENTRY.size
    entries, contents = {}, []
    for section, (flags, data) in sections.items():
        if compress and data:
            packed = zlib.compress(data, 9)
            data = uleb(len(data)) + uleb(len(packed)) + packed
        flags |= layout.COMPRESSED * compress
        entries[section] = SECTION_ENTRY.pack(section, flags, offset, len(data))
        contents.append(data)
        offset += len(data)
    return b"".join([header, *(entries[section] for section in _TABLE_ORDER), *contents])


def _summary_flags(profile: SampleProfile, vtables: bool) -> int:
    return (
        layout.SUMMARY_PARTIAL * profile.partial
        | layout.SUMMARY_FLAT_CONTEXTS * profile.flat_contexts
        | layout.SUMMARY_FLOW_SENSITIVE * profile.flow_sensitive
        | layout.SUMMARY_PREINLINED * profile.preinlined
        | layout.SUMMARY_VTABLES * vtables
    )


def _names(names: list[str], use_md5: bool, hashed_already: bool) -> tuple[int, bytes]:
    if use_md5 or hashed_already:
        hashes = (int(name) if hashed_already else guid(name) for name in names)
        data = uleb(len(names)) + b"".join(map(U64.pack, hashes))
        return layout.NAMES_MD5 | layout.NAMES_FIXED_LENGTH, data
    has_suffix = any(".__uniq." in name for name in names)
    return layout.NAMES_UNIQUE_SUFFIX * has_suffix, uleb(len(names)) + terminated(names)


def _contexts(contexts: list[Context], records: Records) -> bytes:
    frames: Memo[Frame, bytes] = Memo(lambda at: records.names[at[0]] + records.locations[at[1]])
    parts = [uleb(len(contexts))]
    for context in contexts:
        parts.append(records.numbers[len(context)])
        parts.append(b"".join(map(frames.__getitem__, context)))
    return b"".join(parts)


def _symbols(symbols: list[str]) -> bytes:
    for name in symbols:
        check_name(name)
    return terminated(sorted(set(symbols), key=name_bytes))


def _offsets(keys: list[int], functions: list[bytes], *, ordered: bool) -> tuple[int, bytes]:
    entries = list(zip(keys, accumulate(map(len, functions), initial=0), strict=False))
    if ordered:
        entries.sort()
    data = uleb(len(entries)) + b"".join(uleb(key) + uleb(offset) for key, offset in entries)
    return layout.OFFSETS_ORDERED * ordered, data


def _metadata(profile: SampleProfile, order: Order, records: Records) -> tuple[int, bytes]:
    checksums, attributes = profile.probe_based, profile.flat_contexts or profile.preinlined
    flags = layout.METADATA_CHECKSUMS * checksums | layout.METADATA_ATTRIBUTES * attributes
    numbers = records.numbers
    parts = []
    pending = [(numbers[key], top) for key, _, top in reversed(order.functions)] if flags else []
    while pending:
        label, samples = pending.pop()
        parts.append(label)
        if checksums:
            parts.append(numbers[samples.checksum])
        if attributes:
            parts.append(numbers[samples.attributes])
        if not profile.flat_contexts:
            parts.append(numbers[len(samples.inlinees)])
            for (callsite, name), inlined in reversed(order.inlinees(samples)):
                pending.append((records.locations[callsite] + records.names[name], inlined))
    return flags, b"".join(parts)
