"""Block orders, against the paper's score of every possible order."""

import random
from itertools import accumulate, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profgen.layout import ext_tsp
from profgen.layout.ext_tsp import order_blocks


def ordered(edges, indirect=(), sizes=None):
    """`edges` maps pairs of blocks to counts."""
    sizes = sizes or [16] * (1 + max(map(max, edges)))
    blocks = range(len(sizes))
    counts = [0] * len(sizes)
    for (_, target), count in edges.items():
        counts[target] += count
    rows = [(*ends, count) for ends, count in edges.items()]
    return order_blocks(sizes, counts, rows, [block in indirect for block in blocks])


def score(order, edges, sizes):
    starts = dict(
        zip(order, accumulate((sizes[block] for block in order), initial=0), strict=False)
    )
    total = 0
    for (source, target), count in edges.items():
        gap = starts[target] - starts[source] - sizes[source]
        total += count * (0.1 * max(0, 1 - gap / 1024) if gap > 0 else 0)
        total += count * (0.1 * max(0, 1 + gap / 640) if gap < 0 else gap == 0)
    return total


def test_the_hot_side_of_a_diamond_falls_through():
    assert ordered({(0, 1): 1, (0, 2): 99, (1, 3): 1, (2, 3): 99}) == [0, 2, 3, 1]


def test_the_entry_stays_first_in_a_loop():
    assert ordered({(0, 1): 5, (1, 2): 100, (2, 0): 100, (0, 2): 1})[0] == 0


def test_an_indirect_jump_does_not_claim_a_fall_through():
    edges = {(0, 1): 60, (0, 2): 61, (1, 3): 60, (2, 3): 30, (2, 4): 20}
    order = ordered(edges, indirect={1})
    assert order[order.index(3) - 1] == 2


def test_a_chain_is_cut_to_let_a_block_in():
    """Taking the heaviest edge first puts 2 behind 0, which loses the two edges of 1."""
    assert ordered({(0, 2): 60, (0, 1): 40, (1, 2): 40}) == [0, 1, 2]


def test_orders_come_close_to_the_best():
    rng, shares = random.Random(1), []
    for _ in range(100):
        sizes = [rng.randrange(2, 300) for _ in range(7)]
        edges = {(a, b): rng.randrange(1, 1000) for a in range(7) for b in rng.sample(range(7), 2)}
        best = max(score((0, *rest), edges, sizes) for rest in permutations(range(1, 7)))
        shares.append(score(ordered(edges, sizes=sizes), edges, sizes) / best)
    assert sum(shares) / len(shares) > 0.97


def switch(size):
    return {ends: 7 for case in range(1, size) for ends in ((0, case), (case, 0))}


def checks_with_one_exit(size):
    onward = {(check, check + 1): 10 * (size - check) for check in range(size - 2)}
    return onward | {(check, size - 1): 10 for check in range(size - 1)}


@pytest.mark.parametrize("shape", [switch, checks_with_one_exit])
def test_a_block_with_thousands_of_edges_costs_little_for_each(monkeypatch, shape):
    scored, original = [], ext_tsp._score
    monkeypatch.setattr(ext_tsp, "_score", lambda *edge: scored.append(1) or original(*edge))
    edges = shape(3000)
    assert sorted(ordered(edges, indirect={0} if shape is switch else ())) == list(range(3000))
    assert len(scored) < 20 * len(edges)


@given(st.data(), st.lists(st.integers(0, 2000), min_size=1, max_size=40))
def test_every_block_is_placed_once(data, sizes):
    block = st.integers(0, len(sizes) - 1)
    edges = data.draw(st.dictionaries(st.tuples(block, block), st.integers(0, 2**48), max_size=120))
    order = ordered(edges, data.draw(st.sets(block)), sizes)
    assert order[0] == 0
    assert sorted(order) == list(range(len(sizes)))
