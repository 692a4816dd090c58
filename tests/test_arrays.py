from bisect import bisect_left, bisect_right
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profgen.base.arrays import (
    among,
    expand,
    group,
    groups,
    numbered,
    numbered_after,
    positions_of,
    reduce_by,
    rows,
    within,
)
from profgen.base.name_lists import NameList
from profgen.base.names import decode_name, name_bytes

keys = st.one_of(st.integers(0, 3), st.integers(0, 2**64 - 1))


@given(st.lists(st.tuples(st.integers(-2, 2), keys, st.integers(0, 2**40))))
def test_grouping_agrees_with_a_dictionary(table):
    columns = [np.array([row[n] for row in table], kind) for n, kind in enumerate("iQQ")]
    sums = Counter()
    for *key, count in table:
        sums[tuple(key)] += count
    assert list(rows(reduce_by(columns[:2], columns[2]))) == [(*k, sums[k]) for k in sorted(sums)]
    distinct, choices = group(columns[:2])
    assert list(rows([column[choices] for column in distinct])) == [row[:2] for row in table]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))))
def test_expand(intervals):
    starts, stops = np.array(intervals, np.intp).reshape(-1, 2).T
    wanted = [(n, value) for n, interval in enumerate(intervals) for value in range(*interval)]
    assert list(rows(expand(starts, stops))) == wanted


@given(st.lists(st.tuples(keys, keys), unique=True), st.lists(st.tuples(keys, keys)))
def test_positions_of(table, wanted):
    wanted += table[::2]
    found = positions_of(*(np.array(each, np.uint64).reshape(-1, 2).T for each in (wanted, table)))
    assert found.tolist() == [table.index(row) if row in table else -1 for row in wanted]


def test_items_are_numbered_as_they_first_appear():
    items, numbers = numbered("banana")
    assert (items, numbers.tolist()) == (["b", "a", "n"], [0, 1, 2, 1, 2, 1])


@given(st.lists(st.integers(-2, 9), unique=True), st.lists(st.integers(-2, 40)))
def test_numbering_agrees_with_a_dictionary(known, more):
    """-1 and -2 have the same hash."""
    items, numbers = numbered_after(known, more)
    assert items == list(dict.fromkeys(known + more))
    assert [items[number] for number in numbers] == more


@given(st.lists(keys), st.lists(keys))
def test_among(values, candidates):
    found = among(np.array(values, np.uint64), np.array(candidates, np.uint64))
    assert found.tolist() == [value in candidates for value in values]


@given(st.lists(keys), st.lists(st.tuples(keys, keys)), st.booleans())
def test_searches_find_the_same_from_any_earlier_place(values, ranges, in_order):
    values, ranges = sorted(values), sorted(ranges) if in_order else ranges
    found = within(np.array(values, np.uint64), *np.array(ranges, np.uint64).reshape(-1, 2).T)
    starts = [bisect_left(values, first) for first, _ in ranges]
    stops = [bisect_right(values, last) for _, last in ranges]
    assert list(rows(found)) == list(zip(starts, map(max, starts, stops), strict=True))


@given(st.lists(st.lists(st.sampled_from([b"a", b"b", b"\0", b"\xff", b"_ZNSt6", b"7vector"]))))
def test_names_sort_and_join_by_their_bytes(parts):
    spellings = [b"".join(each) for each in parts]
    names = NameList(list(map(decode_name, spellings)), name_bytes)
    assert [spellings[at] for at in names.order()] == sorted(spellings)
    is_valid = all(name and 0 not in name for name in spellings)
    table = b"".join(name + b"\0" for name in sorted(spellings))
    assert names.terminated(names.order()) == (table if is_valid else None)


@given(st.lists(st.integers(-1, 3)))
def test_groups(keys):
    found = [(key, at.tolist()) for key, at in groups(np.array(keys, np.intp))]
    places = {key: [at for at, each in enumerate(keys) if each == key] for key in sorted(keys)}
    assert found == [group for group in places.items() if group[0] >= 0]
