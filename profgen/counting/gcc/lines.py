"""Counts lines by the rules of GCC's reader, gcc/auto-profile.cc."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction

import numpy as np

from profgen.base.arrays import Column, reduce_by, rows
from profgen.counting.adjustments import recompute_totals
from profgen.counting.coverage import Coverage, cover
from profgen.counting.gcc.inlining import add_share, add_spare_copies, count_inlined_calls
from profgen.counting.gcc.names import PieceNames
from profgen.counting.gcc.sparse import warm_missed_lines
from profgen.model.sample import FunctionSamples, Location, SampleProfile
from profgen.trace.counters import Counters, Pairs
from symbolizer.binary import Binary
from symbolizer.code.kinds import Kind
from symbolizer.dwarf.scopes import NO_SCOPE

DISCRIMINATOR_MASK = 0xFFFF


def count_for_gcc(
    counters: Counters, binary: Binary, *, all_functions: bool = False
) -> SampleProfile:
    pieces = _Pieces(binary)
    pieces.count_bodies(cover(counters.ranges, binary, all_functions=all_functions))
    pieces.count_calls(counters.branches)
    profile = pieces.joined()
    warm_missed_lines(profile)
    for samples in profile.functions.values():
        recompute_totals(samples)
    return profile


class _Pieces:
    """The counts of each clone, split-off part and cold part, before they join their function."""

    def __init__(self, binary: Binary) -> None:
        self._binary, self._names = binary, PieceNames(binary)
        self._pieces: dict[int, FunctionSamples] = {}
        self._instances: dict[tuple[int, int], FunctionSamples] = {}
        self._entries: Counter[int] = Counter()
        self._calls_of_parts: Counter[tuple[FunctionSamples, int]] = Counter()

    def count_bodies(self, coverage: Coverage) -> None:
        """A line counts as its hottest instruction."""
        binary, addresses = self._binary, coverage.instructions.addresses
        keys: list[Column] = [binary.functions.range_at(addresses), *binary.locate(addresses)[:3]]
        hottest = reduce_by(keys, coverage.counts, np.maximum)
        for piece, scope, offset, discriminator, count in rows(hottest):
            if piece >= 0 and scope != NO_SCOPE:
                body = self._instance(piece, scope).body
                location = _location(offset, discriminator)
                body[location] = max(body.get(location, 0), count)

    def count_calls(self, branches: Pairs) -> None:
        """Only indirect calls get targets: GCC would promote a direct call's on the same line."""
        binary, functions = self._binary, self._binary.functions
        callees = functions.range_at(branches.seconds)
        is_call = callees >= 0
        is_call[is_call] = functions.starts[callees[is_call]] == branches.seconds[is_call]
        _, sources, _, counts = branches.where(is_call)
        is_direct = binary.code.direct_targets(sources) > 0
        columns = [functions.range_at(sources), callees[is_call], is_direct, counts]
        code = binary.code.instructions(sources, sources + np.uint64(1))
        is_jump = np.isin(sources, code.addresses[code.kinds != Kind.CALL])
        for caller, callee, direct, count, jump, scope, *place in rows(
            [*columns, is_jump, *binary.locate(sources)[:3]]
        ):
            if self._names.is_cold(callee) or (jump and caller == callee):
                continue  # the latter is a loop that starts at the first instruction
            self._entries[callee] += count
            self._piece(callee).head += count
            if caller < 0 or scope == NO_SCOPE:
                continue
            site = self._instance(caller, scope)
            if not direct:
                site.add_call(_location(*place), self._piece(callee).name, count)
            elif self._names.is_part(callee) and binary.scopes.names[scope] == self._names.in_dwarf(
                callee
            ):
                if site is self._piece(caller):
                    self._piece(callee).head -= count  # this call was counted on the way in
                else:
                    self._calls_of_parts[site, callee] += count

    def joined(self) -> SampleProfile:
        profile = SampleProfile(for_gcc=True)
        for samples in self._pieces.values():
            count_inlined_calls(samples)
        copied = add_spare_copies(profile, self._pieces.values())
        # GCC will inline the whole function where only its start was inlined, and would take the
        # rest for cold if that had no counts there.
        for (site, part), calls in self._calls_of_parts.items():
            add_share(site, self._pieces[part], Fraction(calls, max(self._entries[part], 1)))
            self._pieces[part].head -= calls * (site in copied)  # the copy has these calls
        for samples in self._pieces.values():
            profile.function(samples.name).merge(samples)
        return profile

    def _piece(self, piece: int) -> FunctionSamples:
        if piece not in self._pieces:
            self._pieces[piece] = FunctionSamples(self._names.function(piece))
        return self._pieces[piece]

    def _instance(self, piece: int, scope: int) -> FunctionSamples:
        scopes = self._binary.scopes
        path = []
        while (piece, scope) not in self._instances and scopes.parents[scope] != NO_SCOPE:
            path.append(scope)
            scope = scopes.parents[scope]
        samples = self._instances.get((piece, scope)) or self._piece(piece)
        for scope in reversed(path):
            name, offset = scopes.names[scope], scopes.call_offsets[scope]
            # A part that was inlined back looks like a call to itself from its declaration.
            if offset or name != scopes.names[scopes.parents[scope]]:
                samples = samples.inlinee(
                    _location(offset, scopes.call_discriminators[scope]), name
                )
            self._instances[piece, scope] = samples
        return samples


def _location(offset: int, discriminator: int) -> Location:
    """GCC's discriminators are plain numbers."""
    return offset, discriminator & DISCRIMINATOR_MASK
