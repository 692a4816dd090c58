"""The DWARF kernels. An input is a flag for split units, each section's size, and the sections."""

import struct
from contextlib import suppress

import numpy as np

from profgen.base.errors import DamagedFile
from symbolizer.dwarf.debug_info import SECTIONS
from symbolizer.dwarf.entries import Entries, read_aranges
from symbolizer.dwarf.lines import LineTable, read_files
from symbolizer.dwarf.overlaps import nest_entries, share_among_units
from symbolizer.elf.file import ElfFile
from tests.support import TESTDATA

NAMES = (*SECTIONS, "line", "aranges")
HEADER = struct.Struct(f"<?{len(NAMES)}H")


def seeds():
    found = []
    for path in sorted((TESTDATA / "symbolizer").glob("*/*")):
        if path.suffix != ".txt":
            elf, suffix = ElfFile(str(path)), ".dwo" if path.suffix in (".dwo", ".dwp") else ""
            sections = [elf.read(f".debug_{name}{suffix}") for name in NAMES]
            found.append(HEADER.pack(bool(suffix), *map(len, sections)) + b"".join(sections))
    return found


def run(data):
    is_split, *sizes = HEADER.unpack_from(data.ljust(HEADER.size))
    sections, position = {}, HEADER.size
    for name, size in zip(NAMES, sizes, strict=True):
        # A buffer of its own lets the sanitizer see a read past the section.
        sections[name] = np.frombuffer(data[position : position + size], np.uint8).copy()
        position += size
    with suppress(DamagedFile):
        share_among_units(read_aranges(sections["aranges"]))
    read_lines(sections, 0, np.arange(0, 1 << 23, 1 << 18, dtype=np.uint64))
    with suppress(DamagedFile):
        entries = Entries(sections, is_split, Entries(sections))
        for unit in entries.units:
            if is_split:
                unit.attach(entries.units[0])
            rows, ranges = unit.subroutines(True)
            entries.names_and_lines(np.append(rows["offset"], rows["offset"] + 1))
            read_lines(sections, unit.line_offset or 0, nest_entries(ranges)[0])
            share_among_units(unit.ranges())


def read_lines(sections, offset, addresses):
    with suppress(DamagedFile):
        LineTable(sections["line"], offset).look_up(addresses)
    with suppress(DamagedFile):
        read_files(sections["line"], offset, sections["str"], sections["line_str"])
