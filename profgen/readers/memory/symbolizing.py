"""Turns the addresses of a raw memory profile into frames, and files its blocks by function."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profgen.base.arrays import (
    U64,
    Addresses,
    Flags,
    Indices,
    Rows,
    distinct_rows,
    expand,
    numbered,
    ordered,
    starts_of,
)
from profgen.base.errors import DamagedFile
from profgen.base.names import guid
from profgen.base.suffixes import canonical_name
from profgen.model.memory import (
    FRAME,
    Allocations,
    Calls,
    MemoryProfile,
    Runs,
    function_guids,
)
from profgen.readers.memory.raw import RawProfile
from symbolizer.binary import Binary
from symbolizer.image import Image

# The allocator's own frames are no part of a context. They have lines if its runtime has DWARF.
RUNTIME_UNITS = ("memprof_malloc_linux.cpp", "memprof_interceptors.cpp", "memprof_new_delete.cpp")
NAMELESS = "<invalid>"  # LLVM's name for a function without one; it cannot be the innermost
NEVER = np.iinfo(np.intp).max
BUILD_FLAGS = "-gmlt -fdebug-info-for-profiling"


class Symbolized(NamedTuple):
    profile: MemoryProfile
    ids: U64  # of each allocation's block in the raw file
    names: dict[int, str]  # by GUID


def symbolized(raw: RawProfile, binary: Binary) -> Symbolized:
    """Addresses without a function in this binary are left out, and so are stacks with no other."""
    numbers, addresses = _own_addresses(raw, binary.image)
    frames, places, names = _inline_stacks(binary, numbers, addresses, len(raw.addresses))
    stacks = _without(raw.stacks, places.sizes == 0)
    kept = np.flatnonzero(stacks.sizes)
    if not len(kept):
        fault = f"no allocation was made by code that has debug info in {binary.path}"
        raise DamagedFile(fault, None, f"build with {BUILD_FLAGS}")
    stacks = Runs(np.append(stacks.bounds[kept], len(stacks.items)), stacks.items)

    leaves = stacks.items[stacks.bounds[:-1]]
    contexts, leaf_frames = expand(places.bounds[leaves], places.bounds[leaves + 1])
    allocations = Allocations(frames["Function"][leaf_frames], contexts, raw.blocks[kept[contexts]])
    call_places, call_frames = _calls(stacks, places, frames)
    called = distinct_rows([call_places])
    stack_of_place = np.empty(len(raw.addresses), np.intp)
    stack_of_place[call_places[called]] = len(kept) + np.arange(len(called))
    callers = frames["Function"][call_frames]

    whole = places.take(np.append(stacks.items, call_places[called].astype(np.uint32)))
    bounds = np.append(whole.bounds[stacks.bounds], whole.bounds[len(stacks.items) + 1 :])
    functions = np.append(allocations.functions, callers)
    profile = MemoryProfile(
        functions=functions[distinct_rows([functions])],
        frames=frames,
        stacks=Runs(bounds, whole.items),
        allocations=allocations,
        calls=Calls(callers, stack_of_place[call_places], [()] * len(callers)),
    )
    return Symbolized(profile, raw.ids[kept[contexts]], names)


def _own_addresses(raw: RawProfile, image: Image) -> tuple[Indices, Addresses]:
    """The numbers of the addresses that lie in the binary, and its own for them, ascending."""
    if not image.build_id:
        remedy = "link it with -Wl,--build-id, and run it again"
        raise DamagedFile(f"{image.path} has no build ID", None, remedy)
    loaded = [segment for segment in raw.segments if segment.build_id == image.build_id]
    linked = [segment for segment in image.segments if segment.executable]
    if len(loaded) != len(linked):
        fault = f"not a profile of {image.path}, whose build ID is {image.build_id}"
        raise DamagedFile(fault, None, raw.binary_advice())
    own, is_inside = raw.addresses.copy(), np.zeros(len(raw.addresses), np.bool_)
    for (start, end, *_), segment in zip(loaded, linked, strict=True):
        is_here = (start <= raw.addresses) & (raw.addresses < end)
        own[is_here] = raw.addresses[is_here] - start + segment.address
        is_inside |= is_here
    numbers = np.flatnonzero(is_inside)[own[is_inside].argsort()]
    return numbers, own[numbers]


def _inline_stacks(
    binary: Binary, numbers: Indices, addresses: Addresses, count: int
) -> tuple[Rows, Runs, dict[int, str]]:
    """The frames, those of each of `count` addresses (only `numbers` have any), and the names."""
    found = binary.source_stacks(addresses, RUNTIME_UNITS)
    names, name_numbers = numbered(found.names.tolist())
    names = [NAMELESS if name is None else name for name in names]
    guids = function_guids(names)
    frames = np.empty(len(name_numbers), FRAME)
    frames["Function"], frames["IsInlineFrame"] = guids[name_numbers], found.is_inlined
    frames["LineOffset"], frames["Column"] = found.offsets, found.columns
    innermost = found.positions.searchsorted(found.positions)
    rows = np.flatnonzero(frames["Function"][innermost] != guid(NAMELESS))
    owners = numbers[found.positions[rows]]
    places = Runs(starts_of(owners, count), np.arange(len(rows), dtype=np.uint32))
    by_guid = dict(zip(guids.tolist(), map(canonical_name, names), strict=True))
    return frames[rows[ordered([owners])]], places, by_guid


def _without(runs: Runs, is_dropped: Flags) -> Runs:
    dropped = np.flatnonzero(is_dropped[runs.items])
    return Runs(runs.bounds - dropped.searchsorted(runs.bounds), np.delete(runs.items, dropped))


def _calls(stacks: Runs, places: Runs, frames: Rows) -> tuple[Indices, Indices]:
    """The address and the frame of each call, in the order in which the stacks first have them.

    Every frame is a call, except the one that allocates. A function has each address once.
    """
    times, leaves = np.arange(len(stacks.items)), stacks.bounds[:-1]
    as_leaf, as_caller = np.full((2, len(places.sizes)), NEVER)
    np.minimum.at(as_leaf, stacks.items[leaves], leaves)
    times[leaves] = NEVER
    np.minimum.at(as_caller, stacks.items, times)
    owners, rows = expand(places.bounds[:-1], places.bounds[1:])
    is_innermost = rows == places.bounds[owners]
    first = np.where(is_innermost, as_caller[owners], np.minimum(as_leaf, as_caller)[owners])
    rows = np.flatnonzero(first < NEVER)
    rows = rows[ordered([first[rows]])]
    rows = rows[distinct_rows([owners[rows], frames["Function"][rows]])]
    return owners[rows], rows
