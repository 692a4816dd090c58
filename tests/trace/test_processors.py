"""Entries of a branch stack that are no branch that ran."""

from dataclasses import replace

import pytest

from tests.perf_data import PREDICTED, perf_data
from tests.samples import expected, generate_from, maps_and_samples, profile_of, script

MAPS, SAMPLES = maps_and_samples()
WRONG_PATH, NOT_SPECULATED, RIGHT_PATH = (PREDICTED | kind << 24 for kind in (1, 2, 3))


def with_squashed_branches():
    """Each sample gets a squashed copy of one of its branches, at every place in turn."""
    for number, sample in enumerate(SAMPLES):
        flags = RIGHT_PATH if number % 2 else NOT_SPECULATED
        branches = [(*branch, flags) for branch in sample.branches]
        branches.insert(number % (len(branches) + 1), (*sample.branches[-1], WRONG_PATH))
        yield replace(sample, branches=tuple(branches))


def test_squashed_branches_in_perf_data(tmp_path):
    content = perf_data([*MAPS, *with_squashed_branches()])
    assert profile_of(tmp_path, content) == expected("demo/lines")


@pytest.mark.parametrize("file", ["", " (/opt/demo/app)"])
def test_squashed_branches_in_text(tmp_path, file):
    names = {
        WRONG_PATH: "SPEC_WRONG_PATH",
        NOT_SPECULATED: "NON_SPEC_CORRECT_PATH",
        RIGHT_PATH: "SPEC_CORRECT_PATH",
    }
    lines = [
        f" {sample.ip:16x}"
        + "".join(
            f" {source:#x}{file}/{target:#x}{file}/P/-/-/0/COND/{names[flags]} "
            for source, target, flags in sample.branches
        )
        for sample in with_squashed_branches()
    ]
    assert profile_of(tmp_path, script(MAPS) + "\n".join(lines)) == expected("demo/lines")


@pytest.mark.parametrize("trace", ["demo/perf", "demo/perf-stacks"])
@pytest.mark.parametrize(("place", "is_advised"), [(0, False), (1, True)])
def test_only_a_repeated_newest_branch_is_no_sign_of_gaps(
    tmp_path, caplog, trace, place, is_advised
):
    maps, samples = maps_and_samples(trace)
    repeated = [
        replace(s, branches=(*s.branches[: place + 1], *s.branches[place:8])) for s in samples
    ]
    generate_from(tmp_path, script(maps + repeated))
    assert ("perf record -b" in caplog.text) is is_advised
