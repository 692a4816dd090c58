"""What is recorded must be what the program did."""

import itertools
import re
import subprocess
import sys

import pytest

from tests.recorder.recordings import disassembly, record, samples
from tests.support import TOOLS, llvm, run, tool

TRANSFER = re.compile(r"(bnd |notrack )?(j\w+|call|ret|b|bl|br|blr|b\.\w+|[ct]bn?z)\b")
ALWAYS_TAKEN = re.compile(r"(bnd |notrack )?(jmp|call|ret|b|bl|br|blr)(\s|$)")


@pytest.mark.parametrize("name", ["timer_signals", "string_instructions", "processes"])
def test_only_branches_are_recorded_and_none_is_missed(built, tmp_path, name):
    program, recording = built("behaviours"), tmp_path / "perf.txt"
    assert record(recording, program, name).returncode == 0
    code = disassembly(program)
    ranges = {
        (start, end)
        for sample in samples(recording, program)
        for (_, start), (end, _) in itertools.pairwise(sample)
    } - {(None, None)}
    assert ranges
    for start, end in ranges:
        assert start in code and start <= end and TRANSFER.match(code[end][1])
        assert not any(ALWAYS_TAKEN.match(code[a][1]) for a in range(start, end) if a in code)


def range_shares(unsymbolized):
    counts = {key: int(n) for key, n in re.findall(r"(\w+-\w+):(\d+)", unsymbolized.read_text())}
    return {key: count / sum(counts.values()) for key, count in counts.items()}


def test_ranges_pass_llvm_profgen_and_agree_with_exact_counts(built, tmp_path):
    program, recording = built("proportions"), tmp_path / "perf.txt"
    tool("qemu-x86_64")
    run(sys.executable, TOOLS / "lbr-record", "--exact", tmp_path / "exact", "--", program, 300_000)
    assert record(recording, program, 50_000_000).returncode == 0
    flags = [f"--binary={program}", f"--perfscript={recording}", "--skip-symbolization"]
    peer = subprocess.run(
        [llvm("llvm-profgen"), *flags, "-o", tmp_path / "sampled"], capture_output=True, text=True
    )
    assert (peer.returncode, peer.stderr) == (0, "")
    exact, sampled = range_shares(tmp_path / "exact"), range_shares(tmp_path / "sampled")
    assert sampled.keys() <= exact.keys()
    assert sum(min(share, exact[key]) for key, share in sampled.items()) > 0.95


def test_call_stacks_give_llvm_profgen_contexts(built, tmp_path):
    program, recording = built("proportions"), tmp_path / "perf.txt"
    assert record(recording, program, 30_000_000, flags=["-g"]).returncode == 0
    flags = [f"--binary={program}", f"--perfscript={recording}", "--skip-symbolization"]
    run(llvm("llvm-profgen"), *flags, "-o", tmp_path / "contexts")
    contexts = re.findall(r"^\[(.+)\]", (tmp_path / "contexts").read_text(), re.MULTILINE)
    assert any(re.fullmatch(r"main:\S+ @ choose:\S+ @ rare", context) for context in contexts)


def test_overhead_sets_the_rate(built, tmp_path):
    def count(overhead):
        flags = [f"--overhead={overhead}"]
        done = record(tmp_path / "perf.txt", built("behaviours"), "threads", flags=flags)
        reported = re.search(r"wrote (\d+) samples .*slowdown about [\d.]+x", done.stderr)
        assert int(reported[1]) == len(list(samples(tmp_path / "perf.txt", built("behaviours"))))
        return int(reported[1])

    assert count("5%") < count(2000)
