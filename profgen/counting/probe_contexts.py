"""The profile by pseudo probe and calling context."""

from __future__ import annotations

from functools import cache
from typing import cast

import numpy as np

from profgen.arrays import Column, Indices, group, reduce_by, rows
from profgen.context.folding import shorten
from profgen.context.missing_frames import TailCalls
from profgen.context.trie import ROOT, ContextTrie
from profgen.counting.context_keys import KeyedCounters
from profgen.counting.coverage import callees, counts_in_context, covered_instructions
from profgen.counting.inline_stacks import InlineForest
from profgen.counting.probes import ENTRY_PROBE, call_probes
from profgen.options import Options
from symbolizer.binary import Binary
from symbolizer.probes import Probes
from writers.model import NO_LOCATION, WAS_INLINED, Context


def count_probe_contexts(
    keyed: KeyedCounters, probes: Probes, binary: Binary, options: Options
) -> ContextTrie:
    contexts = _ProbeContexts(keyed, probes, binary, options)
    _count_blocks(contexts, keyed, probes, binary)
    _count_calls(contexts, keyed, probes, binary)
    return contexts.trie


def _count_blocks(
    contexts: _ProbeContexts, keyed: KeyedCounters, probes: Probes, binary: Binary
) -> None:
    trie = contexts.trie
    ran = np.isin(probes.addresses, covered_instructions(keyed.ranges, binary).addresses)
    blocks = np.flatnonzero(ran & ~probes.is_call)
    keys, indices, counts = counts_in_context(keyed.ranges, probes.addresses[blocks])
    keys, found, counts = keys[counts > 0], blocks[indices[counts > 0]], counts[counts > 0]
    nodes, records = contexts.nodes(keys, found), probes.records[found]

    # A record that ran lists all its probes, so that the compiler knows the others to be cold.
    zeros: dict[int, dict[tuple[int, int], int]] = {record: {} for record in set(records.tolist())}
    listed = np.isin(probes.records, records)
    for record, index, discriminator in rows(
        [probes.records[listed], probes.indices[listed], probes.discriminators[listed]]
    ):
        zeros[record][index, discriminator] = 0
    for node, record in rows(group([nodes, records])[0]):
        trie.samples[node].body.update(zeros[record])

    locations = [probes.indices[found], probes.discriminators[found]]
    for node, index, discriminator, count in rows(reduce_by([nodes, *locations], counts)):
        samples = trie.samples[node]
        samples.body[index, discriminator] = count
        samples.total += count

    entries = probes.indices[found] == ENTRY_PROBE
    for node, record, count in rows(reduce_by([nodes[entries], records[entries]], counts[entries])):
        trie.samples[node].head += count
        if probes.parents[record] >= 0 and trie.parent(node) != ROOT:  # an inlined call
            caller = trie.samples_at(trie.parent(node))
            caller.checksum = probes.checksums[probes.parents[record]]
            caller.add_call(trie.callsite(node), trie.function(node), count)
            caller.add_body(trie.callsite(node), count)
            caller.total += count


def _count_calls(
    contexts: _ProbeContexts, keyed: KeyedCounters, probes: Probes, binary: Binary
) -> None:
    """Call probes count branches, not ranges."""
    known = np.isin(keyed.branches.firsts, probes.addresses[probes.is_call])
    calls = keyed.branches.where(known)
    found = np.array([contexts.probe_at[source] for source in calls.firsts.tolist()], np.intp)
    nodes = contexts.nodes(calls.contexts, found)
    columns = [nodes, probes.indices[found], probes.discriminators[found], calls.counts]
    for (node, index, discriminator, count), callee in zip(
        rows(columns), callees(calls.seconds, binary), strict=True
    ):
        samples = contexts.trie.samples[node]
        samples.add_body((index, 0), count)
        samples.total += count
        if callee:
            samples.add_call((index, discriminator), callee, count)


class _ProbeContexts:
    """Finds the trie node of a probe that was reached through some calls."""

    def __init__(self, keyed: KeyedCounters, probes: Probes, binary: Binary, options: Options):
        self.trie = ContextTrie()
        self.probe_at = call_probes(probes)
        self._keys = cast(list[tuple[int, ...]], keyed.keys)
        self._probes, self._binary, self._options = probes, binary, options
        self._forest = InlineForest.of_probes(probes)
        self._tail_calls = None
        if options.infer_missing_frames:
            self._tail_calls = TailCalls(keyed.branches, binary, options.max_search_depth)
        calls = np.array(list({call for key in self._keys for call in key}), np.uint64)
        self._function_at = dict(rows([calls, self._functions(calls)]))
        self._record_path = cache(self._find_record_path)
        self._call_path = cache(self._find_call_path)

    def nodes(self, keys: Column, found: Indices) -> Indices:
        """For each key and probe, a node that has samples."""
        probes, trie, options = self._probes, self.trie, self._options
        functions = self._functions(probes.addresses)[found]
        distinct, choices = group([keys, functions, probes.records[found]])
        nodes = []
        current, outer = (-1, -1), cast(Context, ())
        for key, function, record in rows(distinct):
            if (key, function) != current:
                current, outer = (key, function), self._callers(self._keys[key], function)
            path, has_callers = self._record_path(record)
            callers = outer + path if has_callers else path
            callers = shorten(callers, options.compress_recursion, options.csprof_max_context_depth)
            node = trie.insert((*callers, (probes.names[record], NO_LOCATION)))
            samples = trie.samples_at(node)
            samples.checksum = probes.checksums[record]
            if probes.parents[record] >= 0:
                samples.attributes = WAS_INLINED
            nodes.append(node)
        return np.array(nodes, np.intp)[choices]

    def _functions(self, addresses: Column) -> Column:
        functions = self._binary.functions
        return np.append(functions.owners, -1)[functions.range_at(addresses)]

    def _callers(self, calls: tuple[int, ...], function: int) -> Context:
        frames: list[Context] = []
        entered = [*map(self._function_at.__getitem__, calls[1:]), function]
        for call, callee in zip(calls, entered, strict=False):
            jumps = self._tail_calls.between(call, callee) if self._tail_calls else ()
            for address in (call, *jumps):
                path, has_callers = self._call_path(address)
                if not has_callers:
                    frames.clear()
                frames.append(path)
        return tuple(frame for path in frames for frame in path)

    def _find_record_path(self, record: int) -> tuple[Context, bool]:
        """The frames around a record, and whether they reach its real function."""
        frames, outermost = self._forest.callers(record)
        return frames, self._probes.parents[outermost] < 0

    def _find_call_path(self, address: int) -> tuple[Context, bool]:
        probe = self.probe_at.get(address)
        if probe is None:
            return (), False
        record = int(self._probes.records[probe])
        frames, is_whole = self._record_path(record)
        own = (self._probes.names[record], (int(self._probes.indices[probe]), 0))
        return (*frames, own), is_whole
