"""A binary's DWARF: its units, and which of them cover an address.

The first question reads each unit's root entry. All else goes through `DebugInfo.map_units`, which
uses threads for large jobs, and gives the pages that it has read back to the system.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Indices, Rows, distinct
from profgen.base.errors import reading
from profgen.base.intervals import IntervalMap, interval_at, union
from profgen.base.threads import map_in_threads
from symbolizer.debug_files import find_supplement
from symbolizer.dwarf.inline_map import InlineMap, function_ranges
from symbolizer.dwarf.lines import LineTable, read_files
from symbolizer.dwarf.overlaps import share_among_units
from symbolizer.dwarf.split import SplitUnits
from symbolizer.dwarf.units import RANGE, Sections, Unit, read_aranges, read_units
from symbolizer.object_file import ObjectFile

SECTIONS = (
    *("info", "str", "line", "abbrev", "rnglists", "ranges"),
    *("line_str", "str_offsets", "addr", "aranges"),
)
# More threads than this would wait for the one that takes their results.
MAX_JOBS = 8
# Mapped pages are released each time a thread has read about so many bytes of units.
BYTES_BETWEEN_RELEASES = 1 << 24

LineRows = tuple[NDArray[np.uint32], NDArray[np.uint32]]  # lines and raw discriminators
Task = TypeVar("Task")
Result = TypeVar("Result")


class DwarfFile:
    """The debug sections of one file. Its `supplement` has what dwz has moved out of them."""

    sections: Sections

    def __init__(self, source: ObjectFile, jobs: int, supplement: "DwarfFile | None") -> None:
        self.source, self.supplement = source, supplement
        contents = source.read_all([f".debug_{name}" for name in SECTIONS], jobs)
        self.buffers = dict(zip(SECTIONS, contents, strict=True))
        self.sections = Sections(self.buffers, False, supplement.sections if supplement else None)
        with reading(source.path, "debug info"):
            self.units = read_units(self.sections, source)
        source.release_pages()
        self._source_files: dict[int, list[tuple[str, str, bytes]]] = {}

    def source_files(self, offset: int) -> list[tuple[str, str, bytes]]:
        if offset not in self._source_files:
            lines, *strings = (self.buffers[name] for name in ("line", "str", "line_str"))
            with reading(self.source.path, "line table"):
                self._source_files[offset] = read_files(lines, offset, *strings)
        return self._source_files[offset]


class DebugInfo:
    """Units are known by their number, in file order.

    Linkers leave the debug info of discarded code at address 0. It is cut off at `code_start`, so
    that it never covers real code.
    """

    def __init__(self, source: ObjectFile, split: SplitUnits, jobs: int, code_start: int) -> None:
        self.source, self.split_units, self.code_start = source, split, code_start
        self._jobs = min(jobs, MAX_JOBS)
        self._function_ranges: dict[tuple[int, bool], Rows] = {}
        self._line_tables: dict[int, LineTable] = {}
        self._bytes_since_release = 0

    @cached_property
    def _file(self) -> DwarfFile:
        shared = find_supplement(self.source)
        supplement = DwarfFile(shared, self._jobs, None) if shared else None
        return DwarfFile(self.source, self._jobs, supplement)

    @property
    def units(self) -> list[Unit]:
        return self._file.units

    def split_unit(self, number: int) -> Unit | None:
        """The other half of a skeleton, if it can be found. It is opened anew each time."""
        skeleton = self.units[number]
        return self.split_units.find(skeleton) if skeleton.dwo_id is not None else None

    def full_unit(self, number: int) -> Unit:
        """The unit that has the entries: a skeleton stands in for a missing split unit."""
        return self.split_unit(number) or self.units[number]

    def producer(self, number: int) -> str:
        """The compiler, in its own words. A skeleton leaves them to its split unit."""
        return self.units[number].producer or self.full_unit(number).producer

    def map_units(
        self,
        work: Callable[[Task], Result],
        tasks: Iterable[Task],
        size: Callable[[Task], int],
    ) -> Iterator[Result]:
        """As `map`. `size` tells about how many bytes of debug info a task reads."""
        for task, result in map_in_threads(lambda t: (t, work(t)), tasks, size, self._jobs):
            yield result
            self._bytes_since_release += size(task)
            if self._bytes_since_release > BYTES_BETWEEN_RELEASES * self._jobs:
                self._bytes_since_release = 0
                self.split_units.release_pages()
                for file in filter(None, (self._file, self._file.supplement)):
                    file.source.release_pages()

    def function_ranges(self, number: int, unit: Unit) -> Rows:
        """Of the subprograms in that unit or its split unit. The owner is an entry's offset."""
        key = number, unit is self.units[number]
        if key not in self._function_ranges:
            with reading(unit.file.path, "debug info"):
                self._function_ranges[key] = self._confined(function_ranges(unit), number)
        return self._function_ranges[key]

    def inline_map(self, number: int, unit: Unit) -> InlineMap:
        """A new one, in which nothing is decoded."""
        return InlineMap(self.function_ranges(number, unit), self.code_start)

    def _confined(self, ranges: Rows, number: int | None = None) -> Rows:
        """With discarded code cut off. `number` is the unit whose functions these are."""
        is_discarded = ranges["start"] < self.code_start
        if not is_discarded.any():
            return ranges
        ranges = ranges.copy()
        ranges["end"][is_discarded] = np.minimum(ranges["end"][is_discarded], self.code_start)
        if number is None:
            return ranges
        # The later functions of a discarded section may lie at their offsets in it.
        sections = self.units[number].ranges()
        is_linked = sections["start"] >= self.code_start
        reach = sections["end"].max(initial=0, where=~is_linked)
        starts, ends = union(sections["start"][is_linked], sections["end"][is_linked])
        holders = interval_at(starts, ends, ranges["start"])
        is_held = ranges["end"] <= np.append(ends, np.uint64(0))[holders]
        kept: Rows = ranges[is_discarded | is_held | (ranges["start"] >= reach)]
        return kept

    def units_at(self, addresses: Addresses) -> Indices:
        """The number of the unit that answers for each address, or -1."""
        return self._unit_map.owners_at(addresses)

    def units_covering(self, addresses: Addresses) -> Indices:
        """All units that cover any of the addresses, ascending. Many may list one function."""
        addresses, ranges = np.sort(addresses), self._unit_ranges
        firsts, stops = (np.searchsorted(addresses, ranges[edge]) for edge in ("start", "end"))
        numbers = self._numbers_of(distinct(ranges["owner"][firsts < stops]))
        return numbers[numbers >= 0]

    @cached_property
    def _unit_ranges(self) -> Rows:
        """Their owner is a unit's offset."""
        with reading(self.source.path, "debug info"):
            listed = read_aranges(self._file.buffers["aranges"])
            known = set(listed["owner"].tolist())
            unlisted = [unit.ranges() for unit in self.units if unit.offset not in known]
        joined = b"".join(part.tobytes() for part in (listed, *unlisted))
        return self._confined(np.frombuffer(joined, RANGE))

    @cached_property
    def _unit_map(self) -> IntervalMap:
        starts, ends, offsets = share_among_units(self._unit_ranges)
        return IntervalMap(starts, ends, self._numbers_of(offsets))

    def _numbers_of(self, offsets: Indices) -> Indices:
        """-1 where no unit starts."""
        numbers = {unit.offset: number for number, unit in enumerate(self.units)}
        return np.array([numbers.get(offset, -1) for offset in offsets.tolist()], np.intp)

    def line_table(self, number: int) -> LineTable | None:
        offset = self.units[number].line_offset
        if offset is not None and offset not in self._line_tables:
            data = self._file.buffers["line"]
            with reading(self.source.path, "line table"):
                self._line_tables[offset] = LineTable(data, offset, self.code_start)
        return None if offset is None else self._line_tables[offset]

    def lines_at(self, number: int, addresses: Addresses, sequence: int | None = None) -> LineRows:
        """From a unit's line table; 0 where it has no row."""
        table = self.line_table(number)
        if table is None:
            return np.zeros(len(addresses), np.uint32), np.zeros(len(addresses), np.uint32)
        return table.look_up(addresses, sequence)

    def declaring_file(
        self, number: int, unit: Unit, offset: int, *, as_compiled: bool = False
    ) -> tuple[str, bytes] | None:
        """Path and MD5 of the source of the entry at `offset`, in that unit or its split unit.

        A path `as_compiled` may be relative to the compiler's working directory.
        """
        found = unit.declaring_file(offset)
        if found is None:
            return None
        index, is_shared, holder_number = found
        file, own = (is_shared and self._file.supplement) or self._file, self.units[number]
        # A split unit numbers files by its skeleton's table.
        holder = file.units[holder_number] if unit is own else own
        if holder.line_offset is None:
            return None
        files = file.source_files(holder.line_offset)
        if index >= len(files) or not files[index][1]:
            return None
        directory = holder.directory or own.directory or ""
        folder, name, md5 = files[index]
        if as_compiled:
            return self.source.joined_path(folder, name), md5
        return os.path.normpath(self.source.joined_path(directory, folder, name)), md5
