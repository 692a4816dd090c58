"""The pre-inliner and its parts, on profiles small enough to work out by hand."""

import numpy as np
import pytest

from profgen.model.location import location_of
from profgen.model.sample import ROOT, SHOULD_BE_INLINED, WAS_INLINED
from profgen.options import Options
from profgen.passes.preinliner.call_order import top_down_order
from profgen.passes.preinliner.decisions import preinline
from profgen.passes.preinliner.sizes import InlinedCode, index_sizes
from profgen.passes.preinliner.unfolding import UnfoldingTrie
from profgen.passes.thresholds import Thresholds
from tests.profiles import parse
from tests.records import records_of

THRESHOLDS = Thresholds(hottest=1000, hot=100, cold=10)


def context(frames, count, attributes=0):
    return f"[{frames}]:{count}:{count}\n 1: {count}\n !Attributes: {attributes}\n"


def code(text):
    """From a text profile in which each total is that instance's bytes of code, or 0 for none."""
    tree = parse(text)
    leaves = np.flatnonzero(tree.nodes.totals)
    return InlinedCode(tree, leaves, tree.nodes.totals[leaves])


def decide(text, sizes, **options):
    """The total of each context that is left, and those that are to be inlined."""
    binary = code("".join(f"{name}:{size}:0\n" for name, size in sizes.items()))
    records = records_of(preinline(parse(text), binary, THRESHOLDS, Options(**options))).values()
    keys = [" ".join([*(name for name, _ in r.callers), r.name]) for r in records]
    inlined = {k for k, r in zip(keys, records, strict=True) if r.attributes & SHOULD_BE_INLINED}
    return {key: record.total for key, record in zip(keys, records, strict=True)}, inlined


CALLS = context("main", 5) + context("main:1 @ hot", 1000) + context("main:2 @ cold", 10)


def test_a_hot_call_stays_and_a_cold_one_joins_its_base():
    totals, inlined = decide(CALLS + context("cold", 3), {"main": 50, "hot": 50, "cold": 50})
    assert (totals, inlined) == ({"main": 5, "main hot": 1000, "cold": 13}, {"main hot"})


def test_a_cold_call_without_code_is_inlined_once_the_threshold_allows_it():
    sizes = {"main": 50, "hot": 50, "cold": 4}
    assert "main cold" not in decide(CALLS, sizes, sample_profile_cold_inline_threshold=4)[1]
    assert "main cold" in decide(CALLS, sizes, sample_profile_cold_inline_threshold=5)[1]


@pytest.mark.parametrize(("size", "is_inlined"), [(500, True), (501, False)])
def test_the_threshold_grows_with_the_count(size, is_inlined):
    """505 is halfway from cold to hottest: 10 * 0.5 * 100 + 0 + 1 bytes are too many."""
    text = context("main", 5) + context("main:1 @ f", 505)
    limits = {"sample_profile_hot_inline_threshold": 10, "sample_profile_cold_inline_threshold": 0}
    assert bool(decide(text, {"main": 50, "f": size}, **limits)[1]) == is_inlined


def test_the_hottest_call_uses_the_budget_up():
    text = context("main", 5) + context("main:1 @ a", 900) + context("main:2 @ b", 1000)
    budget = {"sample_profile_inline_limit_min": 100, "sample_profile_inline_limit_max": 100}
    assert decide(text, {"main": 50, "a": 50, "b": 50}, **budget)[1] == {"main b"}
    assert decide(text, {"main": 50, "a": 50, "b": 49}, **budget)[1] == {"main a", "main b"}


def test_calls_that_are_cold_apart_are_decided_together_in_the_base():
    text = context("main", 5) + context("main:1 @ f", 1) + context("main:2 @ f", 1)
    text += context("main:1 @ f:3 @ g", 8) + context("main:2 @ f:3 @ g", 8)
    totals, inlined = decide(text, {"main": 50, "f": 50, "g": 50})
    assert (totals, inlined) == ({"main": 5, "f": 2, "f g": 16}, {"f g"})


def test_replay_inlines_what_was_inlined():
    text = context("main", 5) + context("main:1 @ a", 1000) + context("main:2 @ b", 1, WAS_INLINED)
    sizes = {"main": 50, "a": 50, "b": 50}
    assert decide(text, sizes, csspgo_replay_preinline=True)[1] == {"main b"}


def test_callers_come_before_callees():
    trie = UnfoldingTrie(parse(context("z:1 @ m:1 @ a", 50) + context("z:2 @ a", 50)))
    order = top_down_order(trie, 0, sort_cycles=True)
    assert [trie.profile.names[name] for name in order] == ["z", "m", "a"]


def test_nodes_are_made_only_when_they_are_looked_at():
    trie = UnfoldingTrie(parse(context("a:1 @ b:1 @ c:1 @ d", 1) + context("e:1 @ f", 1)))
    assert len(trie.graph) == 3  # ROOT, a and e
    node = trie.node_of(3)
    assert len(trie.graph) == 5
    outwards = node, trie.parents[node], trie.parents[trie.parents[node]]
    assert [trie.profile.names[trie.name(each)] for each in outwards] == ["c", "b", "a"]
    assert trie.parents[outwards[-1]] == ROOT


def test_joined_nodes_unfold_into_joined_children():
    text = context("a:1 @ f:2 @ g", 3) + context("f:2 @ g", 4) + context("f:5 @ h", 1)
    trie = UnfoldingTrie(parse(text))
    called, base = trie.node_of(2), trie.node_of(4)
    assert trie.parents[base] == ROOT
    trie.detach(called)
    trie.absorb(base, called)
    entries = {trie.profile.names[trie.name(n)]: trie.entry_count(n) for n in trie.children(base)}
    assert entries == {"g": 7, "h": 1}


def test_calls_count_as_entries_of_a_context_without_a_head():
    trie = UnfoldingTrie(parse("[a]:9:0\n 1: 9 f:9\n[a:1 @ f]:2:0\n 1: 2\n"))
    assert trie.entry_count(trie.node_of(2)) == 9


@pytest.mark.parametrize(
    ("frames", "size"),
    [
        ([("f", 0)], 100),
        ([("f", 0), ("main", 1)], 30),  # as inlined there
        ([("f", 0), ("main", 2)], 100),  # another call site: the function by itself
        ([("f", 0), ("main", 1), ("start", 7)], 30),  # the longest stack that is known
        ([("g", 0), ("f", 4), ("main", 1)], 8),
        ([("g", 0), ("other", 1)], 8),  # only ever inlined elsewhere
    ],
)
def test_the_size_of_a_context(frames, size):
    names = ["", "start", "main", "f", "g", "other"]
    sizes = index_sizes(code("f:100:0\nmain:5:0\n 1: f:30\n  4: g:8\n"), names)
    stack = None
    for name, line in reversed(frames):
        stack = location_of(line), names.index(name), stack
    assert sizes.size(stack) == size
