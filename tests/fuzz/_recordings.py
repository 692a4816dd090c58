"""What the targets for recordings share."""

import io
from contextlib import suppress
from functools import cache

from profgen import ProfgenError
from profgen.base.file_kinds import HEAD_SIZE
from profgen.options import Options
from profgen.trace.belonging import check_belonging
from profgen.trace.formats import deliver_samples
from profgen.trace.scan import Scan
from profgen.trace.sinks.page_counter import PageCounter
from profgen.trace.target import Target
from symbolizer.binary import Binary
from tests.samples import DEMO, PID, Exec, Fork, Sample, maps_and_samples, moved


@cache
def target():
    return Target.of(Binary(str(DEMO)))


def short_recording(name):
    maps, samples = maps_and_samples(name)
    short = [Sample(s.branches[:8], s.frames) for s in samples[300:1200:200]]
    others = [moved(record, 0x1000, 77) for record in (maps[0], short[0])]
    return [Exec(PID), *maps[:2], *short, Fork(77, PID), *others, Sample((), address=short[0].ip)]


def read(data):
    head, rest = data[:HEAD_SIZE], data[HEAD_SIZE:]
    with suppress(ProfgenError):
        deliver_samples("input", head, io.BytesIO(rest), PageCounter(), lambda _: None)
        scan = Scan("input", head, io.BytesIO(rest), target(), Options(), lambda _: None)
        ranges = scan.counters.ranges
        assert (ranges.firsts <= ranges.seconds).all()
        assert (ranges.contexts < len(scan.counters.contexts)).all()
        check_belonging("input", scan, Options())
