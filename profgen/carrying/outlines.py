"""What a build shows of its functions' source, whether they were inlined or not.

Each location that has code gets *marks*: the columns of the source at which that code stands, the
kinds of its branches, and the functions that it calls. With probes, a probe stands in for a line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from profgen.base.arrays import (
    U64,
    Column,
    Indices,
    among,
    begins_run,
    expand,
    group,
    join_rows,
    rows,
    starts_of,
    take_rows,
)
from profgen.carrying.names import stems
from profgen.counting.coverage import callees
from profgen.model.location import (
    MAX_DISCRIMINATOR,
    MAX_OFFSET,
    Location,
    discriminators_of,
    locations_of,
    offsets_of,
)
from profgen.model.sample import NO_NAME, SampleProfile
from symbolizer.binary import Binary
from symbolizer.code.kinds import Kind
from symbolizer.dwarf.discriminators import base_discriminator
from symbolizer.dwarf.scopes import NO_SCOPE

# The bits of a flow-sensitive discriminator, or of GCC's, that come from the source.
BASE_DISCRIMINATOR = 0xFF
# All the code is searched for missing functions only if they hold this share of the samples.
WORTH_A_SEARCH = 0.001
SORTS = COLUMN, BRANCH, CALLEE, PROBE_TYPE = range(4)
CALL_PROBE = PROBE_TYPE, 1
UNKNOWN = -1
MIXER = np.uint64(0x9E3779B97F4A7C15)

Mark = tuple[int, int]
"""One of SORTS, and a value."""


class _Rows(NamedTuple):
    functions: Indices
    locations: U64
    marks: Indices  # a value times len(SORTS), plus its sort

    @property
    def callees(self) -> Indices:
        """The number of a name, or NO_NAME for a mark of another sort."""
        values, sorts = np.divmod(self.marks, len(SORTS))
        return np.where(sorts == CALLEE, values, NO_NAME)

    @classmethod
    def of(cls, functions: Indices, locations: U64, sort: int, values: Column) -> _Rows:
        found = cls(functions, locations, values.astype(np.intp) * len(SORTS) + sort)
        is_new = begins_run(found)  # neighbours are often equal, and need no sorting
        return take_rows(found, is_new & (functions != NO_NAME))


class Outline:
    """Of the `owners`, which index `binary.functions.names`, and of all that is inlined in them.

    Only the kind of the `profile` matters.
    """

    def __init__(
        self, binary: Binary, owners: Indices, profile: SampleProfile, *, columns: bool = True
    ) -> None:
        self.binary, self._has_columns, self._numbers = binary, columns, {"": NO_NAME}
        self.zeros = np.zeros(0, np.intp)  # for each name: the offset of line 0, or UNKNOWN
        self.checksums: dict[str, int] = {}
        self.starts, self._ends = binary.functions.ranges_of(owners)
        is_raw = profile.for_gcc or binary.flow_sensitive
        self.known_bits = BASE_DISCRIMINATOR if is_raw else MAX_DISCRIMINATOR  # of a discriminator
        if profile.probe_based:
            self.checksums = {name: own for _, name, own in binary.probe_sections.descriptors()}
            self.known_bits = 0
        tables = self._of_probes(owners) if profile.probe_based else self._of_lines()
        self.names = list(self._numbers)
        self.rows = _Rows(*group(join_rows(*tables))[0])
        self.zeros = np.append(self.zeros, np.full(len(self.names) - len(self.zeros), UNKNOWN))
        self._first_rows = starts_of(self.rows.functions, len(self.names))

    @cached_property
    def functions(self) -> set[str]:
        """Those that the build is known to have."""
        return set(self.checksums or self.names + original_names(self.binary)) - {""}

    @cached_property
    def has_discriminators(self) -> bool:
        return bool(discriminators_of(self.rows.locations).any())

    def _columns(self, addresses: U64) -> Column:
        return self.binary.source_columns(addresses) if self._has_columns else addresses * 0

    def _numbered(self, names: list[str]) -> Indices:
        numbers = self._numbers
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)

    def _locations(self, offsets: Column, raw: Column) -> U64:
        bases = base_discriminator(raw, self.known_bits == BASE_DISCRIMINATOR) & self.known_bits
        return locations_of(offsets, bases)

    def _calls(self, functions: Indices, locations: U64, targets: U64) -> _Rows:
        (unique,), choices = group([targets])
        called = self._numbered(callees(unique, self.binary))[choices]
        return _Rows.of(functions * (called != NO_NAME), locations, CALLEE, called)

    def _of_lines(self) -> list[_Rows]:
        binary = self.binary
        addresses, _, kinds = binary.code.instructions(self.starts, self._ends)
        places, scopes = binary.locate(addresses), binary.scopes.columns()
        named = self._numbered(binary.scopes.distinct_names)[scopes.names]
        functions = np.append(named, NO_NAME)[places.scopes]
        self.zeros = np.full(len(self._numbers), UNKNOWN)
        self.zeros[functions] = (places.offsets - places.lines) & MAX_OFFSET
        self.zeros[NO_NAME] = UNKNOWN
        functions *= places.lines > 0
        locations = self._locations(places.offsets, places.discriminators)
        jumps = np.flatnonzero(kinds != Kind.OTHER)
        targets = binary.code.direct_targets(addresses[jumps])
        self._code = addresses, kinds, targets, places.scopes, functions, locations
        inlined = take_rows(scopes, scopes.parents != NO_SCOPE)
        sites = self._locations(inlined.call_offsets, inlined.call_discriminators)
        callers = named[inlined.parents]
        callers *= inlined.call_offsets != self.zeros[callers]
        is_kept = np.isin(kinds[jumps], (Kind.CONDITIONAL, Kind.INDIRECT_JUMP))  # by optimisers
        return [
            _Rows.of(functions, locations, COLUMN, self._columns(addresses)),
            _Rows.of(functions[jumps] * is_kept, locations[jumps], BRANCH, kinds[jumps]),
            # A conditional tail call has the line of its condition.
            self._calls(functions[jumps] * ~is_kept, locations[jumps], targets),
            _Rows.of(callers, sites, CALLEE, named[scopes.parents != NO_SCOPE]),
        ]

    def _of_probes(self, owners: Indices) -> list[_Rows]:
        binary = self.binary
        probes = binary.load_probes(owners)
        named = self._numbered(probes.names)[probes.name_numbers]
        functions, locations = named[probes.records], locations_of(probes.indices)
        inlined, calls = probes.parents >= 0, probes.is_call
        callers, sites = named[probes.parents[inlined]], locations_of(probes.callsites[inlined])
        targets = binary.code.direct_targets(probes.addresses[calls])
        return [
            _Rows.of(functions, locations, PROBE_TYPE, calls),
            _Rows.of(functions, locations, COLUMN, self._columns(probes.addresses)),
            self._calls(functions[calls], locations[calls], targets),
            _Rows.of(callers, sites, PROBE_TYPE, np.ones(len(sites))),
            _Rows.of(callers, sites, CALLEE, named[inlined]),
        ]

    def _span(self, function: str) -> slice:
        number = self._numbers.get(function, NO_NAME)
        return slice(*self._first_rows[number : number + 2])

    @cached_property
    def _comparable(self) -> tuple[Indices, Indices]:
        """The sort and value of each mark, where a callee goes by a hash of its name's stem."""
        values, sorts = np.divmod(self.rows.marks, len(SORTS))
        hashes = np.array([hash(stems(name)[-1]) for name in self.names], np.intp)
        values[sorts == CALLEE] = hashes[values[sorts == CALLEE]]
        return sorts, values

    def marks(self, function: str) -> dict[Location, set[Mark]]:
        """By ascending location."""
        span, found = self._span(function), defaultdict(set)
        for location, *mark in rows(c[span] for c in (self.rows.locations, *self._comparable)):
            found[location].add((mark[0], mark[1]))
        return found

    @cached_property
    def _digests(self) -> list[int]:
        mixed = np.zeros(len(self.rows.locations), np.uint64)
        for column in (self.rows.locations, *self._comparable):
            mixed = (mixed ^ column.view(np.uint64)) * MIXER
            mixed ^= mixed >> np.uint64(29)
        sums = np.append(np.uint64(0), np.cumsum(mixed))
        return list(np.diff(sums[self._first_rows]).tolist())

    def digest(self, function: str) -> Hashable:
        """It is equal for functions with equal marks, and 0 for one without any."""
        return self._digests[self._numbers.get(function, NO_NAME)]

    def calls(self, function: str) -> list[tuple[Location, str]]:
        own = take_rows(self.rows, self._span(function))
        return [(at, self.names[name]) for at, name in rows([own.locations, own.callees]) if name]

    def lines(self, names: list[str]) -> list[Column]:
        """Two columns: a position in `names`, and the offset of a line that this function has."""
        own = np.array([self._numbers.get(name, NO_NAME) for name in names], np.intp)
        positions, found = expand(self._first_rows[own], self._first_rows[own + 1])
        offsets = offsets_of(self.rows.locations[found]).astype(np.intp)
        return [np.append(positions, np.arange(len(own))), np.append(offsets, self.zeros[own])]

    def line_zero(self, function: str) -> int | None:
        """The offset of code without a line: minus the function's first line, in 16 bits."""
        zero = self.zeros.item(self._numbers.get(function, NO_NAME))
        return None if zero == UNKNOWN else zero

    @cached_property
    def _blocks(self) -> tuple[Indices, Indices, U64]:
        addresses, kinds, targets, scopes, functions, locations = self._code
        is_first = among(addresses, targets)
        is_first[1:] |= (kinds[:-1] != Kind.OTHER) & (kinds[:-1] != Kind.CALL)
        blocks = np.cumsum(is_first) * (scopes.max(initial=0) + 1) + scopes
        (functions, blocks, locations), _ = group([functions, blocks, locations])
        return starts_of(functions, len(self.names)), blocks, locations

    def blocks(self, function: str) -> list[list[Location]]:
        """The locations of each basic block of each copy of the function. Not with probes."""
        starts, blocks, locations = self._blocks
        span, found = slice(*starts[self._numbers[function] :][:2]), defaultdict(list)
        for block, location in rows([blocks[span], locations[span]]):
            found[block].append(location)
        return list(found.values())


def original_names(binary: Binary) -> list[str]:
    """For each of `binary.functions.names`, the function that it is, or was made from."""
    found = list(binary.functions.names)
    for owner, made in binary.functions.derived.items():
        found[owner] = made.original
    return found
