"""A binary's DWARF, decoded unit by unit as questions arrive."""

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from symbolizer.arrays import Addresses, Bytes, Indices, IntervalMap
from symbolizer.debug_files import find_supplement
from symbolizer.dwarf.entries import RANGE, Description, Entries, Unit, read_aranges
from symbolizer.dwarf.lines import LineTable, read_files
from symbolizer.dwarf.overlaps import share_among_units
from symbolizer.dwarf.split import Source, SplitUnits
from symbolizer.elf import ElfFile
from symbolizer.errors import reading

SECTIONS = ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "ranges", "rnglists")


def _read_sections(elf: ElfFile) -> dict[str, Bytes]:
    return {name: elf.read(f".debug_{name}") for name in SECTIONS}


class DebugInfo:
    """Units are known by their number, in file order."""

    def __init__(self, elf: ElfFile, split_units: SplitUnits) -> None:
        self._elf = elf
        self._split_units = split_units
        self._sections = _read_sections(elf)
        shared = None
        if supplement := find_supplement(elf):
            with reading(supplement.path, "debug info"):
                shared = Entries(_read_sections(supplement))
        self._supplement = supplement
        with reading(elf.path, "debug info"):
            self._entries = Entries(self._sections, supplement=shared)
        self._shared_units = set(shared.units if shared else ())
        self.units = self._entries.units
        self._line_tables: dict[int, LineTable] = {}
        self._files: dict[tuple[bool, int], list[tuple[str, str]]] = {}

    def source(self, number: int) -> Source:
        """Where a unit's entries are: in its split unit, if that can be found."""
        return self._split(self.units[number]) or self._own(self.units[number])

    def all_sources(self) -> Iterator[Source]:
        """The units of the file itself, skeletons included, and then the split units."""
        yield from map(self._own, self.units)
        yield from filter(None, map(self._split, self.units))

    def _own(self, unit: Unit) -> Source:
        return Source(unit, self._entries, self._elf.path)

    def _split(self, unit: Unit) -> Source | None:
        return self._split_units.find(unit) if unit.dwo_id is not None else None

    def units_at(self, addresses: Addresses) -> Indices:
        """The number of the unit that covers each address, or -1."""
        return self._unit_map.owners_at(addresses)

    @cached_property
    def _unit_map(self) -> IntervalMap:
        with reading(self._elf.path, "debug info"):
            listed = read_aranges(self._elf.read(".debug_aranges"))
            known = set(listed["owner"].tolist())
            unlisted = [unit.ranges() for unit in self.units if unit.offset not in known]
        ranges = np.frombuffer(b"".join(part.tobytes() for part in (listed, *unlisted)), RANGE)
        starts, ends, offsets = share_among_units(ranges)
        numbers = {unit.offset: number for number, unit in enumerate(self.units)}
        owners = np.array([numbers.get(offset, -1) for offset in offsets.tolist()], np.intp)
        return IntervalMap(starts, ends, owners)

    @cached_property
    def _line_section(self) -> Bytes:
        return self._elf.read(".debug_line")

    def lines_at(
        self, number: int, addresses: Addresses
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Lines and raw discriminators from a unit's line table; 0 where it has no row."""
        offset = self.units[number].line_offset
        if offset is None:
            return np.zeros(len(addresses), np.uint32), np.zeros(len(addresses), np.uint32)
        if offset not in self._line_tables:
            with reading(self._elf.path, "line table"):
                self._line_tables[offset] = LineTable(self._line_section, offset)
        return self._line_tables[offset].look_up(addresses)

    def declaring_file(self, number: int, description: Description) -> str | None:
        """The source file of a subroutine of that unit."""
        unit, skeleton = description.file_unit, self.units[number]
        if unit is None:
            return None
        is_shared = unit in self._shared_units
        if skeleton.dwo_id is not None and not is_shared:
            unit = skeleton  # a split unit numbers files by its skeleton's table
        if unit.line_offset is None:
            return None
        files = self._files_at(is_shared, unit.line_offset)
        if description.file >= len(files) or not files[description.file][1]:
            return None
        directory = unit.directory or skeleton.directory or ""
        return os.path.normpath(os.path.join(directory, *files[description.file]))

    def _files_at(self, is_shared: bool, offset: int) -> list[tuple[str, str]]:
        if (is_shared, offset) not in self._files:
            elf, lines, sections = self._elf, self._line_section, self._sections
            if is_shared and self._supplement:
                elf = self._supplement
                lines, sections = elf.read(".debug_line"), _read_sections(elf)
            with reading(elf.path, "line table"):
                files = read_files(lines, offset, sections["str"], sections["line_str"])
            self._files[is_shared, offset] = files
        return self._files[is_shared, offset]
