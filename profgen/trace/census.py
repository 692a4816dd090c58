"""What a recording holds: its events, and its binaries by share of samples."""

from __future__ import annotations

from collections import Counter
from typing import Any, BinaryIO

from profgen.base.arrays import rows
from profgen.base.errors import ProfgenError
from profgen.trace.formats import deliver_samples
from profgen.trace.mappings.matching import plain_path
from profgen.trace.mappings.processes import Processes
from profgen.trace.sinks.page_counter import PageCounter
from profgen.trace.tally import Oddity

UNKNOWN = "[unknown]"


def take_census(name: str, head: bytes, stream: BinaryIO) -> dict[str, Any]:
    """`head` has been read from `stream` already."""
    counter, processes = PageCounter(), Processes()
    tally = deliver_samples(name, head, stream, counter, processes.apply)
    by_event, by_file, by_page = counter.results()
    samples = int(by_event[2].sum()) + tally.samples
    if not samples and Oddity.UNREADABLE_LINES in tally.oddities:
        raise ProfgenError(f"{name}: no samples; is it a perf recording?")
    event_names = [UNKNOWN, *counter.events.names]
    by_name = Counter({event_names[event]: count for event, _, count in rows(by_event)})
    binaries: Counter[tuple[str, str]] = Counter()
    for moment, page, count in rows(by_page):
        epoch, task = divmod(moment, 2**32)
        if region := processes.region_at(task - 1 if task else None, page, epoch):
            binaries[plain_path(region.path), region.build_id] += count
    for file, _, count in rows(by_file):
        file_path = plain_path(counter.files.names[file])
        binaries[next((key for key in binaries if key[0] == file_path), (file_path, ""))] += count
    binaries[UNKNOWN, ""] += samples - binaries.total()
    return {
        "samples": samples,
        "events": [{"name": event, "samples": count} for event, count in by_name.most_common()],
        "binaries": [
            {"path": file_path, "build_id": build_id or None, "samples": count}
            for (file_path, build_id), count in sorted(
                binaries.items(), key=lambda b: (-b[1], b[0])
            )
            if count
        ],
    }
