"""The constants of LLVM's binary and extensible binary formats, for encoders and readers."""

import struct
from enum import IntEnum

VERSION = 103
NEWEST_VERSION = 104  # differs only in what its flags announce

U64 = struct.Struct("<Q")
SECTION_ENTRY = struct.Struct("<4Q")  # type, flags, offset in the file, size


class Section(IntEnum):
    SUMMARY = 1
    NAMES = 2
    SYMBOLS = 3
    OFFSETS = 4
    METADATA = 5
    CONTEXTS = 6
    PROFILES = 32


# Section flags. The upper half means something else in each type of section.
COMPRESSED = 1 << 0
WITHOUT_INLINING = 1 << 1  # one half of the split layout
SUMMARY_PARTIAL = 1 << 32
SUMMARY_FLAT_CONTEXTS = 1 << 33
SUMMARY_FLOW_SENSITIVE = 1 << 34
SUMMARY_PREINLINED = 1 << 36
SUMMARY_VTABLES = 1 << 37
NAMES_MD5 = 1 << 32
NAMES_FIXED_LENGTH = 1 << 33
NAMES_UNIQUE_SUFFIX = 1 << 34
NAMES_IN_SPANS = 1 << 35
OFFSETS_ORDERED = 1 << 32
OFFSETS_IN_SPANS = 1 << 33
METADATA_CHECKSUMS = 1 << 32
METADATA_ATTRIBUTES = 1 << 33

NAME_SPANS = 3  # each a search tree of hashes; an index counts through all three

_ANYWHERE = COMPRESSED | WITHOUT_INLINING
KNOWN_FLAGS = {
    Section.SUMMARY: _ANYWHERE
    | SUMMARY_PARTIAL
    | SUMMARY_FLAT_CONTEXTS
    | SUMMARY_FLOW_SENSITIVE
    | SUMMARY_PREINLINED
    | SUMMARY_VTABLES,
    Section.NAMES: _ANYWHERE
    | NAMES_MD5
    | NAMES_FIXED_LENGTH
    | NAMES_UNIQUE_SUFFIX
    | NAMES_IN_SPANS,
    Section.SYMBOLS: _ANYWHERE,
    Section.OFFSETS: _ANYWHERE | OFFSETS_ORDERED | OFFSETS_IN_SPANS,
    Section.METADATA: _ANYWHERE | METADATA_CHECKSUMS | METADATA_ATTRIBUTES,
    Section.CONTEXTS: _ANYWHERE,
    Section.PROFILES: _ANYWHERE,
}
"""Any other flag may change what a section's bytes mean."""
