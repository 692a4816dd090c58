"""A binary's DWARF, decoded unit by unit as questions arrive."""

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Bytes, Indices
from profgen.base.errors import reading
from profgen.base.intervals import IntervalMap
from symbolizer.dwarf.entries import RANGE, Description, Entries, Unit, read_aranges
from symbolizer.dwarf.lines import LineTable, read_files
from symbolizer.dwarf.overlaps import share_among_units
from symbolizer.dwarf.split import Source, SplitUnits
from symbolizer.elf.debug_files import find_supplement
from symbolizer.elf.file import ElfFile

SECTIONS = ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "ranges", "rnglists")


class DwarfFile:
    """The debug sections of one file."""

    entries: Entries

    def __init__(self, elf: ElfFile, supplement: "DwarfFile | None" = None) -> None:
        self.elf = elf
        self._sections = {name: elf.read(f".debug_{name}") for name in SECTIONS}
        with reading(elf.path, "debug info"):
            self.entries = Entries(
                self._sections, False, supplement.entries if supplement else None
            )
        self._line_tables: dict[int, LineTable] = {}
        self._source_files: dict[int, list[tuple[str, str]]] = {}

    @cached_property
    def _lines(self) -> Bytes:
        return self.elf.read(".debug_line")

    def line_table(self, offset: int) -> LineTable:
        if offset not in self._line_tables:
            with reading(self.elf.path, "line table"):
                self._line_tables[offset] = LineTable(self._lines, offset)
        return self._line_tables[offset]

    def source_files(self, offset: int) -> list[tuple[str, str]]:
        if offset not in self._source_files:
            strings = self._sections["str"], self._sections["line_str"]
            with reading(self.elf.path, "line table"):
                self._source_files[offset] = read_files(self._lines, offset, *strings)
        return self._source_files[offset]


class DebugInfo:
    """Units are known by their number, in file order."""

    def __init__(self, elf: ElfFile, split_units: SplitUnits) -> None:
        supplement = find_supplement(elf)
        shared = DwarfFile(supplement) if supplement else None
        self._file = DwarfFile(elf, shared)
        self._shared_units = dict.fromkeys(shared.entries.units, shared) if shared else {}
        self._split_units = split_units
        self.units = self._file.entries.units

    def source(self, number: int) -> Source:
        """Where a unit's entries are: in its split unit, if that can be found."""
        return self._split(self.units[number]) or self._own(self.units[number])

    def all_sources(self) -> Iterator[Source]:
        """The units of the file itself, skeletons included, and then the split units."""
        yield from map(self._own, self.units)
        yield from filter(None, map(self._split, self.units))

    def _own(self, unit: Unit) -> Source:
        return Source(unit, self._file.entries, self._file.elf.path)

    def _split(self, unit: Unit) -> Source | None:
        return self._split_units.find(unit) if unit.dwo_id is not None else None

    def units_at(self, addresses: Addresses) -> Indices:
        """The number of the unit that covers each address, or -1."""
        return self._unit_map.owners_at(addresses)

    @cached_property
    def _unit_map(self) -> IntervalMap:
        with reading(self._file.elf.path, "debug info"):
            listed = read_aranges(self._file.elf.read(".debug_aranges"))
            known = set(listed["owner"].tolist())
            unlisted = [unit.ranges() for unit in self.units if unit.offset not in known]
        ranges = np.frombuffer(b"".join(part.tobytes() for part in (listed, *unlisted)), RANGE)
        starts, ends, offsets = share_among_units(ranges)
        numbers = {unit.offset: number for number, unit in enumerate(self.units)}
        owners = np.array([numbers.get(offset, -1) for offset in offsets.tolist()], np.intp)
        return IntervalMap(starts, ends, owners)

    def lines_at(
        self, number: int, addresses: Addresses
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Lines and raw discriminators from a unit's line table; 0 where it has no row."""
        offset = self.units[number].line_offset
        if offset is None:
            return np.zeros(len(addresses), np.uint32), np.zeros(len(addresses), np.uint32)
        return self._file.line_table(offset).look_up(addresses)

    def declaring_file(self, number: int, description: Description) -> str | None:
        """The source file of a subroutine of that unit."""
        unit, skeleton = description.file_unit, self.units[number]
        if unit and skeleton.dwo_id is not None and unit not in self._shared_units:
            unit = skeleton  # a split unit numbers files by its skeleton's table
        if unit is None or unit.line_offset is None:
            return None
        files = self._shared_units.get(unit, self._file).source_files(unit.line_offset)
        if description.file >= len(files) or not files[description.file][1]:
            return None
        directory = unit.directory or skeleton.directory or ""
        return os.path.normpath(os.path.join(directory, *files[description.file]))
