"""Finds the inline stack of an address."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from profgen.base.arrays import Addresses, Indices, groups
from profgen.base.errors import reading
from profgen.base.intervals import IntervalMap
from symbolizer.dwarf.debug_info import DebugInfo
from symbolizer.dwarf.overlaps import nest_entries
from symbolizer.dwarf.scopes import NO_SCOPE, OFFSET_MASK, Places, Scopes
from symbolizer.dwarf.split import Source
from symbolizer.names import nameless

NO_ROW = -1


class UnitTree:
    """The subroutine entries of one unit. A row is an entry's number among them.

    Every column has one more item, at NO_ROW, which stands for the outside of all functions.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        with reading(source.path, "debug info"):
            rows, ranges = source.unit.subroutines(inlined=True)
        self.innermost = IntervalMap(*nest_entries(ranges))
        self._outer_ranges = ranges[rows["parent"][ranges["owner"]] == NO_ROW]
        self.offsets = rows["offset"].copy()
        self.parents = np.append(rows["parent"], np.int32(NO_ROW))
        self.call_lines = np.append(rows["call_line"], np.uint32(0))
        self.call_discriminators = np.append(rows["discriminator"], np.uint32(0))
        # The rest is filled in as rows are met.
        size = len(self.parents)
        self.is_met = np.arange(size) == size - 1
        self.scopes = np.full(size, NO_SCOPE, np.int32)
        self.declaration_lines = np.zeros(size, np.uint32)
        # In and below a nameless frame, addresses count for the call site of row `cut_at`.
        self.is_cut = self.is_met.copy()
        self.cut_at = np.full(size, NO_ROW, np.int32)

    def meet(self, rows: Indices) -> Indices:
        """Those of these rows and of all that enclose them that are new, ascending."""
        before = self.is_met.copy()
        self.is_met[rows] = True
        rows = self.parents[self.is_met != before].astype(np.intp)
        while len(rows := rows[~self.is_met[rows]]):
            self.is_met[rows] = True
            rows = self.parents[rows].astype(np.intp)
        return np.flatnonzero(self.is_met != before)

    def start_of(self, outermost_row: int) -> int:
        """Where its first range starts; 0 without one."""
        owners = self._outer_ranges["owner"]
        at = np.searchsorted(owners, outermost_row)
        has_range = at < len(owners) and owners[at] == outermost_row
        return int(self._outer_ranges["start"][at]) if has_range else 0

    def reach_from_below(self, address: int) -> int:
        """The furthest end of a function that starts below the address."""
        ranges = self._outer_ranges
        return int(ranges["end"].max(initial=0, where=ranges["start"] < address))

    def cut(self, row: int) -> None:
        parent = self.parents[row]
        self.is_cut[row] = True
        self.scopes[row] = self.scopes[parent]
        self.declaration_lines[row] = self.declaration_lines[parent]
        self.cut_at[row] = self.cut_at[parent] if self.is_cut[parent] else row


class Locator:
    """`name_from_symbol` names the function at an address when DWARF does not.

    Debug info for addresses below `code_start` describes code that the linker has discarded.
    """

    def __init__(
        self,
        debug_info: DebugInfo,
        scopes: Scopes,
        code_start: int,
        name_from_symbol: Callable[[int], str | None],
    ) -> None:
        self._code_start = code_start
        self._debug_info = debug_info
        self._scopes = scopes
        self._name_from_symbol = name_from_symbol
        self._trees: dict[int, UnitTree] = {}
        self._cut_frames = 0
        self._renamed_functions = 0
        self._shadowing_units: set[int] = set()

    def locate(self, addresses: Addresses) -> Places:
        scopes = np.full(len(addresses), NO_SCOPE, np.int32)
        places = Places(scopes, *np.zeros((3, len(addresses)), np.uint32))
        for number, positions in groups(self._debug_info.units_at(addresses)):
            found = self._locate_in_unit(number, addresses[positions])
            for column, values in zip(places, found, strict=True):
                column[positions] = values
        return places

    def _locate_in_unit(self, number: int, addresses: Addresses) -> Places:
        if number not in self._trees:
            self._trees[number] = UnitTree(self._debug_info.source(number))
        tree = self._trees[number]
        reach = tree.reach_from_below(self._code_start)
        if np.any((addresses >= self._code_start) & (addresses < reach)):
            self._shadowing_units.add(number)
        rows = tree.innermost.owners_at(addresses)
        self._resolve(tree, tree.meet(rows))
        lines, discriminators = self._debug_info.lines_at(number, addresses)
        is_cut = tree.is_cut[rows]
        sites = tree.cut_at[rows[is_cut]]
        lines[is_cut] = tree.call_lines[sites]
        discriminators[is_cut] = tree.call_discriminators[sites]
        offsets = (lines - tree.declaration_lines[rows]) & np.uint32(OFFSET_MASK)
        return Places(tree.scopes[rows], offsets, discriminators, lines)

    def _resolve(self, tree: UnitTree, rows: Indices) -> None:
        """Gives each row its scope. Parents come before their children."""
        names, declared = tree.source.entries.names_and_lines(tree.offsets[rows])
        for at in nameless(names):
            names[at] = self._replace_name(tree, int(rows[at]))
        tree.declaration_lines[rows] = declared
        parents, call_lines = tree.parents[rows], tree.call_lines[rows]
        call_offsets = (call_lines - tree.declaration_lines[parents]) & OFFSET_MASK
        columns = rows, parents, call_offsets, tree.call_discriminators[rows]
        # Memory views are several times as fast as arrays for single items.
        scopes, is_cut, intern = tree.scopes.data, tree.is_cut.data, self._scopes.intern
        for name, row, parent, offset, discriminator in zip(
            names, *(column.tolist() for column in columns), strict=True
        ):
            if name is None or (is_cut[parent] and parent != NO_ROW):
                tree.cut(row)
            else:
                scopes[row] = intern((scopes[parent], name, offset, discriminator))

    def _replace_name(self, tree: UnitTree, row: int) -> str | None:
        if tree.parents[row] != NO_ROW:
            self._cut_frames += 1
        elif (start := tree.start_of(row)) >= self._code_start:
            if name := self._name_from_symbol(start):
                self._renamed_functions += 1
                return name
            self._cut_frames += 1
        return None

    def warnings(self) -> Iterator[str]:
        outcomes = {
            "cut off, so that their samples count for the caller": self._cut_frames,
            "named from the symbol table": self._renamed_functions,
        }
        if total := sum(outcomes.values()):
            details = "; ".join(
                f"{count} {outcome}" for outcome, count in outcomes.items() if count
            )
            yield f"{total} frame(s) have no name in the debug info: {details}"
        if self._shadowing_units:
            yield (
                f"in {len(self._shadowing_units)} unit(s), the debug info of discarded code covers"
                " sampled addresses, whose samples may count for the wrong function; link without"
                " --gc-sections, or with -no-pie"
            )

    def declarations(self, names: Collection[str]) -> dict[str, tuple[str, int]]:
        """Of same-named functions, one that `locate` has met is preferred."""
        wanted, found = set(names), {}
        for number, source, offsets in self._subroutines():
            for at, name in enumerate(source.entries.names_and_lines(offsets)[0]):
                if name in wanted:
                    description = source.entries.describe(offsets[at])
                    if path := self._debug_info.declaring_file(number, description):
                        found[name] = path, description.line
                        wanted.remove(name)
            if not wanted:
                break
        return found

    def _subroutines(self) -> Iterator[tuple[int, Source, Addresses]]:
        for number, tree in sorted(self._trees.items()):
            yield number, tree.source, tree.offsets[tree.is_met[:NO_ROW]]
        for number in range(len(self._debug_info.units)):
            source = self._debug_info.source(number)
            with reading(source.path, "debug info"):
                rows, _ = source.unit.subroutines(inlined=True)
            yield number, source, rows["offset"]
