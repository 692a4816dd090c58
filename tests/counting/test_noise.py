"""The verdict on whether there are enough samples."""

import lzma
import sys

import numpy as np
import pytest

import profgen
from profgen.accounting.noise import Spans, verdict
from tests import support
from tests.support import TESTDATA, TOOLS, llvm, run, tool

DEMO, RECORDING = TESTDATA / "demo/app", TESTDATA / "demo/perf.txt.xz"


def judged(profile):
    return [profile.run_summary[key] for key in ("similarity", "record_longer", "enough_samples")]


def split(text):
    lines = text.splitlines(keepends=True)
    events = "".join(line for line in lines if "PERF_RECORD" in line)
    return events, [line for line in lines if "PERF_RECORD" not in line]


@pytest.mark.parametrize(
    ("quarters", "samples", "similarity", "longer"),
    [
        ([[3, 1]] * 4, 100, 1, 1),
        ([[3, 1]] * 4, 10, 1, 3),  # too few to be believed
        (np.eye(4), 100, 0, 400),
        ([[8, 2], [8, 2], [2, 8], [2, 8]], 100, 0.9, 4),  # one of three pairs is 0.6 apart
    ],
)
def test_cases_worked_out_by_hand(quarters, samples, similarity, longer):
    found = verdict([Spans(np.array(quarters, float), samples, True)])
    assert found == pytest.approx((similarity, longer))


def test_it_foretells_the_similarity_to_a_long_recording(tmp_path):
    tool("qemu-x86_64")
    app, long, short = (tmp_path / name for name in ("app", "long", "short"))
    sources = sorted((TOOLS / "programs/c").glob("*.c"))
    run(llvm("clang"), "-O2", "-g", "-fdebug-info-for-profiling", *sources, "-o", app)
    run(sys.executable, TOOLS / "lbr-record", "-q", "-c", 101, "-o", long, "--", app, 2000)
    reference, (events, samples) = profgen.generate(app, long), split(long.read_text())
    assert judged(reference)[1:] == [1, True]
    for step in (100, 400):
        errors = []
        for start in range(10):
            short.write_text(events + "".join(samples[start * step // 10 :: step]))
            profile = profgen.generate(app, short)
            errors.append(judged(profile)[0] - profgen.overlap(reference, profile).similarity)
        assert abs(np.mean(errors)) < 0.05


def test_a_few_samples_are_never_enough(tmp_path):
    events, samples = split(lzma.decompress(RECORDING.read_bytes()).decode())
    (path := tmp_path / "perf.txt").write_text(events + samples[len(samples) // 2] * 8)
    assert judged(profgen.generate(DEMO, path)) == [1, 3.8, False]


def test_it_is_the_same_for_every_format_weight_and_number_of_copies():
    stacks = TESTDATA / "demo/perf-stacks.txt.xz"
    first = judged(profgen.generate(DEMO, stacks))
    assert 0.5 < first[0] < 1
    assert judged(profgen.generate(DEMO, stacks, compiler="gcc")) == first
    assert judged(profgen.generate(DEMO, stacks, ignore_stack_samples=True)) == first
    assert judged(profgen.generate(DEMO, [(stacks, 1000)])) == first
    assert judged(profgen.generate(DEMO, [stacks, stacks])) == first


def test_density_decides_on_request_and_for_saved_counters(tmp_path):
    assert judged(profgen.generate(DEMO, RECORDING, profile_density_threshold=0))[2]
    assert not judged(profgen.generate(DEMO, RECORDING, profile_density_threshold=1e9))[2]
    saved = tmp_path / "saved"
    support.profgen("--binary", DEMO, "--ps", RECORDING, "--skip-symbolization", "-o", saved)
    for inputs in ([saved], [saved, RECORDING]):
        assert judged(profgen.generate(DEMO, inputs))[:2] == [None, None]
