"""Decides from whole-program contexts what the compiler should inline.

Contexts that will not be inlined are merged into their function's base profile now, because the
compiler, which sees one module at a time, cannot do that across modules.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable

from profgen.base.names import guid
from profgen.model.sample import NO_LOCATION, SHOULD_BE_INLINED, WAS_INLINED
from profgen.options import Options
from profgen.passes.preinliner.call_order import top_down_order
from profgen.passes.preinliner.unfolding import UnfoldingTrie
from profgen.passes.thresholds import Thresholds
from profgen.passes.trie import ROOT


class _Candidate(tuple[int, int, int, int]):
    """The least goes first. The node is kept out of the comparison on purpose: heapq then breaks
    ties just as llvm-profgen's heap does.
    """

    node: int


class Preinliner:
    def __init__(
        self,
        trie: UnfoldingTrie,
        size_of: Callable[[int], int],
        thresholds: Thresholds,
        options: Options,
    ) -> None:
        self._trie, self._size_of = trie, size_of
        self._thresholds, self._options = thresholds, options
        self._inlined: set[int] = set()

    def run(self) -> None:
        """Leaves samples on the bases, and on the contexts that are inlined into them."""
        trie, bases = self._trie, []
        by_function = trie.rows_by_function()
        sort_cycles = self._options.sort_profiled_scc_member
        for name in top_down_order(trie, self._thresholds.cold, sort_cycles=sort_cycles):
            base = None
            for row in by_function[name].tolist() if name in by_function else ():
                node = trie.node_of(row)
                if trie.owners.get(node) == row and node not in self._inlined:
                    base = self._promote(node)
            if base is not None:
                bases.append(base)
                self._inline_into(base)
        trie.samples = trie.merged_samples([*bases, *self._inlined])
        for node in self._inlined:
            trie.samples[node].attributes |= SHOULD_BE_INLINED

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
            target = trie.find(parent, callsite, trie.function(source))
            if target is None:
                trie.attach(source, parent, callsite)
                continue
            if not trie.is_folded(source):
                trie.unfold(target)
                for child in trie.children(source):
                    trie.detach(child)
                    pending.append((child, target, trie.callsite(child)))
            trie.absorb(target, source)
        if (successor := trie.find(*origin)) is not None:
            self._drop_if_bare_head(successor)
        return trie.child(ROOT, NO_LOCATION, origin[2])

    def _drop_if_bare_head(self, node: int) -> None:
        """llvm-profgen removes a moved node last, and with it whatever has just taken its place.

        When recursion is folded that can only be a bare head count, which profgen then drops too.
        """
        trie = self._trie
        is_bare = node in trie.owners and not trie.table.totals[trie.members[node]].any()
        if is_bare and self._options.compress_recursion != 0 and not trie.children(node):
            trie.detach(node)
            trie.remove(node)

    def _inline_into(self, base: int) -> None:
        options = self._options
        used = self._size_of(base)
        budget = used * options.sample_profile_inline_growth_limit
        budget = min(budget, options.sample_profile_inline_limit_max)
        budget = max(budget, options.sample_profile_inline_limit_min)
        candidates: list[_Candidate] = []
        self._add_candidates(candidates, base)
        while candidates and used < budget:
            best = heapq.heappop(candidates)
            _, negated_weight, size, _ = best
            if self._is_worth_inlining(best.node, -negated_weight, size):
                self._inlined.add(best.node)
                used += size
                self._add_candidates(candidates, best.node)

    def _add_candidates(self, candidates: list[_Candidate], caller: int) -> None:
        trie = self._trie
        for node in trie.children(caller):
            if node in trie.owners:
                size, name = self._size_of(node), trie.function(node)
                candidate = _Candidate((size > 0, -trie.entry_count(node), size, -guid(name)))
                candidate.node = node
                heapq.heappush(candidates, candidate)

    def _is_worth_inlining(self, node: int, weight: int, size: int) -> bool:
        options, cold = self._options, self._thresholds.cold
        was_inlined = bool(self._trie.table.attributes[self._trie.owners[node]] & WAS_INLINED)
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
