"""Rebuilds the SPE files: `PYTHONPATH=. python testdata/aarch64/make_spe.py PERF`, with perf 7.3.

spe.data.xz holds emulated records of two runs of `app`, one after the other in one process.
spe.txt.xz is what perf decodes from it.
"""

import lzma
import sys
import tempfile
from pathlib import Path

from tests.samples import PID, Exec, maps_and_samples, moved
from tests.spe import Single, load, singles_of, spe_data
from tests.support import run

HERE, PERF = Path(__file__).resolve().parent, sys.argv[1]
SHIFT = 0x1000

maps, samples = maps_and_samples("aarch64/perf")
singles = singles_of(samples, previous=True)
singles = [each._replace(is_taken=bool(n % 7)) for n, each in enumerate(singles)]
changes = [Exec(PID), *maps, Exec(PID), *(moved(each, SHIFT, PID) for each in maps)]
half, second_exec = len(singles) // 2, 2 + len(maps) + 2  # a record's time is its position
records = [each._replace(time=second_exec - 1) for each in singles[:half]]
records += [load(singles[0].source)]
records += [Single(*(at + SHIFT for at in each[:3]), each.is_taken) for each in singles[half:]]

with tempfile.TemporaryDirectory() as folder:
    data = Path(folder, "perf.data")
    data.write_bytes(spe_data(changes, records))
    events = ["--show-mmap-events", "--show-task-events"]
    text = run(PERF, "script", *events, "--itrace=bl", "-F", "pid,event,ip,brstack", "-i", data)
    contents = data.read_bytes(), text.encode()
    for name, content in zip(("spe.data", "spe.txt"), contents, strict=True):
        (HERE / f"{name}.xz").write_bytes(lzma.compress(content))
