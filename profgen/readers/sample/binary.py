"""LLVM's binary and extensible binary formats. Both give a draft with distinct nodes."""

from __future__ import annotations

from profgen.base.arrays import Indices, numbered
from profgen.base.errors import DamagedFile, too_new
from profgen.base.file_kinds import BINARY_MAGIC
from profgen.model import sample_format as layout
from profgen.model.sample import SampleProfile
from profgen.model.sample_format import Section
from profgen.model.summary import Cutoff, Summary
from profgen.readers.sample.binary_records import RecordReader, SectionReader
from profgen.readers.sample.sections import StoredSection, by_type, read_table


def read_binary(data: bytes) -> SampleProfile:
    file = _after_header(data)
    promised = _read_summary(file).number_of_functions
    names, numbers = _read_names(file, 0)
    records = RecordReader(numbers)
    records.read_functions(file)
    draft = records.draft(names)
    if draft.top_count < promised:  # nothing else shows a cut between two records
        fault = f"the file ends after {draft.top_count} of {promised} functions"
        raise DamagedFile(fault, len(data))
    return draft


def read_extbinary(data: bytes) -> SampleProfile:
    sections = by_type(stored_sections(data))
    summary, name_table = sections[Section.SUMMARY][0], sections[Section.NAMES][0]
    with summary.opened() as section:
        _read_summary(section)
    with name_table.opened() as section:
        names, numbers = _read_names(section, name_table.flags)
    is_flat = summary.has(layout.SUMMARY_FLAT_CONTEXTS)
    has_vtables = summary.has(layout.SUMMARY_VTABLES)
    records = RecordReader(numbers, flat_contexts=is_flat, vtables=has_vtables)
    for stored in sections[Section.CONTEXTS]:
        with stored.opened() as section:
            if section.remaining:
                records.read_contexts(section)
    for stored in sections[Section.PROFILES]:  # the split layout has two
        with stored.opened() as section:
            records.read_functions(section)
    for stored in sections[Section.METADATA]:
        with stored.opened() as section:
            records.read_metadata(
                section,
                checksums=stored.has(layout.METADATA_CHECKSUMS),
                attributes=stored.has(layout.METADATA_ATTRIBUTES),
            )
    symbols = []
    for stored in sections[Section.SYMBOLS]:
        with stored.opened() as section:
            while section.remaining:
                symbols.append(section.name())
    return records.draft(
        names,
        probe_based=any(each.has(layout.METADATA_CHECKSUMS) for each in sections[Section.METADATA]),
        flat_contexts=is_flat,
        partial=summary.has(layout.SUMMARY_PARTIAL),
        flow_sensitive=summary.has(layout.SUMMARY_FLOW_SENSITIVE),
        preinlined=summary.has(layout.SUMMARY_PREINLINED),
        md5_names=name_table.has(layout.NAMES_MD5),
        md5_unique=name_table.has(layout.NAMES_MD5) and name_table.has(layout.NAMES_UNIQUE_SUFFIX),
        symbols=list(filter(None, symbols)),
    )


def stored_sections(data: bytes) -> list[StoredSection]:
    """Those of an extbinary file, in the order of its table."""
    return read_table(data, _after_header(data))


def stored_summary(data: bytes) -> Summary:
    """The summary in a file of either format. Compilers use it, whatever the records add up to."""
    if data.startswith(BINARY_MAGIC):
        return _read_summary(_after_header(data))
    with by_type(stored_sections(data))[Section.SUMMARY][0].opened() as section:
        return _read_summary(section)


def _after_header(data: bytes) -> SectionReader:
    file = SectionReader(data, len(BINARY_MAGIC))
    version = file.number()
    if version > layout.NEWEST_VERSION:
        raise too_new(f"version {version} of the format, past {layout.NEWEST_VERSION}")
    if version < layout.VERSION:
        fault = f"the format version is {version}, and the oldest known is {layout.VERSION}"
        raise DamagedFile(fault, len(BINARY_MAGIC))
    return file


def _read_summary(section: SectionReader) -> Summary:
    number = section.number
    total, largest, largest_head, counts, functions, size = (number() for _ in range(6))
    entries = tuple(Cutoff(number(), number(), number()) for _ in range(size))
    return Summary(total, largest, largest_head, counts, functions, entries)


def _read_names(section: SectionReader, flags: int) -> tuple[list[str], Indices]:
    """The profile's names, and which of them each entry of the table is."""
    in_spans = bool(flags & layout.NAMES_IN_SPANS)
    count = sum(section.number() for _ in range(layout.NAME_SPANS if in_spans else 1))
    if in_spans and not (flags & layout.NAMES_FIXED_LENGTH and section.remaining == 8 * count):
        raise too_new("a name table in an unknown layout")
    if count > section.remaining:
        raise DamagedFile(f"there is no room for {count} names", section.position)
    if flags & layout.NAMES_MD5:
        read_hash = section.word if flags & layout.NAMES_FIXED_LENGTH else section.number
        entries = [str(read_hash()) for _ in range(count)]
    else:
        entries = section.names(count)
    names, numbers = numbered(["", *entries])
    return names, numbers[1:]
