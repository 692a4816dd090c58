"""The AutoFDO file of `gcc -fauto-profile`, as gcc/auto-profile.cc reads it."""

from __future__ import annotations

import struct
from dataclasses import replace

import numpy as np

from profgen.base.arrays import numbered_after, ordered, take_rows
from profgen.base.errors import ProfgenError
from profgen.model.drafts import with_nodes
from profgen.model.gcc_format import (
    DEFAULT_VERSION,
    FUNCTIONS,
    MAGIC,
    MODULES,
    NAMES,
    NO_FILE,
    RELEASES,
    SUMMARY,
    WORKING_SET_COUNT,
    WORKING_SETS,
)
from profgen.model.location import offsets_of
from profgen.model.reduction import reduced
from profgen.model.sample import SampleProfile
from profgen.model.summary import summarize
from writers.sample.gcc_records import encode_functions
from writers.sample.order import FileOrder

MAX_COUNT = 2**60  # GCC keeps a count in 61 bits


def encode_gcc(profile: SampleProfile, version: int = DEFAULT_VERSION) -> bytes:
    if version not in RELEASES:
        choices = ", ".join(f"{number} for {who}" for number, who in RELEASES.items())
        raise ProfgenError(f"there is no gcov version {version}; use {choices}")
    if version < 3:
        profile = _without_suffixes(profile)
    order = FileOrder(profile, vtables=False, by_name=True)
    # Up to GCC 12, discriminators are ignored and a line's last record wins: its largest.
    nodes, locations, counts = order.bodies
    order.bodies = take_rows(order.bodies, ordered([nodes, offsets_of(locations), counts]))
    functions = encode_functions(order, MAX_COUNT, timestamps=version >= 3)
    parts = (
        _words(MAGIC, version, 0),
        _summary(profile) if version >= 3 else b"",
        _section(NAMES, _name_table([b"", *order.names], version), version),
        _section(FUNCTIONS, _words(len(order.tops)) + functions, version),
        _section(MODULES, _words(0), version),
        # GCC 8 and older insist on this table. Zeros make every sampled block hot, as in 9 to 15.
        _section(WORKING_SETS, (_words(0) + _counts(0)) * WORKING_SET_COUNT, version),
    )
    return b"".join(parts)


def _without_suffixes(profile: SampleProfile) -> SampleProfile:
    """Up to GCC 15, a name ends at its first dot, and `f._omp_fn.0` would replace `f`."""
    tops = np.flatnonzero(profile.nodes.is_top)
    own = [profile.names[name] for name in profile.nodes.names[tops].tolist()]
    if not any("." in name for name in own):
        return profile
    names, numbers = numbered_after(profile.names, [name.partition(".")[0] for name in own])
    stems = profile.nodes.names.copy()
    stems[tops] = numbers
    return reduced(with_nodes(replace(profile, names=names), names=stems))


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def _counts(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(min(value, MAX_COUNT) for value in values))


def _sized(data: bytes, version: int) -> bytes:
    """Version 1 pads to words and counts them. Later versions count bytes."""
    if version > 1:
        return _words(len(data)) + data
    padded = data + bytes(-len(data) % 4)
    return _words(len(padded) // 4) + padded


def _section(tag: int, data: bytes, version: int) -> bytes:
    return _words(tag) + _sized(data, version)


def _summary(profile: SampleProfile) -> bytes:
    *totals, entries = summarize(profile)
    rows = (_words(cutoff) + _counts(least, number) for cutoff, least, number in entries)
    return _words(SUMMARY) + _counts(*totals, len(entries)) + b"".join(rows)


def _name_table(names: list[bytes], version: int) -> bytes:
    files, file_index = (_words(0), _words(NO_FILE)) if version >= 3 else (b"", b"")
    strings = (_sized(name + b"\0", version) + file_index for name in names)
    return files + _words(len(names)) + b"".join(strings)
