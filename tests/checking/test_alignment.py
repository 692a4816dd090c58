import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profgen.checking.alignment import moved_lines
from profgen.checking.landmarks import LINE, Landmarks


def function(lines):
    """Each of these (offset, callee) pairs is a line that calls a function of its own."""
    rows = [(1, offset, mark) for offset, callee in lines for mark in (LINE, -callee)]
    return Landmarks(*np.array(rows).T)


def moves(before, after):
    found = moved_lines(function(before), function(after), np.ones(2, bool))
    return dict(zip(found.offsets.tolist(), found.shifts.tolist(), strict=True))


def test_a_short_function_has_moved_only_if_all_of_it_has():
    assert moves([(1, 7)], [(2, 7)]) == {1: 1}
    assert moves([(1, 7)], [(1, 7), (2, 8)]) == moves([(1, 7), (2, 8)], [(2, 8), (4, 9)]) == {}


LINES = [(offset, 100 + offset) for offset in range(1, 61)]


@given(st.sets(st.integers(0, 29)))
def test_lines_that_were_optimised_away_have_not_moved(lost):
    assert (
        moves(LINES, [line for at, line in enumerate(LINES) if at % 2 or at // 2 not in lost]) == {}
    )


@given(st.integers(1, 25), st.integers(6, 25), st.integers(1, 400), st.booleans())
def test_each_run_of_lines_gets_its_shift(start, length, added, is_undone):
    """Lines are added before `start`, and further on they are taken out or added again."""

    def shift(offset):
        return (
            0
            if offset < start
            else added
            if offset < start + length
            else 2 * added * (not is_undone)
        )

    after = [(offset + shift(offset), callee) for offset, callee in LINES]
    assert moves(LINES, after) == {offset: shift(offset) for offset, _ in LINES if shift(offset)}
