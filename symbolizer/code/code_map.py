"""Which addresses start an instruction, and what each instruction does to the flow of control."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from profgen.base.arrays import Addresses, Bytes, among, as_addresses, groups
from profgen.base.intervals import covered, interval_at, union
from symbolizer.code.kinds import Kind
from symbolizer.elf.image import Machine

if TYPE_CHECKING:
    from symbolizer.code.sweep import Sweeper


class Instructions(NamedTuple):
    """Ascending by address."""

    addresses: Addresses
    sizes: NDArray[np.uint8]
    kinds: NDArray[np.uint8]


NO_INSTRUCTIONS = Instructions(np.empty(0, np.uint64), np.empty(0, np.uint8), np.empty(0, np.uint8))


class CodeSection(NamedTuple):
    address: int
    data: Bytes
    labels: Addresses  # of its symbols: ascending, distinct, and at least one


class CodeMap:
    """Each stretch from one symbol to the next is swept on its own, when it is first needed.

    Sections ascend and do not overlap. A pickled map carries their bytes, and nothing decoded.
    """

    def __init__(self, machine: Machine, sections: Sequence[CodeSection]) -> None:
        self.machine = machine
        self.sections = sections
        starts = [section.labels for section in sections]
        ends = [
            np.append(section.labels[1:], np.uint64(section.address + len(section.data)))
            for section in sections
        ]
        nothing = NO_INSTRUCTIONS.addresses
        self.bounds = np.concatenate([nothing, *starts]), np.concatenate([nothing, *ends])
        self._section_numbers = np.repeat(np.arange(len(sections)), list(map(len, starts)))
        self._decoded: dict[int, Instructions] = {}
        self.undecodable_bytes = 0  # in the stretches decoded so far

    def __reduce__(self) -> tuple[Any, ...]:
        sections = [section._replace(data=bytes(section.data)) for section in self.sections]
        return CodeMap, (self.machine, sections)

    @cached_property
    def _sweeper(self) -> "Sweeper":
        from symbolizer.code.disassembler import sweeper

        return sweeper(self.machine)

    def stretch(self, index: int) -> Instructions:
        found = self._decoded.get(index)
        if found is None:
            section = self.sections[self._section_numbers[index]]
            addresses, sizes, kinds, skipped = self._sweeper.sweep(
                section.data, section.address, self.bounds[0][index], self.bounds[1][index]
            )
            found = self._decoded[index] = Instructions(addresses, sizes, kinds)
            self.undecodable_bytes += skipped
        return found

    def instructions(self, starts: ArrayLike, ends: ArrayLike) -> Instructions:
        """Every instruction that starts in any of the half-open ranges, once."""
        starts, ends = union(as_addresses(starts), as_addresses(ends))
        touched = covered(
            len(self._section_numbers),
            np.searchsorted(self.bounds[1], starts, side="right"),
            np.searchsorted(self.bounds[0], ends),
        )
        parts = map(self.stretch, np.flatnonzero(touched).tolist())
        addresses, sizes, kinds = map(np.concatenate, zip(NO_INSTRUCTIONS, *parts, strict=True))
        inside = covered(
            len(addresses), np.searchsorted(addresses, starts), np.searchsorted(addresses, ends)
        )
        return Instructions(addresses[inside], sizes[inside], kinds[inside])

    def direct_targets(self, addresses: ArrayLike) -> Addresses:
        """Where each direct call, jump or conditional branch goes; 0 for any other address."""
        addresses = as_addresses(addresses)
        found = self.instructions(addresses, addresses + np.uint64(1))
        branches = found.addresses[np.isin(found.kinds, (Kind.CALL, Kind.JUMP, Kind.CONDITIONAL))]
        chosen = np.flatnonzero(among(addresses, branches))
        stretches = interval_at(*self.bounds, addresses[chosen])
        targets = np.zeros(len(addresses), np.uint64)
        for number, positions in groups(self._section_numbers[stretches]):
            section, at = self.sections[number], chosen[positions]
            targets[at] = self._sweeper.targets(section.data, section.address, addresses[at])
        return targets
