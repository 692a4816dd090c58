"""LLVM's binary and extensible binary formats."""

from __future__ import annotations

from collections import defaultdict

from profgen.base.file_kinds import BINARY_MAGIC
from profgen.base.inflate import inflate
from profgen.model import sample_format as layout
from profgen.model.sample import MAX_COUNT, SampleProfile
from profgen.model.sample_format import SECTION_ENTRY, U64, Section
from profgen.readers.sample.blocks import Block
from profgen.readers.sample.records import RecordReader, read_summary

_KNOWN_SECTIONS = frozenset(Section)


def read_binary(data: bytes) -> SampleProfile:
    file = _after_header(data)
    promised = read_summary(file)
    profile = SampleProfile()
    RecordReader(profile, file.strings(file.number())).read_functions(file)
    if len(profile.functions) < promised:  # nothing else shows a cut between two records
        file.position = len(data)
        raise file.damaged(f"the file ends after {len(profile.functions)} of {promised} functions")
    return profile


def read_extbinary(data: bytes) -> SampleProfile:
    sections = _read_sections(_after_header(data))
    flags, block = sections[Section.SUMMARY][0]
    read_summary(block)
    name_flags, block = sections[Section.NAMES][0]
    profile = SampleProfile(
        partial=bool(flags & layout.SUMMARY_PARTIAL),
        flat_contexts=bool(flags & layout.SUMMARY_FLAT_CONTEXTS),
        flow_sensitive=bool(flags & layout.SUMMARY_FLOW_SENSITIVE),
        preinlined=bool(flags & layout.SUMMARY_PREINLINED),
        md5_names=bool(name_flags & layout.NAMES_MD5),
    )
    names = _read_names(block, name_flags)
    records = RecordReader(profile, names, vtables=bool(flags & layout.SUMMARY_VTABLES))
    for _, block in sections[Section.CONTEXTS]:
        if block.remaining:
            records.read_contexts(block)
    for _, block in sections[Section.PROFILES]:  # the split layout has two
        records.read_functions(block)
    for flags, block in sections[Section.METADATA]:
        checksums = bool(flags & layout.METADATA_CHECKSUMS)
        attributes = bool(flags & layout.METADATA_ATTRIBUTES)
        profile.probe_based |= checksums
        records.read_metadata(block, checksums=checksums, attributes=attributes)
    for _, block in sections[Section.SYMBOLS]:
        profile.symbols += filter(None, block.strings(block.data.count(0)))
        if block.remaining:
            raise block.damaged("the symbol list ends inside a name")
    return profile


def _after_header(data: bytes) -> Block:
    file = Block(data)
    file.take(len(BINARY_MAGIC))
    version = file.number()
    if version != layout.VERSION:
        file.position = len(BINARY_MAGIC)
        raise file.damaged(f"the format version is {version}, and only {layout.VERSION} is known")
    return file


def _read_sections(file: Block) -> dict[int, list[tuple[int, Block]]]:
    """Flags and contents by section type. Unknown types are skipped, as LLVM does."""
    sections = defaultdict(list)
    room = len(file.data)
    for _ in range(U64.unpack(file.take(U64.size))[0]):
        kind, flags, offset, size = SECTION_ENTRY.unpack(file.take(SECTION_ENTRY.size))
        room -= size
        if offset + size > len(file.data) or room < 0:
            file.position -= SECTION_ENTRY.size
            if offset == MAX_COUNT:
                raise file.damaged("the section table is blank, as when LLVM writes to a pipe")
            raise file.damaged(
                f"a section of {size} bytes at offset {offset} does not fit "
                f"the file's {len(file.data)} bytes"
            )
        if kind in _KNOWN_SECTIONS:
            block = Block(file.data[offset : offset + size], offset)
            if flags & layout.COMPRESSED and size:
                block = Block(_inflate(block), offset, inflated=True)
            sections[kind].append((flags, block))
    for needed in (Section.SUMMARY, Section.NAMES, Section.PROFILES):
        if needed not in sections:
            raise file.damaged(f"the section table lists no {needed.name.lower()}")
    return sections


def _inflate(block: Block) -> bytes:
    size, packed_size = block.numbers(2)
    packed = block.take(packed_size)
    block.position = 0
    try:
        return inflate(packed, size)
    except ValueError as error:
        raise block.damaged(f"a compressed section is damaged ({error})") from None


def _read_names(block: Block, flags: int) -> list[str]:
    count = block.number()
    if not flags & layout.NAMES_MD5:
        return block.strings(count)
    if flags & layout.NAMES_FIXED_LENGTH:
        return [str(guid) for (guid,) in U64.iter_unpack(block.take(count * U64.size))]
    return list(map(str, block.numbers(count)))
