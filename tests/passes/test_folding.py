import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from profgen.counting.contexts.recursion import shortened_stacks


def shorten(callers, max_period, max_depth):
    parents, calls = np.array([0, *range(len(callers))]), np.array([0, *callers], np.uint64)
    return next(shortened_stacks(parents, calls, [len(callers)], max_period, max_depth))


def by_definition(text, max_period):
    period = 1
    while period <= len(text) // 2 and (max_period < 0 or period <= max_period):
        start = 0
        while start + 2 * period <= len(text):
            if text[start : start + period] == text[start + period : start + 2 * period]:
                text = text[:start] + text[start + period :]
            else:
                start += 1
        period += 1
    return text


@settings(max_examples=500)
@given(st.text("abc", max_size=30), st.integers(-1, 4))
def test_folding_follows_its_definition(text, max_period):
    assert bytes(shorten(tuple(text.encode()), max_period, -1)).decode() == by_definition(
        text, max_period
    )


def test_depth_keeps_the_innermost_callers_after_folding():
    kept = [bytes(shorten(tuple(b"aabcbcd"), -1, depth)).decode() for depth in (-1, 0, 2, 9)]
    assert kept == ["abcd", "", "cd", "abcd"]
