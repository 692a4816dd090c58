"""Which addresses start an instruction, and what each instruction does to the flow of control."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from profgen.base.arrays import Addresses, Bytes, Flags, Indices, among, as_addresses, groups
from profgen.base.intervals import covered, interval_at, union
from symbolizer.code.disassembler import sweeper
from symbolizer.code.kinds import Kind
from symbolizer.code.stretches import Stretches
from symbolizer.code.thunks import RETPOLINE_START, Thunks, inlined_retpolines
from symbolizer.image import Machine


class Instructions(NamedTuple):
    """Ascending by address."""

    addresses: Addresses
    sizes: NDArray[np.uint8]
    kinds: NDArray[np.uint8]


class CodeSection(NamedTuple):
    address: int
    data: Bytes
    labels: Addresses  # of its symbols: ascending, distinct, and at least one


class _ThunkKinds:
    """Gives a branch the kind that it would have without any thunk."""

    def __init__(self, code: "CodeMap", section_numbers: Indices) -> None:
        self._machine, self._thunks, self._bounds = code.machine, code.thunks, code.bounds
        self._sections, self._section_numbers = code.sections, section_numbers
        self._has_retpolines = bool((code.thunks.kinds != Kind.JUMP).any())
        self.mark = RETPOLINE_START if code.sees_through and code.machine == "x86_64" else b""
        self.retpoline_calls: set[int] = set()  # of inlined ones, in the stretches amended so far

    def concerned(self) -> Flags:
        """The stretches that need `amend`, even without the bytes of `mark`."""
        (starts, ends), thunks = self._bounds, self._thunks
        reached = ends.searchsorted(thunks.starts, "right"), starts.searchsorted(thunks.ends)
        return covered(len(starts), *reached) | self._has_retpolines

    def amend(self, stretch: int, addresses: Addresses, kinds: NDArray[np.uint8]) -> None:
        section, thunks = self._sections[self._section_numbers[stretch]], self._thunks
        start, end = (column.item(stretch) for column in self._bounds)
        if self._has_retpolines:
            jumps = np.flatnonzero(kinds == Kind.JUMP)
            goals = sweeper(self._machine).targets(section.data, section.address, addresses[jumps])
            kinds[jumps] = np.append(thunks.kinds, Kind.JUMP)[thunks.at(goals)]
        if self.mark:
            code = section.data[start - section.address : end - section.address]
            for offset, kind in inlined_retpolines(code):
                at = addresses.searchsorted(np.uint64(start + offset))
                if at < len(addresses) and addresses[at] == start + offset:
                    kinds[at] = kind
                    self.retpoline_calls.update([start + offset] * (kind == Kind.CALL))
        kinds[(thunks.at(addresses) >= 0) & (kinds != Kind.OTHER)] = Kind.IN_THUNK


class CodeMap:
    """Each stretch from one symbol to the next is swept on its own, when it is first needed.

    Sections ascend and do not overlap. A pickled map carries their bytes, and nothing decoded.
    Threads may share a map.

    Given `thunks`, a branch has the kind and the target that it would have without any thunk.
    """

    def __init__(
        self, machine: Machine, sections: Sequence[CodeSection], thunks: Thunks | None = None
    ) -> None:
        self.sees_through = thunks is not None
        self.thunks = Thunks.of({}) if thunks is None else thunks
        self.machine = machine
        self.sections = sections
        starts = [section.labels for section in sections]
        ends = [
            np.append(section.labels[1:], np.uint64(section.address + len(section.data)))
            for section in sections
        ]
        nothing = as_addresses([])
        self.bounds = np.concatenate([nothing, *starts]), np.concatenate([nothing, *ends])
        numbers = np.repeat(np.arange(len(sections)), list(map(len, starts)))
        kinds = _ThunkKinds(self, numbers)
        self._section_numbers, self._retpoline_calls = numbers, kinds.retpoline_calls
        amendment = kinds.amend, kinds.concerned(), kinds.mark
        self.stretches = Stretches(sweeper(machine), sections, self.bounds, numbers, *amendment)

    def __reduce__(self) -> tuple[Any, ...]:
        sections = [section._replace(data=bytes(section.data)) for section in self.sections]
        return CodeMap, (self.machine, sections, self.thunks if self.sees_through else None)

    @property
    def undecodable_bytes(self) -> int:
        """In the stretches decoded so far."""
        return self.stretches.undecodable_bytes

    def stretch(self, index: int) -> Instructions:
        return self.instructions(*(column[index : index + 1] for column in self.bounds))

    def instructions(self, starts: ArrayLike, ends: ArrayLike) -> Instructions:
        """Every instruction that starts in any of the half-open ranges, once."""
        spans = union(as_addresses(starts), as_addresses(ends))
        return Instructions(*self.stretches.within(*spans))

    def has_kind(self, addresses: Addresses, *kinds: Kind) -> Flags:
        """Whether an instruction of one of these kinds starts at each address."""
        found = self.instructions(addresses, addresses + np.uint64(1))
        return among(addresses, found.addresses[np.isin(found.kinds, kinds)])

    def direct_targets(self, addresses: ArrayLike) -> Addresses:
        """Where each direct call, jump or conditional branch goes; 0 for any other address."""
        addresses = as_addresses(addresses)
        chosen = np.flatnonzero(self.has_kind(addresses, Kind.CALL, Kind.JUMP, Kind.CONDITIONAL))
        stretches = interval_at(*self.bounds, addresses[chosen])
        targets, decoder = np.zeros(len(addresses), np.uint64), sweeper(self.machine)
        for number, positions in groups(self._section_numbers[stretches]):
            section, at = self.sections[number], chosen[positions]
            targets[at] = decoder.targets(section.data, section.address, addresses[at])
        if self._retpoline_calls:
            targets[among(addresses, as_addresses(list(self._retpoline_calls)))] = 0
        if len(self.thunks.starts):
            targets = self.thunks.followed(targets)
            targets[self.thunks.at(targets) >= 0] = 0
        return targets
