"""How many bytes a function takes when inlined in some context, judged from the binary."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from profgen.base.arrays import Indices, distinct, reduce_by, rows
from profgen.counting.inline_stacks import InlineForest
from profgen.model.sample import NO_LOCATION, Location
from profgen.passes.trie import ContextTrie, sibling_rank
from symbolizer.binary import Binary
from symbolizer.dwarf.discriminators import probe_index
from symbolizer.probes.sections import Probes

Step = tuple[Location, str]


@dataclass(slots=True)
class _Suffix:
    """The inline stacks that end in the same frames."""

    members: list[tuple[int, int]] = field(default_factory=list)  # inlined instance, bytes
    size: int | None = None  # of the stack that is just these frames, if there is one
    longer: dict[Step, _Suffix] | None = None  # by the next caller; found on demand


class ContextSizes:
    def __init__(self, binary: Binary, functions: Indices, probes: Probes | None) -> None:
        starts, ends = binary.functions.ranges_of(functions)
        instructions = binary.code.instructions(starts, ends)
        # llvm-profgen measures code once for each range that lists it: a skeleton repeats its
        # split unit's, and GNU ld points discarded copies of a function at the one that it keeps.
        listings = np.searchsorted(starts, instructions.addresses, "right") - np.searchsorted(
            np.sort(ends), instructions.addresses, "right"
        )
        scopes = binary.locate(instructions.addresses).scopes
        sizes = (instructions.sizes * listings)[scopes >= 0].astype(np.uint64)
        members = list(rows(reduce_by([scopes[scopes >= 0]], sizes)))
        self._forest = forest = InlineForest.of_scopes(binary, raw=True)
        if probes is not None:
            indices = probe_index(np.array(binary.scopes.call_discriminators, np.uint32)).tolist()
            forest.callsites[:] = [(index, 0) for index in indices + probes.callsites]
            # An inlinee that has probes but no code was optimised away, and costs nothing.
            first = len(forest.parents)
            forest.parents.extend(
                parent + first if parent >= 0 else -1 for parent in probes.parents
            )
            forest.names.extend(probes.names)
            members += [(record + first, 0) for record in distinct(probes.records).tolist()]
        self._root = _Suffix()
        self._root.longer = self._gather(((NO_LOCATION, forest.names[i]), i, n) for i, n in members)

    def size(self, trie: ContextTrie, node: int) -> int:
        """That of the longest known suffix of the context, or else of a related stack."""
        suffix, size = self._root, None
        for step in trie.outwards(node):
            longer = self._expand(suffix).get(step)
            if longer is None:
                break
            suffix = longer
            size = size if suffix.size is None else suffix.size
        while size is None and (steps := self._expand(suffix)):
            suffix = steps[min(steps, key=lambda step: sibling_rank(*step))]
            size = suffix.size
        return size or 0

    def _expand(self, suffix: _Suffix) -> dict[Step, _Suffix]:
        if suffix.longer is None:
            parents, names, callsites = self._forest
            suffix.longer = self._gather(
                ((callsites[instance], names[parents[instance]]), parents[instance], size)
                for instance, size in suffix.members
            )
        return suffix.longer

    def _gather(self, arrivals: Iterable[tuple[Step, int, int]]) -> dict[Step, _Suffix]:
        suffixes: dict[Step, _Suffix] = defaultdict(_Suffix)
        for step, instance, size in arrivals:
            suffix = suffixes[step]
            if self._forest.parents[instance] < 0:
                suffix.size = (suffix.size or 0) + size
            else:
                suffix.members.append((instance, size))
        return suffixes
