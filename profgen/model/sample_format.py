"""The constants of LLVM's binary and extensible binary formats, for encoders and readers."""

import struct
from enum import IntEnum

VERSION = 103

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
SUMMARY_PARTIAL = 1 << 32
SUMMARY_FLAT_CONTEXTS = 1 << 33
SUMMARY_FLOW_SENSITIVE = 1 << 34
SUMMARY_PREINLINED = 1 << 36
SUMMARY_VTABLES = 1 << 37
NAMES_MD5 = 1 << 32
NAMES_FIXED_LENGTH = 1 << 33
NAMES_UNIQUE_SUFFIX = 1 << 34
OFFSETS_ORDERED = 1 << 32
METADATA_CHECKSUMS = 1 << 32
METADATA_ATTRIBUTES = 1 << 33
