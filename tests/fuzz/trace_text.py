"""`perf script` text, through to counters."""

import re

from tests.fuzz._recordings import read, short_recording
from tests.samples import Sample, script

run = read


def seeds():
    found = []
    for name in ("demo/perf", "demo/perf-stacks"):
        records = short_recording(name)
        columns = "".join(f"app {r.pid}/9 [000] 1.500000: 7 cycles:u: {r.text()}" for r in records)
        files = re.sub(r"(0x\w+)(?=/)", r"\1(/opt/demo/app)", columns)
        files = re.sub(r"\t *400000(\w+)", r"\t \1 main+0x1 (/opt/demo/app)", files)
        found += [script(records), script(records, pids=True), "# a\n3\n" + columns, files]
        ids = re.sub(r"(0x)?400000(\w{4})\b", r"aabbccdd:0x\2", script(records[3:8]))
        found.append(re.sub(r"\b0x(?=40000\w{5,})", "11223344:0x", ids).replace("/P/", "/PN/", 9))
    singles = [Sample(each.branches[:1]) for each in short_recording("demo/perf")[3:8]]
    found.append(script([*records[:3], *singles]).replace("/P/", "/PN/", 2))
    return [text.encode() for text in found]
