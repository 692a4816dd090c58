"""The damaged traces and binaries of testdata/bad-traces, and more of their kind."""

import gzip
import json
import random
import re
from dataclasses import replace

import pytest

from profgen import ProfgenError
from profgen.cli.main import main
from tests.samples import CHAIN, DEMO, generate_from, maps_and_samples, profile_of, script
from tests.support import TESTDATA, profgen

BAD = TESTDATA / "bad-traces"
TRACE = CHAIN.with_suffix(".lbr.perfscript")
INTACT = CHAIN.with_suffix(".lbr.llvm22.txt").read_text()
LOOP = " 0x2011fa/0x2011d0/P/-/-/0 "


@pytest.fixture
def attempt(tmp_path, capsys):
    """Returns the exit status, the profile and the warnings or error."""

    def run(binary, trace, *flags):
        (output := tmp_path / "out.prof").write_text("earlier")
        inputs = [f"--binary={binary}", f"--perfscript={trace}"]
        status = main([*inputs, "--format=text", "--quiet", f"-o={output}", *flags])
        assert (output.read_text() == "earlier") is bool(status)
        assert not list(tmp_path.glob(".*"))
        return status, output.read_text(), capsys.readouterr().err.splitlines()

    return run


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("crlf", None),
        ("default-fields", None),
        ("stderr-mixed-in", "perfscript:4: skipped 2 line(s)"),
        ("zero-tail", "skipped 1 line(s)"),
    ],
)
def test_harmless(attempt, name, warning):
    status, profile, messages = attempt(CHAIN, BAD / f"{name}.perfscript")
    assert (status, profile) == (0, INTACT)
    assert [warning in message for message in messages] == [True] * bool(warning)


@pytest.mark.parametrize("name", ["cut-before-slash", "cut-in-address"])
def test_the_stump_of_a_branch_is_not_used(attempt, tmp_path, name):
    whole = TRACE.read_text().rpartition("  0x201209")[0] + "\n"
    _, profile, [message] = attempt(CHAIN, BAD / f"{name}.perfscript")
    assert profile == profile_of(tmp_path, whole, CHAIN) != INTACT
    assert "cut short" in message


def test_a_stack_without_its_branches_is_not_used(attempt, tmp_path):
    whole = CHAIN.with_suffix(".stack.perfscript").read_text().rpartition("\n\n")[0] + "\n"
    summary = tmp_path / "summary.json"
    _, profile, [message] = attempt(
        CHAIN, BAD / "cut-after-stack.perfscript", f"--run-summary={summary}"
    )
    assert profile == profile_of(tmp_path, whole, CHAIN)
    assert "cut short" in message
    counts = json.loads(summary.read_text())
    assert (counts["samples"], counts["used"], counts["dropped"]) == (5, 4, {"cut or damaged": 1})


@pytest.mark.parametrize("name", ["empty", "mmap-only", "cut-in-mmap"])
def test_no_samples(attempt, name):
    status, _, [message] = attempt(CHAIN, BAD / f"{name}.perfscript")
    assert status == 1
    assert f"{name}.perfscript: no samples" in message
    assert attempt(CHAIN, BAD / f"{name}.perfscript", "--allow-empty")[:2] == (0, "")


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("rebuilt", "not the binary that was recorded"),
        ("stripped", "no debug info"),
        ("debug-stripped", "no debug info"),
        ("debug-only", "no code in this file"),
        ("missing-dwo", r"\.dwo, which is missing"),
        ("truncated", "truncated"),
        ("absent", "No such file"),
    ],
)
def test_wrong_binary(attempt, folder, cause):
    status, _, [message] = attempt(BAD / folder / "intact.bin", TRACE)
    assert status == 1
    assert re.search(cause, message)


def test_an_unrelated_binary_of_the_same_name(attempt):
    trace = TESTDATA / "probes/perf-stacks.txt.xz"
    status, _, [message] = attempt(DEMO, trace, "--mapping-name=app")
    assert status == 1
    assert "probes/perf-stacks.txt.xz" in message
    status, _, [message] = attempt(TESTDATA / "probes/app", TESTDATA / "demo/perf.txt.xz")
    assert status == 1
    assert "not the binary that was recorded" in message


def test_hardware_noise_passes(tmp_path, caplog):
    maps, samples = maps_and_samples()
    chance = random.Random(1).random
    noisy = [
        replace(s, branches=tuple((a - (chance() < 0.005), b) for a, b in s.branches))
        for s in samples
    ]
    assert generate_from(tmp_path, script(maps + noisy)).run_summary["used"] > 1000
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Dear reader,\nthis is a letter.\n", "neither perf.data nor text with addresses"),
        (bytes(range(256)) * 100, "neither perf.data nor text"),
        (TRACE.read_text().encode("utf-16"), "UTF-16"),
        (gzip.compress(TRACE.read_bytes())[:-20], "damaged compressed data"),
        (b"chain 7 [000] 1.000001: 100003 cycles:u:\n" * 3, "no addresses.*perf script"),
        (b"9" * 30 + b"\n" + TRACE.read_bytes(), "recording:1: a sample count"),
        (b"          2011d0" + LOOP.encode() * 400_000, "line is longer than 4 MiB"),
        (b"\t20120e\n" * 1_000_001, "more than 1,000,000 frames"),
        (b"          2011d0 f+0x1/g+0x2/P/-/-/0\n", "not `brstacksym`"),
        (TRACE.read_bytes().replace(b"\n", b"\r"), "CR alone"),
        (b" 0x2011fa/0x2011d0/P 0x201209/0x20120e/P\n", "most ranges .* cannot have run"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
    ],
    ids=range(12),
)
def test_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ProfgenError, match=cause):
        generate_from(tmp_path, content, CHAIN)


@pytest.mark.parametrize("flags", [[], ["--compress-recursion=0"]])
def test_a_stack_of_100_000_frames(attempt, tmp_path, flags):
    def trace(depth):
        (path := tmp_path / "deep").write_text(
            "\t2011d0\n" + "\t20120e\n" * depth + LOOP * 3 + "\n"
        )
        return path

    status, profile, _ = attempt(CHAIN, trace(100_000), *flags)
    assert status == 0
    shallow = attempt(CHAIN, trace(2), *flags)[1]
    if flags:  # each of the callers is entered twice
        assert profile.startswith("_start:200000:0\n 1: 200000 _start:199998 outer_fn:2\n")
    else:
        assert profile == shallow
    assert "inner_fn" in profile


def test_an_input_is_not_overwritten(tmp_path):
    (trace := tmp_path / "trace").write_bytes(TRACE.read_bytes())
    assert main([f"--binary={CHAIN}", f"--ps={trace}", f"-o={trace}"]) == 1
    assert trace.read_bytes() == TRACE.read_bytes()


def test_outputs_that_cannot_be_written(tmp_path):
    done = profgen("--binary", CHAIN, "--ps", "absent", "-o", tmp_path / "no/folder")
    assert done.returncode == 1
    assert "no/folder: cannot write" in done.stderr
    done = profgen("--binary", CHAIN, "--ps", TRACE, "-o", "/dev/full", "--quiet")
    assert done.returncode == 1
    assert "/dev/full: cannot write: No space" in done.stderr
