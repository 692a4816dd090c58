"""What the targets for recordings share."""

import io
import re
from contextlib import nullcontext, suppress
from functools import cache
from unittest.mock import patch

from profgen import ProfgenError
from profgen.base.arrays import rows
from profgen.base.file_kinds import HEAD_SIZE
from profgen.options import Options
from profgen.trace.binaries.catalog import Catalog
from profgen.trace.binaries.target import Target
from profgen.trace.inputs.one_input import route_recording, scan_recording
from profgen.trace.parsing import chunks
from profgen.trace.parsing.sink import Recording
from profgen.trace.sinks.census import take_census
from profgen.trace.sinks.mismatch import check_recording
from symbolizer.binary import Binary
from tests.samples import CHAIN, DEMO, PID, Exec, Fork, Sample, calls_to, maps_and_samples, moved


@cache
def target():
    return Target.of(Binary(str(DEMO)))


@cache
def catalog(*others, **options):
    return Catalog(dict.fromkeys(map(str, (DEMO, *others)), True), Options(**options))


def short_recording(name):
    maps, samples = maps_and_samples(name)
    short = [Sample(s.branches[:8], s.frames) for s in samples[300:1200:200]]
    others = [moved(record, 0x1000, 77) for record in (maps[0], short[0])]
    return [Exec(PID), *maps[:2], *short, Fork(77, PID), *others, Sample((), address=short[0].ip)]


def scanned(data, options, threads):
    """What a run would keep of the recording, or the error. Chunks are made small."""
    head, rest, pace = data[:16], io.BytesIO(data[16:]), chunks.Pace(threads)
    sizes = {"CHUNK_SIZE": 4001, "SHARED_CHUNK_SIZE": 701, "MIN_SHARED_SIZE": 0}
    try:
        with patch.multiple(chunks, **sizes) if len(data) < 1 << 16 else nullcontext():
            findings = scan_recording(Recording("input", head, rest, pace), target(), options)
        check_recording("input", findings)
    except ProfgenError as error:
        return re.sub(r"after byte \d+", "", str(error))
    found = {}
    for event, counters in findings.by_event.items():
        assert (counters.ranges.firsts <= counters.ranges.seconds).all()
        tables = [
            {(calls_to(counters.contexts, c), *row) for c, *row in rows(t)} for t in counters.tables
        ]
        found[event] = tables, counters.tally
    return found


def read(data):
    with suppress(ProfgenError):
        take_census("input", data[:HEAD_SIZE], io.BytesIO(data[HEAD_SIZE:]))
    assert scanned(data, Options(), 1) == scanned(data, Options(), 2)
    if b":0x" in data:
        renamed = Options(filter_build_id="aabbccdd")
        assert scanned(data, renamed, 1) == scanned(data, renamed, 2)
    scanned(data, Options(kernel=True, mapping_name="app", allow_mismatch=True), 1)
    with suppress(ProfgenError), patch.multiple(chunks, SHARED_CHUNK_SIZE=701, MIN_SHARED_SIZE=0):
        head, rest = data[:16], io.BytesIO(data[16:])
        pace = chunks.Pace(2 if len(data) < 1 << 16 else 1)
        route_recording(Recording("input", head, rest, pace), catalog(CHAIN), Options(pid=PID))
