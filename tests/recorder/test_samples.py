"""What is recorded must be what the program did."""

import itertools
import re
import subprocess
import sys

import pytest

from tests.recorder.recordings import (
    attached,
    branches_by_function,
    disassembly,
    record,
    running,
    samples,
)
from tests.support import TOOLS, llvm, profgen, run, tool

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


def test_overhead_sets_the_rate(built, tmp_path, monkeypatch):
    monkeypatch.setenv("PROFGEN_SLOWNESS", "4")

    def count(overhead):
        flags = [f"--overhead={overhead}"]
        done = record(tmp_path / "perf.txt", built("behaviours"), "threads", flags=flags)
        reported = re.search(r"wrote (\d+) samples .*slowdown about [\d.]+x", done.stderr)
        assert int(reported[1]) == len(list(samples(tmp_path / "perf.txt", built("behaviours"))))
        return int(reported[1])

    assert count("0.2%") < count(100)


def test_call_stacks_give_each_function_its_callers(built, tmp_path):
    program, recording = built("proportions"), tmp_path / "perf.txt"
    assert record(recording, program, 30_000_000, flags=["-g"]).returncode == 0
    flags = ["--binary", program, "--perfscript", recording, "--skip-symbolization"]
    assert profgen(*flags, "-o", tmp_path / "contexts").returncode == 0
    contexts = re.findall(r"^\[(.+)\]", (tmp_path / "contexts").read_text(), re.MULTILINE)
    chains = {re.sub(r":\S+", "", context) for context in contexts}
    assert chains == {"main", "main @ choose", "main @ choose @ rare", "main @ choose @ common"}


@pytest.mark.parametrize(
    ("name", "more", "less", "ratio"),
    [
        ("unequal_threads", "always_busy", "often_asleep", 3),
        ("phases", "without_calls", "between_calls", 1),
    ],
)
def test_weights_follow_the_work_done(built, tmp_path, name, more, less, ratio):
    program, recording = built("behaviours"), tmp_path / "perf.txt"

    def measured():
        assert record(recording, program, name, flags=["--overhead=100"]).returncode == 0
        counts = branches_by_function(recording, program)
        return counts[more] / max(counts[less], 1)

    # A busy machine can keep the recorder from running for much of one short recording.
    assert any(ratio / 2 < measured() < ratio * 2 for _ in range(4))


def test_sixty_four_threads_are_sampled_and_run_on(built, tmp_path):
    program, recording = built("../../tools/programs/load.c"), tmp_path / "perf.txt"
    done = record(recording, program, "compute", 64, 2, flags=["--overhead=100"])
    assert done.returncode == 0 and int(done.stdout.split()[0]) > 0
    assert branches_by_function(recording, program).most_common(1)[0][0] == "work"


def test_a_wait_for_another_thread_ends_the_burst(built, tmp_path):
    program, recording = built("behaviours"), tmp_path / "perf.txt"
    assert record(recording, program, "spinning").returncode == 0
    lengths = sorted(map(len, samples(recording, program)))
    assert lengths[len(lengths) // 2] < 100


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"], ["-Wl,-z,noseparate-code"]], ids=str)
def test_code_moved_onto_anonymous_memory_is_its_files(built, tmp_path, flags):
    program, recording = built("moved", *flags), tmp_path / "perf.txt"
    with running(program) as process:
        assert process.stdout.readline() == "moved\n"
        with attached(recording, process.pid, "--overhead=10") as recorder:
            assert recorder.wait(timeout=30) == 0
    done = profgen("--binary", program, "--perfscript", recording, "--format=text", "-o", "-")
    assert re.match("after_the_move:[1-9]", done.stdout), done.stderr
