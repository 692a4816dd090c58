"""An indexed memory profile as `llvm-profdata show --memory` prints it, in YAML that it reads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from profgen.base.arrays import numbered, take_rows
from profgen.model.memory import MemoryProfile, MemorySummary, StaticData
from profgen.views.llvm.yaml_text import flow_text, key_text, string_text

SUMMARY_TITLES = (
    *("Total contexts", "Total cold contexts", "Total hot contexts"),
    *(f"Maximum {kind} context total size" for kind in ("cold", "warm", "hot")),
)


def indexed_lines(profile: MemoryProfile) -> Iterator[str]:
    data = profile.static_data
    symbols = sorted(datum for datum in data.cold if isinstance(datum, bytes))
    hashes = sorted(datum for datum in data.cold if isinstance(datum, int))
    yield from summary_lines(profile)
    if data:
        yield f"#   Num hot symbols and string literals: {len(data.sampled)}"
        yield f"#   Num known cold symbols: {len(symbols)}"
        yield f"#   Num known cold string literals: {len(hashes)}"
    yield "---"
    if len(profile.functions):
        yield "HeapProfileRecords:"
        yield from _record_lines(profile)
    elif not data:
        yield "{}"
    if data:
        yield from _static_data_lines(data, symbols, hashes)
    yield "..."


def summary_lines(profile: MemoryProfile) -> Iterator[str]:
    summary = profile.stored_summary or _summary(profile)
    yield from ("---", "# MemProfSummary:")
    yield from (f"#   {title}: {n}" for title, n in zip(SUMMARY_TITLES, summary, strict=True))


def _summary(profile: MemoryProfile) -> MemorySummary:
    """Here LLVM takes stacks for one context even if they differ in what was inlined."""
    frames = profile.frames.copy()
    frames["IsInlineFrame"] = 0
    _, contexts = numbered(profile.stacks.packed(frames))
    order, _ = profile.by_function(profile.allocations.functions)
    listed = take_rows(profile.allocations, order)
    return replace(profile, allocations=listed._replace(stacks=contexts[listed.stacks])).summary()


def _record_lines(profile: MemoryProfile) -> Iterator[str]:
    frames = [
        flow_text(
            "          - ",
            "{}",
            f"Function: {function:#x}",
            *(f"LineOffset: {offset}", f"Column: {column}"),
            f"IsInlineFrame: {'true' if is_inlined else 'false'}",
        )
        for function, offset, column, is_inlined in profile.frames.tolist()
    ]

    def stack(key: str, number: int) -> list[str]:
        lines = [frames[frame] for frame in profile.stacks.run(number)]
        return [f"      - {key}:", *lines] if lines else [f"      - {key_text(key)}[]"]

    allocations, calls = profile.allocations, profile.calls
    blocks = allocations.blocks[list(profile.schema)].tolist()
    keys = [f"          {key_text(name)}" for name in profile.schema]
    for function, own_allocations, own_calls in profile.records():
        yield f"  - {key_text('GUID')}{function:#x}"
        yield from ["    AllocSites:"] * bool(own_allocations)
        for row in own_allocations:
            yield from stack("Callstack", allocations.stacks[row])
            yield "        MemInfoBlock:"
            yield from (f"{key}{value}" for key, value in zip(keys, blocks[row], strict=True))
        yield from ["    CallSites:"] * bool(own_calls)
        for row in own_calls:
            yield from stack("Frames", calls.stacks[row])
            if callees := calls.callees[row]:
                yield flow_text(f"        {key_text('CalleeGuids')}", "[]", *map(hex, callees))


def _static_data_lines(data: StaticData, symbols: list[bytes], hashes: list[int]) -> Iterator[str]:
    yield "DataAccessProfiles:"
    yield from ["  SampledRecords:"] * bool(data.sampled)
    for datum, (total, places) in sorted(data.sampled.items(), key=lambda each: -each[1].total):
        key, value = ("Hash", datum) if isinstance(datum, int) else ("Symbol", string_text(datum))
        yield from (f"    - {key_text(key)}{value}", f"      {key_text('AccessCount')}{total}")
        yield from ["      Locations:"] * bool(places)
        for file, line in places:
            yield f"        - {key_text('FileName')}{string_text(file)}"
            yield f"          {key_text('Line')}{line}"
    yield from ["  KnownColdSymbols:"] * bool(symbols)
    yield from (f"    - {string_text(symbol)}" for symbol in symbols)
    if hashes:
        yield flow_text(f"  {key_text('KnownColdStrHashes')}", "[]", *map(str, hashes))
