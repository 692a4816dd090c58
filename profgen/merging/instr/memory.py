"""The sum of memory profiles.

Blocks are not added up: the compiler weighs each one of a context by itself, so the sum lists them
all. Frames, stacks and calls are kept once.
"""

from __future__ import annotations

import ctypes
import logging
import time
from dataclasses import replace
from itertools import compress

import numpy as np

from profgen.base.arrays import Indices, distinct_rows, join_rows, positions_of, rows, take_rows
from profgen.model.memory import (
    FRAME,
    Accesses,
    Allocations,
    Calls,
    MemoryProfile,
    Runs,
    StaticData,
    row_bytes,
)
from profgen.model.sample import MAX_COUNT

log = logging.getLogger("profgen")


class MemoryTotal:
    def __init__(self) -> None:
        self._functions = np.empty(0, np.uint64)
        self._frames: dict[bytes, int] = {}
        self._stacks: dict[bytes, int] = {}  # by the numbers of their frames
        self._allocations: list[Allocations] = []
        self._calls = Calls(np.empty(0, np.uint64), np.empty(0, np.intp), [])
        self._static_data = StaticData()
        self._versions: set[int] = set()
        self._has_full_schema = False

    def add(self, profile: MemoryProfile) -> None:
        frames = _numbers(self._frames, row_bytes(profile.frames))
        stacks = _numbers(self._stacks, profile.stacks.packed(frames.astype(np.uint32)))
        functions = np.append(self._functions, profile.functions)
        self._functions = functions[distinct_rows([functions])]
        allocations = profile.allocations._replace(stacks=stacks[profile.allocations.stacks])
        by_function, _ = profile.by_function(allocations.functions)
        self._allocations.append(take_rows(allocations, by_function))
        self._add_calls(profile.calls._replace(stacks=stacks[profile.calls.stacks]))
        self._add_static_data(profile.static_data)
        self._versions |= {profile.version} if profile.version else set()
        self._has_full_schema |= profile.has_full_schema

    def _add_calls(self, calls: Calls) -> None:
        """A call that an earlier profile has only gains callees."""
        known, callees = self._calls, list(self._calls.callees)
        positions = positions_of(calls[:2], known[:2])
        is_new = positions < 0
        has_callees = np.fromiter(map(bool, calls.callees), np.bool_, len(positions))
        gaining = np.flatnonzero(has_callees & ~is_new)
        for row, at in rows([gaining, positions[gaining]]):
            callees[at] = tuple(dict.fromkeys(callees[at] + calls.callees[row]))
        self._calls = Calls(
            np.append(known.functions, calls.functions[is_new]),
            np.append(known.stacks, calls.stacks[is_new]),
            [*callees, *compress(calls.callees, is_new.tolist())],
        )

    def _add_static_data(self, data: StaticData) -> None:
        """What one profile has samples of is not cold for lack of them in another."""
        sampled = self._static_data.sampled
        cold = [datum for datum in self._static_data.cold if datum not in data.sampled]
        cold += [datum for datum in data.cold if datum not in sampled]
        for datum, accesses in data.sampled.items():
            if earlier := sampled.get(datum):
                places = tuple(dict.fromkeys(earlier.places + accesses.places))
                accesses = Accesses(min(earlier.total + accesses.total, MAX_COUNT), places)
            sampled[datum] = accesses
        self._static_data.cold = list(dict.fromkeys(cold))

    def finish(self) -> MemoryProfile:
        items = np.frombuffer(b"".join(self._stacks), np.uint32)
        return MemoryProfile(
            functions=self._functions,
            frames=np.frombuffer(b"".join(self._frames), FRAME),
            stacks=Runs.of_sizes([len(stack) // items.itemsize for stack in self._stacks], items),
            allocations=join_rows(*self._allocations),
            calls=self._calls,
            static_data=self._static_data,
            version=max(self._versions, default=None),
            has_full_schema=self._has_full_schema,
        )


def _numbers(known: dict[bytes, int], keys: list[bytes]) -> Indices:
    """New keys get the next numbers."""
    return np.array([known.setdefault(key, len(known)) for key in keys], np.intp)


def with_random_hotness(profile: MemoryProfile, seed: int) -> MemoryProfile:
    """Makes each allocation cold or not by the C library's `rand`, as LLVM does. 0 picks a seed."""
    if not seed:
        seed = int(time.time())
        log.warning("to repeat this merge, give --memprof-random-hotness-seed=%d", seed)
    library, blocks = ctypes.CDLL(None), profile.allocations.blocks.copy()
    library.srand(ctypes.c_uint(seed))
    is_cold = np.array([library.rand() % 2 for _ in range(len(blocks))], np.uint64)
    blocks["TotalLifetime"] = is_cold * MAX_COUNT
    blocks["TotalLifetimeAccessDensity"] = (1 - is_cold) * MAX_COUNT
    return replace(profile, allocations=profile.allocations._replace(blocks=blocks))
