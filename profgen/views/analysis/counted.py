"""The tree of a whole profile as views show it: called and inlined nodes alike, with counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from profgen.base.arrays import U64, Column, Flags, Indices, ordered
from profgen.base.errors import ProfgenError
from profgen.model.location import Location, location_text
from profgen.model.node_numbers import NodeNumbers
from profgen.model.row_loops import sums_at
from profgen.model.sample import NO_NODE, ROOT, SHOULD_BE_INLINED, SampleProfile
from profgen.model.trees import nearest_marked, path_sums, subtree_sums
from profgen.model.walks import Children, DepthFirst, depths_of
from profgen.views.analysis.exact import largest, summable, sums_by
from profgen.views.analysis.names import readable

PATH_FRAMES = 5


def signed_offsets(offsets: Column) -> Indices:
    """A profile keeps 16 bits of a line offset, so a line before the function's first wraps."""
    return offsets.astype(np.int16).astype(np.intp)


def offset_label(offset: int, profile: SampleProfile) -> int:
    """A line offset with its sign, or a probe's index."""
    return offset if profile.probe_based else (offset + 2**15) % 2**16 - 2**15


def site_label(site: Location, profile: SampleProfile) -> str:
    """A call site as text, with the sign of its offset."""
    offset, dot, discriminator = location_text(site).partition(".")
    return f"{offset_label(int(offset), profile)}{dot}{discriminator}"


@dataclass(frozen=True, eq=False, repr=False)
class CountedTree:
    """Columns by node. A parent's number is lower than its children's."""

    profile: SampleProfile
    origin: str  # what messages call the profile
    node_of: Indices  # for each node of the profile, its node here, or NO_NODE
    whole: int  # the profile's total, of which every share is a part
    parents: Indices
    sites: U64
    functions: Indices  # into the profile's names
    own: Column  # the samples that are not those of a node below

    @classmethod
    def of(cls, profile: SampleProfile, origin: str) -> CountedTree:
        nodes = profile.nodes
        inlined, _ = sums_at(nodes.inline_parents(), nodes.totals, nodes.size)
        own = summable(nodes.totals - np.minimum(inlined, nodes.totals))
        tree = cls(profile, origin, np.arange(nodes.size), int(own.sum()), *nodes.keys[:3], own)
        if not nodes.inlined.any():
            return tree
        # Nodes are renumbered so that the calls inlined into one record follow each other.
        visits = DepthFirst.youngest_first(nodes.parents).positions[nodes.parents]
        order = ordered([nodes.tops(), (visits + 1) * nodes.inlined])
        node_of = np.empty(nodes.size, np.intp)
        node_of[order] = tree.node_of
        parents = np.append(node_of, NO_NODE)[nodes.parents[order]]
        columns = nodes.sites[order], nodes.names[order], own[order]
        tree = cls(profile, origin, node_of, tree.whole, parents, *columns)
        return tree.regrafted(parents) if profile.flat_contexts else tree

    @property
    def size(self) -> int:
        return len(self.parents)

    @property
    def nodes(self) -> Indices:
        """All but the root, parents first."""
        return np.arange(ROOT + 1, self.size)

    @cached_property
    def walk(self) -> DepthFirst:
        return DepthFirst.of(self.parents)

    @cached_property
    def children(self) -> Children:
        return Children.of(self.parents)

    @cached_property
    def depths(self) -> Indices:
        return depths_of(self.parents)

    @cached_property
    def cumulative(self) -> Column:
        if self.own.dtype != object:
            return subtree_sums(self.parents, self.own)
        order, positions, sizes = self.walk
        before = np.append(0, np.cumsum(self.own[order]))
        return np.asarray(before[positions + sizes] - before[positions])

    @cached_property
    def heads(self) -> Column:
        return sums_by(self.node_of, summable(self.profile.nodes.heads), self.size)

    @cached_property
    def preinlined(self) -> Flags:
        is_marked = self.profile.nodes.attributes & SHOULD_BE_INLINED > 0
        return sums_at(self.node_of, is_marked.astype(np.uint64), self.size)[0] > 0

    @property
    def total(self) -> int:
        return int(self.cumulative[ROOT])

    def check_sampled(self) -> None:
        if not self.whole:
            raise ProfgenError(f"{self.origin}: no samples, and so no shares; record for longer")

    def share(self, count: int) -> float:
        return int(count) / self.whole if self.whole else 0.0

    def reach(self, counts: Column, share: float) -> Flags:
        """Which of the counts are at least that share."""
        return np.asarray(counts / float(self.whole or 1) >= share, bool)

    def parent(self, node: int) -> int:
        """The parent of ROOT is ROOT."""
        return max(int(self.parents[node]), ROOT)

    def function(self, node: int) -> str:
        return self.profile.names[int(self.functions[node])]

    def site(self, node: int) -> str:
        """The call site as text; empty at the top level."""
        return location_text(self.sites.item(node)) if self.parent(node) != ROOT else ""

    def children_of(self, node: int) -> Indices:
        nodes, starts = self.children
        return nodes[starts[node] : starts[node + 1]]

    def short_path(self, node: int) -> str:
        """The innermost frames of the context, in short names."""
        frames = [readable(self.function(node)).brief]
        while self.parent(node) != ROOT and len(frames) < PATH_FRAMES:
            site, node = self.site(node), self.parent(node)
            frames.append(f"{readable(self.function(node)).brief}:{site}")
        return " @ ".join(["…"] * (self.parent(node) != ROOT) + frames[::-1])

    def heaviest(self, limit: int, max_depth: int | None = None) -> Indices:
        """The nodes with the most samples at or below them. Each comes after its parent."""
        nodes = self.nodes[self.depths[ROOT + 1 :] <= max_depth] if max_depth else self.nodes
        return largest(nodes, self.cumulative, limit)

    def below(self, tops: Indices) -> CountedTree:
        """The subtrees of `tops`, moved to the top level, where those of one function merge."""
        is_inside = self._in_subtrees(tops)
        is_outermost = is_inside & ~is_inside[self.parents.clip(ROOT)]
        parents = np.where(is_outermost, ROOT, np.where(is_inside, self.parents, NO_NODE))
        return replace(self, own=self.own * is_inside).regrafted(parents)

    def through(self, stops: Indices) -> CountedTree:
        """The samples in the subtrees of `stops`, under the callers that lead there."""
        is_inside = self._in_subtrees(stops)
        parents = np.where(subtree_sums(self.parents, is_inside) > 0, self.parents, NO_NODE)
        return replace(self, own=self.own * is_inside).regrafted(parents)

    def above(self, share: float) -> CountedTree:
        """Without the contexts below `share`, whose samples count as their callers' own."""
        is_kept = self.reach(self.cumulative, share)
        is_kept[ROOT] = True
        own = sums_by(nearest_marked(self.parents, is_kept), self.own, self.size)
        return replace(self, own=own).regrafted(np.where(is_kept, self.parents, NO_NODE))

    def regrafted(self, parents: Indices) -> CountedTree:
        """The tree with these parents. Equal nodes merge; a subtree under NO_NODE is dropped."""
        numbers, sites = NodeNumbers(), self.sites * (parents > ROOT)
        moved = numbers.graft(parents, sites, self.functions, np.zeros(self.size, bool))
        parents, sites, functions, _ = numbers.columns()
        node_of = np.append(moved, NO_NODE)[self.node_of]
        own = sums_by(moved, self.own, len(parents))
        return replace(
            self, node_of=node_of, parents=parents, sites=sites, functions=functions, own=own
        )

    def _in_subtrees(self, tops: Indices) -> Flags:
        return path_sums(self.parents, np.bincount(tops, minlength=self.size)) > 0
