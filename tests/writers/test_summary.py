from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profgen.model.sample import MAX_COUNT
from profgen.model.summary import CUTOFFS, cutoff_entries, summarize
from tests.profiles import parse


@given(st.lists(st.integers(0, 50) | st.integers(0, MAX_COUNT), max_size=30))
def test_an_entry_is_the_highest_threshold_that_reaches_its_goal(counts):
    entries = cutoff_entries(np.array(counts, np.uint64))
    assert [entry.cutoff for entry in entries] == list(CUTOFFS)
    for cutoff, minimum, number in entries:
        goal = sum(counts) * cutoff // 10**6
        if goal:
            assert sum(c for c in counts if c > minimum) < goal
            assert sum(c for c in counts if c >= minimum) >= goal
        assert number == (sum(c >= minimum for c in counts) if goal else 0)


def test_flat_contexts_merge_by_function():
    profile = parse("[a:1 @ f]:9:2\n 1: 4\n[f]:9:3\n 1: 5\n")
    assert summarize(profile)[:5] == (9, 9, 5, 1, 1)
    assert summarize(replace(profile, summary_by_context=True))[:5] == (9, 5, 3, 2, 2)


def test_a_copy_that_is_also_in_its_base_is_left_out():
    text = "a:9:0\n 1: 2\n 2: f:7\n  1: 3\n  2: g:4\n   1: 4\n  !Attributes: 4\n"
    assert summarize(parse(text))[:5] == (2, 2, 0, 1, 1)


def test_minimum_count_takes_the_next_cutoff_up():
    summary = summarize(parse("a:0:0\n 1: 90\n 2: 9\n 3: 1\n"))
    assert [summary.minimum_count(c) for c in (900_000, 900_001, 10**6)] == [90, 9, 9]
