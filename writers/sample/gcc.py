"""The AutoFDO file of `gcc -fauto-profile`, as gcc/auto-profile.cc reads it."""

from __future__ import annotations

import struct
from collections.abc import Mapping

from profgen.base.errors import ProfgenError
from profgen.base.names import name_bytes
from profgen.model.sample import FunctionSamples, Location, SampleProfile
from profgen.model.summary import summarize

RELEASES = {1: "GCC 11 and older", 2: "GCC 12 to 15", 3: "GCC 16"}
"""A release reads its own version of the format only."""
DEFAULT_VERSION = 2

MAGIC = 0x67636461
SUMMARY, NAMES, FUNCTIONS, MODULES, WORKING_SETS = (
    tag << 24 for tag in (0xA8, 0xAA, 0xAC, 0xAE, 0xAF)
)
INDIRECT_CALL_HISTOGRAM = 7
WORKING_SET_COUNT = 128
NO_FILE = 0xFFFFFFFF
MAX_COUNT = 2**60  # GCC keeps a count in 61 bits


def encode_gcc(profile: SampleProfile, version: int = DEFAULT_VERSION) -> bytes:
    if version not in RELEASES:
        choices = ", ".join(f"{number} for {who}" for number, who in RELEASES.items())
        raise ProfgenError(f"there is no gcov version {version}; use {choices}")
    if version < 3:
        profile = _without_suffixes(profile)
    used = {samples.name for samples in profile.walk()}
    used.update(name for s in profile.walk() for targets in s.calls.values() for name in targets)
    names = ["", *sorted(used, key=name_bytes)]  # GCC asserts that no name has index 0
    indices = {name: index for index, name in enumerate(names)}
    functions = sorted(profile.functions.values(), key=lambda samples: indices[samples.name])
    bodies = (_function(samples, indices, version) for samples in functions)
    parts = (
        _words(MAGIC, version, 0),
        _summary(profile) if version >= 3 else b"",
        _section(NAMES, _name_table(names, version), version),
        _section(FUNCTIONS, _words(len(functions)) + b"".join(bodies), version),
        _section(MODULES, _words(0), version),
        # GCC 8 and older insist on this table. Zeros make every sampled block hot, as in 9 to 15.
        _section(WORKING_SETS, (_words(0) + _counts(0)) * WORKING_SET_COUNT, version),
    )
    return b"".join(parts)


def _without_suffixes(profile: SampleProfile) -> SampleProfile:
    """Up to GCC 15, a name ends at its first dot, and `f._omp_fn.0` would replace `f`."""
    if not any("." in samples.name for samples in profile.functions.values()):
        return profile
    merged = SampleProfile()
    for samples in profile.functions.values():
        merged.function(samples.name.partition(".")[0]).merge(samples)
    return merged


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


def _name_table(names: list[str], version: int) -> bytes:
    files, file_index = (_words(0), _words(NO_FILE)) if version >= 3 else (b"", b"")
    strings = (_sized(name_bytes(name) + b"\0", version) + file_index for name in names)
    return files + _words(len(names)) + b"".join(strings)


def _packed(location: Location) -> int:
    offset, discriminator = location
    return (offset & 0xFFFF) << 16 | discriminator & 0xFFFF


def _function(function: FunctionSamples, indices: Mapping[str, int], version: int) -> bytes:
    time_of_first_run = _counts(0) if version >= 3 else b""
    parts = []
    pending = [(_counts(function.head) + time_of_first_run, function)]
    while pending:
        start, samples = pending.pop()
        parts += [start, _words(indices[samples.name], len(samples.body), len(samples.inlinees))]
        # Up to GCC 12, discriminators are ignored and a line's last record wins: its largest.
        for location, count in sorted(samples.body.items(), key=_by_line_and_count):
            targets = samples.calls.get(location, {})
            parts.append(_words(_packed(location), len(targets)) + _counts(count))
            for name, calls in sorted(targets.items()):
                parts.append(_words(INDIRECT_CALL_HISTOGRAM) + _counts(indices[name], calls))
        for key in sorted(samples.inlinees, reverse=True):
            pending.append((_words(_packed(key[0])), samples.inlinees[key]))
    return b"".join(parts)


def _by_line_and_count(record: tuple[Location, int]) -> tuple[int, int, int]:
    (offset, discriminator), count = record
    return offset, count, discriminator
