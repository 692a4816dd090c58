"""The profile by source line and calling context."""

from __future__ import annotations

from typing import cast

import networkx as nx
import numpy as np

from profgen.arrays import reduce_by, rows
from profgen.context.trie import ROOT, ContextTrie
from profgen.counting.adjustments import entry_estimate
from profgen.counting.context_keys import KeyedCounters
from profgen.counting.coverage import calls_among, counts_in_context, covered_instructions
from profgen.counting.lines import line_counts, locations
from symbolizer.binary import Binary
from symbolizer.scopes import Places
from writers.model import NO_LOCATION, WAS_INLINED, Context


def count_line_contexts(keyed: KeyedCounters, binary: Binary) -> ContextTrie:
    trie = ContextTrie()
    nodes = [trie.insert(cast(Context, key)) for key in keyed.keys]
    for number, node in enumerate(nodes):
        if node != ROOT:
            trie.samples_at(node).attributes = WAS_INLINED if number in keyed.inlined else 0
    _count_bodies(trie, nodes, keyed, binary)
    _count_calls(trie, nodes, keyed, binary)
    _infer_inlined_calls(trie)
    return trie


def _count_bodies(
    trie: ContextTrie, nodes: list[int], keyed: KeyedCounters, binary: Binary
) -> None:
    addresses = covered_instructions(keyed.ranges, binary).addresses
    contexts, indices, counts = counts_in_context(keyed.ranges, addresses)
    everywhere = binary.locate(addresses)
    owners = np.array(nodes, np.intp)[contexts]
    known = (everywhere.scopes[indices] >= 0) & (owners != ROOT)
    owners, counts = owners[known], counts[known]
    places = Places(*(column[indices[known]] for column in everywhere))
    keys = [owners, *locations(places, binary)]
    for node, offset, discriminator, count in rows(
        reduce_by(keys, line_counts(counts, places, binary), np.maximum)
    ):
        trie.samples[node].body[offset, discriminator] = count
    for node, total in rows(reduce_by([owners], counts)):
        trie.samples[node].total = total


def _count_calls(trie: ContextTrie, nodes: list[int], keyed: KeyedCounters, binary: Binary) -> None:
    calls, names = calls_among(keyed.branches, binary)
    places = binary.locate(calls.firsts)
    columns = [calls.contexts, places.scopes, *locations(places, binary), places.discriminators]
    for (context, scope, offset, base, raw), count, callee in zip(
        rows(columns), calls.counts.tolist(), names, strict=True
    ):
        caller, callsite = nodes[context], NO_LOCATION
        if caller != ROOT and scope >= 0:
            trie.samples[caller].add_call((offset, base), callee, count)
            # With the raw discriminator, llvm-profgen puts the head apart from the callee's body.
            callsite = (offset, raw)
        trie.samples_at(trie.child(caller, callsite, callee)).head += count


def _infer_inlined_calls(trie: ContextTrie) -> None:
    """An inlined call is no branch, so its count is estimated from the callee's first line."""
    for node in nx.dfs_postorder_nodes(trie.graph, ROOT):
        samples = trie.samples.get(node)
        if samples is None or samples.head or trie.parent(node) == ROOT:
            continue
        count = entry_estimate(samples) or int(not samples.body)
        caller = trie.samples_at(trie.parent(node))
        caller.add_call(trie.callsite(node), samples.name, count)
        caller.add_body(trie.callsite(node), count)
        caller.total += count
