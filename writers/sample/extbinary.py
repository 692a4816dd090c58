"""LLVM's extensible binary format: a table of sections, then their data."""

from __future__ import annotations

import zlib
from itertools import chain

from profgen.base.arrays import rows
from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import EXTBINARY_MAGIC
from profgen.base.guids import guids
from profgen.base.suffixes import UNIQUE_MARK
from profgen.model import sample_format as layout
from profgen.model.sample import SampleProfile
from profgen.model.sample_format import SECTION_ENTRY, U64, Section
from writers.sample.binary import encode_summary, uleb
from writers.sample.binary_records import (
    encode_contexts,
    encode_functions,
    encode_metadata,
    ulebs,
)
from writers.sample.order import FileOrder, sorted_names, terminated

# For each entry of the table, the place of its section in the file. Readers follow the table, and
# need the offsets before the profiles that they point into.
_TABLE_ORDER = (0, 1, 2, 5, 3, 4, 6)
_SPLIT_TABLE_ORDER = (0, 1, 3, 2, 5, 4, 6, 7)

_Section = tuple[Section, int, list[bytes]]  # type, flags, and the data in parts


def encode_extbinary(
    profile: SampleProfile, *, use_md5: bool, compress: bool, vtables: bool, split_layout: bool
) -> bytes:
    if split_layout and profile.flat_contexts:
        raise ProfgenError(
            "the split layout cannot hold calling contexts; "
            "add --convert-sample-profile-layout=nest"
        )
    order = FileOrder(profile, vtables=vtables)
    symbols = Section.SYMBOLS, 0, [terminated(sorted_names(list(set(profile.symbols))))]
    sections = [
        (Section.SUMMARY, _summary_flags(profile, vtables), [encode_summary(profile)]),
        (Section.NAMES, *_names(order, use_md5, profile)),
    ]
    if split_layout:
        inlines = order.inlinee_counts > 0
        sections += _functions(order.only(inlines), vtables)
        sections += [*_functions(order.only(~inlines), vtables, layout.WITHOUT_INLINING), symbols]
    else:
        contexts = encode_contexts(order) if profile.flat_contexts else uleb(0)
        functions, offsets = _functions(order, vtables)
        sections += [(Section.CONTEXTS, 0, [contexts]), functions, symbols, offsets]
    sections.append((Section.METADATA, *_metadata(profile, order)))
    return _assemble(sections, _SPLIT_TABLE_ORDER if split_layout else _TABLE_ORDER, compress)


def _assemble(sections: list[_Section], table_order: tuple[int, ...], compress: bool) -> bytes:
    header = EXTBINARY_MAGIC + uleb(layout.VERSION) + U64.pack(len(sections))
    offset = len(header) + len(sections) * SECTION_ENTRY.size
    entries, contents = [], []
    for section, flags, parts in sections:
        if compress and (data := b"".join(parts)):
            packed = zlib.compress(data, 9)
            parts = [uleb(len(data)), uleb(len(packed)), packed]
        flags |= layout.COMPRESSED * compress
        size = sum(map(len, parts))
        entries.append(SECTION_ENTRY.pack(section, flags, offset, size))
        contents += parts
        offset += size
    return b"".join([header, *(entries[place] for place in table_order), *contents])


def _summary_flags(profile: SampleProfile, vtables: bool) -> int:
    return (
        layout.SUMMARY_PARTIAL * profile.partial
        | layout.SUMMARY_FLAT_CONTEXTS * profile.flat_contexts
        | layout.SUMMARY_FLOW_SENSITIVE * profile.flow_sensitive
        | layout.SUMMARY_PREINLINED * profile.preinlined
        | layout.SUMMARY_VTABLES * vtables
    )


def _names(order: FileOrder, use_md5: bool, profile: SampleProfile) -> tuple[int, list[bytes]]:
    table = order.name_table
    # Without this flag, clang cuts the suffix off before it looks a function up, by hash or not.
    flags = layout.NAMES_UNIQUE_SUFFIX * (profile.md5_unique or UNIQUE_MARK.encode() in table)
    if use_md5 or profile.md5_names:
        hashes = map(int, order.names) if profile.md5_names else guids(order.names).tolist()
        table = b"".join(map(U64.pack, hashes))
        flags |= layout.NAMES_MD5 | layout.NAMES_FIXED_LENGTH
    return flags, [uleb(order.name_count), table]


def _functions(order: FileOrder, vtables: bool, flags: int = 0) -> tuple[_Section, _Section]:
    """The records, and the table of their offsets."""
    records, offsets = encode_functions(order, vtables=vtables)
    tops = order.contexts if order.flat_contexts else order.tops
    table = ulebs(chain([len(tops)], *rows([order.keys[tops], offsets[tops]])))
    table_flags = flags | layout.OFFSETS_ORDERED * order.flat_contexts
    return (Section.PROFILES, flags, [records]), (Section.OFFSETS, table_flags, [table])


def _metadata(profile: SampleProfile, order: FileOrder) -> tuple[int, list[bytes]]:
    checksums, attributes = profile.probe_based, profile.flat_contexts or profile.preinlined
    flags = layout.METADATA_CHECKSUMS * checksums | layout.METADATA_ATTRIBUTES * attributes
    data = encode_metadata(order, checksums=checksums, attributes=attributes) if flags else b""
    return flags, [data]
