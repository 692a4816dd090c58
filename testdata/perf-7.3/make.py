"""Rebuilds this folder: `PYTHONPATH=. unshare -m python testdata/perf-7.3/make.py PERF`, as root.

PERF is perf 7.3. Each NAME.FIELDS.txt.xz is what it prints of NAME.data.xz. `flat` and `stacks`
hold emulated branches of testdata/demo. `timer` and `deferred` are its own recordings of that
program, without the features that describe the machine.
"""

import lzma
import shutil
import struct
import sys
from pathlib import Path

from tests.perf_data import CALLCHAIN, CPU, USUAL, Event, perf_data
from tests.samples import DEMO, PID, Exec, maps_and_samples
from tests.support import run

HERE, PERF = Path(__file__).resolve().parent, sys.argv[1]
APP, DATA = Path("/opt/demo/app"), Path("/opt/demo/perf.data")
BRANCH_FIELDS = [
    "ip,brstack",
    "pid,tid,event,ip,dso,brstack",
    "pid,ip,dsoff,brstack",
    "comm,ip,sym,brstack",
    "+brstack",
    "+brstack,+dsoff,+srcline",
]
TIMER_FIELDS = ["pid,tid,event,ip,dso", "+srcline"]
EVENT_NAMES = 12  # the one feature that is kept


def keep(name, content, field_lists):
    DATA.write_bytes(content)
    (HERE / f"{name}.data.xz").write_bytes(lzma.compress(content))
    for fields in field_lists:
        text = run(PERF, "script", "--show-mmap-events", "-F", fields, "-i", DATA)
        (HERE / f"{name}.{fields}.txt.xz").write_bytes(lzma.compress(text.encode()))


def without_other_features(content):
    start, size, bits = struct.unpack_from("<40xQQ16x32s", content)
    present = [bit for bit in range(256) if bits[bit // 8] >> bit % 8 & 1]
    end = start + size
    at, length = struct.unpack_from("<QQ", content, end + 16 * present.index(EVENT_NAMES))
    kept, table = (1 << EVENT_NAMES).to_bytes(32, "little"), struct.pack("<QQ", end + 16, length)
    return content[:72] + kept + content[104:end] + table + content[at : at + length]


run("mount", "-t", "tmpfs", "none", "/opt")
APP.parent.mkdir()
shutil.copy(DEMO, APP)
for name, trace, stacks in (("flat", "perf", 0), ("stacks", "perf-stacks", CALLCHAIN)):
    maps, samples = maps_and_samples(f"demo/{trace}")
    event = Event(fields=USUAL | CPU | stacks)
    keep(name, perf_data([Exec(PID), *maps, *samples[::20]], [event]), BRANCH_FIELDS)
for name, graph in (("timer", "fp"), ("deferred", "fp,defer")):
    flags = ["-N", "--no-bpf-event", "-e", "cpu-clock", "-F", "10000"]
    run(PERF, "record", *flags, "--call-graph", graph, "-o", DATA, "--", APP, cwd=APP.parent)
    keep(name, without_other_features(DATA.read_bytes()), TIMER_FIELDS)
