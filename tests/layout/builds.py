"""Building and recording the programs that get laid out."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import profgen
from tests.support import TOOLS, llvm, run, tool

MAP = "-fbasic-block-address-map"
PROGRAMS = Path(__file__).parent / "programs"


class Recorded(NamedTuple):
    binary: Path
    perfdata: Path
    exact: Path  # saved counters of the whole run
    output: str

    @property
    def taken_branches(self):
        return sum(map(int, re.findall(r"->\w+:(\d+)", self.exact.read_text())))


def compile_objects(folder, sources, *flags, compiler=None):
    run(compiler or llvm("clang"), "-O2", "-ffunction-sections", *flags, "-c", *sources, cwd=folder)
    return [folder / f"{Path(source).stem}.o" for source in sources]


def link(binary, objects, *flags):
    run(llvm("clang++"), "-fuse-ld=lld", "-Wl,--fatal-warnings", *flags, *objects, "-o", binary)
    return binary


def record(binary, *arguments):
    tool("qemu-x86_64")
    perfdata, exact = binary.with_suffix(".data"), binary.with_suffix(".exact")
    flags = ["-q", "--period=211", "--perf-data", perfdata, "--exact", exact]
    output = run(sys.executable, TOOLS / "lbr-record", *flags, "--", binary, *arguments)
    return Recorded(binary, perfdata, exact, output)


def laid_out(folder, binary, format, **inputs):
    """The text of each file of the layout."""
    profgen.lay_out(binary, format=format, **inputs).write(folder / "layout")
    endings = ("_cc_profile.txt", "_ld_profile.txt") if format == "propeller" else ("",)
    return [(folder / f"layout{ending}").read_text() for ending in endings]


def functions_by_address(binary):
    lines = run(llvm("llvm-nm"), "--numeric-sort", "--defined-only", binary).splitlines()
    return [name for _, kind, name in map(str.split, lines) if kind in "tTwW"]
