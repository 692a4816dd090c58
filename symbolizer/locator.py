"""Finds the inline stack of an address."""

from collections.abc import Callable, Collection, Iterator
from sys import intern
from typing import NamedTuple

import numpy as np

from symbolizer.arrays import Addresses, Indices, IntervalMap, groups
from symbolizer.dwarf.debug_info import DebugInfo, name_of
from symbolizer.dwarf.overlaps import nest_entries
from symbolizer.dwarf.split import Source
from symbolizer.errors import reading
from symbolizer.scopes import NO_SCOPE, OFFSET_MASK, Places, Scopes


class Frame(NamedTuple):
    """What the addresses of one subroutine entry count for."""

    scope: int
    declaration_line: int
    # Inside a nameless frame, they count for the call site that leads into it.
    is_cut: bool = False
    cut_line: int = 0
    cut_discriminator: int = 0


NOWHERE = Frame(NO_SCOPE, 0, is_cut=True)


class UnitTree:
    """The subroutine entries of one unit. A row is an entry's number among them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with reading(source.path, "debug info"):
            self.rows, self.ranges = source.unit.subroutines(inlined=True)
        self.innermost = IntervalMap(*nest_entries(self.ranges))
        self.frames: dict[int, Frame] = {}

    def first_address(self, row: int) -> int | None:
        at = int(np.searchsorted(self.ranges["owner"], row))
        has_range = at < len(self.ranges) and self.ranges["owner"][at] == row
        return int(self.ranges["start"][at]) if has_range else None


class Locator:
    """`name_from_symbol` names the function at an address when DWARF does not."""

    def __init__(
        self, debug_info: DebugInfo, scopes: Scopes, name_from_symbol: Callable[[int], str | None]
    ) -> None:
        self._debug_info = debug_info
        self._scopes = scopes
        self._name_from_symbol = name_from_symbol
        self._trees: dict[int, UnitTree] = {}
        self.cut_frames = 0
        self.renamed_functions = 0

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
        rows, choices = np.unique(tree.innermost.owners_at(addresses), return_inverse=True)
        frames = np.array(self._frames(tree, rows), np.int64)
        scopes, declared, is_cut, cut_lines, cut_discriminators = frames.T[:, choices]
        lines, discriminators = self._debug_info.lines_at(number, addresses)
        lines = np.where(is_cut, cut_lines, lines).astype(np.uint32)
        return Places(
            scopes.astype(np.int32),
            ((lines - declared) & OFFSET_MASK).astype(np.uint32),
            np.where(is_cut, cut_discriminators, discriminators).astype(np.uint32),
            lines,
        )

    def _frames(self, tree: UnitTree, rows: Indices) -> list[Frame]:
        """Resolves these rows, and before them those that enclose them."""
        frames, parents = tree.frames, tree.rows["parent"].data
        wanted, pending = rows.tolist(), set()
        for row in wanted:
            while row >= 0 and row not in frames and row not in pending:
                pending.add(row)
                row = parents[row]
        ordered = sorted(pending)
        for row, entry in zip(ordered, tree.rows[ordered].tolist(), strict=True):
            offset, parent, call_line, discriminator, _ = entry
            if parent < 0:
                frames[row] = self._outermost(tree, row, offset)
            else:
                frames[row] = self._inlined(tree, frames[parent], offset, call_line, discriminator)
        return [frames.get(row, NOWHERE) for row in wanted]

    def _outermost(self, tree: UnitTree, row: int, offset: int) -> Frame:
        description = tree.source.entries.describe(offset)
        name = name_of(description)
        if name is None:
            start = tree.first_address(row)
            name = None if start is None else self._name_from_symbol(start)
            if name is None:
                self.cut_frames += bool(start)  # discarded code lies at 0, and is no loss
                return NOWHERE
            self.renamed_functions += 1
        return Frame(self._scopes.intern(NO_SCOPE, name, description.line), description.line)

    def _inlined(
        self, tree: UnitTree, caller: Frame, offset: int, call_line: int, discriminator: int
    ) -> Frame:
        if caller.is_cut:
            return caller
        description = tree.source.entries.describe(offset)
        name = name_of(description)
        if name is None:
            self.cut_frames += 1
            return Frame(caller.scope, caller.declaration_line, True, call_line, discriminator)
        call_offset = (call_line - caller.declaration_line) & OFFSET_MASK
        scope = self._scopes.intern(
            caller.scope, intern(name), description.line, call_line, call_offset, discriminator
        )
        return Frame(scope, description.line)

    def declarations(self, names: Collection[str]) -> dict[str, tuple[str, int]]:
        """Of same-named functions, one that `locate` has met is preferred."""
        wanted, found = set(names), {}
        for number, source, offsets in self._subroutines():
            for offset in offsets:
                description = source.entries.describe(offset)
                name = name_of(description)
                if name in wanted and (
                    path := self._debug_info.declaring_file(number, description)
                ):
                    found[name] = path, description.line
                    wanted.remove(name)
            if not wanted:
                break
        return found

    def _subroutines(self) -> Iterator[tuple[int, Source, list[int]]]:
        for number, tree in sorted(self._trees.items()):
            yield number, tree.source, tree.rows["offset"][sorted(tree.frames)].tolist()
        for number in range(len(self._debug_info.units)):
            source = self._debug_info.source(number)
            with reading(source.path, "debug info"):
                rows, _ = source.unit.subroutines(inlined=True)
            yield number, source, rows["offset"].tolist()
