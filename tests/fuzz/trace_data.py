"""perf.data, through to counters."""

from tests import perf_data as data
from tests.fuzz._recordings import read, short_recording
from tests.perf_data import USUAL, Event, perf_data
from tests.spe import Single, spe_data

run = read


def seeds():
    rich = USUAL | data.CALLCHAIN | data.READ | data.RAW | data.IDENTIFIER | data.CPU
    events = [Event("a", rich, 15, 8 | data.HW_INDEX), Event("b", rich)]
    records = short_recording("demo/perf-stacks")
    branches = short_recording("demo/perf")[3].branches
    singles = [
        Single(*branch, previous=branch[0] - 4, is_taken=n % 3) for n, branch in enumerate(branches)
    ]
    return [
        perf_data(short_recording("demo/perf"), old_mmap=True),
        perf_data(records, events, build_ids={"/lib/other.so": "ab" * 20}),
        perf_data(records, events, pipe=True),
        perf_data(records, events, compress=81),
        perf_data(records, events, pipe=True, compress=83),
        spe_data(short_recording("demo/perf")[:3], singles, buffer_size=3),
    ]
