"""Reads raw profiles (`.profraw`), as the profile runtime dumps them from memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64
from profgen.base.errors import DamagedFile
from profgen.base.intervals import interval_at
from profgen.model.instr import UNKNOWN_TARGET, Flag, InstrProfile, ValueKind, Values
from profgen.readers.instr.raw.header import MAGICS, Header, read_header, record_type, vtable_type
from profgen.readers.instr.raw.module import Module
from profgen.readers.instr.raw.module_cache import ModuleCache
from profgen.readers.instr.sections import read_binary_ids, read_names, skip_zeros
from profgen.readers.instr.value_blocks import find_blocks, read_blocks
from profgen.readers.instr.versions import versions_for_raw

# No program counts this far, so such a counter is foreign bytes.
MAX_PLAUSIBLE_COUNTER = 2**56

NEVER_CALLED = (0, 2**64 - 1)  # as timestamps

SHARED_FILE_REMEDY = "if processes wrote this file at the same time, put %m in LLVM_PROFILE_FILE"


def read_raw(data: bytes, modules: ModuleCache) -> Iterator[InstrProfile]:
    """Each module and each process appends a profile. Yields those before the first fault."""
    position = 0
    try:
        while position < len(data):
            profile, end = _read_profile(data, read_header(data, position), modules)
            yield profile
            position = skip_zeros(data, end, len(data))
    except DamagedFile as damage:
        if not damage.remedy and sum(map(data.count, MAGICS)) > 1:
            damage.remedy = SHARED_FILE_REMEDY
        raise
    finally:
        modules.end_file()


def _read_profile(data: bytes, header: Header, modules: ModuleCache) -> tuple[InstrProfile, int]:
    order = header.target.order
    ids = read_binary_ids(data, *header.sections["binary IDs"], order, padded=header.version >= 8)
    module = modules.find(data, header, ids)
    counters = _read_counters(data, header, module)
    vtable_names = set(read_names(data, *header.sections["vtable names"]))
    values, end = _read_values(data, header, module)
    _name_targets(values, data, header)
    profile = InstrProfile(
        records=module.records,
        counters=counters,
        bitmap=_section(data, header, "bitmap", np.uint8)[module.bitmap_indices],
        values=values,
        flags=header.flags,
        versions=versions_for_raw(header.version),
        binary_ids=ids,
        vtable_names=vtable_names,
        first_calls=_first_calls(data, header, module) if len(module.timestamp_bytes) else (),
    )
    return profile, end


def _section(data: bytes, header: Header, name: str, item: Any) -> NDArray[Any]:
    return np.frombuffer(memoryview(data)[slice(*header.sections[name])], item)


def _read_counters(data: bytes, header: Header, module: Module) -> U64:
    indices = module.counter_indices
    if Flag.SINGLE_BYTE in header.flags:  # a byte is cleared when its block is reached
        reached: NDArray[np.bool_] = _section(data, header, "counters", np.uint8)[indices] == 0
        return reached.astype(np.uint64)
    start, end = header.sections["counters"]
    start += module.counters_padding
    stored = np.frombuffer(data, f"{header.target.order}u8", (end - start) // 8, start)
    counters = stored.take(indices).astype(np.uint64, copy=False)
    if counters.max(initial=0) > MAX_PLAUSIBLE_COUNTER:
        index = int(indices[(counters > MAX_PLAUSIBLE_COUNTER).argmax()])
        position = start + 8 * index
        raise DamagedFile(f"the counter {stored[index]:#x} is too large to be a count", position)
    return counters


def _read_values(data: bytes, header: Header, module: Module) -> tuple[list[Values], int]:
    """The values by kind, and where the profile ends."""
    blocks, big_endian = len(module.site_counts), header.target.order == ">"
    if blocks and header.end == len(data):
        remedy = "continuous mode (%c) writes none, so build for it with -mllvm -disable-vp"
        raise DamagedFile("truncated: the values are missing", header.end, remedy)
    starts = find_blocks(data, header.end, blocks, big_endian)
    site_counts, values = read_blocks(data, starts[:-1], big_endian)
    differing = site_counts != module.site_counts
    if differing.any():
        position = int(starts[differing.any(axis=1).argmax()])
        raise DamagedFile("a value block has other sites than its record", position)
    return values, int(starts[-1])


def _name_targets(values: list[Values], data: bytes, header: Header) -> None:
    """Replaces the addresses of functions and vtables, which hold for one run only, by keys."""
    _, callees, _ = values[ValueKind.INDIRECT_CALL]
    if len(callees):
        records = _section(data, header, "records", record_type(header.target, header.version))
        callees[:] = _keys_at(callees, records)
    _, pointers, _ = values[ValueKind.VTABLE]
    if len(pointers):
        pointers[:] = _keys_at(
            pointers, _section(data, header, "vtables", vtable_type(header.target))
        )


def _keys_at(addresses: U64, table: NDArray[np.void]) -> U64:
    """A vtable has a size, and a function is met at its start. A start of 0 was not recorded."""
    starts = table["address"].astype(np.uint64)
    # Fields are taken one by one, since numpy copies whole records many times more slowly.
    rows = starts.argsort(kind="stable")[np.count_nonzero(starts == 0) :]
    starts = starts[rows]
    sizes = table["size"][rows] if "size" in (table.dtype.names or ()) else 1
    keys = np.append(table["key"][rows], np.uint64(UNKNOWN_TARGET))
    return keys[interval_at(starts, starts + sizes, addresses)]


def _first_calls(data: bytes, header: Header, module: Module) -> tuple[int, ...]:
    stamps = _section(data, header, "counters", np.uint8)[module.timestamp_bytes]
    times = stamps.view(f"{header.target.order}u8").tolist()
    calls = sorted(zip(times, module.records.guids.tolist(), strict=True))
    return tuple(key for time, key in calls if time not in NEVER_CALLED)
