"""Turns contexts into inlined copies within their callers' profiles."""

from __future__ import annotations

from dataclasses import replace

import networkx as nx

from profgen.model.sample import (
    DUPLICATED_INTO_BASE,
    Context,
    FunctionSamples,
    Location,
    SampleProfile,
    base_context,
)
from profgen.passes.trie import ROOT, ContextTrie


def nest(profile: SampleProfile, *, duplicate_into_base: bool = False) -> SampleProfile:
    """Uses up `profile`."""
    trie = ContextTrie.from_profile(profile)
    functions = nest_trie(trie, duplicate_into_base=duplicate_into_base)
    return replace(profile, functions=functions, flat_contexts=False)


def nest_trie(trie: ContextTrie, *, duplicate_into_base: bool) -> dict[Context, FunctionSamples]:
    """Uses up the trie's samples. A base takes the attributes of the first context to reach it."""
    bases: dict[Context, FunctionSamples] = {}
    for node in nx.dfs_postorder_nodes(trie.graph, ROOT, sort_neighbors=trie.in_sibling_order):
        samples = trie.samples.get(node)
        if samples is None:
            continue
        caller, key = trie.samples.get(trie.parent(node)), base_context(samples.name)
        if caller is None and key not in bases:
            bases[key] = samples
        elif caller is None or duplicate_into_base:
            if key not in bases:
                bases[key] = FunctionSamples(samples.name, attributes=samples.attributes)
            bases[key].merge(samples)
        if caller is not None:
            samples.attributes |= DUPLICATED_INTO_BASE if duplicate_into_base else 0
            _inline(caller, trie.callsite(node), samples)
    return bases


def _inline(caller: FunctionSamples, callsite: Location, callee: FunctionSamples) -> None:
    callee.head = 0  # files have heads at the top level only
    caller.inlinees.setdefault((callsite, callee.name), callee)
    caller.total += callee.total
    if callsite not in caller.body:
        return
    targets = caller.calls.get(callsite, {})
    calls = min(targets.pop(callee.name, 0), caller.body[callsite])
    caller.body[callsite] -= calls
    caller.total = max(caller.total - calls, 0)
    # llvm-profgen deletes a record that reaches 0, whatever other targets it has.
    if not caller.body[callsite]:
        del caller.body[callsite]
    if callsite not in caller.body or not targets:
        caller.calls.pop(callsite, None)
