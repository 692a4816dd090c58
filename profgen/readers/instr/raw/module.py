"""The records and names of a raw profile, decoded once for all runs of a binary."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import U64, Indices
from profgen.base.errors import DamagedFile
from profgen.base.names import guid
from profgen.model.instr import Flag
from profgen.readers.instr.decoded import Decoded
from profgen.readers.instr.part import BITMAP, COLUMNS, COUNTERS, SITES, Layout, spread
from profgen.readers.instr.raw.header import Header, counter_size, record_type, value_kinds
from profgen.readers.instr.sections import read_names

# The copies of a weak function share counters, but damage could make each record claim them all.
MAX_SHARING = 64

TIMESTAMP_SIZE = 8


@dataclass(frozen=True, eq=False)
class Module:
    """A program or shared library, and where in its raw profiles each record's counts are."""

    layout: Layout
    keys: U64
    counter_indices: Indices
    bitmap_indices: Indices
    timestamp_bytes: Indices  # empty unless the profile is temporal
    site_counts: Indices  # of the records that have a value block


def find_module(data: bytes, header: Header, decoded: Decoded) -> Module:
    table, records = _run_independent_records(data, header)
    sizes = (header.sections[name].size for name in ("records", "counters", "bitmap"))
    names = data[slice(*header.sections["names"])]
    key = (header.target, header.version, header.flags, *sizes, names)
    return decoded.find(key, table, len(records), lambda: _decode(data, header, records))


def _run_independent_records(data: bytes, header: Header) -> tuple[bytearray, NDArray[np.void]]:
    """A copy of the records without the addresses of this run, as bytes and as an array."""
    table = bytearray(memoryview(data)[slice(*header.sections["records"])])
    records = np.frombuffer(table, record_type(header.target, header.version))
    pointers = 1 << 8 * header.target.pointer_size
    records["address"] = records["runtime_pointer"] = 0
    records["counters_at"] -= header.counter_delta % pointers
    if header.sections["bitmap"].size:
        records["bitmap_at"] -= header.bitmap_delta % pointers
    return table, records


def _decode(data: bytes, header: Header, records: NDArray[np.void]) -> Module:
    names = {guid(name): name for name in read_names(data, *header.sections["names"])}
    found = [names.get(key, "") for key in records["key"].tolist()]
    _refuse(header, np.array([not name for name in found]), "a record's name is not listed")

    width = counter_size(header.flags)
    sizes = np.zeros((len(records), COLUMNS), np.int64)
    sizes[:, COUNTERS] = records["counters"]
    sizes[:, SITES : SITES + value_kinds(header.version)] = records["sites"]
    counter_starts = _starts(header, records, "counters", width)
    bitmap_starts = np.zeros_like(counter_starts)
    if header.version >= 9:
        sizes[:, BITMAP] = records["bitmap"]
        bitmap_starts = _starts(header, records, "bitmap", 1)

    stamp = TIMESTAMP_SIZE if Flag.TEMPORAL in header.flags else 0
    sizes[:, COUNTERS] -= stamp // width
    _refuse(header, sizes[:, COUNTERS] <= 0, "a record has no counters")
    return Module(
        layout=Layout(list(zip(found, records["hash"].tolist(), strict=True)), sizes),
        keys=records["key"].astype(np.uint64),
        counter_indices=spread(counter_starts + stamp // width, sizes[:, COUNTERS]),
        bitmap_indices=spread(bitmap_starts, sizes[:, BITMAP]),
        timestamp_bytes=spread(counter_starts * width, np.full(len(records), stamp)),
        site_counts=sizes[sizes[:, SITES:].any(axis=1), SITES:],
    )


def _starts(header: Header, records: NDArray[np.void], section: str, width: int) -> Indices:
    """The index of each record's first item in the counters or the bitmap."""
    offsets = records[f"{section}_at"].copy()
    if header.version >= 8:  # since then, a reference counts from its own record
        offsets += (np.arange(len(records)) * records.itemsize).astype(offsets.dtype)
    available = header.sections[section].size
    needed = records[section].astype(np.int64) * width
    starts = np.where(needed > 0, offsets.astype(np.uint64).clip(max=available), 0).astype(np.int64)
    outside = (starts + needed > available) | (starts % width != 0)
    _refuse(header, outside, f"a record points outside the {section}")
    overused = np.cumsum(needed) > MAX_SHARING * available
    _refuse(header, overused, f"too many records share their {section}")
    return starts // width


def _refuse(header: Header, faulty: NDArray[np.bool_], fault: str) -> None:
    """Fails at the first faulty record, if there is one."""
    if faulty.any():
        size = record_type(header.target, header.version).itemsize
        raise DamagedFile(fault, header.sections["records"].start + size * int(faulty.argmax()))
