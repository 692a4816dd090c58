"""A binary in which each twin has a copy of the shared code, with its own lines and probes."""

import numpy as np
from numpy.typing import ArrayLike

from profgen.base.arrays import (
    Addresses,
    as_addresses,
    expand,
    groups,
    join_rows,
    take_rows,
    within,
)
from profgen.base.intervals import interval_at, union
from profgen.base.suffixes import stem
from symbolizer.binary import Binary
from symbolizer.code.code_map import CodeMap, Instructions
from symbolizer.code.copies import Copies
from symbolizer.dwarf.inline_map import InlineMap
from symbolizer.dwarf.scopes import Places
from symbolizer.dwarf.units import RANGE
from symbolizer.probes.sections import Probes
from symbolizer.twins.finding import Twin, TwinFinder
from symbolizer.twins.probes import with_borrowed_probes


class UnfoldedBinary(Binary):
    """Its `copies` lie above all code. It shares what `binary` has decoded, and its scopes."""

    def __init__(self, binary: Binary, finder: TwinFinder, found: list[list[Twin]]) -> None:
        vars(self).update(vars(binary))
        self._finder = finder
        self._kept = [kept for kept, *_ in found]
        self._twins = [twin for _, *twins in found for twin in twins]
        self._inline_maps: dict[int, InlineMap] = {}
        sources, ends = _bounds(self._twins)
        top = max(binary.functions.ends.max(), *(s.address + s.size for s in binary.code_sections))
        stops = np.uint64(int(top) + 1) + np.cumsum(ends - sources, dtype=np.uint64)
        self.copies = Copies(stops - (ends - sources), stops, sources)
        self.code = CopiedCode(binary.code, self.copies)
        self.functions = binary.functions.with_copies([t.name for t in self._twins], self.copies)

    def locate(self, addresses: ArrayLike) -> Places:
        """The kept functions need care too, since the debug info mixes them with their twins."""
        addresses, twins = as_addresses(addresses), [*self._kept, *self._twins]
        starts, ends = map(np.append, _bounds(self._kept), self.copies[:2])
        originals = self.copies.originals(addresses)
        places = super().locate(originals)
        for number, positions in groups(interval_at(starts, ends, addresses)):
            name, (start, end, *_), entry, _ = twin = twins[number]
            if entry is None:
                continue
            if number not in self._inline_maps:
                code = np.array([(start, end, entry.offset)], RANGE)
                stand_ins = self._finder.ranges(twin)
                self._inline_maps[number] = self._locator.map_of(name, entry.unit, code, stand_ins)
            asked = originals[positions]
            own = self._inline_maps[number].locate(
                asked, *self._finder.lines_at(entry, start, asked)
            )
            for column, values in zip(places, own, strict=True):
                column[positions] = values
        return places

    def load_probes(self, owners: ArrayLike) -> Probes:
        pairs = list(zip(self._twins, self.copies.starts.tolist(), strict=True))
        by_stem = {(twin.code.start, stem(twin.name)): start for twin, start in pairs}
        moved = {twin.name: start for twin, start in pairs} | {
            symbol: start
            for kept in self._kept
            for symbol in kept.code.symbols
            if (start := by_stem.get((kept.code.start, stem(symbol))))
        }
        probes = self.probe_sections.load(self.functions, owners, moved)
        return with_borrowed_probes(probes, self.copies, self._twins, self._finder)


def _bounds(twins: list[Twin]) -> tuple[Addresses, Addresses]:
    starts, ends = as_addresses([twin.code[:2] for twin in twins]).T.copy()
    return starts, ends


class CopiedCode(CodeMap):
    """A map with one more stretch for each copy, whose branches keep their targets."""

    def __init__(self, code: CodeMap, copies: Copies) -> None:
        vars(self).update(vars(code))
        self._code, self._copies = code, copies
        starts, ends = code.bounds
        self.bounds = np.append(starts, copies.starts), np.append(ends, copies.ends)
        shifts = copies.starts - copies.sources
        found = code.instructions(copies.sources, copies.ends - shifts)
        owners, chosen = expand(*within(found.addresses, copies.sources, copies.ends - shifts - 1))
        self._copied = take_rows(found, chosen)
        np.add(self._copied.addresses, shifts[owners], self._copied.addresses)

    def instructions(self, starts: ArrayLike, ends: ArrayLike) -> Instructions:
        starts, ends = union(as_addresses(starts), as_addresses(ends))
        _, chosen = expand(*within(self._copied.addresses, starts, ends - 1))
        return join_rows(self._code.instructions(starts, ends), take_rows(self._copied, chosen))

    def direct_targets(self, addresses: ArrayLike) -> Addresses:
        return self._code.direct_targets(self._copies.originals(as_addresses(addresses)))
