"""Makes recordings, and reads them back without the help of profgen's reader."""

import re
import subprocess
import sys
from collections import Counter

from tests.support import profgen, run, tool

MAPPING = re.compile(r"PERF_RECORD_MMAP2 \d+/\d+: \[(\w+)\((\w+)\) @ (\w+) [^]]*\]: \S+ (.*)")
BRANCH = re.compile(r"(0x\w+)/(0x\w+)/")


def record(output, *command, flags=(), **settings):
    return profgen("record", "--method=software", *flags, "-o", output, "--", *command, **settings)


def record_without_breakpoints(output, *command):
    """As on a hypervisor that ignores debug registers: threads run off, and then are stepped."""
    script = (
        "import sys, profgen.cli.main as cli, profgen.record.breakpoints as breakpoints;"
        "breakpoints.ENABLED = 0; sys.exit(cli.console())"
    )
    flags = ["record", "--method=software", "--overhead=5000", "-o", output, "--"]
    return subprocess.run(
        [sys.executable, "-c", script, *flags, *command], capture_output=True, text=True, timeout=60
    )


def samples(recording, binary):
    """Each sample's branches, oldest first, as offsets in `binary`; None lies outside it."""
    start = size = offset = 0
    for line in recording.read_text().splitlines():
        if mapping := MAPPING.fullmatch(line):
            if mapping[4] == str(binary):
                start, size, offset = (int(number, 16) for number in mapping.groups()[:3])
        elif found := BRANCH.findall(line):
            places = [[int(address, 16) - start for address in pair] for pair in reversed(found)]
            yield [tuple(p + offset if 0 <= p < size else None for p in pair) for pair in places]


def disassembly(binary):
    """Function and text of each instruction, by address, which in these files is the offset."""
    instructions, function = {}, None
    for line in run(tool("objdump"), "-d", "--no-show-raw-insn", binary).splitlines():
        if header := re.fullmatch(r"\w+ <(.*)>:", line):
            function = header[1]
        elif instruction := re.fullmatch(r" +(\w+):\t(.*)", line):
            instructions[int(instruction[1], 16)] = function, instruction[2]
    return instructions


def branches_by_function(recording, binary):
    code = disassembly(binary)
    sources = (source for sample in samples(recording, binary) for source, _ in sample)
    return Counter(code[source][0] for source in sources if source is not None)
