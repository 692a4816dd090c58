"""`perf script` text, through to counters."""

import re

from tests.fuzz._recordings import read, short_recording
from tests.samples import script

run = read


def seeds():
    found = []
    for name in ("demo/perf", "demo/perf-stacks"):
        records = short_recording(name)
        columns = "".join(f"app {r.pid}/9 [000] 1.500000: 7 cycles:u: {r.text()}" for r in records)
        files = re.sub(r"(0x\w+)(?=/)", r"\1(/opt/demo/app)", columns)
        files = re.sub(r"\t *400000(\w+)", r"\t \1 main+0x1 (/opt/demo/app)", files)
        found += [script(records), script(records, pids=True), "# a\n3\n" + columns, files]
    return [text.encode() for text in found]
