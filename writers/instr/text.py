"""The text form of an instrumentation profile, with the comments that llvm-profdata writes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from profgen.base.errors import ProfgenError
from profgen.base.names import name_bytes
from profgen.model.instr import Flag, InstrProfile, Record, ValueKind, hottest_values, value_label

UNFIT_NAME = re.compile(r"^[#: \t]|[\r\n]|[ \t]$")

FLAG_LINES = {
    Flag.ENTRY_FIRST: "# Always instrument the function entry block\n:entry_first",
    Flag.LOOP_ENTRIES: "# Always instrument the loop entry blocks\n:instrument_loop_entries",
    Flag.SINGLE_BYTE: "# Instrument block coverage\n:single_byte_coverage",
}
KIND_NAMES = {
    ValueKind.INDIRECT_CALL: "IPVK_IndirectCallTarget",
    ValueKind.MEMORY_SIZE: "IPVK_MemOPSize",
    ValueKind.VTABLE: "IPVK_VTableTarget",
}


def encode_text(profile: InstrProfile) -> bytes:
    names = profile.names_by_guid()
    for name in names.values():
        if UNFIT_NAME.search(name):
            raise ProfgenError(f"text cannot hold the name {name!r}; write an indexed profile")
    lines = list(_header(profile, names))
    for (name, function_hash), record in profile.sorted_records():
        lines += [name, "# Func Hash:", str(function_hash), *_record(record, names), ""]
    return name_bytes("".join(f"{line}\n" for line in lines))


def _header(profile: InstrProfile, names: dict[int, str]) -> Iterator[str]:
    if Flag.CONTEXT_SENSITIVE in profile.flags:
        yield "# CSIR level Instrumentation Flag\n:csir"
    elif Flag.IR in profile.flags:
        yield "# IR level Instrumentation Flag\n:ir"
    yield from (lines for flag, lines in FLAG_LINES.items() if flag in profile.flags)
    if Flag.TEMPORAL in profile.flags:
        yield f":temporal_prof_traces\n# Num Temporal Profile Traces:\n{len(profile.traces)}"
        yield f"# Temporal Profile Trace Stream Size:\n{profile.traces_seen}"
        for weight, functions in profile.traces:
            yield f"# Weight:\n{weight}"
            yield ",".join(names[function] for function in functions if function in names) + ","
        yield ""


def _record(record: Record, names: dict[int, str]) -> Iterator[str]:
    yield f"# Num Counters:\n{len(record.counters)}\n# Counter Values:"
    yield from map(str, record.counters)
    if record.bitmap:
        yield f"# Num Bitmap Bytes:\n${len(record.bitmap)}\n# Bitmap Byte Values:"
        yield from map(hex, record.bitmap)
        yield ""
    if record.sites:
        yield f"# Num Value Kinds:\n{len(record.sites)}"
    for kind, sites in sorted(record.sites.items()):
        yield f"# ValueKind = {KIND_NAMES[kind]}:\n{kind.value}\n# NumValueSites:\n{len(sites)}"
        for site in map(hottest_values, sites):
            yield str(len(site))
            yield from (f"{value_label(kind, value, names)}:{count}" for value, count in site)
