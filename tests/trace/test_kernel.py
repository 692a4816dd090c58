"""A running kernel: its code is patched at boot, and perf knows it under several names."""

from collections import Counter

import pytest

from profgen import ProfgenError
from profgen.base.arrays import rows
from profgen.trace.inputs.job import Job
from profgen.trace.reading import read
from tests.perf_data import build_id_records, perf_data
from tests.samples import Map, Sample, calls_to, generate_from, maps_and_samples, script
from tests.support import run, tool

START, SLIDE, BUILD_ID = 0xFFFFFFFF81000000, 0x1E200000, "12" * 20

# Each comment says what the instruction is once the kernel runs.
SOURCE = """
.macro function name
.type \\name, @function
\\name:
.endm
.globl _text
_text:
function loop
calls:      call dispatch
again:      jmp loop
.size loop, . - loop
function dispatch
hook:       call thunk              # a five-byte no-op
indirect:   .byte 0x2e; call thunk  # call *%r11, of three bytes, and a no-op
after:      add $1, %eax
other:      mov $0x11223344, %ecx   # an alternative: a no-op, and a jump two bytes in
leaves:     .byte 0xe9; .long thunk - . - 4  # ret
.size dispatch, . - dispatch
function work
returns:    .byte 0xe9; .long thunk - . - 4  # ret
.size work, . - work
function thunk
            ret
.size thunk, . - thunk
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """vmlinux, and the addresses of its labels."""
    path = tmp_path_factory.mktemp("kernel") / "vmlinux"
    (source := path.with_suffix(".s")).write_text(SOURCE)
    linking = f"-Wl,-Ttext={START:#x},-e,_text,--build-id=0x{BUILD_ID}"
    run(tool("gcc"), "-g", "-nostdlib", "-static", "-Wa,-L", linking, source, "-o", path)
    symbols = [line.split() for line in run(tool("nm"), path).splitlines()]
    labels = [name for _, _, name in symbols if f"\n{name}: " in SOURCE]
    run(tool("strip"), *(f"--strip-symbol={name}" for name in labels), path)
    return path, {name: int(address, 16) for address, _, name in symbols}


def recording(at, back=None):
    """Ten samples of one turn of the loop."""
    turn = [
        (at["calls"], at["dispatch"]),
        (at["indirect"], at["work"]),
        (at["returns"], back or at["indirect"] + 3),
        (at["leaves"], at["again"]),
        (at["again"], at["loop"]),
    ]
    branches = tuple((source + SLIDE, target + SLIDE) for source, target in reversed(turn))
    start = START + SLIDE
    mapping = Map(start, 0x1000, start, "[kernel.kallsyms]_text", pid=-1, protection="x")
    return [mapping, *[Sample(branches)] * 10]


def counted(folder, path, records):
    (trace := folder / "trace").write_text(script(records))
    return read(Job.of(path, trace, kernel=True)).by_binary[0]


def test_patched_calls_and_returns(tmp_path, kernel):
    path, at = kernel
    counters = counted(tmp_path, path, recording(at))
    ranges = [("hook", "indirect"), ("work", "returns"), ("after", "leaves"), ("again", "again")]
    assert {(a, b): n for _, a, b, n in rows(counters.ranges)} == {
        (at[first], at[last]): 10 for first, last in ranges
    }
    assert not +counters.tally.warnings


def test_patched_returns_unwind_the_stack(tmp_path, kernel):
    path, at = kernel
    mapping, *samples = recording(at)
    in_dispatch = Sample(samples[0].branches[2:], (at["after"] + SLIDE, at["again"] + SLIDE))
    counters = counted(tmp_path, path, [mapping, in_dispatch])
    assert {
        first: calls_to(counters.contexts, context) for context, first, *_ in rows(counters.ranges)
    } == {
        at["work"]: (at["calls"], at["indirect"]),
        at["hook"]: (at["calls"],),
    }


def test_a_landing_in_an_alternative_counts_from_the_next_instruction(tmp_path, caplog, kernel):
    path, at = kernel
    records = recording(at, back=at["other"] + 2)
    ranges = Counter((a, b) for _, a, b, _ in rows(counted(tmp_path, path, records).ranges))
    assert ranges[at["leaves"], at["leaves"]] == 1
    generate_from(tmp_path, script(records), path, kernel=True, show_detailed_warning=True)
    assert "10 branch(es) land between instructions" in caplog.text
    assert f"land in an instruction at {at['other'] + 2:#x}" in caplog.text


def test_a_program_is_warned_of_landings_between_instructions(tmp_path, caplog):
    maps, samples = maps_and_samples()
    off = [Sample(((a, b + 1), *s.branches[1:4])) for s in samples for a, b in s.branches[:1]]
    generate_from(tmp_path, script(maps + off))
    assert "land between instructions" in caplog.text


@pytest.mark.parametrize(
    "listed", ["[kernel.kallsyms]", "/usr/lib/debug/boot/vmlinux-6.12.0", "/srv/build/image"]
)
def test_the_build_id_under_any_name(tmp_path, kernel, listed):
    path, at = kernel

    def content(build_id):
        ids = {listed: build_id, "/lib/modules/6.12.0/x.ko.xz": "cd" * 20, "[x]": "ef" * 20}
        return perf_data([build_id_records(ids, mode=1), *recording(at)], pipe=True)

    assert generate_from(tmp_path, content(BUILD_ID), path, kernel=True).run_summary["used"] == 10
    with pytest.raises(ProfgenError, match=f"build ID is {BUILD_ID}, not abab"):
        generate_from(tmp_path, content("ab" * 20), path, kernel=True)
