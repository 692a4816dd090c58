"""The committed recordings, as objects that tests rearrange and then print or encode."""

import lzma
import re
from dataclasses import dataclass, replace
from functools import cache

import profgen
from profgen.profile import model_of
from tests.support import TESTDATA, llvm, run
from writers.sample.formats import encode

DEMO = TESTDATA / "demo/app"
CHAIN = TESTDATA / "broken-dwarf/intact.bin"
PID = 4242


@dataclass(frozen=True)
class Map:
    start: int
    size: int
    offset: int
    path: str
    pid: int = PID
    protection: str = "r-xp"
    build_id: str = ""

    def holds(self, address):
        return self.start <= address < self.start + self.size

    def text(self):
        file = f"<{self.build_id}>" if self.build_id else "08:01 1 0"
        place = f"[{self.start:#x}({self.size:#x}) @ {self.offset:#x} {file}]"
        return f"PERF_RECORD_MMAP2 {self.pid}/{self.pid}: {place}: {self.protection} {self.path}\n"


@dataclass(frozen=True)
class Fork:
    pid: int
    parent: int
    tid: int | None = None

    def text(self):
        child = f"{self.pid}:{self.tid or self.pid}"
        return f"PERF_RECORD_FORK({child}):({self.parent}:{self.parent})\n"


@dataclass(frozen=True)
class Exec:
    pid: int

    def text(self):
        return f"PERF_RECORD_COMM exec: app:{self.pid}/{self.pid}\n"


@dataclass(frozen=True)
class Sample:
    branches: tuple
    frames: tuple = ()
    pid: int = PID
    tid: int | None = None
    event: int = 0
    address: int = 0  # needed only without branches

    @property
    def ip(self):
        return self.address or (self.branches[0][1] if self.branches else self.frames[0])

    def text(self, flags="/P/-/-/0 "):
        branches = "".join(f" {source:#x}/{target:#x}{flags}" for source, target in self.branches)
        if self.frames:
            return "\n" + "".join(f"\t{frame:16x}\n" for frame in self.frames) + branches + "\n"
        return f" {self.ip:16x}{branches}\n"


def unpacked(name):
    return lzma.decompress((TESTDATA / name).read_bytes()).decode()


def expected(name):
    """What llvm-profgen 22 wrote; see testdata/make.sh."""
    return unpacked(f"{name}.expected.xz")


@cache
def records(name="demo/perf"):
    found, frames = [], []
    for line in unpacked(f"{name}.txt.xz").splitlines():
        if mapping := re.search(r"\[(\w+)\((\w+)\) @ (\w+) .* (\S+)$", line):
            found.append(Map(*(int(n, 16) for n in mapping.groups()[:3]), mapping[4]))
        elif line.startswith("\t"):
            frames.append(int(line, 16))
        elif line:
            pairs = re.findall(r"(0x\w+)/(0x\w+)", line)
            found.append(Sample(tuple((int(a, 16), int(b, 16)) for a, b in pairs), tuple(frames)))
            frames = []
    return tuple(found)


def maps_and_samples(name="demo/perf"):
    """The binary's mapping comes first."""
    return [[r for r in records(name) if isinstance(r, kind)] for kind in (Map, Sample)]


def moved(record, shift, pid):
    """The same record, in a process whose whole address space lies elsewhere."""
    if isinstance(record, Map):
        return replace(record, start=record.start + shift, pid=pid)
    branches = tuple((source + shift, target + shift) for source, target in record.branches)
    return replace(
        record, branches=branches, frames=tuple(f + shift for f in record.frames), pid=pid
    )


def script(records, pids=False):
    return "".join((f"{r.pid:5} " if pids else "") + r.text() for r in records)


def memory_loads(binary, bias):
    """`perf report -D` text in which each `evaluate` loads from one more vtable."""
    symbols = re.findall(r"(\w+) . (\S+)", run(llvm("llvm-nm"), "--defined-only", binary))
    vtables = [int(address, 16) for address, symbol in symbols if symbol.startswith("_ZTV")]
    code = [int(address, 16) for address, symbol in symbols if "evaluate" in symbol]
    segments = re.findall(
        r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) (...)", run(llvm("llvm-readelf"), "-l", binary)
    )
    lines = []
    for *numbers, flags in segments:
        offset, address, size = (int(number, 16) for number in numbers)
        pages = (address % 4096 + size + 4095) & -4096
        protection = "r-xp" if "E" in flags else "rw-p" if "W" in flags else "r--p"
        mapping = Map((bias + address) & -4096, pages, offset & -4096, binary, 7, protection)
        lines.append(f"0 0x0 [0x0]: {mapping.text().rstrip()}")
    lines += [
        f"1 0x0 [0x0]: PERF_RECORD_SAMPLE(IP, 0x4002): 7/7: {bias + ip:#x} period: 9 "
        f"addr: {bias + data + 16:#x}"
        for n, ip in enumerate(code)
        for data in vtables[: n + 1] + code[:1]
    ]
    return "\n".join(lines) + "\n"


def text_of(profile):
    return encode(model_of(profile), "text").decode()


def generate_from(folder, content, binary=DEMO, **options):
    path = folder / "recording"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return profgen.generate(binary, perfscript=path, **options)


def profile_of(folder, content, binary=DEMO, **options):
    return text_of(generate_from(folder, content, binary, **options))


def calls_to(stacks, context):
    """The call addresses that lead to one of the counters' contexts, outermost first."""
    calls = []
    while stacks.parents[context] != context:
        calls.append(int(stacks.calls[context]))
        context = stacks.parents[context]
    return tuple(reversed(calls))
