"""`profgen show` for instrumentation profiles. The text follows that of `llvm-profdata show`."""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterator
from typing import Any

from profgen.base.printable import printable
from profgen.model.instr import Flag, Identity, InstrProfile, Record, hottest_values, value_label
from profgen.model.sample import MAX_COUNT
from profgen.views.analysis.queries import require_match

Facts = dict[str, Any]

SITE_TITLES = {
    "indirect_call": "Indirect call",
    "memory_size": "Memory operation",
    "vtable": "Vtable",
}
TOTAL_TITLES = {
    "total_functions": "Total functions",
    "max_function_count": "Maximum function count",
    "max_internal_block_count": "Maximum internal block count",
    "total_blocks": "Total number of blocks",
    "total_count": "Total count",
    "context_sensitive_functions": "Context-sensitive functions, not in these totals",
    "temporal_traces": "Temporal traces",
}


def show_instr(
    profile: InstrProfile,
    *,
    all_functions: bool = False,
    counts: bool = False,
    function: str | None = None,
    topn: int | None = None,
    as_json: bool = False,
) -> str:
    """`function` is a part of the names to list, or a query; `counts` adds counters and values."""
    facts = _totals(profile)
    if all_functions or function or counts:
        chosen = profile.sorted_records()
        if function:
            known = {name for name, _ in profile.records}
            wanted = {name for name in known if function in name} or require_match(known, function)
            chosen = [item for item in chosen if item[0][0] in wanted]
        names = profile.names_by_guid()
        facts["functions"] = [
            _heading(identity, record) | (_counts(record, names) if counts else {})
            for identity, record in chosen
        ]
    if topn:
        hottest = heapq.nlargest(topn, profile.sorted_records(), key=lambda item: _peak(item[1]))
        facts["top"] = [_heading(*item) for item in hottest]
    if as_json:
        return json.dumps(facts, indent=2) + "\n"
    return "".join(f"{printable(line)}\n" for line in _lines(facts))


def _totals(profile: InstrProfile) -> Facts:
    """Context-sensitive records count the same events again, so they count only alone."""
    records = profile.records
    plain = [record for key, record in records.items() if not profile.is_context_sensitive(key[1])]
    counted = plain or list(records.values())
    counters = [record.counters for record in counted if not record.is_pseudo]
    return {
        "kind": "instrumentation",
        "level": "IR" if Flag.IR in profile.flags else "Front-end",
        "flags": [str(flag.name).lower() for flag in profile.flags if flag is not Flag.IR],
        "total_functions": len(counted),
        "max_function_count": max((each[0] for each in counters), default=0),
        "max_internal_block_count": max((max(each[1:], default=0) for each in counters), default=0),
        "total_blocks": sum(map(len, counters)),
        "total_count": sum(map(sum, counters)),
        "context_sensitive_functions": len(records) - len(counted) or None,
        "temporal_traces": len(profile.traces) or None,
        "binary_ids": [binary_id.hex() for binary_id in sorted(profile.binary_ids)],
    }


def _peak(record: Record) -> int:
    return 0 if record.is_pseudo else max(record.counters)


def _heading(identity: Identity, record: Record) -> Facts:
    name, function_hash = identity
    mark = None
    if record.is_pseudo:
        mark = "hot" if record.counters[0] == MAX_COUNT else "warm"
    return {
        "name": name,
        "hash": f"{function_hash:#018x}",
        "counters": len(record.counters),
        "first_count": 0 if mark else record.counters[0],
        "max_count": _peak(record),
        "mark": mark,
    }


def _counts(record: Record, names: dict[int, str]) -> Facts:
    values = {
        kind.name.lower(): [
            [[value_label(kind, value, names), count] for value, count in hottest_values(site)]
            for site in sites
        ]
        for kind, sites in record.sites.items()
    }
    return {"counts": record.counters, "bitmap": record.bitmap.hex(), "values": values}


def _lines(facts: Facts) -> Iterator[str]:
    if "functions" in facts:
        yield "Counters:"
        for function in facts["functions"]:
            yield from _function_lines(function, front_end=facts["level"] != "IR")
    flags = f" ({', '.join(facts['flags'])})" if facts["flags"] else ""
    yield f"Instrumentation level: {facts['level']}{flags}"
    if "functions" in facts:
        yield f"Functions shown: {len(facts['functions'])}"
    yield from (
        f"{title}: {facts[key]}" for key, title in TOTAL_TITLES.items() if facts[key] is not None
    )
    yield from (f"Binary ID: {binary_id}" for binary_id in facts["binary_ids"])
    if "top" in facts:
        yield f"Top {len(facts['top'])} functions with the largest internal block counts:"
        yield from (f"  {each['name']}, max count = {each['max_count']}" for each in facts["top"])


def _function_lines(function: Facts, front_end: bool) -> Iterator[str]:
    yield f"  {function['name']}:"
    yield f"    Hash: {function['hash']}"
    yield f"    Counters: {function['counters']}"
    if function["mark"]:
        yield f"    Marked as {function['mark']}"
        return
    if front_end:  # only there is the first counter always the entry's
        yield f"    Function count: {function['first_count']}"
    if "counts" not in function:
        return
    yield f"    Block counts: {function['counts'][1:] if front_end else function['counts']}"
    if function["bitmap"]:
        yield f"    Bitmap: {function['bitmap']}"
    for kind, sites in function["values"].items():
        for number, site in enumerate(sites):
            values = ", ".join(f"{label}: {count}" for label, count in site)
            yield f"    {SITE_TITLES[kind]} {number}: {values or 'no values'}"
