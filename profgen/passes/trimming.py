"""Merges or drops cold contexts. As in llvm-profgen, cold here means below the *hot* count."""

from __future__ import annotations

from profgen.model.sample import Context, FunctionSamples
from profgen.passes.trie import ROOT, ContextTrie


def drop_cold(trie: ContextTrie, hot: int, *, bases_only: bool) -> None:
    for node in _cold_nodes(trie, hot):
        if not bases_only or trie.parent(node) == ROOT:
            del trie.samples[node]


def merge_cold(trie: ContextTrie, hot: int, depth: int, *, drop_rest: bool) -> None:
    """Merges each cold context into that of its last `depth` frames; 0 keeps them all."""
    merged: dict[Context, FunctionSamples] = {}
    for node in _cold_nodes(trie, hot):
        samples, context = trie.samples.pop(node), trie.context(node, depth or None)
        if context not in merged:
            merged[context] = FunctionSamples(samples.name)
        merged[context].merge(samples)
    for context, samples in merged.items():
        node = trie.insert(context)
        if not drop_rest or samples.total >= hot or node in trie.samples:
            trie.samples_at(node).merge(samples)


def _cold_nodes(trie: ContextTrie, hot: int) -> list[int]:
    return [node for node, samples in trie.samples.items() if samples.total < hot]
