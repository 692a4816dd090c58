"""Decides from whole-program contexts what the compiler should inline.

Contexts that will not be inlined are merged into their function's base profile now, because the
compiler, which sees one module at a time, cannot do that across modules.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable

from profgen.context.call_order import call_weight, top_down_order
from profgen.context.thresholds import Thresholds
from profgen.context.trie import ROOT, ContextTrie
from profgen.options import Options
from writers.model import NO_LOCATION, SHOULD_BE_INLINED, WAS_INLINED, FunctionSamples, guid

SizeOf = Callable[[ContextTrie, int], int]


def count_of_records(trie: ContextTrie, node: int) -> int:
    """The size to use when the binary's is not wanted."""
    return len(trie.samples[node].body)


def preinline(trie: ContextTrie, size_of: SizeOf, thresholds: Thresholds, options: Options) -> None:
    _Preinliner(trie, size_of, thresholds, options).run()


class _Candidate(tuple[int, int, int, int]):
    """The least goes first. The node is kept out of the comparison on purpose: heapq then breaks
    ties just as llvm-profgen's heap does.
    """

    node: int


class _Preinliner:
    def __init__(
        self, trie: ContextTrie, size_of: SizeOf, thresholds: Thresholds, options: Options
    ):
        self._trie, self._size_of = trie, size_of
        self._thresholds, self._options = thresholds, options
        # Where each profile is that has been neither inlined nor merged into another.
        self._undecided = {samples: node for node, samples in trie.samples.items()}

    def run(self) -> None:
        trie = self._trie
        by_function = defaultdict(list)
        for node in trie.top_down():
            if node in trie.samples:
                by_function[trie.function(node)].append(trie.samples[node])
        sort_cycles = self._options.sort_profiled_scc_member
        for name in list(top_down_order(trie, self._thresholds.cold, sort_cycles=sort_cycles)):
            base = None
            for samples in by_function[name]:
                if samples in self._undecided:
                    base = self._promote(self._undecided[samples])
            if base is not None:
                self._inline_into(base)
        for node in self._undecided.values():
            if trie.parent(node) != ROOT:
                del trie.samples[node]

    def _promote(self, node: int) -> int:
        """Moves a context, with all below it, to the top level. Returns its function's base."""
        trie = self._trie
        if trie.parent(node) == ROOT:
            return node
        origin = (trie.parent(node), trie.callsite(node), trie.function(node))
        trie.detach(node)
        pending = [(node, ROOT, NO_LOCATION)]
        while pending:
            source, parent, callsite = pending.pop()
            place = (parent, callsite, trie.function(source))
            if place == origin and self._is_lost_with_origin(source):
                del self._undecided[trie.samples[source]]
                trie.remove(source)
            elif (target := trie.find(*place)) is None:
                trie.attach(source, parent, callsite)
            else:
                self._merge(source, target)
                for child in reversed(trie.children(source)):
                    trie.detach(child)
                    pending.append((child, target, trie.callsite(child)))
                trie.remove(source)
        return trie.child(ROOT, NO_LOCATION, origin[2])

    def _is_lost_with_origin(self, node: int) -> bool:
        """llvm-profgen removes a moved node last, and with it whatever has just taken its place.

        When recursion is folded that can only be a bare head count, which profgen then drops too.
        """
        samples = self._trie.samples.get(node)
        is_bare_head = samples is not None and not samples.body and not self._trie.children(node)
        return is_bare_head and self._options.compress_recursion != 0

    def _merge(self, source: int, target: int) -> None:
        samples = self._trie.samples
        moved = samples.get(source)
        if moved is None:
            return
        if target in samples:
            samples[target].merge(moved)
            samples[target].attributes |= moved.attributes & SHOULD_BE_INLINED
            self._undecided.pop(moved, None)
        else:
            samples[target] = moved
            self._undecided[moved] = target

    def _inline_into(self, base: int) -> None:
        trie, options = self._trie, self._options
        used = self._size_of(trie, base)
        budget = used * options.sample_profile_inline_growth_limit
        budget = min(budget, options.sample_profile_inline_limit_max)
        budget = max(budget, options.sample_profile_inline_limit_min)
        candidates: list[_Candidate] = []
        self._add_candidates(candidates, base)
        while candidates and used < budget:
            best = heapq.heappop(candidates)
            samples, (_, negated_weight, size, _) = trie.samples[best.node], best
            if self._is_worth_inlining(samples, -negated_weight, size):
                samples.attributes |= SHOULD_BE_INLINED
                self._undecided.pop(samples, None)
                used += size
                self._add_candidates(candidates, best.node)

    def _add_candidates(self, candidates: list[_Candidate], caller: int) -> None:
        trie = self._trie
        for node in trie.children(caller):
            if node in trie.samples:
                size, name = self._size_of(trie, node), trie.function(node)
                candidate = _Candidate((size > 0, -call_weight(trie, node), size, -guid(name)))
                candidate.node = node
                heapq.heappush(candidates, candidate)

    def _is_worth_inlining(self, samples: FunctionSamples, weight: int, size: int) -> bool:
        options, cold = self._options, self._thresholds.cold
        was_inlined = bool(samples.attributes & WAS_INLINED)
        if options.csspgo_replay_preinline:
            return was_inlined
        threshold = options.sample_profile_cold_inline_threshold
        if weight > cold:
            span = self._thresholds.hottest - cold
            hotness = min((weight - cold) / span, 1.0) if span else 1.0
            hot_threshold = options.sample_profile_hot_inline_threshold
            threshold = int(hot_threshold * hotness * 100 + threshold + 1)
            if was_inlined:
                threshold *= options.csspgo_preinliner_multiplier_for_previous_inlining
        return size < threshold % 2**32  # llvm-profgen's is unsigned, so a negative one is huge
